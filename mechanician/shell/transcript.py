"""Shows cells that were written earlier."""

from collections.abc import Iterator

from mechanician import events
from mechanician.messages import AssistantMessage, ToolResult
from mechanician.notebook import Cell, Kind, Status
from mechanician.shell.screen import BOLD, DIM
from mechanician.shell.state import Shell
from mechanician.text import count

SHOWN_ON_RESUME = 10

_MARKS = {
    Kind.CHAT: "",
    Kind.SIDE: "' ",
    Kind.ASIDE: "/btw ",
    Kind.TEXT: "/text ",
    Kind.FILE: "/file ",
    Kind.PYTHON: "/py ",
    Kind.SHELL: "/$ ",
    Kind.BLOCK: "~ ",
}


def as_typed(cell: Cell) -> str:
    return _MARKS[cell.kind] + cell.current.text


def remarks(shell: Shell, index: int) -> str:
    cell = shell.notebook.cells[index]
    status = cell.current.status
    words = []
    if cell.hidden:
        words.append("hidden")
    if shell.notebook.is_stale(index):
        words.append("stale")
    if status is not Status.COMPLETE and cell.can_be_evaluated:
        words.append("unanswered" if status is Status.NEW else status)
    return f"[{', '.join(words)}]" if words else ""


def show_recent(shell: Shell) -> None:
    cells = shell.notebook.cells
    first = max(len(cells) - SHOWN_ON_RESUME, 0)
    if first:
        shell.say(f"… {count(first, 'earlier cell')}; /cells lists them", DIM)
    for index in range(first, len(cells)):
        show_cell(shell, index)


def show_cell(shell: Shell, index: int, receipts: bool = True) -> None:
    """Leave out its `receipts` where newer ones follow."""
    cell = shell.notebook.cells[index]
    if typed := as_typed(cell):
        shell.say(f"{index + 1}> {typed}", BOLD)
    shell.view.report(_replay(cell, dict(cell.current.receipts) if receipts else {}))
    if words := remarks(shell, index):
        shell.say(words, DIM)
    shell.say()


def _replay(cell: Cell, receipts: dict[str, list[events.Receipt]]) -> Iterator[events.Event]:
    alternate = cell.current
    yield events.Started(cell.id, alternate.model, cell.label)
    calls = {}
    for message in alternate.messages:
        if isinstance(message, AssistantMessage):
            calls = {call.id: call for call in message.calls}
            yield events.TextDelta(message.text)
        elif isinstance(message, ToolResult) and message.call_id in calls:
            yield events.ToolFinished(
                calls[message.call_id], message, message.call_id in cell.current.receipts
            )
            yield from receipts.pop(message.call_id, ())
    if alternate.output:
        yield events.Output(alternate.output)
