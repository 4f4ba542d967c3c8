"""Commands that rearrange the notebook."""

from mechanician.conversation.conversation import Change
from mechanician.errors import InputError
from mechanician.notebook import Cell
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import DIM, YELLOW, edit_until_valid
from mechanician.shell.state import Shell
from mechanician.shell.transcript import as_typed, remarks, show_cell
from mechanician.text import count, one_line

MAX_LISTED = 100


def again(shell: Shell, number: str) -> None:
    """Answer again, keeping the old answer as an alternate"""
    cell = shell.cell_or_last(number)
    shell.show_answer(cell, shell.chat.again(cell))
    shell.report()


def previous_alternate(shell: Shell, number: str) -> None:
    """Show the previous alternate; its notes come back"""
    _step(shell, shell.cell_or_last(number), -1)


def next_alternate(shell: Shell, number: str) -> None:
    """Show the next alternate"""
    _step(shell, shell.cell_or_last(number), 1)


def _step(shell: Shell, cell: Cell, steps: int) -> None:
    reports = shell.chat.step(cell, steps)
    show_cell(shell, shell.notebook.index(cell), receipts=False)
    shell.report(reports)


def undo(shell: Shell, _: str) -> None:
    """Take back the last turn and the notes it wrote, or a /remember"""
    _show_removal(shell, shell.chat.undo())


def delete(shell: Shell, number: str) -> None:
    """Remove a cell and the notes it wrote"""
    _show_removal(shell, shell.chat.delete(shell.cell(number)))


def _show_removal(shell: Shell, change: Change) -> None:
    if change.cell:
        shell.say(f"Took back “{one_line(as_typed(change.cell), 40)}”. /redo restores it.", DIM)
    elif not change.reports:
        shell.say("That note has been forgotten since, so nothing changed.", DIM)
    shell.report(change.reports)


def redo(shell: Shell, _: str) -> None:
    """Restore what /undo or /delete took"""
    change = shell.chat.redo()
    if change.cell:
        show_cell(shell, shell.notebook.index(change.cell), receipts=False)
    shell.report(change.reports)


def edit(shell: Shell, number: str) -> None:
    """Edit a cell, or the whole notebook, in $EDITOR"""
    from mechanician.conversation.editing import Draft

    draft = Draft(shell.chat, shell.cell(number) if number else None)
    try:
        edited = edit_until_valid(draft.path, draft.apply)
    except InputError as error:
        kept = f"Your edit is kept in {draft.path}; /edit goes on with it."
        raise InputError(f"{error} {kept}") from error
    if edited is None:
        shell.say("Nothing changed.", DIM)
        return
    redo = f" /redo restores the {count(edited.removed, 'cell')} that it removed."
    shell.say(f"Saved the edit.{redo if edited.removed else ''}", DIM)
    shell.view.report(edited.reports)
    for cell in edited.to_answer:
        shell.show_answer(cell, shell.chat.answer(cell))
    shell.report()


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
        shell.screen.draw([f"{index + 1:3} {typed}{paint(result, DIM)}{paint(tail, YELLOW)}"])


def hide(shell: Shell, number: str) -> None:
    """Hide a cell from the model, or show it again"""
    cell = shell.cell(number)
    shell.notebook.hide(cell, not cell.hidden)
    state = "hidden from the model" if cell.hidden else "showing again"
    shell.say(f"Cell {number} is {state}. The notes are left alone.", DIM)
    shell.report()


def insert(shell: Shell, number: str) -> None:
    """Put your next input before cell N"""
    shell.chat.insert_before = shell.cell(number)
    shell.say(f"Your next input goes before cell {number}. Ctrl-C cancels.", DIM)


def move(shell: Shell, numbers: str) -> None:
    """Move cell N to position M"""
    source, _, target = numbers.partition(" ")
    position = shell.notebook.index(shell.cell(target.strip()))
    shell.notebook.move(shell.cell(source), position)
    shell.say(f"Cell {source} is now cell {position + 1}.", DIM)
    shell.report()


def update(shell: Shell, _: str) -> None:
    """Answer the stale and unanswered cells"""
    if shell.chat.due():
        shell.show(shell.chat.update())
    else:
        shell.say("Every answer is up to date.", DIM)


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
