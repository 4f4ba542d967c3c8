"""The half of a notepad store that changes nothing."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import (
    Item,
    Note,
    checked_name,
    is_list,
    normal_name,
    same_value,
    value_text,
)
from mechanician.notepads.replica import Replica
from mechanician.notepads.view import CHANGES, COUNTS, View
from mechanician.recall import Progress

_PAGE = 25
_ITEMS_FOR_EACH = 4  # The items of one list may take many of the best places.


class Found(NamedTuple):
    """A note, or one item of it. A list comes without its items."""

    note: Note
    item: Item | None = None

    @property
    def text(self) -> str:
        return self.item.text if self.item else value_text(self.note.value)

    @property
    def due(self) -> str | None:
        return (self.item or self.note).due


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
        """The pinned notes, then the rest, each newest first."""
        return self.select("ORDER BY pinned DESC, updated DESC, position DESC")

    def select(self, clause: str, *values: object, items: bool = True) -> Iterator[Note]:
        """By a clause on the table `notes`. It reads only as far as you do."""

        def page(view: View) -> list[Note]:
            limited = f"{clause} LIMIT {size} OFFSET {offset}"
            return list(view.state.notes(limited, *values, items=items))

        offset, size = 0, _PAGE
        while notes := self._replica.read(page, list[Note]()):
            yield from notes
            if len(notes) < size:
                return
            offset, size = offset + size, size * 2

    def outline(self, name: str) -> Note | None:
        """Like `get_note`, but a list comes without its items, so its length costs nothing."""
        return next(self.select("WHERE notes.name = ?", normal_name(name), items=False), None)

    def due(self, start: str = "", end: str = "9999") -> list[Found]:
        """The facts and open items that are due on these days or between, the soonest first."""

        def query(view: View) -> list[Found]:
            facts = view.state.notes("WHERE due BETWEEN ? AND ?", start, end)
            items = view.state.items("due BETWEEN ? AND ? AND NOT done", start, end)
            facts = (each for each in facts if each.value or not is_list(each.value))
            found = [*map(Found, facts), *_with_outlines(view, items)]
            return sorted(found, key=lambda each: each.due or "")

        return self._replica.read(query, [])

    def added(self, start: str, end: str) -> list[Found]:
        """The items that were added on these days or between, the newest first."""
        where = "added BETWEEN ? AND ? ORDER BY added DESC, rank DESC"
        return self._replica.read(lambda v: _with_outlines(v, v.state.items(where, start, end)), [])

    def whole(self, found: Found) -> Found:
        """A list that was found as a whole gets its items."""
        is_outline = not found.item and is_list(found.note.value)
        return Found(self.get_note(found.note.name) or found.note) if is_outline else found

    def names_of(self, versions: Sequence[str]) -> dict[str, str]:
        query = """SELECT id, name FROM entries
            WHERE id IN (SELECT value FROM json_each(?)) AND name != ''"""
        return dict(self._replica.read(lambda view: view.rows(query, json.dumps(versions)), []))

    def get_items(self, ids: Iterable[str]) -> list[Found]:
        def query(view: View) -> list[Found]:
            return _with_outlines(view, [x for id in ids for x in view.state.items("id = ?", id)])

        return self._replica.read(query, [])

    def search_notes(self, query: str, limit: int = 10) -> list[Note]:
        return self._whole_notes(self.search(query, limit * _ITEMS_FOR_EACH))[:limit]

    def search(self, query: str, limit: int = 10) -> list[Found]:
        """Like `search_notes`, but each item of a list is a result of its own."""
        return self._replica.use(lambda view: _found(view, view.index.search(query, limit)), [])

    def recall(self, text: str, previous_text: str = "", limit: int = 10) -> list[Note]:
        """The notes that bear on a message, given the turn before it. Often none."""
        return self._whole_notes(self.relevant(text, previous_text, limit))

    def relevant(self, text: str, previous_text: str = "", limit: int = 10) -> list[Found]:
        return self._replica.use(
            lambda view: _found(view, view.index.relevant(text, previous_text, limit)), []
        )

    def embed(self, progress: Progress | None = None) -> None:
        """Prepare every note for search by meaning, if that model is to be had."""
        self._replica.use(lambda view: view.index.embed(progress), None)

    def get_versions(self, ids: Iterable[str]) -> dict[str, Note]:
        """Notes as they once were, by their `version`. Forgotten ones are absent."""

        def query(view: View) -> dict[str, Note]:
            found = (view.entry("id = ? AND action IN ('set', 'edit')", id) for id in ids)
            notes = (view.version(entry) for entry in found if entry)
            return {note.version: note for note in notes if note}

        return self._replica.read(query, {})

    def history(self, name: str | None = None, limit: int | None = None) -> list[Entry]:
        """The entries of one note, with the wipes since its first, or all. Newest first."""

        def query(view: View) -> list[Entry]:
            where, values = f"{CHANGES} AND action != 'erased'", []
            if name is not None:
                first = "(SELECT min(position) FROM entries WHERE name = ?1)"
                wipes = f"name = '' AND action = 'wipe' AND position > {first}"
                where, values = f"({view.lineage(name)} OR {wipes})", [name]
            most = -1 if limit is None else int(limit)
            return list(
                view.entries(f"{where} AND whole ORDER BY position DESC LIMIT {most}", *values)
            )

        name = None if name is None else checked_name(name)
        return self._replica.read(query, [])

    def renamed_to(self, name: str) -> str | None:
        where = f"name = ? AND action = 'delete' AND {COUNTS} ORDER BY position DESC LIMIT 1"
        return next((each.origin.get("renamed_to") for each in self._entries(where, name)), None)

    def removals(self) -> list[Entry]:
        """The edits that took items out of lists."""
        entries = self._entries(f"action = 'edit' AND instr(record, 'remove') AND {COUNTS}")
        return [entry for entry in entries if "remove" in entry.value]

    def edits_by(self, alternate_id: str) -> list[Entry]:
        return self._entries("alternate = ? AND action = 'edit'", alternate_id)

    def last_writes(self, name: str) -> list[str]:
        """The ids of a note's last two versions, the newest first, as of our own last write."""

        def query(view: View) -> list[str]:
            last = f"name = ? AND action = ? AND {COUNTS} ORDER BY position DESC LIMIT 2"
            select = f"SELECT position, id FROM entries WHERE {last}"
            rows = [
                r
                for action in ("set", "edit")
                for r in view.rows(select, normal_name(name), action)
            ]
            return [id for _, id in sorted(rows, reverse=True)[:2]]

        return self._replica.peek(query, [])

    def earlier_values(self, name: str, limit: int) -> list[Entry]:
        """The versions that a fact had before this one, the newest first. A deletion ends them."""
        versions: list[Entry] = []
        for entry in self.history(name):
            if entry.state or entry.repeat or "renamed_to" in entry.origin:
                continue
            if entry.action in (Action.DELETE, Action.WIPE) or len(versions) > limit:
                break
            if (
                entry.action is Action.SET
                and versions
                and same_value(versions[-1].value, entry.value)
            ):
                versions[-1] = entry  # It was only renamed or marked since.
            elif entry.action in (Action.SET, Action.EDIT):
                versions.append(entry)
        return versions[1:]

    def deleted_versions(self) -> dict[str, list[Entry]]:
        """By name: the versions that a deletion took away, with the deletions. Oldest first."""
        deletions = f"SELECT name FROM entries WHERE action IN ('delete', 'wipe') AND {COUNTS}"
        names: list[tuple[str]] = self._replica.read(lambda view: view.rows(deletions), [])
        which = "TRUE" if ("",) in names else f"name IN ({deletions})"
        where = f"{which} AND action IN ('set', 'edit', 'delete', 'wipe') AND {COUNTS}"
        standing: dict[str, list[Entry]] = {}
        deleted: dict[str, list[Entry]] = {}
        for entry in self._entries(f"{where} ORDER BY position") if names else ():
            if entry.action in (Action.SET, Action.EDIT):
                standing.setdefault(entry.name, []).append(entry)
            elif new_name := entry.origin.get("renamed_to"):
                standing.setdefault(new_name, [])[:0] = standing.pop(entry.name, [])
            else:
                for name in [entry.name] if entry.name else list(standing):
                    deleted.setdefault(name, []).extend([*standing.pop(name, ()), entry])
        for name, entries in deleted.items():  # A value that was written again stands.
            again = [entry.says for entry in standing.get(name, ())]
            entries[:] = [each for each in entries if each.says is None or each.says not in again]
        return {n: each for n, each in deleted.items() if any(e.says is not None for e in each)}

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

    def _whole_notes(self, found: list[Found]) -> list[Note]:
        notes = {each.note.name: each.note for each in found}.values()
        return [self.whole(Found(note)).note for note in notes]


def _found(view: View, keys: list[str]) -> list[Found]:
    with view.database.read():
        return _with_outlines(view, [*map(view.state.found, keys)])


def _with_outlines(view: View, pairs: Sequence[tuple[str, Item | None]]) -> list[Found]:
    notes = {name: view.state.note(name, items=False) for name in {name for name, _ in pairs}}
    return [Found(note, item) for name, item in pairs if (note := notes[name])]


def everything(view: View) -> tuple[list[Entry], list[Note]]:
    entries = view.entries("action != 'destroy' ORDER BY position")
    return list(entries), list(view.notes("ORDER BY position"))
