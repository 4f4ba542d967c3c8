"""Commands that rearrange the notebook."""

from mechanician import interrupts
from mechanician.errors import InputError
from mechanician.notebook import Cell
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import DIM
from mechanician.shell.state import Shell, confirm_download
from mechanician.shell.transcript import as_typed, remarks, show_cell
from mechanician.text import one_line

MAX_LISTED = 100


def again(shell: Shell, number: str) -> None:
    """Answer again, keeping the old answer as an alternate"""
    cell = shell.last_answer(number)
    if not shell.ai.may_run(cell):
        raise InputError("It was not run: Python code needs approval, at a terminal or by --yes.")
    shell.evaluate(cell)
    shell.follow()


def previous_alternate(shell: Shell, number: str) -> None:
    """Show the previous alternate; its notes come back"""
    _step(shell, shell.last_answer(number), -1)


def next_alternate(shell: Shell, number: str) -> None:
    """Show the next alternate"""
    _step(shell, shell.last_answer(number), 1)


def _step(shell: Shell, cell: Cell, step: int) -> None:
    if len(cell.alternates) == 1:
        raise InputError("That cell has only one alternate. /again makes another.")
    shell.notebook.show(cell, (cell.showing + step) % len(cell.alternates))
    show_cell(shell, shell.notebook.index(cell))
    shell.follow()


def undo(shell: Shell, _: str) -> None:
    """Take back the last turn and the notes it wrote, or a /remember"""
    if shell.remembered:
        shell.view.report(shell.remembered.pop()())
        return
    if not shell.notebook.cells:
        raise InputError("There is nothing to undo: the chat is empty.")
    cells = shell.notebook.cells
    _remove(shell, shell.last_added if shell.last_added in cells else cells[-1])


def delete(shell: Shell, number: str) -> None:
    """Remove a cell and the notes it wrote"""
    _remove(shell, shell.cell(number))


def _remove(shell: Shell, cell: Cell) -> None:
    with interrupts.held():
        shell.removed.append((cell, shell.notebook.index(cell)))
        shell.notebook.delete(cell)
    shell.say(f"Took back “{one_line(as_typed(cell), 40)}”. /redo restores it.", DIM)
    shell.follow()


def redo(shell: Shell, _: str) -> None:
    """Restore what /undo or /delete took"""
    if not shell.removed:
        raise InputError("There is nothing to restore.")
    with interrupts.held():
        cell, index = shell.removed.pop()
        index = min(index, len(shell.notebook.cells))
        shell.notebook.insert(cell, index)
    show_cell(shell, index)
    shell.follow()


def edit(shell: Shell, number: str) -> None:
    """Edit a cell, or the whole notebook, in $EDITOR"""
    from mechanician.shell.editing import edit_cells

    edit_cells(shell, shell.cell(number) if number else None)


def list_cells(shell: Shell, number: str) -> None:
    """List the cells, or show one in full"""
    cells = shell.notebook.cells
    if number.isdecimal():
        show_cell(shell, shell.notebook.index(shell.cell(number)))
        return
    first = 0 if number == "all" else max(len(cells) - MAX_LISTED, 0)
    if first or not cells:
        shell.say(f"… {first:,} earlier; /cells all" if cells else "The chat is empty.", DIM)
    paint = shell.screen.paint
    for index in range(first, len(cells)):
        cell = cells[index]
        tail = f" {cell.label} {remarks(shell, index)}".replace("  ", " ").rstrip()
        room = max(shell.screen.size.columns - 9 - len(tail), 10)
        result = cell.current.answer or cell.current.output
        typed = one_line(as_typed(cell), room // 2 if result else room)
        result = f" → {one_line(result, max(room - len(typed), 5))}" if result else ""
        shell.screen.draw([f"{index + 1:3} {typed}{paint(result, DIM)}{paint(tail, '33')}"])


def hide(shell: Shell, number: str) -> None:
    """Hide a cell from the model, or show it again"""
    cell = shell.cell(number)
    shell.notebook.hide(cell, not cell.hidden)
    state = "hidden from the model" if cell.hidden else "showing again"
    shell.say(f"Cell {number} is {state}. The notes are left alone.", DIM)
    shell.follow()


def insert(shell: Shell, number: str) -> None:
    """Put your next input before cell N"""
    shell.insert_before = shell.cell(number)
    shell.say(f"Your next input goes before cell {number}. Ctrl-C cancels.", DIM)


def move(shell: Shell, numbers: str) -> None:
    """Move cell N to position M"""
    source, _, target = numbers.partition(" ")
    position = shell.notebook.index(shell.cell(target.strip()))
    shell.notebook.move(shell.cell(source), position)
    shell.say(f"Cell {source} is now cell {position + 1}.", DIM)
    shell.follow()


def update(shell: Shell, _: str) -> None:
    """Answer the stale and unanswered cells"""
    if not any(map(shell.notebook.is_due, range(len(shell.notebook.cells)))):
        shell.say("Every answer is up to date.", DIM)
        return
    confirm_download(shell.ai, shell.yes)
    shell.run_turn(shell.ai.run_notebook())


COMMANDS = [
    Command("/again [N]", again),
    Command("/prev [N]", previous_alternate),
    Command("/next [N]", next_alternate),
    Command("/undo", undo),
    Command("/redo", redo),
    Command("/edit [N]", edit),
    Command("/cells [N]", list_cells),
    Command("/hide N", hide),
    Command("/insert N", insert),
    Command("/move N M", move),
    Command("/delete N", delete),
    Command("/update", update),
]
