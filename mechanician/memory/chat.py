"""The memory of one chat: every tool set that keeps some, as one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from mechanician.ambient import Ambient
from mechanician.errors import StoreError
from mechanician.events import Notice, Receipt
from mechanician.memory.turn import NotHereError, OwnCells, Participant, Turn, TurnContext
from mechanician.messages import Fact, JsonObject, Snapshot
from mechanician.notebook import Alternate, Archive, Cell, Kind, Notebook
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.context import context_above, input_text
from mechanician.notebook.saving import Shift

_NOT_LOADED = "The tools that the answer used are not loaded; they follow once they are."


@dataclass(frozen=True)
class Recollection:
    """What memory adds to the requests of one turn."""

    contexts: list[TurnContext] = field(default_factory=list)

    @property
    def snapshot(self) -> Snapshot | None:
        """For the system prompt."""
        parts = [each.snapshot for each in self.contexts if each.snapshot]
        if not parts:
            return None
        return Snapshot(
            tuple(fact for part in parts for fact in part.facts),
            sum(part.omitted for part in parts),
            tuple(line for part in parts for line in part.notepads),
            tuple(name for part in parts for name in part.names),
        )

    @property
    def snapshot_marks(self) -> list[str]:
        """These stay the same for as long as the snapshot does: the turn that took it."""
        return [next(iter(each.facts), "") for each in self.contexts]

    @property
    def current(self) -> tuple[Fact, ...]:
        return tuple(fact for each in self.contexts for fact in each.current)

    @property
    def problems(self) -> list[str]:
        return [each.problem for each in self.contexts if each.problem]

    def seen(self, cells: Iterable[Cell]) -> frozenset[str]:
        """The versions of notes that a request with these cells holds in full."""
        results = (result for cell in cells for result in cell.current.results)
        read = {each.version for result in results for each in result.effects.notes}
        return frozenset(read).union(*(each.seen for each in self.contexts))

    def with_message(self, alternate: Alternate) -> tuple[Fact, ...]:
        return tuple(fact for each in self.contexts for fact in each.facts.get(alternate.id, ()))


def _own_cells(chat: Notebook, cell: Cell, above: Sequence[Cell]) -> OwnCells:
    """Of a chat's own cells, only those that were left out for size may be recalled."""

    @cache
    def at_hand() -> set[str]:
        left_out = {chat.cells[each] for each in context_above(chat, index)} - set(above)
        return {each.id for each in chat.cells if each not in left_out}

    index = chat.index(cell) if cell in reversed(chat.cells) else len(chat.cells)
    first = chat.index(above[0]) if above else index
    is_trimmed = next(context_above(chat, first), None) is not None
    return OwnCells(chat.id, is_trimmed, lambda cell_id: cell_id in at_hand())


class ChatMemory:
    def __init__(self, sets: Sequence[Participant], ambient: Ambient) -> None:
        """`sets` is read anew each time, so tool sets may come and go."""
        self._sets, self._ambient = sets, ambient
        self._told: set[str] = set()  # alternates whose shifts are known to wait
        self._healed_for = ""  # the chat at whose start other chats' shifts were looked at

    def boundary(self, to_write: bool = False) -> Boundary:
        stores = [store for each in self._sets for store in each.get_open_notepads()]
        with self._ambient.applied():
            return Boundary.of(stores, to_write=to_write)

    def recall(
        self, chat: Notebook, cell: Cell, above: Sequence[Cell], prefix_changed: bool, budget: int
    ) -> Recollection:
        """What to add for a cell, given the cells sent before it. Its alternate keeps a record."""
        alternate = cell.current
        turns = [each.current for each in above if each.kind is Kind.CHAT]
        before = f"{turns[-1].text}\n{turns[-1].answer}" if turns else ""
        text = alternate.prompt or alternate.text or input_text(cell)
        alternate.sent.after = next((each.id for each in reversed(turns) if each.sent.records), "")
        archive = chat.saver if isinstance(chat.saver, Archive) else None
        own = None if cell.kind is Kind.SIDE else _own_cells(chat, cell, above)
        contexts = []
        for key, participant in self._participants().items():
            earlier: list[tuple[str, JsonObject]] = [
                (each.id, each.sent.records[key]) for each in turns if key in each.sent.records
            ]
            with self._ambient.applied():
                turn = Turn(
                    alternate.id, text, before, earlier, prefix_changed, budget, archive, own
                )
                context = participant.get_turn_context(turn)
            alternate.sent.records[key] = context.record if context else {}
            if context:
                contexts.append(context)
        return Recollection(contexts)

    def follow(self, notebook: Notebook) -> list[Receipt | Notice]:
        """Tell each tool set which answers went out of view or came back.

        A shift stays pending, across restarts too, until its tool set has followed it.
        """
        reports: list[Receipt | Notice] = []
        try:
            for shift in [*self._left_by_others(notebook), *notebook.pending]:
                try:
                    reports += self._apply(shift)
                    notebook.settle(shift)
                except NotHereError as error:
                    reports += self._tell_once(shift, error)
        except StoreError as error:
            reports.append(Notice(f"The notes will follow this change later. {error}"))
        return reports

    def _participants(self) -> dict[str, Participant]:
        return {each.record_key: each for each in self._sets if each.record_key}

    def _apply(self, shift: Shift) -> list[Receipt]:
        if not (participant := self._participants().get(shift.record_key)):
            raise NotHereError(_NOT_LOADED)
        hook = participant.on_restore if shift.restore else participant.on_withdraw
        with self._ambient.applied():
            return hook(shift.alternate_id, shift.record)

    def _tell_once(self, shift: Shift, error: NotHereError) -> list[Notice]:
        if shift.restore or not shift.made_calls or shift.alternate_id in self._told:
            return []
        self._told.add(shift.alternate_id)
        return [Notice(f"What an answer changed has not been taken back yet. {error}")]

    def _left_by_others(self, notebook: Notebook) -> list[Shift]:
        """Those of a chat that was killed, as far as they concern what is open here."""
        if self._healed_for == notebook.id or not notebook.saver:
            return []
        self._healed_for, participants, ours = notebook.id, self._participants(), []
        for shift in notebook.saver.shifts_of_others(notebook):
            participant = participants.get(shift.record_key)
            with suppress(StoreError), self._ambient.applied():
                if participant and participant.owns_record(shift.record):
                    ours.append(shift)
        return ours
