"""The archive's tables, the migration from format 1, and a chat as their rows."""

import json
import sqlite3
from collections.abc import Iterable, Set

from mechanician.notebook import format_1
from mechanician.notebook.boundary import OpenNotepad, to_label
from mechanician.notebook.cells import Cell
from mechanician.notebook.codec import cell_from_json, cell_to_json, settings_from_json
from mechanician.notebook.notebook import Notebook
from mechanician.notebook.saving import Seen, Shift, Unsaved

VERSION = 2

_FORMAT_1 = (
    """CREATE TABLE chats (
        id TEXT PRIMARY KEY, name TEXT, created_at TEXT, updated_at TEXT,
        recency INTEGER, details TEXT, revision INTEGER)""",
    "CREATE INDEX chats_by_recency ON chats (recency)",
    """CREATE TABLE cells (
        row INTEGER PRIMARY KEY, chat TEXT, id TEXT, position INTEGER, data TEXT,
        UNIQUE (chat, id))""",
    "CREATE INDEX cells_in_order ON cells (chat, position)",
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
)
_FORMAT_2 = (
    "ALTER TABLE chats ADD notepads TEXT NOT NULL DEFAULT '[]'",  # those of its last cell
    "ALTER TABLE inputs ADD notepads TEXT NOT NULL DEFAULT '[]'",
    """CREATE TABLE shifts (
        chat TEXT, alternate TEXT, key TEXT, restore INTEGER, record TEXT, made_calls INTEGER,
        UNIQUE (alternate, key))""",
    # Text was erased from a chat or a notepad's cells. `scrubbed`: from the file's bytes too.
    "CREATE TABLE erasures (row INTEGER PRIMARY KEY, subject TEXT, scrubbed INTEGER DEFAULT 0)",
    # The Markdown file that a chat lives in, and its cells as they were last written there.
    "CREATE TABLE homes (chat TEXT PRIMARY KEY, path TEXT UNIQUE, cells TEXT)",
)


def create(db: sqlite3.Connection) -> None:
    for statement in (*_FORMAT_1, *_FORMAT_2):
        db.execute(statement)


def upgrade(db: sqlite3.Connection) -> None:
    shifts = db.execute("SELECT alternate, restore, records FROM shifts ORDER BY rowid").fetchall()
    for statement in ("DROP TABLE shifts", "DROP TRIGGER notepads_update", *_FORMAT_2):
        db.execute(statement)
    for alternate_id, restore, records in shifts:  # Their chat is not known.
        for key, record in format_1.upgraded_records(json.loads(records)).items():
            add_shifts(db, "", [Shift(alternate_id, key, bool(restore), record)])
    labels = {}
    for (chat_id,) in db.execute("SELECT id FROM chats").fetchall():
        notebook = read_chat(db, chat_id)
        format_1.upgrade_cells(notebook.cells, notebook.notepads)
        write_chat(db, notebook, Unsaved({cell.id: cell for cell in notebook.cells}))
        labels[chat_id] = to_label(map(OpenNotepad, notebook.notepads))
    inputs = db.execute("SELECT rowid, chat FROM inputs").fetchall()
    db.executemany(
        "UPDATE inputs SET notepads = ? WHERE rowid = ?",
        [(labels[chat_id], row) for row, chat_id in inputs if chat_id in labels],
    )


def revision(db: sqlite3.Connection, chat_id: str) -> int:
    """0 if there is no such chat."""
    query = "SELECT coalesce(max(revision), 0) FROM chats WHERE id = ?"
    return int(db.execute(query, [chat_id]).fetchone()[0])


def last_erasure(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(row), 0) FROM erasures").fetchone()[0])


def any_is_indexed(db: sqlite3.Connection, chat_id: str, cell_ids: Set[str]) -> bool:
    """Whether search holds a copy of the words of one of these cells."""
    has_index = "SELECT 1 FROM sqlite_schema WHERE name = 'recall_entries'"
    if not (cell_ids and db.execute(has_index).fetchone()):
        return False
    query = """SELECT 1 FROM cells JOIN recall_entries ON key >= row || ':' AND key < row || ';'
        WHERE chat = ? AND cells.id IN (SELECT value FROM json_each(?))"""
    return bool(db.execute(query, [chat_id, json.dumps([*cell_ids])]).fetchone())


def chats_used_with(
    db: sqlite3.Connection, keys: Iterable[str], chat_ids: Iterable[str], holding: str
) -> list[tuple[str, int]]:
    """Each one's id and revision."""
    query = """SELECT id, revision FROM chats WHERE id IN (SELECT value FROM json_each(?2))
    OR ?1 != '[]' AND EXISTS (
        SELECT 1 FROM cells, json_each(data, '$.alternates') AS alternate,
            json_each(alternate.value, '$.notepads') AS notepad
        WHERE chat = chats.id AND instr(data, ?3) AND coalesce(
            nullif(json_extract(notepad.value, '$[1]'), ''),
            'name:' || json_extract(notepad.value, '$[0]')
        ) IN (SELECT value FROM json_each(?1)))"""
    return db.execute(query, [json.dumps([*keys]), json.dumps([*chat_ids]), holding]).fetchall()


def read_chat(db: sqlite3.Connection, chat_id: str) -> Notebook:
    query = "SELECT created_at, details FROM chats WHERE id = ?"
    created_at, details = db.execute(query, [chat_id]).fetchone()
    details = json.loads(details)
    details["settings"] = settings_from_json(details["settings"])
    query = "SELECT data FROM cells WHERE chat = ? ORDER BY position, row"
    cells = [read_cell(data) for (data,) in db.execute(query, [chat_id])]
    notebook = Notebook(cells, id=chat_id, created_at=created_at, **details)
    notebook.seen = Seen(revision(db, chat_id), last_erasure(db))
    return notebook


def read_cell(data: str) -> Cell:
    return cell_from_json(json.loads(data))


def write_chat(db: sqlite3.Connection, notebook: Notebook, unsaved: Unsaved) -> None:
    details = {
        "title": notebook.title,
        "settings": notebook.settings.given(),
        "notepads": notebook.notepads,
        "tools": notebook.tools,
        "code": notebook.code,
    }
    label = to_label(notebook.last_notepads)
    db.execute(
        """INSERT INTO chats VALUES (?1, ?2, ?3, ?3, 0, ?4, 1, ?5) ON CONFLICT (id)
        DO UPDATE SET name = ?2, details = ?4, revision = revision + 1, notepads = ?5""",
        [notebook.id, notebook.name, notebook.created_at, json.dumps(details), label],
    )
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
    add_shifts(db, notebook.id, unsaved.shifts)


def add_shifts(db: sqlite3.Connection, chat_id: str, shifts: Iterable[Shift]) -> None:
    db.executemany(
        "INSERT OR REPLACE INTO shifts VALUES (?, ?, ?, ?, ?, ?)",
        [
            (chat_id, s.alternate_id, s.record_key, s.restore, json.dumps(s.record), s.made_calls)
            for s in shifts
        ],
    )


def read_shifts(db: sqlite3.Connection, where: str, chat_id: str) -> list[Shift]:
    rows = db.execute(f"SELECT * FROM shifts WHERE {where} ORDER BY rowid", [chat_id])
    return [
        Shift(alternate_id, key, bool(restore), json.loads(record), bool(made_calls))
        for _, alternate_id, key, restore, record, made_calls in rows
    ]
