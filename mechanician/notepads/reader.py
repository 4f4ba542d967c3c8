"""The half of a notepad store that changes nothing."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager

from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import Note, checked_name, normal_name
from mechanician.notepads.replica import Replica
from mechanician.notepads.view import CHANGES, COUNTS, View, note_from
from mechanician.recall import Progress

_PAGE = 100


class NotepadReader:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def reading(self) -> AbstractContextManager[None]:
        """Catch up with a remote log once, for all the reads inside the block."""
        return self._replica.reading()

    def exists(self) -> bool:
        return self._replica.read(lambda view: bool(view.entry(CHANGES)), False)

    @property
    def description(self) -> str:
        """What belongs in this notepad."""
        return self._replica.read(View.description, "")

    def count(self) -> int:
        return self._replica.read(View.size, 0)

    def get_note(self, name: str) -> Note | None:
        return self._replica.read(lambda view: view.note(normal_name(name)), None)

    def list_notes(self) -> list[Note]:
        """Every note, the least recently written first."""
        return self._replica.read(lambda view: list(view.notes("ORDER BY position")), [])

    def in_view_order(self) -> Iterator[Note]:
        """The pinned notes, then the rest, each newest first. It reads only as far as you do."""
        offset, size = 0, _PAGE
        while page := self._page(offset, size):
            yield from page
            if len(page) < size:
                return
            offset, size = offset + size, size * 2

    def search_notes(self, query: str, limit: int = 10) -> list[Note]:
        return self._replica.use(lambda view: _named(view, view.index.search(query, limit)), [])

    def recall(self, text: str, previous_text: str = "", limit: int = 10) -> list[Note]:
        """The notes that bear on a message, given the turn before it. Often none."""
        return self._replica.use(
            lambda view: _named(view, view.index.relevant(text, previous_text, limit)), []
        )

    def embed(self, progress: Progress | None = None) -> None:
        """Prepare every note for search by meaning, if that model is to be had."""
        self._replica.use(lambda view: view.index.embed(progress), None)

    def get_versions(self, ids: Iterable[str]) -> dict[str, Note]:
        """Notes as they once were, by their `version`. Forgotten ones are absent."""

        def query(view: View) -> dict[str, Note]:
            found = (view.entry("id = ? AND action = 'set'", id) for id in ids)
            return {entry.id: _version(view, entry) for entry in found if entry}

        return self._replica.read(query, {})

    def history(self, name: str | None = None, limit: int | None = None) -> list[Entry]:
        """The entries of one note, with the wipes since its first, or all. Newest first."""
        where, values = f"{CHANGES} AND action != 'erased'", []
        if name is not None:
            first = "(SELECT min(position) FROM entries WHERE name = ?1)"
            where = f"(name = ?1 OR name = '' AND action = 'wipe' AND position > {first})"
            values = [checked_name(name)]
        where += f" AND whole ORDER BY position DESC LIMIT {-1 if limit is None else int(limit)}"
        return self._entries(where, *values)

    def deleted_versions(self) -> dict[str, list[Entry]]:
        """By name: the versions that a deletion took away, with the deletions. Oldest first."""
        deletions = f"SELECT name FROM entries WHERE action IN ('delete', 'wipe') AND {COUNTS}"
        where = f"""action IN ('set', 'delete', 'wipe') AND {COUNTS}
            AND (name IN ({deletions}) OR '' IN ({deletions})) ORDER BY position"""
        standing: dict[str, list[Entry]] = {}
        deleted: dict[str, list[Entry]] = {}
        for entry in self._entries(where):
            if entry.action is Action.SET:
                standing.setdefault(entry.name, []).append(entry)
                continue
            for name in [entry.name] if entry.name else list(standing):
                deleted.setdefault(name, []).extend([*standing.pop(name, ()), entry])
        for name in deleted.keys() & standing.keys():  # A value that was written again stands.
            again = [entry.value for entry in standing[name]]
            deleted[name] = [
                e for e in deleted[name] if e.action is not Action.SET or e.value not in again
            ]
        return {n: each for n, each in deleted.items() if any(e.action is Action.SET for e in each)}

    def head(self) -> str:
        """The id of the last entry, or "" if there is none."""
        entry = self._replica.read(lambda view: view.entry("whole"), None)
        return entry.id if entry else ""

    def changes_since(self, entry_id: str, limit: int) -> list[Entry] | None:
        """The entries after a `head`, oldest first. None if it is unknown or they are too many."""

        def query(view: View) -> list[Entry] | None:
            position = view.position(entry_id)
            if entry_id and not position:
                return None
            where = "whole AND action != 'identify' AND position > ? ORDER BY position LIMIT ?"
            entries = list(view.entries(where, position, limit + 1))
            return None if len(entries) > limit else [e for e in entries if not e.repeat]

        missing: list[Entry] | None = None if entry_id else []
        return self._replica.read(query, missing)

    def has_entry(self, entry_id: str) -> bool:
        return self._replica.read(lambda view: view.position(entry_id) > 0, False)

    def whole_log(self) -> tuple[list[Entry], list[Note]]:
        """What a copy must have, as of one moment: every entry, and the notes that they give."""
        return self._replica.read(everything, (list[Entry](), list[Note]()))

    def _entries(self, where: str, *values: object) -> list[Entry]:
        return self._replica.read(lambda view: list(view.entries(where, *values)), [])

    def _page(self, offset: int, size: int) -> list[Note]:
        clause = "ORDER BY pinned DESC, updated DESC, position DESC LIMIT ? OFFSET ?"
        return self._replica.read(lambda view: list(view.notes(clause, size, offset)), [])


def everything(view: View) -> tuple[list[Entry], list[Note]]:
    entries = view.entries("action != 'destroy' ORDER BY position")
    return list(entries), list(view.notes("ORDER BY position"))


def _named(view: View, names: list[str]) -> list[Note]:
    with view.database.read():
        return [note for name in names if (note := view.note(name))]


def _version(view: View, entry: Entry) -> Note:
    note = view.note(entry.name)
    if note and note.version == entry.id:
        return note
    return note_from(entry, entry.origin.get("created_at", entry.at), pinned=False)
