"""The index: derived tables in a store's own database, changed in the store's transactions."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mechanician.database import Database

VERSION = 1

Progress = Callable[[int, int], None]


class Entry(NamedTuple):
    key: str
    text: str
    created_at: str = ""  # ISO 8601
    title: str = ""  # a note's name


class Index:
    """`everything` gives all current entries, to build an index that is missing or outdated."""

    def __init__(self, database: Database, everything: Callable[[], Iterable[Entry]]) -> None:
        self._database = database
        with database.read() as db:
            built = db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'recall_1'").fetchone()
        if not built:
            with database.write() as db:
                db.execute(
                    "CREATE TABLE IF NOT EXISTS recall_1 (id INTEGER PRIMARY KEY, key UNIQUE)"
                )
                db.execute(
                    "CREATE VIRTUAL TABLE IF NOT EXISTS recall_words USING fts5(words, tokenize=porter)"
                )
                self.add(everything())

    def add(self, entries: Iterable[Entry]) -> None:
        """Add entries, replacing any with the same key."""
        with self._database.write() as db:
            for entry in entries:
                self.remove([entry.key])
                row = db.execute("INSERT INTO recall_1 (key) VALUES (?)", (entry.key,)).lastrowid
                db.execute(
                    "INSERT INTO recall_words (rowid, words) VALUES (?, ?)",
                    (row, f"{entry.title} {entry.text}"),
                )

    def remove(self, keys: Iterable[str]) -> None:
        with self._database.write() as db:
            for key in keys:
                for row in db.execute(
                    "DELETE FROM recall_1 WHERE key = ? RETURNING id", (key,)
                ).fetchall():
                    db.execute("DELETE FROM recall_words WHERE rowid = ?", row)

    def clear(self) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM recall_1")
            db.execute("DELETE FROM recall_words")

    def purge(self) -> None:
        """Drop every trace of removed and replaced entries. Follow with `Database.scrub`."""
        with self._database.write() as db:
            db.execute("INSERT INTO recall_words (recall_words) VALUES ('rebuild')")

    def embed(self, progress: Progress | None = None) -> None:
        """Embed every entry that still waits, if the model is to be had."""

    def search(self, query: str, limit: int = 10) -> list[str]:
        """The keys of the best entries, best first."""
        match = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", query)) or '""'
        with self._database.read() as db:
            return [
                key
                for (key,) in db.execute(
                    "SELECT key FROM recall_words JOIN recall_1 ON id = recall_words.rowid "
                    "WHERE recall_words MATCH ? ORDER BY rank LIMIT ?",
                    (match, limit),
                )
            ]

    def relevant(self, message: str, before: str = "", limit: int = 10) -> list[str]:
        """The keys that bear on a chat message, given the turn before it. Often none."""
        return self.search(f"{message} {before}", limit)
