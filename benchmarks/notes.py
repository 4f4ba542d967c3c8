"""What a notepad costs as it grows. Run: python benchmarks/notes.py [SIZE ...]

The notes are made up: 15 words each, drawn by Zipf's law from 20,000. Search is lexical.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from statistics import median

from mechanician.notepads import NotepadFileStore

COMMAND = Path(sys.executable).with_name("mechanician")

chance = random.Random(0)
WORDS = ["".join(chance.choices("bdfgklmnprtaeiou", k=7)) for _ in range(20_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))


def sentence(length):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))


def fill(store):
    path = store.directory.parent / "notes.jsonl"
    notes = ({"name": f"note {n}", "value": sentence(15)} for n in range(int(store.name)))
    path.write_text("\n".join(map(json.dumps, notes)))
    return milliseconds(store.import_notes, path)


def open_and_view(store):
    with store.sibling(store.name) as fresh, fresh.reading():
        return fresh.count(), fresh.head(), list(islice(fresh.in_view_order(), 50))


def show_command(store):
    arguments = [COMMAND, "notes", "show", "note 1", "-n", store.name]
    subprocess.run(arguments, check=True, capture_output=True, cwd=store.directory)


@cache
def with_list(store):
    other = store.sibling(f"list {store.name}")
    other.edit_note("list", add=[f"{sentence(6)} {n}" for n in range(int(store.name))])
    return other


def add_item(store):
    with_list(store).edit_note("list", add=sentence(6))


# What is timed, and how many times.
WORK = {
    "Durable write": (lambda store: store.create_note(sentence(2), sentence(15)), 50),
    "Add to a list of as many items": (add_item, 50),
    "Search, 6 words": (lambda store: store.search_notes(sentence(6)), 50),
    "Open, and read the newest 50": (open_and_view, 50),
    "`notes show`, whole process": (show_command, 15),
    "List all": (lambda store: store.list_notes(), 3),
    "Wipe, then undo": (lambda store: (store.delete_notepad(), store.undo()), 1),
    "Forget one note": (lambda store: store.forget("note 1"), 1),
}


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def print_row(label, cells):
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main(sizes):
    stores = [NotepadFileStore(str(size)) for size in sizes]
    print_row("Notes", (f"{size:,}" for size in sizes))
    print_row("---", ["---:"] * len(sizes))
    print_row("Import", [f"{fill(store):,.0f} ms" for store in stores])
    for label, (work, times) in WORK.items():
        rounds = [[milliseconds(work, store) for store in stores] for _ in range(times)]
        print_row(label, (f"{median(column):,.1f} ms" for column in zip(*rounds, strict=True)))
    for store in stores:
        store.close()
    print_row("File", (f"{store.path.stat().st_size / 1e6:.1f} MB" for store in stores))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(MECHANICIAN_HOME=home, MECHANICIAN_STORE="file")
        os.environ.update(MECHANICIAN_CACHE=home, HF_HUB_OFFLINE="1")
        main([int(size) for size in sys.argv[1:]] or [100, 1000, 100_000])
