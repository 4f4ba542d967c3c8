"""Which notes an answer was given, as they were at the time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mechanician.memory.in_view import WAYS
from mechanician.memory.notepads import RECORD_KEY, OpenNotepads
from mechanician.memory.turn import NotHereError
from mechanician.messages import JsonObject, ToolResult
from mechanician.notebook import Alternate, Notebook
from mechanician.notepads import Note


@dataclass(frozen=True)
class Given:
    way: str  # one of `WAYS`
    notepad: str
    note: Note | None  # None if it has been forgotten, or its notepad is gone
    deleted: bool  # The model was told that this version had been deleted.


@dataclass
class Why:
    given: list[Given] = field(default_factory=list)
    lookups: list[ToolResult] = field(default_factory=list)  # what it read with its tools
    is_whole: bool = True  # false if a turn that it built on has been deleted


def why(notebook: Notebook, alternate: Alternate, notepads: OpenNotepads) -> Why:
    found = Why(is_whole=RECORD_KEY not in alternate.sent.records)
    for record in _records(notebook, alternate):
        found.given += _given(record, notepads)
        if "snapshot" in record:
            found.is_whole = True
            break
    found.lookups = [
        each
        for each in alternate.results
        if each.effects.notes and each.effects.ran and not each.effects.wrote
    ]
    return found


def _records(notebook: Notebook, alternate: Alternate) -> Iterator[JsonObject]:
    """A turn's record, then those of the turns that it followed at the time."""
    earlier = {each.id: each for each in notebook.alternates}
    turn: Alternate | None = alternate
    while turn and (record := turn.sent.records.get(RECORD_KEY)):
        yield record
        turn = earlier.pop(turn.sent.after, None)


def _given(record: JsonObject, notepads: OpenNotepads) -> Iterator[Given]:
    references = [(way, *reference) for way in WAYS for reference in record.get(way, ())]
    notes: dict[str, Note] = {}
    for name in {notepad for _, notepad, *_ in references}:
        try:
            with notepads.of_turn(name, record["heads"].get(name)) as store:
                notes |= store.get_versions(version for _, _, version, *_ in references)
        except NotHereError:
            continue
    for way, notepad, version, *deleted in references:
        yield Given(way, notepad, notes.get(version), bool(deleted))
