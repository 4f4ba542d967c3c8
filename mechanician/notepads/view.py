"""A notepad's SQLite file: the entries of its log, and the notes that follow from them.

A note is its last `set` that counts, with the edits since. `View.apply` is the only way in, so
every machine that reads a log arrives at the same notes.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mechanician import recall
from mechanician.database import Database
from mechanician.notepads import tables
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.lists import Ranked, replay, until_after
from mechanician.notepads.notes import Note, is_list, same_value
from mechanician.notepads.standing import standing_of
from mechanician.notepads.state import Change, State, note_from, searchable, with_items

CHANGES = "action NOT IN ('destroy', 'identify')"
COUNTS = "whole AND NOT withdrawn AND NOT undone"

_WRITES = "name = ? AND action IN ('set', 'edit')"


class View:
    """Call its methods inside `database.read()` or `database.write()`."""

    def __init__(self, path: Path | None) -> None:
        self.database = Database(path, tables.VERSION, tables.create, tables.upgrade)
        self.state = State(self.database)
        self._finish_upgrading()
        self.index = recall.Index(self.database, self._everything_searchable)

    @property
    def _db(self) -> sqlite3.Connection:
        return self.database.connection

    def entries(self, where: str, *values: object) -> Iterator[Entry]:
        query = f"SELECT record, withdrawn, undone FROM entries WHERE {where}"
        for record, withdrawn, undone in self._db.execute(query, values):
            entry = Entry.from_record(json.loads(record))
            entry.state = "undone" if undone else "withdrawn" if withdrawn else ""
            yield entry

    def entry(self, where: str, *values: object) -> Entry | None:
        """The last entry that matches."""
        return next(self.entries(f"{where} ORDER BY position DESC LIMIT 1", *values), None)

    def notes(self, clause: str = "", *values: object) -> Iterator[Note]:
        return self.state.notes(clause, *values)

    def note(self, name: str) -> Note | None:
        return self.state.note(name)

    def version(self, entry: Entry) -> Note | None:
        """A note as it was after one of its entries."""
        note = self.state.note(entry.name, items=False)
        if note and note.version == entry.id:
            return self.note(entry.name)
        position, run = self.position(entry.id), [entry]
        earlier = f"{COUNTS} AND position < ? ORDER BY position DESC"
        of_it = (
            "(name = ? AND action IN ('set', 'edit', 'delete') OR name = '' AND action = 'wipe')"
        )
        if entry.action is Action.EDIT:
            run += _back_to_a_set(self.entries(f"{of_it} AND {earlier}", entry.name, position))
        created_at = run[-1].origin.get("created_at", run[-1].at)
        return _replayed(run[::-1], created_at, pinned=False)[0]

    def lineage(self, name: str) -> str:
        """A condition for the entries of a note, whatever it was called. Its parameter is the name.

        Those from before a note of this name was renamed belong to the new name.
        """
        spans = list(self._spans(name, self.end()[0] + 1))
        query = "SELECT position FROM entries WHERE name = ? AND position > ? AND position <= ?"
        former = ", ".join(str(row[0]) for span in spans[1:] for row in self.rows(query, *span))
        own = f"name = ?1 AND position > {spans[0][1]}"
        return f"({own} OR position IN ({former}))" if former else f"({own})"

    def _spans(self, name: str, end: int) -> Iterator[tuple[str, int, int]]:
        """Each name that a note has had, with the positions between which it had it."""
        where = f"name = ? AND action = ? AND position < ? AND instr(record, ?) AND {COUNTS}"
        deletions = self.entries(where, name, Action.DELETE, end, "renamed_to")
        start = max((self.position(each.id) for each in deletions), default=0)
        yield name, start, end
        for entry in list(self.entries(where, name, Action.SET, end, "renamed_from")):
            if "renamed_from" in entry.origin and (position := self.position(entry.id)) > start:
                yield from self._spans(entry.origin["renamed_from"], position + 1)

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def size(self) -> int:
        return int(self.rows("SELECT size FROM summary")[0][0])

    def end(self) -> tuple[int, str]:
        """The position and id of the last entry."""
        rows = self.rows("SELECT position, id FROM entries ORDER BY position DESC LIMIT 1")
        return rows[0] if rows else (0, "")

    def position(self, entry_id: str) -> int:
        """0 if there is no such entry."""
        rows = self.rows("SELECT position FROM entries WHERE id = ?", entry_id)
        return int(rows[0][0]) if rows else 0

    def description(self) -> str:
        entry = self.entry(f"name = '' AND action = 'describe' AND {COUNTS}")
        return str(entry.value) if entry else ""

    def identities(self) -> dict[str, str]:
        """Each id that chats know the notepad by, oldest first, with the place it was made for."""
        entries = self.entries("name = '' AND action = 'identify' ORDER BY position")
        return {entry.id: entry.value for entry in entries}

    def last_position(self, name: str, action: Action, condition: str = COUNTS) -> int:
        rows = self.rows(
            f"SELECT position FROM entries WHERE name = ? AND action = ? AND {condition} "
            "ORDER BY position DESC LIMIT 1",
            name,
            action,
        )
        return int(rows[0][0]) if rows else 0

    def apply(self, entries: Iterable[Entry]) -> list[Change]:
        """Add the next entries of the log, and return what they did, short of wiping, to notes."""
        position, _ = self.end()
        touched: dict[str, Entry | None] = {}  # with the edit, where that is all that happened
        for entry in entries:
            position += 1
            self._insert(position, entry)
            is_lone_edit = entry.action is Action.EDIT and not entry.batch
            for name in self._close_batch(entry) if entry.batch else self._take_effect(entry):
                touched[name] = entry if is_lone_edit and name not in touched else None
        touched.pop("", None)
        return self._refresh(touched)

    def clear(self, keep: str = "") -> None:
        """Drop everything but the entry with the id `keep`."""
        self._db.execute("DELETE FROM entries WHERE id != ?", (keep,))
        self._db.execute("UPDATE summary SET needs_scrub = needs_scrub + 1")
        self._drop_notes()

    def scrub(self) -> None:
        """Finish any erasing: leave no erased text in the file's bytes. Call it outside a block."""
        with self.database.read():
            if not (wanted := self.rows("SELECT needs_scrub FROM summary")[0][0]):
                return
        self.index.purge()
        self.database.scrub()
        with self.database.write() as db:
            db.execute("UPDATE summary SET needs_scrub = 0 WHERE needs_scrub = ?", (wanted,))

    def _drop_notes(self) -> None:
        self.state.drop()
        self._db.execute("UPDATE summary SET size = 0")
        self.index.clear()

    def _insert(self, position: int, entry: Entry) -> None:
        self._db.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0)",
            (
                *(position, entry.id, entry.action, entry.name, entry.batch),
                *(entry.source.chat_id, entry.source.alternate_id, _text(entry), not entry.batch),
            ),
        )

    def _close_batch(self, entry: Entry) -> list[str]:
        """A batch holds only entries that take effect by counting."""
        query = "SELECT name FROM entries WHERE batch = ? ORDER BY position"
        names = [name for (name,) in self.rows(query, entry.batch)] if entry.closes else []
        if not names or len(names) != entry.closes:
            return []
        self._db.execute("UPDATE entries SET whole = 1 WHERE batch = ?", (entry.batch,))
        return names

    def _take_effect(self, entry: Entry) -> list[str]:
        """Returns the names of the notes that may have changed."""
        match entry.action:
            case Action.WIPE:
                self._drop_notes()
            case Action.WITHDRAW | Action.RESTORE:
                flag = f"withdrawn = {entry.action is Action.WITHDRAW}"
                return self._mark(flag, "alternate = ?1", entry.targets)
            case Action.UNDO | Action.REDO:
                flag = f"undone = {entry.action is Action.UNDO}"
                return self._mark(flag, "id = ?1 OR batch = ?1", entry.targets)
            case Action.FORGET:
                return self._erase(entry.targets)
            case Action.DESTROY:
                self.clear(keep=entry.id)
        return [entry.name]

    def _mark(self, flag: str, where: str, targets: Sequence[str]) -> list[str]:
        query = f"UPDATE entries SET {flag} WHERE {where} RETURNING name, action"
        marked = [row for target in targets for row in self.rows(query, target)]
        if any(action == Action.WIPE for _, action in marked):
            marked = self.rows("SELECT name, min(position) FROM entries GROUP BY name ORDER BY 2")
        return [name for name, _ in marked]

    def _erase(self, ids: Sequence[str]) -> list[str]:
        entries = [entry for id in ids if (entry := self.entry("id = ?", id))]
        self._db.executemany(
            "UPDATE entries SET action = 'erased', name = '', chat = NULL, alternate = NULL, "
            "record = ? WHERE id = ?",
            [(_text(entry.blank()), entry.id) for entry in entries],
        )
        self._db.execute("UPDATE summary SET needs_scrub = needs_scrub + 1")
        return [entry.name for entry in entries]

    def _refresh(self, touched: dict[str, Entry | None]) -> list[Change]:
        wiped = self.last_position("", Action.WIPE)
        changes = [
            (edit and self._edit_list(edit)) or (self.note(name), self._derive(name, wiped))
            for name, edit in touched.items()
        ]
        before = {key: each for old, _ in changes for key, each in searchable(old).items()}
        after = {key: each for _, new in changes for key, each in searchable(new).items()}
        self.index.remove(before.keys() - after.keys())
        self.index.add(each for key, each in after.items() if each != before.get(key))
        if growth := sum(bool(new) - bool(old) for old, new in changes):
            self._db.execute("UPDATE summary SET size = size + ?", (growth,))
        return [(old, new) for old, new in changes if old or new]

    def _edit_list(self, entry: Entry) -> Change | None:
        """In a time that does not grow with the list. Both notes have only the items concerned."""
        old = self.state.note(entry.name, items=False)
        if not (old and is_list(old.value)):
            return None
        items = self.state.part_of(entry.name)
        items.edit(entry)
        new = replace(old, updated_at=entry.at, source=entry.source, version=entry.id)
        new = replace(new, until=until_after(old.until, [entry]))
        self.state.put(new, self.state.standing(entry.name), was_edited=True)
        self.state.put_items(entry.name, items.ranked(), instead_of=items.loaded)
        return with_items(old, items.loaded), with_items(new, items.ranked())

    def _derive(self, name: str, wiped: int) -> Note | None:
        """Work out one note from its entries, and store the result."""
        floor = max(wiped, self.last_position(name, Action.DELETE))
        writes = f"{_WRITES} AND position > ? AND {COUNTS} ORDER BY position"
        run = self._last_run(name, floor)
        note, ranked = None, Ranked()
        if run:
            first = next(self.entries(f"{writes} LIMIT 1", name, floor))
            pin = self.last_position(name, Action.PIN)
            pinned = pin > floor and pin > self.last_position(name, Action.UNPIN)
            note, ranked = _replayed(run, first.origin.get("created_at", first.at), pinned)
        if not note:
            self.state.drop(name)
            return None
        is_unmarked = "lasting" not in run[0].traits and not is_list(note.value)
        standing = standing_of(note, is_unmarked, is_early=run[0].format == 1)
        self.state.put(note, standing, was_edited=run[-1].action is Action.EDIT)
        self.state.put_items(name, ranked)
        return note

    def _last_run(self, name: str, floor: int) -> list[Entry]:
        """The last `set` that counts, if any, and the edits since. A repeat keeps its date."""
        after = f"name = ? AND action = ? AND position > ? AND {COUNTS} ORDER BY position"
        base = None
        for entry in self.entries(f"{after} DESC", name, Action.SET, floor):
            if base and not (base.repeat and same_value(entry.value, base.value)):
                break
            base = entry
        start = max(floor, self.last_position(name, Action.SET))
        return [*filter(None, [base]), *self.entries(after, name, Action.EDIT, start)]

    def _finish_upgrading(self) -> None:
        waiting = "SELECT name FROM notes WHERE standing IS NULL"
        with self.database.read():
            if not self.rows(f"{waiting} LIMIT 1"):
                return
        with self.database.write():
            wiped = self.last_position("", Action.WIPE)
            for (name,) in self.rows(waiting):
                self._derive(name, wiped)

    def _everything_searchable(self) -> Iterator[recall.Entry]:
        return (each for note in self.notes() for each in searchable(note).values())


def _back_to_a_set(newest_first: Iterable[Entry]) -> Iterator[Entry]:
    for entry in newest_first:
        if entry.action in (Action.SET, Action.EDIT):
            yield entry
        if entry.action is not Action.EDIT:
            return


def _replayed(run: list[Entry], created_at: str, pinned: bool) -> tuple[Note | None, Ranked]:
    if not (contents := replay(run)):
        return None, {}
    value, ranked = contents
    last = note_from(replace(run[-1], traits=run[0].traits), created_at, pinned)
    until = until_after(last.until, run)
    return replace(last, value=value, items=tuple(ranked.values()), until=until), ranked


def _text(entry: Entry) -> str:
    return json.dumps(entry.record(), ensure_ascii=False, separators=(",", ":"))
