"""A chat as an ordered list of cells. Every change is saved as it is made."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from mechanician import interrupts
from mechanician.errors import InputError
from mechanician.messages import AssistantMessage
from mechanician.notebook.boundary import Boundary, OpenNotepad
from mechanician.notebook.cells import (
    Alternate,
    Attachment,
    Cell,
    ChatSettings,
    Kind,
    Status,
    new_id,
    now,
)
from mechanician.notebook.digests import cell_digests
from mechanician.notebook.saving import Saver, Seen, Shift, Unsaved
from mechanician.notebook.undo import UndoHistory
from mechanician.text import count, one_line, well_formed


@dataclass(eq=False)
class Notebook:
    cells: list[Cell] = field(default_factory=list)
    title: str = ""
    settings: ChatSettings = ChatSettings()
    notepads: list[str] = field(default_factory=list)  # the names of all that it has had open
    tools: list[str] = field(default_factory=list)  # `--tools` values, for a resume
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)
    code: bool = False  # it was last used with --code

    def __post_init__(self) -> None:
        self.saver: Saver | None = None
        self.home: Path | None = None  # the Markdown file that it lives in
        self.seen = Seen()
        self.pending: list[Shift] = []
        self.history = UndoHistory(self)
        self.boundary: Callable[[], Boundary] | None = None  # set by the AI that holds it
        self._unsaved = Unsaved()
        self._all_claimed = False
        # For each cell from the top: its basis, and the digest of the context below it.
        self._digests: list[tuple[str, str]] = []

    @property
    def name(self) -> str:
        first = (cell.current.text for cell in self.cells if cell.kind is not Kind.SHELL)
        return self.title or one_line(next(filter(None, first), ""), 60)

    @property
    def alternates(self) -> list[Alternate]:
        return [each for cell in self.cells for each in cell.alternates]

    @property
    def last_notepads(self) -> tuple[OpenNotepad, ...]:
        return next(filter(None, (cell.current.notepads for cell in reversed(self.cells))), ())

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

    @interrupts.held()
    def add(
        self,
        text: str,
        kind: Kind | str = Kind.CHAT,
        *,
        attachments: Iterable[Attachment] = (),
        settings: ChatSettings | None = None,
        notation: bool = False,
        outside: bool = False,
        at: int | None = None,
    ) -> Cell:
        """A new cell at the end, or at index `at`."""
        alternate = Alternate(
            well_formed(text), notation, attachments=tuple(attachments), outside=outside
        )
        cell = Cell(Kind(kind), [alternate], settings=settings or ChatSettings())
        self.history.did(cell)
        self.insert(cell, len(self.cells) if at is None else at)
        return cell

    @interrupts.held()
    def insert(self, cell: Cell, at: int) -> None:
        self._unsaved.reordered |= at < len(self.cells)
        self.claim(each for each in cell.alternates if not each.notepads)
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
        cell.alternates.append(old.unanswered(text))
        self.claim(cell.alternates[-1:])
        self.show(cell, -1)

    @interrupts.held()
    def edit_answer(self, cell: Cell, text: str) -> None:
        """Replace an answer's words. Its tool calls, and so its notes, stay."""
        self.catch_up()
        alternate = cell.current
        self.claim([alternate])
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
        for alternate in reversed(before.values()):
            if alternate.id not in after:
                self._shift(alternate, restore=False)
        for alternate in after.values():
            if alternate.id not in before:
                self._shift(alternate, restore=True)
        self.claim(each for cell in cells for each in cell.alternates if not each.notepads)
        self._unsaved.removed |= {cell.id for cell in self.cells}
        self._unsaved.cells = {cell.id: cell for cell in cells}
        self._unsaved.reordered = True
        self.cells[:] = cells
        self._digests.clear()
        self.save()

    def fork(self, up_to: Cell | None = None) -> "Notebook":
        """A copy whose answers have new ids, so that undoing them leaves every note alone."""
        cells = deepcopy(self.cells[: self.index(up_to) + 1 if up_to else None])
        copy = Notebook(cells, self.title, self.settings, [*self.notepads], [*self.tools])
        copy.renew_ids()
        return copy

    def renew_ids(self) -> None:
        """Make this a chat of its own, whose changes touch neither the original nor its notes."""
        self.id = new_id()
        renamed = {each.id: new_id() for each in self.alternates}
        for each in self.alternates:
            each.id = renamed[each.id]
            each.sent.after = renamed.get(each.sent.after, each.sent.after)

    def claim(self, alternates: Iterable[Alternate]) -> None:
        """Add the notepads that are open now to those that these alternates belong to."""
        if not (alternates := list(alternates)):
            return
        notepads = self.boundary().notepads if self.boundary else map(OpenNotepad, self.notepads)
        now_open = tuple(notepads)
        self.notepads = list(dict.fromkeys([*self.notepads, *(each.name for each in now_open)]))
        for alternate in alternates:
            alternate.notepads = tuple(dict.fromkeys([*now_open, *alternate.notepads]))

    def claim_with_context(self, cell: Cell) -> None:
        """Before a cell is answered. Cells that belong to no notepad yet come to, as well."""
        self.claim([cell.current])
        if cell.current.notepads and not self._all_claimed:
            unclaimed = [c for c in self.cells if not all(each.notepads for each in c.alternates)]
            self.claim(each for c in unclaimed for each in c.alternates if not each.notepads)
            self._all_claimed = True
            if unclaimed:
                self.changed(*unclaimed)

    def basis(self, index: int) -> str:
        """A digest of a cell's input and of all that it sees."""
        while len(self._digests) <= index:
            above = self._digests[-1][1] if self._digests else ""
            self._digests.append(cell_digests(self.cells[len(self._digests)], above))
        return self._digests[index][0]

    def is_stale(self, index: int) -> bool:
        answered_on = self.cells[index].current.basis
        return bool(answered_on) and answered_on != self.basis(index)

    def is_due(self, index: int) -> bool:
        """Whether a cell has an input to evaluate, and no whole, current result."""
        cell = self.cells[index]
        if cell.hidden or not cell.current.text or not cell.can_be_evaluated:
            return False
        return cell.current.status is not Status.COMPLETE or self.is_stale(index)

    @interrupts.held()
    def changed(self, *cells: Cell) -> None:
        """Save cells that were changed in place."""
        first = self.index(cells[0]) if len(cells) == 1 else 0
        del self._digests[first:]
        self._unsaved.cells |= {cell.id: cell for cell in cells}
        self.save()

    @interrupts.held()
    def save(self) -> None:
        # If this fails, the changes stay listed and go with the next save.
        if self.saver:
            self.saver.save(self, self._unsaved)
        self._unsaved = Unsaved()

    @interrupts.held()
    def catch_up(self) -> str:
        """Take on what was done to this chat elsewhere. Returns what to tell the user, if any."""
        if self._unsaved != Unsaved():
            self.save()
        return self.saver.catch_up(self) if self.saver else ""

    def become(self, saved: "Notebook") -> None:
        """Take on a newer state of this chat. Cells that the caller holds stay in it."""
        held = {cell.id: cell for cell in self.cells}
        self.cells[:] = [held.get(cell.id, cell) for cell in saved.cells]
        for cell, newer in zip(self.cells, saved.cells, strict=True):
            if cell.id not in held:
                self.history.arrived(cell)
            cell.alternates, cell.showing = newer.alternates, newer.showing
            cell.hidden, cell.settings = newer.hidden, newer.settings
        self.id, self.title, self.settings = saved.id, saved.title, saved.settings
        self.notepads, self.tools, self.seen = saved.notepads, saved.tools, saved.seen
        self.forget_digests()

    def forget_digests(self) -> None:
        self._digests.clear()

    def settle(self, shift: Shift) -> None:
        if self.saver:
            self.saver.settle(shift)
        self.pending = [each for each in self.pending if each != shift]

    def _shift(self, alternate: Alternate, restore: bool) -> None:
        """A later shift of an answer replaces an earlier one that is still waiting."""
        shifts = [
            Shift(alternate.id, key, restore, record, bool(alternate.calls))
            for key, record in alternate.sent.records.items()
        ]
        if shifts:
            self.pending = [each for each in self.pending if each.alternate_id != alternate.id]
            self.pending += shifts
            self._unsaved.shifts += shifts
