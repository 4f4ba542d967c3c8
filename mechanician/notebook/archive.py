"""Every chat, saved cell by cell in one SQLite file."""

import json
import sqlite3
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mechanician import files
from mechanician.database import Database
from mechanician.errors import InputError
from mechanician.notebook.cells import now
from mechanician.notebook.codec import cell_from_json, cell_to_json, settings_from_json
from mechanician.notebook.notebook import Notebook, Shift, Unsaved

FORMAT_VERSION = 1

_TABLES = (
    """CREATE TABLE chats (
        id TEXT PRIMARY KEY, name TEXT, created_at TEXT, updated_at TEXT,
        recency INTEGER, details TEXT)""",
    "CREATE INDEX chats_by_recency ON chats (recency)",
    """CREATE TABLE cells (
        row INTEGER PRIMARY KEY, chat TEXT, id TEXT, position INTEGER, data TEXT,
        UNIQUE (chat, id))""",
    "CREATE INDEX cells_in_order ON cells (chat, position)",
    "CREATE TABLE shifts (alternate TEXT UNIQUE, restore INTEGER, records TEXT)",
    "CREATE TABLE inputs (text TEXT)",
)


@dataclass(frozen=True)
class ChatSummary:
    id: str
    name: str
    updated_at: str
    cells: int


class Archive:
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path) if path else files.data_dir() / "chats.db"

    @cached_property
    def _database(self) -> Database:
        return Database(self.path, FORMAT_VERSION, _create_tables)

    def keep(self, notebook: Notebook) -> Notebook:
        """Save this notebook now and at each change. It also takes on any unfinished shifts."""
        notebook.saver = self
        if notebook.cells:
            notebook.replace_cells([*notebook.cells])
        notebook.pending = self._shifts()
        return notebook

    def load(self, chat_id: str) -> Notebook:
        """The chat with this id, or the only one whose id starts so."""
        with self._database.read() as db:
            chat_id = self._full_id(db, chat_id)
            query = "SELECT created_at, details FROM chats WHERE id = ?"
            created_at, details = db.execute(query, [chat_id]).fetchone()
            query = "SELECT data FROM cells WHERE chat = ? ORDER BY position, row"
            cells = [cell_from_json(json.loads(data)) for (data,) in db.execute(query, [chat_id])]
        details = json.loads(details)
        details["settings"] = settings_from_json(details["settings"])
        notebook = Notebook(cells, id=chat_id, created_at=created_at, **details)
        notebook.saver, notebook.pending = self, self._shifts()
        return notebook

    def chats(self, limit: int = -1) -> list[ChatSummary]:
        """The most recently used first."""
        if not self.path.exists():
            return []
        query = """SELECT id, name, updated_at, (SELECT count(*) FROM cells WHERE chat = chats.id)
            FROM chats ORDER BY recency DESC LIMIT ?"""
        with self._database.read() as db:
            return [ChatSummary(*row) for row in db.execute(query, [limit])]

    def delete(self, chat_id: str) -> None:
        with self._database.write() as db:
            chat_id = self._full_id(db, chat_id)
            db.execute("DELETE FROM cells WHERE chat = ?", [chat_id])
            db.execute("DELETE FROM chats WHERE id = ?", [chat_id])
        self._database.scrub()

    def save(self, notebook: Notebook, unsaved: Unsaved) -> None:
        if not (notebook.cells or unsaved.removed):
            return
        with self._database.write() as db:
            _save_details(db, notebook)
            _save_cells(db, notebook, unsaved)
            db.executemany(
                "INSERT OR REPLACE INTO shifts VALUES (?, ?, ?)",
                [(s.alternate_id, s.restore, json.dumps(s.records)) for s in unsaved.shifts],
            )

    def settle(self, shift: Shift) -> None:
        with self._database.write() as db:
            query = "DELETE FROM shifts WHERE alternate = ? AND restore = ?"
            db.execute(query, [shift.alternate_id, shift.restore])

    def inputs(self, limit: int = 10_000) -> list[str]:
        """What was typed in the shell, newest first."""
        if not self.path.exists():
            return []
        with self._database.read() as db:
            query = "SELECT text FROM inputs ORDER BY rowid DESC LIMIT ?"
            return [text for (text,) in db.execute(query, [limit])]

    def add_input(self, text: str) -> None:
        with self._database.write() as db:
            db.execute("INSERT INTO inputs VALUES (?)", [text])

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()

    def _shifts(self) -> list[Shift]:
        if not self.path.exists():
            return []
        with self._database.read() as db:
            rows = db.execute("SELECT * FROM shifts ORDER BY rowid").fetchall()
        return [Shift(key, bool(restore), json.loads(records)) for key, restore, records in rows]

    @staticmethod
    def _full_id(db: sqlite3.Connection, start: str) -> str:
        query = "SELECT id FROM chats WHERE id >= ? AND id < ? ORDER BY id LIMIT 2"
        found: list[str] = [row[0] for row in db.execute(query, [start, start + "\U0010ffff"])]
        if start and (len(found) == 1 or start in found):
            return found[0]
        problem = "Several chats start with" if found else "No chat has the id"
        raise InputError(f"{problem} {start!r}. See: mechanician chats list")


def _create_tables(db: sqlite3.Connection) -> None:
    for statement in _TABLES:
        db.execute(statement)


def _save_details(db: sqlite3.Connection, notebook: Notebook) -> None:
    details = {
        "title": notebook.title,
        "settings": notebook.settings.given(),
        "notepads": notebook.notepads,
        "tools": notebook.tools,
    }
    db.execute(
        """INSERT OR REPLACE INTO chats
        VALUES (?, ?, ?, ?, (SELECT coalesce(max(recency), 0) + 1 FROM chats), ?)""",
        [notebook.id, notebook.name, notebook.created_at, now(), json.dumps(details)],
    )


def _save_cells(db: sqlite3.Connection, notebook: Notebook, unsaved: Unsaved) -> None:
    db.executemany(
        "DELETE FROM cells WHERE chat = ? AND id = ?",
        [(notebook.id, key) for key in unsaved.removed - unsaved.cells.keys()],
    )
    # One row a cell, so that two shells in one chat add to it without overwriting each other.
    db.executemany(
        """INSERT INTO cells (chat, id, position, data)
        VALUES (?1, ?2, (SELECT coalesce(max(position), 0) + 1 FROM cells WHERE chat = ?1), ?3)
        ON CONFLICT (chat, id) DO UPDATE SET data = ?3""",
        [(notebook.id, key, json.dumps(cell_to_json(c))) for key, c in unsaved.cells.items()],
    )
    if unsaved.reordered:
        db.executemany(
            "UPDATE cells SET position = ? WHERE chat = ? AND id = ?",
            [(position, notebook.id, cell.id) for position, cell in enumerate(notebook.cells)],
        )
