"""A chat as an ordered list of cells. Every change is saved as it is made."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Protocol

from mechanician import interrupts
from mechanician.errors import InputError
from mechanician.messages import AssistantMessage, JsonObject, ToolResult
from mechanician.notebook.cells import (
    ASKS_MODEL,
    Alternate,
    Attachment,
    Cell,
    ChatSettings,
    Kind,
    Status,
    new_id,
    now,
)
from mechanician.text import count, one_line, well_formed


@dataclass(frozen=True)
class Shift:
    """An answer that went out of view or came back, and whose notes have yet to follow."""

    alternate_id: str
    restore: bool
    records: JsonObject  # each tool set's record of that turn


@dataclass
class Unsaved:
    cells: dict[str, Cell] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    reordered: bool = False
    shifts: list[Shift] = field(default_factory=list)


class Saver(Protocol):
    def save(self, notebook: "Notebook", unsaved: Unsaved) -> None: ...
    def settle(self, shift: Shift) -> None: ...


@dataclass(eq=False)
class Notebook:
    cells: list[Cell] = field(default_factory=list)
    title: str = ""
    settings: ChatSettings = ChatSettings()
    notepads: list[str] = field(default_factory=list)  # those that were open, for search
    tools: list[str] = field(default_factory=list)  # `--tools` values, for a resume
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)
    code: bool = False  # it was last used with --code

    def __post_init__(self) -> None:
        self.saver: Saver | None = None
        self.pending: list[Shift] = []
        self._unsaved = Unsaved()
        # For each cell from the top: its basis, and the digest of the context below it.
        self._digests: list[tuple[str, str]] = []

    @property
    def name(self) -> str:
        first = (cell.current.text for cell in self.cells if cell.kind is not Kind.SHELL)
        return self.title or one_line(next(filter(None, first), ""), 60)

    def cell(self, number: int) -> Cell:
        if not 1 <= number <= len(self.cells):
            raise InputError(
                f"There is no cell {number}: this chat has {count(len(self.cells), 'cell')}."
            )
        return self.cells[number - 1]

    def index(self, cell: Cell) -> int:
        # From the end, where nearly all work happens.
        for index in reversed(range(len(self.cells))):
            if self.cells[index] is cell:
                return index
        raise InputError("That cell is not in this notebook.")

    def block_start(self, index: int) -> Cell | None:
        """The separator that opens the block of the cell at `index`."""
        above = (self.cells[i] for i in reversed(range(min(index + 1, len(self.cells)))))
        return next((cell for cell in above if cell.kind is Kind.BLOCK and not cell.hidden), None)

    def settings_at(self, index: int) -> ChatSettings:
        """What the block and the notebook set for a cell at `index`."""
        block = self.block_start(index)
        return block.settings.over(self.settings) if block else self.settings

    def add(
        self,
        text: str,
        kind: Kind | str = Kind.CHAT,
        *,
        attachments: Iterable[Attachment] = (),
        settings: ChatSettings | None = None,
        notation: bool = False,
        at: int | None = None,
    ) -> Cell:
        """A new cell at the end, or at index `at`."""
        alternate = Alternate(well_formed(text), notation, attachments=tuple(attachments))
        cell = Cell(Kind(kind), [alternate], settings=settings or ChatSettings())
        self.insert(cell, len(self.cells) if at is None else at)
        return cell

    @interrupts.held()
    def insert(self, cell: Cell, at: int) -> None:
        self._unsaved.reordered |= at < len(self.cells)
        self.cells.insert(at, cell)
        self._shift(cell.current, restore=True)
        self.changed(cell)

    @interrupts.held()
    def delete(self, cell: Cell) -> None:
        index = self.index(cell)
        del self.cells[index], self._digests[index:]
        self._unsaved.cells.pop(cell.id, None)
        self._unsaved.removed.add(cell.id)
        self._shift(cell.current, restore=False)
        self.save()

    @interrupts.held()
    def move(self, cell: Cell, to: int) -> None:
        index = self.index(cell)
        self.cells.insert(to, self.cells.pop(index))
        del self._digests[min(index, to) :]
        self._unsaved.reordered = True
        self.save()

    @interrupts.held()
    def hide(self, cell: Cell, hidden: bool = True) -> None:
        cell.hidden = hidden
        self.changed(cell)

    @interrupts.held()
    def show(self, cell: Cell, position: int) -> None:
        """Put another of a cell's alternates in view."""
        wanted = cell.alternates[position]
        if wanted is not cell.current:
            self._shift(cell.current, restore=False)
            self._shift(wanted, restore=True)
            cell.showing = position % len(cell.alternates)
            self.changed(cell)

    @interrupts.held()
    def branch(self, cell: Cell, text: str | None = None) -> None:
        """Show a new, unanswered alternate, with the same input or with `text`."""
        old = cell.current
        text = old.text if text is None else well_formed(text)
        cell.alternates.append(Alternate(text, old.notation, attachments=old.attachments))
        self.show(cell, -1)

    @interrupts.held()
    def edit_answer(self, cell: Cell, text: str) -> None:
        """Replace an answer's words. Its tool calls, and so its notes, stay."""
        alternate = cell.current
        alternate.messages = [
            AssistantMessage(calls=each.calls) if isinstance(each, AssistantMessage) else each
            for each in alternate.messages
            if not isinstance(each, AssistantMessage) or each.calls
        ]
        alternate.messages.append(AssistantMessage(well_formed(text)))
        alternate.status = Status.COMPLETE
        alternate.basis = self.basis(self.index(cell))
        self.changed(cell)

    @interrupts.held()
    def replace_cells(self, cells: Sequence[Cell]) -> None:
        """Take on an edited copy of the cells; answers that left or came back are shifted."""
        before = {cell.current.id: cell.current for cell in self.cells}
        after = {cell.current.id: cell.current for cell in cells}
        known = {each.id for cell in self.cells for each in cell.alternates}
        for alternate in reversed(before.values()):
            if alternate.id not in after:
                self._shift(alternate, restore=False)
        for alternate in after.values():
            if alternate.id in known and alternate.id not in before:
                self._shift(alternate, restore=True)
        self._unsaved.removed |= {cell.id for cell in self.cells}
        self._unsaved.cells = {cell.id: cell for cell in cells}
        self._unsaved.reordered = True
        self.cells[:] = cells
        self._digests.clear()
        self.save()

    def fork(self, up_to: Cell | None = None) -> "Notebook":
        """A copy whose answers have new ids, so that undoing them leaves every note alone."""
        cells = deepcopy(self.cells[: self.index(up_to) + 1 if up_to else None])
        alternates = [each for cell in cells for each in cell.alternates]
        renamed = {each.id: new_id() for each in alternates}
        for each in alternates:
            each.id = renamed[each.id]
            if each.sent.get("after") in renamed:
                each.sent["after"] = renamed[each.sent["after"]]
        return Notebook(cells, self.title, self.settings, [*self.notepads], [*self.tools])

    def basis(self, index: int) -> str:
        """A digest of a cell's input and of all that it sees."""
        while len(self._digests) <= index:
            above = self._digests[-1][1] if self._digests else ""
            self._digests.append(_digests(self.cells[len(self._digests)], above))
        return self._digests[index][0]

    def is_stale(self, index: int) -> bool:
        answered_on = self.cells[index].current.basis
        return bool(answered_on) and answered_on != self.basis(index)

    def is_due(self, index: int) -> bool:
        """Whether a cell has an input to evaluate, and no whole, current result."""
        cell = self.cells[index]
        if cell.hidden or not cell.current.text or cell.kind not in {*ASKS_MODEL, Kind.PYTHON}:
            return False
        return cell.current.status is not Status.COMPLETE or self.is_stale(index)

    @interrupts.held()
    def changed(self, cell: Cell) -> None:
        """Save a cell that was changed in place."""
        del self._digests[self.index(cell) :]
        self._unsaved.cells[cell.id] = cell
        self.save()

    @interrupts.held()
    def save(self) -> None:
        # If this fails, the changes stay listed and go with the next save.
        if self.saver:
            self.saver.save(self, self._unsaved)
        self._unsaved = Unsaved()

    def settle(self, shift: Shift) -> None:
        if self.saver:
            self.saver.settle(shift)
        self.pending.remove(shift)

    def _shift(self, alternate: Alternate, restore: bool) -> None:
        if records := alternate.sent.get("records"):
            shift = Shift(alternate.id, restore, records)
            self.pending.append(shift)
            self._unsaved.shifts.append(shift)


def _digests(cell: Cell, above: str) -> tuple[str, str]:
    alternate = cell.current
    sees_context = cell.kind in ASKS_MODEL and cell.kind is not Kind.SIDE
    attached = (each.image.data if each.image else each.text for each in alternate.attachments)
    basis = digest(above if sees_context else "", alternate.text, *attached)
    if cell.kind is Kind.BLOCK and not cell.hidden:
        return basis, ""
    if not cell.joins_context:
        return basis, above
    return basis, digest(above, basis, result_digest(alternate))


def result_digest(alternate: Alternate) -> str:
    """Shows whether an answer or an output has been changed or deleted since it was written."""
    if not (alternate.messages or alternate.output):
        return ""
    parts = [alternate.output]
    for each in alternate.messages:
        if isinstance(each, ToolResult):
            parts.append(each.content)
        else:
            parts += [each.text, *(call.arguments for call in each.calls)]
    return digest(*parts)


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=6).hexdigest()
