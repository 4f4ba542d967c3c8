"""How Mechanician's own costs grow, at a usual size and ten times that. Run by scripts/bench.sh."""

import io
import multiprocessing
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from peers import Program, launch
from support.model_server import ModelServer
from workloads import code, sentence

from mechanician import TAGAI
from mechanician.connectors import connect
from mechanician.conversation import open_conversation
from mechanician.messages import AssistantMessage
from mechanician.notebook import Alternate, Archive, Attachment, Cell, Kind, Notebook, Status
from mechanician.notebook.forgetting import forget
from mechanician.notepads import open_notepad
from mechanician.settings import Options, Settings
from mechanician.shell.markdown import MarkdownStream
from mechanician.shell.screen import Screen
from mechanician.tools.notepad import NotepadAITools

ROOT = Path(__file__).resolve().parents[1]


def milliseconds(work: Callable[[], object], runs: int = 11, clock=time.perf_counter) -> float:
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append((clock() - start) * 1000)
    return median(times)


def saved_chat(cells: int, block: int = 10**9) -> Notebook:
    chance = random.Random(cells)

    def cell(number: int) -> Cell:
        if number % block == block - 1:
            return Cell(Kind.BLOCK, [Alternate()])
        answer = [AssistantMessage(sentence(chance, 30))]
        return Cell(
            Kind.CHAT, [Alternate(sentence(chance), messages=answer, status=Status.COMPLETE)]
        )

    return Archive().keep(Notebook([cell(n) for n in range(cells)], notepads=["default"]))


def turn(notebook: Notebook, tools: list[Callable[..., object]] = ()) -> float:
    ai = TAGAI(connect(), [NotepadAITools(open_notepad()), *tools], notebook=notebook)
    return milliseconds(lambda: ai.submit_prompt("Hello"), clock=time.process_time)


def make_tool(number: int) -> Callable[..., object]:
    def function(place: str, days: int = 1) -> str:
        """Look something up about a place."""
        return place

    function.__name__ = f"look_up_{number}"
    return function


def render(text: str) -> None:
    screen = Screen(io.StringIO())
    screen.colour, stream = True, MarkdownStream(screen)
    for start in range(0, len(text), 320):  # what one frame brings at 1,000 chunks a second
        screen.draw(stream.feed(text[start : start + 320]), stream.preview())


def resume(notebook: Notebook) -> float:
    program = Program(f"mechanician --resume {notebook.id}", b"context", "")
    return median(launch(program) for _ in range(3))


def forget_attached(lines: int) -> float:
    os.environ["MECHANICIAN_HOME"] = f"forget-{lines}"
    chance = random.Random(lines)
    text = "\n".join(sentence(chance, 4) for _ in range(lines))
    store = open_notepad()
    store.create_note("list", text)
    ai = TAGAI(connect(), NotepadAITools(store), context_tokens=10**6)
    Archive().keep(ai.notebook)
    ai.submit_prompt("Read this", attachments=[Attachment("list.txt", text)])
    return milliseconds(lambda: forget(store, "list", lambda question: True), 1, time.process_time)


def run_file(questions: int) -> float:
    """The CPU time for each question."""
    path = Path(f"{questions}.md")
    path.write_text("".join(f"## You\n\nQuestion {n}?\n\n" for n in range(questions)))
    with open_conversation(Options(), Settings(), path) as chat:
        chat.start()
        return milliseconds(lambda: list(chat.update()), 1, time.process_time) / questions


def report() -> None:
    def row(work: str, sizes: tuple[int, int], measure: Callable[[int], float]) -> None:
        cells = " | ".join(f"{size:,}: {measure(size):,.1f} ms" for size in sizes)
        print(f"| {work} | {cells} |", flush=True)

    print("\n| Work | Usual | Large |\n|---|--:|--:|")
    row("A turn's CPU, by earlier messages", (0, 1000), lambda n: turn(saved_chat(n // 2)))
    row("The same, once the context is full", (4000, 20_000), lambda n: turn(saved_chat(n // 2)))
    row("The same, by cells in earlier blocks", (1000, 10_000), lambda n: turn(saved_chat(n, 100)))
    row("The same, by tools", (20, 200), lambda n: turn(saved_chat(0), [*map(make_tool, range(n))]))
    row(
        "Render a code block, by lines",
        (500, 5000),
        lambda n: milliseconds(lambda: render(code(n)), 3),
    )
    row("Resume until a key echoes, by cells", (1000, 10_000), lambda n: resume(saved_chat(n)))

    row("`run`, CPU for each question, by questions", (50, 500), run_file)
    row("Forget a note that is also attached, by lines", (200, 2000), forget_attached)

    def fill(cells: int) -> Notebook:
        os.environ["MECHANICIAN_HOME"] = f"archive-{cells}"
        return [saved_chat(100 + n % 2) for n in range(cells // 100)][-1]

    def search(cells: int) -> float:
        os.environ["MECHANICIAN_HOME"] = f"archive-{cells}"
        archive = Archive()
        return milliseconds(lambda: archive.search("who keeps the golden lantern in winter?"))

    def forget_one(cells: int) -> float:
        os.environ["MECHANICIAN_HOME"] = f"archive-{cells}"
        (store := open_notepad()).create_note("pet", "quagga")
        return milliseconds(lambda: forget(store, "pet", lambda question: True), 1)

    row("Resume, by cells in the archive", (10_000, 100_000), lambda n: resume(fill(n)))
    row("Search chats by words, the same", (10_000, 100_000), search)
    row("Forget one note, the same", (10_000, 100_000), forget_one)
    script = Program(str(ROOT / "scripts" / "run.sh"), b">", "")
    print(f"| `run.sh` until a key echoes | {median(launch(script) for _ in range(11)):.0f} ms | |")


if __name__ == "__main__":
    server = ModelServer(then="Fine.", keep=1)
    # In a process of its own, so that its CPU time is not counted.
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(server.environment(), TERM="xterm-256color", HF_HUB_OFFLINE="1")
        os.environ.update(MECHANICIAN_HOME="home", MECHANICIAN_CACHE="cache")
        report()
