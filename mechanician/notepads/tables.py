"""The tables of a notepad's SQLite file. All but `entries` derive from it."""

import sqlite3

VERSION = 2

# Ids are not declared unique: one stray copy in a remote log must not make it unreadable.
_FORMAT_1 = """
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL, action TEXT NOT NULL,
    name TEXT NOT NULL, batch TEXT, chat TEXT, alternate TEXT, record TEXT NOT NULL,
    whole INTEGER NOT NULL, withdrawn INTEGER DEFAULT 0, undone INTEGER DEFAULT 0);
CREATE INDEX entries_by_id ON entries (id);
CREATE INDEX entries_by_name ON entries (name, action);
CREATE INDEX entries_by_batch ON entries (batch) WHERE batch IS NOT NULL;
CREATE INDEX entries_by_alternate ON entries (alternate) WHERE alternate IS NOT NULL;
CREATE TABLE notes (
    name TEXT PRIMARY KEY, position INTEGER NOT NULL, created_at TEXT NOT NULL,
    updated REAL NOT NULL, pinned INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX notes_in_view_order ON notes (pinned, updated, position);
CREATE TABLE summary (size INTEGER NOT NULL, needs_scrub INTEGER NOT NULL);
INSERT INTO summary VALUES (0, 0)
"""
# A note whose `standing` is null has yet to be derived. `edited` is a value that edits changed.
_FORMAT_2 = """
ALTER TABLE notes ADD standing INTEGER;
ALTER TABLE notes ADD is_list INTEGER NOT NULL DEFAULT 0;
ALTER TABLE notes ADD due TEXT;
ALTER TABLE notes ADD until TEXT;
ALTER TABLE notes ADD edited TEXT;
CREATE INDEX notes_by_standing ON notes (standing, updated, position);
CREATE INDEX notes_by_due ON notes (due) WHERE due IS NOT NULL;
CREATE INDEX lists ON notes (updated) WHERE is_list;
CREATE INDEX deletions ON entries (name) WHERE action IN ('delete', 'wipe');
CREATE TABLE items (
    name TEXT, rank INTEGER, key TEXT, text TEXT, added TEXT, due TEXT, done INTEGER,
    done_on TEXT, outside INTEGER, id TEXT, PRIMARY KEY (name, rank)) WITHOUT ROWID;
CREATE INDEX items_by_key ON items (name, key);
CREATE INDEX items_by_id ON items (id);
CREATE INDEX items_by_state ON items (name, done);
CREATE INDEX removals ON entries (position) WHERE action = 'edit' AND instr(record, 'remove');
CREATE INDEX items_by_due ON items (due) WHERE due IS NOT NULL AND NOT done;
DROP INDEX IF EXISTS entries_by_chat;
DROP TABLE IF EXISTS recall_state
"""


def create(db: sqlite3.Connection) -> None:
    _run(db, _FORMAT_1)
    upgrade(db)


def upgrade(db: sqlite3.Connection) -> None:
    """Without its state, the search index is built again, with each item of a list."""
    _run(db, _FORMAT_2)


def _run(db: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would end the transaction.
        db.execute(statement)
