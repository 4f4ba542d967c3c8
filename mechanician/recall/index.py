"""The index: derived tables in a store's own database, changed in the store's transactions."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import date
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from mechanician.database import DamagedError, Database
from mechanician.errors import StoreError
from mechanician.recall import embedding, models, patience
from mechanician.recall.embedding import NEXT_STAMP, WAITING, Progress
from mechanician.recall.patience import Patience

if TYPE_CHECKING:
    from mechanician.recall.corpus import Corpus
    from mechanician.recall.meaning import Model

VERSION = 4

T = TypeVar("T")

# Ids are reused only for the same key, and a removed entry leaves an empty row. So a reader
# follows every change by `stamp`, until `clear` starts a new epoch.
_TABLES = {
    "recall_state": "TABLE recall_state (version, epoch, model)",
    "recall_entries": """TABLE recall_entries (
        id INTEGER PRIMARY KEY, stamp INTEGER, key TEXT UNIQUE, length, traits, position,
        thread, scope, author, role, day, language, text, vector, word_signs)""",
    "recall_words": """VIRTUAL TABLE recall_words USING fts5(
        words, columnsize = 0, tokenize = "ascii tokenchars '+#'''")""",
    "recall_postings": "VIRTUAL TABLE recall_postings USING fts5vocab(recall_words, instance)",
}
_BATCH = 2000


class Entry(NamedTuple):
    key: str
    text: str
    created_at: str = ""  # ISO 8601
    title: str = ""  # a note's name
    thread: str = ""  # entries of one thread are neighbours, in order of position
    position: int = 0
    author: str = ""
    role: str = ""  # "user", "assistant", or "attached" for what a user gave but did not say
    scope: str = ""  # a label for searches to filter on
    continues: bool = False  # whether it is a later passage of a long text


class Index:
    """`everything` gives all current entries, to build an index that is missing or outdated.

    Call `search`, `relevant` and `embed` outside any transaction, since they store embeddings.
    """

    def __init__(
        self, database: Database, everything: Callable[[], Iterable[Entry]], *, chats: bool = False
    ) -> None:
        self._database, self._everything, self._chats = database, everything, chats
        self.mending(self._build_if_outdated)

    def mending(self, work: Callable[[], T]) -> T:
        """Do the work. If it meets damage that is only in the index, rebuild that and try again."""
        try:
            return work()
        except DamagedError:
            if self._database.in_transaction or not self._rest_is_sound():
                raise
        with self._database.write() as db:
            _abandon_tables(db)
            self._build_if_outdated()
        with suppress(StoreError):  # This frees the abandoned pages, as any later scrub would.
            self._database.scrub()
        return work()

    def add(self, entries: Iterable[Entry]) -> None:
        """Add entries, replacing any with the same key."""
        entries, batches = iter(entries), 0
        with self._database.write() as db:
            while batch := list(islice(entries, _BATCH)):
                _add(db, batch)
                batches += 1
            if batches > 1:
                self.compact()

    def remove(self, keys: Iterable[str]) -> None:
        with self._database.write() as db:
            query = "SELECT id FROM recall_entries WHERE key = ?"
            ids = sorted(row for key in keys for row in db.execute(query, [key]))
            db.executemany("DELETE FROM recall_words WHERE rowid = ?", ids)
            db.executemany(f"REPLACE INTO recall_entries (id, stamp) VALUES (?, {NEXT_STAMP})", ids)

    def keys(self, prefix: str) -> list[str]:
        with self._database.read() as db:
            query = "SELECT key FROM recall_entries WHERE key >= ? AND key < ?"
            return [key for (key,) in db.execute(query, [prefix, prefix + "\U0010ffff"])]

    def clear(self) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM recall_entries")
            db.execute("DELETE FROM recall_words")
            db.execute("UPDATE recall_state SET epoch = ?", [os.urandom(8)])

    def compact(self) -> None:
        """After many additions, so that later writes do not pay for merging them."""
        with self._database.write() as db:
            db.execute("INSERT INTO recall_words (recall_words) VALUES ('optimize')")

    def purge(self) -> None:
        """Drop every trace of removed and replaced entries. Follow with `Database.scrub`."""
        with self._database.write() as db:
            db.execute("INSERT INTO recall_words (recall_words) VALUES ('rebuild')")

    def embed(self, progress: Progress | None = None) -> None:
        """Embed every entry that still waits, if the model is to be had."""
        self._model(patience.ENDLESS, progress)

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        scopes: Callable[[str], bool] | None = None,
        skip_thread: str | None = None,
        today: date | None = None,
    ) -> list[str]:
        """The keys of the best entries, best first. `today` anchors "last week"."""
        from mechanician.recall.query import Query
        from mechanician.recall.ranking import Ranking

        if limit <= 0 or not query.strip():
            return []
        model = self._model(patience.of_searches())
        with self._reading() as (db, corpus):
            asked = Query(db, corpus, query, model, today)
            ranking = Ranking(db, corpus, asked, corpus.among(scopes, skip_thread), limit)
            return _keys(db, ranking.best(ranking.matches())[:limit])

    def relevant(
        self,
        message: str,
        before: str = "",
        limit: int = 10,
        *,
        scopes: Callable[[str], bool] | None = None,
        skip_thread: str | None = None,
        by_meaning: bool = True,
    ) -> list[str]:
        """The keys that bear on a chat message, given the turn before it. Often none.

        Of chats, only what the user said.
        """
        from mechanician.recall.small_talk import is_small_talk

        if limit <= 0 or is_small_talk(message):
            return []
        from mechanician.recall.relevance import relevant_ids

        waits = patience.EVERY_TURN if self._chats else patience.TURN
        model = self._model(waits) if by_meaning else None
        with self._reading() as (db, corpus):
            wanted = corpus.among(scopes, skip_thread)
            if self._chats:
                wanted = wanted & corpus.has("role", "user")
            return _keys(db, relevant_ids(db, corpus, wanted, message, before, model, limit))

    def _build_if_outdated(self) -> None:
        with self._database.read() as db:
            if _is_current(db):
                return
        with self._database.write() as db:
            if not _is_current(db):
                _create(db)
                self.add(self._everything())

    def _rest_is_sound(self) -> bool:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'recall_*'"
        with self._database.read() as db:
            return all(
                db.execute("SELECT * FROM pragma_integrity_check(?)", table).fetchall() == [("ok",)]
                for table in db.execute(query).fetchall()
            )

    @contextmanager
    def _reading(self) -> Iterator[tuple[sqlite3.Connection, "Corpus"]]:
        from mechanician.recall.corpus import corpus_of

        corpus = corpus_of(self._database.path, self._chats)
        with corpus.lock, self._database.read() as db:
            corpus.catch_up(db)
            yield db, corpus

    def _model(self, waits: Patience, progress: Progress | None = None) -> "Model | None":
        """The model, if it has entries to compare with, after embedding what time allows."""
        with self._reading() as (_, corpus):
            (waiting, embedded), current = corpus.embedding_counts, corpus.model
            wanted = embedding.model_for(corpus)
            due = waiting if waiting <= waits.backlog else corpus.count_new()
        if not (embedded or (waiting and waits.seconds_for(waiting))):
            return None
        model = models.load_model(waits.download_seconds, wanted)
        if not model and current != wanted.repository == models.MULTILINGUAL.repository:
            model = models.load_model(0, models.ENGLISH)
        if model:
            # A full disk is no reason not to search.
            with nullcontext() if waits is patience.ENDLESS else suppress(StoreError):
                if model.repository != current:
                    embedding.start_over(self._database, model)
                    due = waiting = waiting + embedded
                seconds = waits.seconds_for(waiting)
                embedding.embed(self._database, model, due, seconds, progress)
        return model


def _is_current(db: sqlite3.Connection) -> bool:
    if not db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'recall_state'").fetchone():
        return False
    return bool(db.execute("SELECT version FROM recall_state").fetchone() == (VERSION,))


def _abandon_tables(db: sqlite3.Connection) -> None:
    """`DROP TABLE` would have to read the damaged pages."""
    (version,) = db.execute("PRAGMA schema_version").fetchone()
    db.execute("PRAGMA writable_schema = ON")
    try:
        db.execute("DELETE FROM sqlite_schema WHERE tbl_name GLOB 'recall_*'")
        db.execute(f"PRAGMA schema_version = {version + 1}")
    finally:
        db.execute("PRAGMA writable_schema = RESET")


def _create(db: sqlite3.Connection) -> None:
    for name, definition in _TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {name}")
        db.execute(f"CREATE {definition}")
    # Fewer segments make each word quicker to look up.
    db.execute("INSERT INTO recall_words (recall_words, rank) VALUES ('automerge', 2)")
    db.execute("CREATE INDEX recall_changes ON recall_entries (stamp)")
    db.execute(f"CREATE INDEX recall_waiting ON {WAITING.replace('WHERE', '(id) WHERE')}")
    state = [VERSION, os.urandom(8), models.ENGLISH.repository]
    db.execute("INSERT INTO recall_state VALUES (?, ?, ?)", state)


def _add(db: sqlite3.Connection, entries: list[Entry]) -> None:
    from mechanician.recall.analysis import analysed

    stamp = db.execute(f"SELECT {NEXT_STAMP}").fetchone()[0]
    words = {}
    for order, entry in enumerate(entries, stamp):
        found, row = analysed(entry, order)
        [(id,)] = db.execute(
            """INSERT INTO recall_entries
            VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)
            ON CONFLICT (key) DO UPDATE SET vector = iif(text = ?12, vector, NULL),
            word_signs = iif(text = ?12, word_signs, NULL),
            (stamp, length, traits, position, thread, scope, author, role, day, language, text)
            = (?1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) RETURNING id""",
            (order, entry.key, *row),
        )
        words[id] = " ".join(found)
    # Apart from the loop and in order, or FTS5 would write a segment for each entry.
    ids = sorted(words)
    db.executemany("DELETE FROM recall_words WHERE rowid = ?", zip(ids))
    db.executemany(
        "INSERT INTO recall_words (rowid, words) VALUES (?, ?)", [(id, words[id]) for id in ids]
    )


def _keys(db: sqlite3.Connection, ids: Iterable[int]) -> list[str]:
    query = "SELECT key FROM recall_entries WHERE id = ?"
    return [db.execute(query, [id]).fetchone()[0] for id in ids]
