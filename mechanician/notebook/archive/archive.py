"""Every chat, saved cell by cell in one SQLite file."""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mechanician import files
from mechanician.database import Database
from mechanician.errors import InputError
from mechanician.notebook.cells import Cell, new_id, now
from mechanician.notebook.codec import cell_from_json, cell_to_json, settings_from_json
from mechanician.notebook.notebook import Notebook, Shift, Unsaved
from mechanician.text import well_formed

if TYPE_CHECKING:
    from mechanician.notebook.archive.search import ChatIndex, Hit
    from mechanician.notebook.imports.jsonl import Imported
    from mechanician.recall import Progress

FORMAT_VERSION = 1

_TABLES = (
    """CREATE TABLE chats (
        id TEXT PRIMARY KEY, name TEXT, created_at TEXT, updated_at TEXT,
        recency INTEGER, details TEXT, revision INTEGER)""",
    "CREATE INDEX chats_by_recency ON chats (recency)",
    """CREATE TABLE cells (
        row INTEGER PRIMARY KEY, chat TEXT, id TEXT, position INTEGER, data TEXT,
        UNIQUE (chat, id))""",
    "CREATE INDEX cells_in_order ON cells (chat, position)",
    "CREATE TABLE shifts (alternate TEXT UNIQUE, restore INTEGER, records TEXT)",
    "CREATE TABLE inputs (text TEXT, chat TEXT)",
    "CREATE TABLE imported (source TEXT, chat TEXT, cell TEXT, fingerprint TEXT)",
    "CREATE INDEX imported_by_source ON imported (source)",
    # The cells that changed since search last looked.
    "CREATE TABLE unindexed (row INTEGER PRIMARY KEY)",
    *(
        f"""CREATE TRIGGER cell_{change} AFTER {change} ON cells BEGIN
        INSERT INTO unindexed VALUES ({version}.row) ON CONFLICT DO NOTHING; END"""
        for change, version in (("insert", "new"), ("update", "new"), ("delete", "old"))
    ),
    """CREATE TRIGGER notepads_update AFTER UPDATE ON chats
    WHEN json_extract(old.details, '$.notepads') != json_extract(new.details, '$.notepads') BEGIN
    INSERT INTO unindexed SELECT row FROM cells WHERE chat = new.id ON CONFLICT DO NOTHING; END""",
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
        self._revisions: dict[str, int] = {}  # each chat's, if only this object has changed it

    @cached_property
    def _database(self) -> Database:
        return Database(self.path, FORMAT_VERSION, _create_tables)

    @cached_property
    def _index(self) -> "ChatIndex":
        from mechanician.notebook.archive.search import ChatIndex

        return ChatIndex(self._database)

    def keep(self, notebook: Notebook) -> Notebook:
        """Save this notebook now and at each change. It also takes on any unfinished shifts."""
        if self._holds_more_than(notebook):
            notebook.id = new_id()  # Such as an old export: the saved chat stays as it is.
        notebook.saver = self
        if notebook.cells:
            notebook.replace_cells([*notebook.cells])
        notebook.pending = self._shifts()
        return notebook

    def load(self, chat_id: str) -> Notebook:
        """The chat with this id, or the only one whose id starts so."""
        with self._database.read() as db:
            chat_id = self._full_id(db, chat_id)
            query = "SELECT created_at, details, revision FROM chats WHERE id = ?"
            created_at, details, self._revisions[chat_id] = db.execute(query, [chat_id]).fetchone()
            query = "SELECT data FROM cells WHERE chat = ? ORDER BY position, row"
            cells = [cell_from_json(json.loads(data)) for (data,) in db.execute(query, [chat_id])]
        details = json.loads(details)
        details["settings"] = settings_from_json(details["settings"])
        notebook = Notebook(cells, id=chat_id, created_at=created_at, **details)
        notebook.saver, notebook.pending = self, self._shifts()
        return notebook

    def changed_elsewhere(self, notebook: Notebook) -> bool:
        """Whether another process has edited, scrubbed or deleted a chat since it was loaded."""
        if notebook.id not in self._revisions:
            return False
        with self._database.read() as db:
            return _revision(db, notebook.id) != self._revisions[notebook.id]

    def chats(self, limit: int = -1, notepad: str | None = None) -> list[ChatSummary]:
        """The most recently used first: all, or those that used a notepad."""
        if not self.path.exists():
            return []
        query = """SELECT id, name, updated_at, (SELECT count(*) FROM cells WHERE chat = chats.id)
            FROM chats WHERE EXISTS (SELECT 1 FROM cells WHERE chat = chats.id)
            AND (?1 IS NULL OR ?1 IN (SELECT value FROM json_each(details, '$.notepads')))
            ORDER BY recency DESC LIMIT ?2"""
        with self._database.read() as db:
            return [ChatSummary(*row) for row in db.execute(query, [notepad, limit])]

    def search(
        self,
        query: str,
        limit: int = 10,
        notepads: Collection[str] | None = None,
        exclude_chat: str | None = None,
    ) -> list["Hit"]:
        """The best cells, of every chat or of those that used one of `notepads`."""
        if not self.path.exists():
            return []
        return self._index.search(query, limit, notepads, exclude_chat)

    def embed(self, progress: "Progress | None" = None) -> None:
        """Prepare every chat for search by meaning, if that model is to be had."""
        if self.path.exists():
            self._index.embed(progress)

    def import_chats(self, path: str | Path, notepads: Sequence[str] = ("default",)) -> "Imported":
        """Add the chats in a JSON Lines file, as ones that used `notepads`. All or nothing."""
        from mechanician.notebook.imports.jsonl import Imported, place, read_chats

        chats, imported = read_chats(Path(path)), Imported()
        index = self._index  # Its tables must outlast a failed import.
        with self._database.write() as db:
            for source, lines in chats.items():
                chat_id, cells, known = place(db, source, lines)
                if known:
                    notebook = self.load(chat_id)
                else:
                    notebook = Notebook(cells, id=chat_id, created_at=cells[0].current.created_at)
                notebook.notepads = list(dict.fromkeys([*notebook.notepads, *notepads]))
                _write(db, notebook, Unsaved({cell.id: cell for cell in cells}))
                _date_import(db, chat_id, lines[-1].cell.current.created_at)
                imported.chats += bool(cells)
                imported.messages += len(cells)
                imported.known += len(lines) - len(cells)
                imported.renamed += not known and chat_id != source
            index.catch_up()
        return imported

    def delete(self, *chat_ids: str) -> None:
        """Erase chats, and what was typed in them, from the file's bytes. Notes stay."""
        with self._database.write() as db:
            notebooks = [self.load(chat_id) for chat_id in chat_ids]
            ids = json.dumps([notebook.id for notebook in notebooks])
            for table in ("cells", "imported", "inputs", "chats"):
                column = "id" if table == "chats" else "chat"
                query = f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
                db.execute(query, [ids])
            typed = {a.text for each in notebooks for cell in each.cells for a in cell.alternates}
            self.rewrite_inputs(lambda text: "" if text.strip() in typed else text)
        self.scrub()

    def rewrite(
        self, clues: Collection[str], edit: Callable[[Notebook], list[Cell] | None]
    ) -> None:
        """Edit each chat whose JSON holds one of these lower-case words, keeping its date.

        `edit` returns the cells that it changed, or None to save nothing.
        """
        query = "SELECT chat, data FROM cells UNION ALL SELECT id, details FROM chats"
        with self._database.write() as db:
            texts = ((chat, data.lower()) for chat, data in db.execute(query))
            for chat in {chat for chat, text in texts if any(map(text.__contains__, clues))}:
                notebook = self.load(chat)
                notebook.saver = None
                if (cells := edit(notebook)) is not None:
                    _write(db, notebook, Unsaved({cell.id: cell for cell in cells}))

    def rewrite_inputs(self, edit: Callable[[str], str]) -> None:
        """Edit the input history. An input that becomes empty is dropped."""
        with self._database.write() as db:
            for row, text in db.execute("SELECT rowid, text FROM inputs").fetchall():
                if (edited := edit(text)) != text:
                    db.execute("UPDATE inputs SET text = ? WHERE rowid = ?", [edited, row])
            db.execute("DELETE FROM inputs WHERE text = ''")

    def scrub(self) -> None:
        """Leave no deleted or replaced text in the file's bytes."""
        with self._database.write() as db:  # Open shells then drop what they hold in memory.
            db.execute("UPDATE chats SET revision = revision + 1")
        self._index.purge()
        self._database.scrub()

    def save(self, notebook: Notebook, unsaved: Unsaved) -> None:
        if not (notebook.cells or unsaved.removed):
            return
        with self._database.write() as db:
            seen = self._revisions.get(notebook.id, _revision(db, notebook.id))
            _write(db, notebook, unsaved)
            db.execute(
                """UPDATE chats SET updated_at = ?,
                recency = max(?, (SELECT max(recency) + 1 FROM chats)) WHERE id = ?""",
                [now(), time.time_ns() // 1000, notebook.id],
            )
            db.executemany(
                "INSERT OR REPLACE INTO shifts VALUES (?, ?, ?)",
                [(s.alternate_id, s.restore, json.dumps(s.records)) for s in unsaved.shifts],
            )
        self._revisions[notebook.id] = seen + 1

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

    def add_input(self, text: str, chat_id: str | None = None) -> None:
        """Deleting the chat that it was typed in deletes it too."""
        with self._database.write() as db:
            db.execute("INSERT INTO inputs VALUES (?, ?)", [well_formed(text), chat_id])

    def close(self) -> None:
        vars(self).pop("_index", None)
        if database := vars(self).pop("_database", None):
            database.close()

    def _holds_more_than(self, notebook: Notebook) -> bool:
        if not self.path.exists():
            return False
        query = """SELECT json_extract(value, '$.id') FROM cells, json_each(data, '$.alternates')
            WHERE chat = ?"""
        with self._database.read() as db:
            saved = {key for (key,) in db.execute(query, [notebook.id])}
        return not saved <= {each.id for cell in notebook.cells for each in cell.alternates}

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


def _date_import(db: sqlite3.Connection, chat_id: str, last_message: str) -> None:
    """By its own time, so that an old chat does not become the one to continue."""
    recency = int(min(datetime.fromisoformat(last_message).timestamp(), time.time()) * 10**6)
    query = "UPDATE chats SET updated_at = ?1, recency = ?2 WHERE id = ?3 AND recency < ?2"
    db.execute(query, [last_message, recency, chat_id])


def _revision(db: sqlite3.Connection, chat_id: str) -> int:
    query = "SELECT coalesce(max(revision), 0) FROM chats WHERE id = ?"
    return int(db.execute(query, [chat_id]).fetchone()[0])


def _write(db: sqlite3.Connection, notebook: Notebook, unsaved: Unsaved) -> None:
    _save_details(db, notebook)
    _save_cells(db, notebook, unsaved)


def _save_details(db: sqlite3.Connection, notebook: Notebook) -> None:
    details = {
        "title": notebook.title,
        "settings": notebook.settings.given(),
        "notepads": notebook.notepads,
        "tools": notebook.tools,
        "code": notebook.code,
    }
    db.execute(
        """INSERT INTO chats VALUES (?1, ?2, ?3, ?3, 0, ?4, 1)
        ON CONFLICT (id) DO UPDATE SET name = ?2, details = ?4, revision = revision + 1""",
        [notebook.id, notebook.name, notebook.created_at, json.dumps(details)],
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
            "UPDATE cells SET position = ?1 WHERE chat = ?2 AND id = ?3 AND position != ?1",
            [(position, notebook.id, cell.id) for position, cell in enumerate(notebook.cells)],
        )
