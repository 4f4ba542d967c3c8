"""Times `backup` and `restore` as whole processes, on made-up homes of growing size."""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from mechanician.messages import AssistantMessage
from mechanician.notebook import Alternate, Archive, Cell, Kind, Notebook, Status
from mechanician.notepads import Action, Entry, open_notepad

COMMAND = Path(sys.executable).with_name("mechanician")
CELLS_IN_CHAT = 20

chance = random.Random(0)
WORDS = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]


def words(size: int) -> str:
    return " ".join(chance.choices(WORDS, k=size))


def turn() -> Cell:
    answer = AssistantMessage(words(100))
    return Cell(Kind.CHAT, [Alternate(words(20), messages=[answer], status=Status.COMPLETE)])


def fill(home: Path, notes: int, cells: int) -> None:
    os.environ["MECHANICIAN_HOME"] = str(home)
    with open_notepad() as store:
        entries = [Entry(Action.SET, f"note {number}", words(15)) for number in range(notes)]
        store.extend_log(lambda *_: entries)
    with closing(Archive()) as archive, archive.database.write():
        for _ in range(cells // CELLS_IN_CHAT):
            chat = Notebook([turn() for _ in range(CELLS_IN_CHAT)], notepads=["default"])
            for cell in archive.keep(chat).cells:
                archive.inputs.add(cell.current.text, chat.id, cell.current.notepads)


def timed(home: Path, *arguments: str | Path) -> str:
    start = time.perf_counter()
    environment = os.environ | {"MECHANICIAN_HOME": str(home)}
    subprocess.run([COMMAND, *arguments], env=environment, check=True, capture_output=True)
    return f"{time.perf_counter() - start:.1f} s"


def main() -> None:
    os.environ["MECHANICIAN_STORE"] = "file"
    print("| Notes | Cells | File | Backup | Restore | Again | Every note in conflict |")
    print("|---:" * 7 + "|")
    for notes in map(int, sys.argv[1:] or (1000, 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            old, new, rival, file = (Path(folder, name) for name in ("a", "b", "c", "backup.zip"))
            fill(old, notes, notes * 2)
            fill(rival, notes, 0)
            times = [timed(old, "backup", file)]
            times += [timed(home, "restore", file, "-y") for home in (new, new, rival)]
            size = f"{file.stat().st_size / 10**6:.1f} MB"
            print(f"| {notes:,} | {notes * 2:,} | {size} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
