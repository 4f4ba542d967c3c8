"""Which notes an answer was given, as they were at the time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mechanician.memory.in_view import WAYS
from mechanician.memory.notepads import RECORD_KEY, OpenNotepads
from mechanician.memory.turn import NotHereError
from mechanician.messages import JsonObject, ToolResult
from mechanician.notebook import Alternate, Archive, Cell, Notebook
from mechanician.notepads import Note
from mechanician.notepads.notes import value_text
from mechanician.recall.words import spaced, telling_terms

MAX_BEARING = 5


@dataclass(frozen=True)
class Given:
    way: str  # one of `WAYS`
    notepad: str
    note: Note | None  # None if it has been forgotten, or its notepad is gone
    deleted: bool = False  # The model was told that this version had been deleted.

    @property
    def terms(self) -> set[str]:
        note = self.note
        return telling_terms(f"{spaced(note.name)} {value_text(note.value)}") if note else set()


@dataclass
class Why:
    given: list[Given] = field(default_factory=list)
    bearing: list[Given] = field(default_factory=list)  # the few of those that the turn echoes
    said: list[Cell] = field(default_factory=list)  # whose words were recalled for it
    lookups: list[ToolResult] = field(default_factory=list)  # what it read with its tools
    is_whole: bool = True  # false if a turn that it built on has been deleted


def why(notebook: Notebook, alternate: Alternate, notepads: OpenNotepads) -> Why:
    found = Why(is_whole=RECORD_KEY not in alternate.sent.records)
    for record in _records(notebook, alternate):
        found.given += _given(record, notepads)
        found.said += _said(record, notebook)
        if "snapshot" in record:
            found.is_whole = True
            break
    found.bearing = _bearing(found.given, alternate)
    found.lookups = [
        each
        for each in alternate.results
        if each.effects.notes and each.effects.ran and not each.effects.wrote
    ]
    return found


def _bearing(given: list[Given], alternate: Alternate) -> list[Given]:
    """A word counts for more if few notes have it, and if the answer brought it up."""
    asked = telling_terms(alternate.text)
    answered = telling_terms(" ".join([alternate.answer, *(c.arguments for c in alternate.calls)]))
    shared = [(each, each.terms & (asked | answered)) for each in given]
    notes_with = Counter(term for _, terms in shared for term in terms)
    scored = [
        (sum((1 if term in asked else 2) / notes_with[term] for term in terms), each)
        for each, terms in shared
    ]
    scored.sort(key=lambda pair: -pair[0])
    return [each for score, each in scored[:MAX_BEARING] if score >= max(scored[0][0] / 4, 0.5)]


def _said(record: JsonObject, notebook: Notebook) -> Iterator[Cell]:
    if isinstance(archive := notebook.saver, Archive):
        yield from filter(
            None, (archive.cell(chat, cell) for chat, cell, *_ in record.get("said", ()))
        )


def _records(notebook: Notebook, alternate: Alternate) -> Iterator[JsonObject]:
    """A turn's record, then those of the turns that it followed at the time."""
    earlier = {each.id: each for each in notebook.alternates}
    turn: Alternate | None = alternate
    while turn and (record := turn.sent.records.get(RECORD_KEY)):
        yield record
        turn = earlier.pop(turn.sent.after, None)


def _given(record: JsonObject, notepads: OpenNotepads) -> Iterator[Given]:
    references = [
        (way, *reference) for way in (*WAYS, "items") for reference in record.get(way, ())
    ]
    notes: dict[str, Note] = {}
    for name in {notepad for _, notepad, *_ in references}:
        try:
            with notepads.of_turn(name, record["heads"].get(name)) as store:
                ids = [id for _, _, id, *_ in references]
                notes |= store.get_versions(ids)
                notes |= {i.id: replace(n, value=i.text) for n, i in store.get_items(ids) if i}
        except NotHereError:
            continue
    for way, notepad, version, *deleted in references:
        yield Given(
            "recalled" if way == "items" else way, notepad, notes.get(version), bool(deleted)
        )
