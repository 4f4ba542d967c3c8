"""A notepad's SQLite file: the entries of its log, and the notes that follow from them.

A note's value is its last entry that counts. `View.apply` is the only way in, so every machine
that reads a log arrives at the same notes.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from mechanician import recall
from mechanician.database import Database
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import Note, Source, same_value, value_text

VERSION = 2

# Ids are not declared unique: one stray copy in a remote log must not make it unreadable.
_SCHEMA = """
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL, action TEXT NOT NULL,
    name TEXT NOT NULL, batch TEXT, chat TEXT, alternate TEXT, record TEXT NOT NULL,
    whole INTEGER NOT NULL, withdrawn INTEGER DEFAULT 0, undone INTEGER DEFAULT 0);
CREATE INDEX entries_by_id ON entries (id);
CREATE INDEX entries_by_name ON entries (name, action);
CREATE INDEX entries_by_batch ON entries (batch) WHERE batch IS NOT NULL;
CREATE INDEX entries_by_chat ON entries (chat) WHERE chat IS NOT NULL;
CREATE INDEX entries_by_alternate ON entries (alternate) WHERE alternate IS NOT NULL;
CREATE TABLE notes (
    name TEXT PRIMARY KEY, position INTEGER NOT NULL, created_at TEXT NOT NULL,
    updated REAL NOT NULL, pinned INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX notes_in_view_order ON notes (pinned, updated, position);
CREATE TABLE summary (size INTEGER NOT NULL, needs_scrub INTEGER NOT NULL);
INSERT INTO summary VALUES (0, 0)
"""

CHANGES = "action NOT IN ('destroy', 'identify')"
COUNTS = "whole AND NOT withdrawn AND NOT undone"

Change = tuple[Note | None, Note | None]  # a note before and after


class View:
    """Call its methods inside `database.read()` or `database.write()`."""

    def __init__(self, path: Path | None) -> None:
        self.database = Database(path, VERSION, _create)
        self.index = recall.Index(self.database, lambda: map(_searchable, self.notes()))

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
        query = (
            "SELECT record, created_at, pinned FROM notes CROSS JOIN entries USING (position) "
            + clause
        )
        for record, created_at, pinned in self._db.execute(query, values):
            yield note_from(Entry.from_record(json.loads(record)), created_at, bool(pinned))

    def note(self, name: str) -> Note | None:
        return next(self.notes("WHERE notes.name = ?", name), None)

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
        touched: dict[str, None] = {}
        for entry in entries:
            position += 1
            self._insert(position, entry)
            names = self._close_batch(entry) if entry.batch else self._take_effect(entry)
            touched.update(dict.fromkeys(names))
        if touched and self.database.version() < VERSION:  # Format 1 has the same tables.
            self._db.execute(f"PRAGMA user_version = {VERSION}")
        return self._refresh([name for name in touched if name])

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
        self._db.execute("DELETE FROM notes")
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

    def _refresh(self, names: list[str]) -> list[Change]:
        wiped = self.last_position("", Action.WIPE)
        changes = [(self.note(name), self._derive(name, wiped)) for name in names]
        self.index.remove(
            n for n, (old, new) in zip(names, changes, strict=True) if old and not new
        )
        changes = [(old, new) for old, new in changes if old or new]
        self.index.add(
            _searchable(new) for old, new in changes if new and new.version != (old and old.version)
        )
        if growth := sum(bool(new) - bool(old) for old, new in changes):
            self._db.execute("UPDATE summary SET size = size + ?", (growth,))
        return changes

    def _derive(self, name: str, wiped: int) -> Note | None:
        """Work out one note from its entries, and store the result."""
        floor = max(wiped, self.last_position(name, Action.DELETE))
        sets = f"name = ? AND action = 'set' AND position > ? AND {COUNTS} ORDER BY position"
        current, several = None, False
        for entry in self.entries(f"{sets} DESC", name, floor):
            several = current is not None
            if current and not (current.repeat and same_value(entry.value, current.value)):
                break
            current = entry
        if not current:
            self._db.execute("DELETE FROM notes WHERE name = ?", (name,))
            return None
        first = next(self.entries(f"{sets} LIMIT 1", name, floor)) if several else current
        pin = self.last_position(name, Action.PIN)
        pinned = pin > floor and pin > self.last_position(name, Action.UNPIN)
        note = note_from(current, first.origin.get("created_at", first.at), pinned)
        self._db.execute(
            "REPLACE INTO notes SELECT name, position, ?, ?, ? FROM entries WHERE id = ?",
            (
                note.created_at,
                datetime.fromisoformat(note.updated_at).timestamp(),
                pinned,
                current.id,
            ),
        )
        return note


def note_from(entry: Entry, created_at: str, pinned: bool) -> Note:
    origin = entry.origin
    source = Source(**origin["source"]) if "source" in origin else entry.source
    updated_at = origin.get("updated_at", entry.at)
    return Note(entry.name, entry.value, created_at, updated_at, pinned, source, entry.id)


def _searchable(note: Note) -> recall.Entry:
    return recall.Entry(note.name, value_text(note.value), note.updated_at, note.name)


def _text(entry: Entry) -> str:
    return json.dumps(entry.record(), ensure_ascii=False, separators=(",", ":"))


def _create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";"):
        db.execute(statement)
