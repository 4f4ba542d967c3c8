"""Keeps a model from finding, in old chats, what has been deleted from its notes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from mechanician.notebook.archive import Archive
from mechanician.notebook.boundary import Boundary, OpenNotepad
from mechanician.notebook.cells import Cell, new_id
from mechanician.notebook.context import transcript
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notebook.forgetting.traces import Traces
from mechanician.notebook.forgetting.wording import content_terms, value_terms
from mechanician.notebook.notebook import Notebook
from mechanician.notepads import Action, Entry, NotepadStore
from mechanician.recall.words import spaced


@dataclass(frozen=True, eq=False)
class _Deleted:
    subject: Subject
    at: datetime


class DeletedNotes:
    """Nothing is erased, so undoing a deletion brings its cells back into search."""

    def __init__(self, stores: Iterable[NotepadStore], archive: Archive) -> None:
        self._archive, self._stores = archive, {store.name: store for store in stores}
        self._by_chat: dict[str, list[_Deleted]] = {}
        self._by_term: dict[str, list[_Deleted]] = {}
        removals = {store: store.removals() for store in self._stores.values()}
        edits = (entry for each in removals.values() for entry in each)
        self._removed = {(each.name, text) for each in edits for text in each.value["remove"]}
        self._traced: dict[str, set[str]] = {}
        for deleted in (each for pair in removals.items() for each in _deleted_notes(*pair)):
            for chat_id in deleted.subject.chat_ids:
                self._by_chat.setdefault(chat_id, []).append(deleted)
            for term in value_terms([deleted.subject.values, spaced(deleted.subject.name)]):
                self._by_term.setdefault(term, []).append(deleted)

    def are_in(self, cell: Cell, chat_id: str) -> bool:
        return (
            cell.current.withheld
            or self._concerns_a_removed_item(cell)
            or cell.id in self._cells_that_stem_from_them(chat_id)
            or self._are_repeated_in(cell)
            or self._wrote_one_that_is_gone(cell)
        )

    def _concerns_a_removed_item(self, cell: Cell) -> bool:
        """Whether its answer added or removed one."""
        if not (self._removed and cell.current.calls):
            return False
        edits = (e for store in self._stores.values() for e in store.edits_by(cell.current.id))
        return any(
            (edit.name, text) in self._removed
            for edit in edits
            for text in (*edit.value.get("add", ()), *edit.value.get("remove", ()))
        )

    def _wrote_one_that_is_gone(self, cell: Cell) -> bool:
        """Forgetting on another machine, or by the store alone, does not reach these chats."""
        writes = (r for r in cell.current.results if r.effects.wrote and not r.is_error)
        return any(
            (store := self._stores.get(each.notepad)) and not store.history(each.name, limit=1)
            for result in writes
            for each in result.effects.notes
            if each.name
        )

    def _cells_that_stem_from_them(self, chat_id: str) -> set[str]:
        if chat_id in self._by_chat and chat_id not in self._traced:
            cells, found = self._archive.load(chat_id).cells, set()
            for deleted in self._by_chat[chat_id]:
                traces = Traces(deleted.subject, cells)
                for cell in cells:
                    before, after = cell.current, traces.cleared(cell)[cell.showing]
                    if after.withheld or (before.text, before.answer) != (after.text, after.answer):
                        found.add(cell.id)
            self._traced[chat_id] = found
        return self._traced.get(chat_id, set())

    def _are_repeated_in(self, cell: Cell) -> bool:
        """What the user says again after a deletion is new."""
        alternate = cell.current
        parts = [transcript(cell), *(call.arguments for call in alternate.calls)]
        text = " ".join(parts) if self._by_term else ""
        said_at = datetime.fromisoformat(alternate.created_at).astimezone()
        for deleted in {each for t in content_terms(text) for each in self._by_term.get(t, ())}:
            was_there = said_at <= deleted.at and deleted.subject.covers(alternate.notepads)
            if was_there and deleted.subject.may_show_in(cell):
                return True
        return False


def disown_chats(store: NotepadStore, archive: Archive) -> None:
    """Before a notepad is destroyed, so that a new one of its name does not inherit its chats."""
    if not archive.path.exists():
        return
    keys, gone = {OpenNotepad(store.name).key, store.place_id}, new_id()

    def disowned(notepads: Iterable[OpenNotepad]) -> tuple[OpenNotepad, ...]:
        return tuple(replace(each, id=gone) if each.key in keys else each for each in notepads)

    with archive.database.write():
        for chat in archive.used_with(keys):
            if not _used_a_namesake(chat, store):
                for alternate in chat.alternates:
                    alternate.notepads = disowned(alternate.notepads)
                archive.rewrite(chat, chat.cells)
                archive.inputs.relabel(chat.id, disowned)


def _used_a_namesake(chat: Notebook, store: NotepadStore) -> bool:
    """Format 1 has only names, but an answer's record shows which log it read."""
    records = (record for each in chat.alternates for record in each.sent.records.values())
    heads = {record.get("heads", {}).get(store.name) for record in records} - {None, ""}
    return bool(heads) and not any(map(store.has_entry, heads))


def _deleted_notes(store: NotepadStore, removals: list[Entry]) -> Iterator[_Deleted]:
    keys = Boundary.of([store]).keys
    for name, entries in store.deleted_versions().items():
        subject = Subject(store.name, keys, name, entries)
        yield _Deleted(subject, datetime.fromisoformat(entries[-1].at))
    for entry in removals:  # An item is no note, so no call's name stands for it.
        texts = [Entry(Action.SET, value=text) for text in entry.value["remove"]]
        yield _Deleted(Subject(store.name, keys, "", texts), datetime.fromisoformat(entry.at))
