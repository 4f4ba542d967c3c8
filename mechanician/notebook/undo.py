"""The one undo: it takes back the last thing that was done through this notebook object."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mechanician import interrupts
from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.notebook.cells import Cell

if TYPE_CHECKING:
    from mechanician.notebook.notebook import Notebook


class Step(NamedTuple):
    """A change that is not a cell, such as a note written by hand."""

    undo: Callable[[], list[Receipt]]
    redo: Callable[[], list[Receipt]]


class _Removed(NamedTuple):
    cell: Cell
    place: int


class UndoHistory:
    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook
        self._done: list[Cell | Step] = []
        self._undone: list[_Removed | Step] = []
        self._from_elsewhere: set[str] = set()  # cells that another shell added meanwhile
        self._why_empty = "There is nothing to restore."

    @property
    def removed_cells(self) -> list[Cell]:
        return [each.cell for each in self._undone if isinstance(each, _Removed)]

    def did(self, change: Cell | Step) -> None:
        self._done.append(change)

    def arrived(self, cell: Cell) -> None:
        self._from_elsewhere.add(cell.id)

    def lost(self, cell: Cell) -> None:
        """Call this just before a cell leaves the notebook, so that `redo` can put it back."""
        self._undone.append(_Removed(cell, self._notebook.index(cell)))

    @interrupts.held()
    def remove(self, cell: Cell) -> None:
        self.lost(cell)
        self._notebook.delete(cell)

    @interrupts.held()
    def undo(self) -> Cell | list[Receipt]:
        """Returns the cell that was removed, or the receipts of a step."""
        change = self._last_change()
        if isinstance(change, Cell):
            self.remove(change)
            return change
        receipts = change.undo()
        self._done.pop()
        self._undone.append(change)
        return receipts

    @interrupts.held()
    def redo(self) -> Cell | list[Receipt]:
        if not self._undone:
            raise InputError(self._why_empty)
        change = self._undone[-1]
        if isinstance(change, Step):
            receipts = change.redo()
            self._undone.pop()
            self.did(change)
            return receipts
        self._undone.pop()
        self.did(change.cell)
        self._notebook.insert(change.cell, min(change.place, len(self._notebook.cells)))
        return change.cell

    def drop_text(self) -> None:
        """After a note is forgotten, nothing may bring its text back."""
        if self._undone:
            self._why_empty = "There is nothing to restore: forgetting a note ends what was undone."
        self._undone.clear()

    def _last_change(self) -> Cell | Step:
        """With nothing done since the chat was opened, that is its bottom cell."""
        cells = {cell.id: cell for cell in self._notebook.cells}
        while self._done:
            change = self._done[-1]
            if isinstance(change, Step):
                return change
            if change.id in cells:
                return cells[change.id]
            self._done.pop()
        for cell in reversed(cells.values()):
            if cell.id not in self._from_elsewhere:
                return cell
        why = "its cells were added elsewhere" if cells else "the chat is empty"
        raise InputError(f"There is nothing to undo: {why}.")
