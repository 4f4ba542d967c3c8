"""Search and recall in saved chats. Saving only marks a cell; the next search indexes it."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial, wraps
from itertools import islice
from math import inf
from typing import Concatenate, ParamSpec, TypeVar

from mechanician.database import Database
from mechanician.notebook.archive.tables import read_cell
from mechanician.notebook.boundary import OpenNotepad, from_label, to_label
from mechanician.notebook.cells import Cell, Kind
from mechanician.notebook.context import input_text
from mechanician.recall import Entry, Index, Progress, models
from mechanician.recall.small_talk import is_small_talk
from mechanician.recall.words import COMMON, terms
from mechanician.secrets import redact, secrets_in

PASSAGE_CHARACTERS = 1000
MAX_PASSAGES = 250  # of one input or answer; the rest is saved but not searched
EXCERPT_CHARACTERS = 400
FEW_CELLS = 20
TURN_SECONDS = 0.01  # for indexing; what is left waits for later turns, or for a search

MAX_WEIGHED = 80  # passages for one turn; a long chat's own are many, and mostly at hand

_BATCH = 2000
_TURN_BATCH = 16

Withheld = Callable[[Cell, str], bool]  # given a cell and its chat's id
Among = Callable[[Sequence[OpenNotepad]], bool]
Shown = Callable[[Entry, Cell], bool]
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Hit:
    cell_id: str
    chat_id: str
    title: str
    created_at: str
    speaker: str  # "user", "assistant", or a name in an imported chat
    excerpt: str  # the part that matched


def _mending(
    method: Callable[Concatenate["ChatIndex", P], T],
) -> Callable[Concatenate["ChatIndex", P], T]:
    """The method starts over if it finds the index damaged, once that is rebuilt."""

    @wraps(method)
    def mending(self: "ChatIndex", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._index.mending(lambda: method(self, *args, **kwargs))

    return mending


class ChatIndex:
    """A passage's key is its cell's row and its own number, as in `17:0`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = Index(database, self._mark_everything, chats=True)

    @_mending
    def search(
        self,
        query: str,
        limit: int,
        among: Among | None,
        skip_chat: str | None,
        is_withheld: Withheld = lambda cell, chat_id: False,
        now: date | str | None = None,
    ) -> list[Hit]:
        """`among` picks cells by the notepads that were open for them."""
        self.catch_up()
        find = partial(
            self._index.search, query, scopes=_scopes(among), skip_thread=skip_chat, today=_day(now)
        )

        def is_shown(entry: Entry, cell: Cell) -> bool:
            return not is_withheld(cell, entry.thread)

        return self._best(find, query, limit, is_shown)

    @_mending
    def recall(
        self,
        message: str,
        before: str,
        limit: int,
        among: Among | None,
        is_withheld: Withheld = lambda cell, chat_id: False,
        skip_chat: str | None = None,
    ) -> list[Hit]:
        """The user's own earlier words that bear on a message, given the turn before it."""
        if limit <= 0 or is_small_talk(message):
            return []
        self._catch_up_briefly()

        def is_shown(entry: Entry, cell: Cell) -> bool:
            # The index may be behind, so the cell itself has the last word.
            is_within = cell.joins_context and (among is None or among(cell.current.notepads))
            is_news = entry.text != message.strip() and not is_small_talk(entry.text)
            is_users = entry.role == "user"
            return is_users and is_within and is_news and not is_withheld(cell, entry.thread)

        with self._database.read() as db:
            query = "SELECT row FROM cells WHERE chat < ?1 OR chat > ?1 LIMIT ?2"
            rows = db.execute(query, [skip_chat or "", FEW_CELLS + 1]).fetchall()
            is_tiny = len(rows) <= FEW_CELLS
            passages = (passage for (row,) in rows for passage in _passages(db, row))
            if is_tiny and not any(is_shown(entry, cell) for entry, cell, _ in passages):
                return []
        # For a few cells, a single question is not kept waiting while the model loads.
        by_meaning = not is_tiny or bool(before) or models.is_loaded()
        find = partial(
            self._index.relevant,
            message,
            before,
            scopes=_scopes(among),
            skip_thread=skip_chat,
            by_meaning=by_meaning,
        )
        distinct: dict[str, Hit] = {}
        for hit in self._best(find, message, limit, is_shown, most=MAX_WEIGHED):
            distinct.setdefault(hit.excerpt, hit)
        return list(distinct.values())

    @_mending
    def embed(self, progress: Progress | None) -> None:
        self.catch_up()
        self._index.embed(progress)

    @_mending
    def scrub(self) -> None:
        """Leave no erased text in the index, or anywhere in the file's bytes."""
        self.catch_up()
        self._index.purge()
        self._database.scrub()

    @_mending
    def catch_up(self) -> None:
        """In short transactions, so that a shell can save meanwhile."""
        batches = 0
        while self._is_behind():
            batches += 1
            self._index_newest(_BATCH)
        if batches > 1:
            self._index.compact()

    def _catch_up_briefly(self) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline and self._is_behind():
            self._index_newest(_TURN_BATCH)

    def _index_newest(self, count: int) -> None:
        with self._database.write() as db:
            query = "SELECT row FROM unindexed ORDER BY row DESC LIMIT ?"
            rows = sorted(row for (row,) in db.execute(query, [count]))
            entries = [entry for row in rows for entry, *_ in _passages(db, row)]
            old = {key for row in rows for key in self._index.keys(f"{row}:")}
            self._index.remove(old - {entry.key for entry in entries})
            self._index.add(entries)
            db.executemany("DELETE FROM unindexed WHERE row = ?", zip(rows))

    def _best(
        self,
        find: Callable[[int], list[str]],
        query: str,
        limit: int,
        is_shown: Shown,
        most: float = inf,
    ) -> list[Hit]:
        wanted = limit * 4
        while True:  # Long cells and withheld ones can take many of the best places.
            keys = find(wanted)
            best: dict[int, str] = {}
            for key in keys:
                best.setdefault(int(key.partition(":")[0]), key)
            with self._database.read() as db:
                found = (_hit(db, row, key, query, is_shown) for row, key in best.items())
                hits = list(islice(filter(None, found), max(limit, 0)))
            if len(hits) >= limit or len(keys) < wanted or wanted >= most:
                return hits
            wanted *= 4

    def _is_behind(self) -> bool:
        with self._database.read() as db:
            return bool(db.execute("SELECT 1 FROM unindexed").fetchone())

    def _mark_everything(self) -> list[Entry]:
        with self._database.write() as db:
            db.execute("INSERT OR IGNORE INTO unindexed SELECT row FROM cells")
        return []


def _passages(db: sqlite3.Connection, row: int) -> Iterator[tuple[Entry, Cell, str]]:
    """Each with its cell and its chat's name."""
    query = """SELECT chat, name, position, data
        FROM cells JOIN chats ON chats.id = chat WHERE row = ?"""
    for chat, name, position, data in db.execute(query, [row]).fetchall():
        cell = read_cell(data)
        alternate = cell.current
        # What stays out of the context, like a side chat, is for the user alone to find.
        scope = to_label(alternate.notepads if cell.joins_context else ())
        for number, (role, text, continues) in enumerate(_parts(cell)):
            place = position * 3 * MAX_PASSAGES + number
            entry = Entry(
                f"{row}:{number}", text, alternate.created_at, "", chat, place,
                alternate.author, role, scope, continues,
            )  # fmt: skip
            yield entry, cell, name


def _parts(cell: Cell) -> Iterator[tuple[str, str, bool]]:
    """Each passage's role and text, and whether it continues the one before."""
    if cell.hidden or cell.kind is Kind.SHELL:
        return
    alternate, given = cell.current, input_text(cell)
    said = "" if alternate.outside or cell.kind in (Kind.FILE, Kind.PYTHON) else alternate.text
    secrets = secrets_in(f"{given}\n{said}\n{alternate.answer}")
    texts = {"user": said, "attached": given.removesuffix(said), "assistant": alternate.answer}
    for role, text in texts.items():
        parts = filter(None, _split(redact(text, secrets), PASSAGE_CHARACTERS))
        yield from ((role, part, number > 0) for number, part in enumerate(parts))


def _scopes(among: Among | None) -> Callable[[str], bool] | None:
    return (lambda label: among(from_label(label))) if among else None


def _day(now: date | str | None) -> date | None:
    """On this machine's calendar, as the entries' days are."""
    if isinstance(now, str):
        now = datetime.fromisoformat(now)
    return now.astimezone().date() if isinstance(now, datetime) else now


def _split(text: str, size: int) -> Iterator[str]:
    """Pieces that end, if they can, with a paragraph, a sentence or a word."""
    start = 0
    for _ in range(MAX_PASSAGES):
        end = start + size
        if end >= len(text):
            yield text[start:].strip()
            return
        breaks = (text.rfind(mark, start + size // 2, end) for mark in ("\n", ". ", "。", " "))
        end = next((at + 1 for at in breaks if at > 0), end)
        yield text[start:end].strip()
        start = end


def _hit(db: sqlite3.Connection, row: int, key: str, query: str, is_shown: Shown) -> Hit | None:
    for entry, cell, title in _passages(db, row):
        if entry.key == key and is_shown(entry, cell):
            role = "assistant" if entry.role == "assistant" else "user"
            speaker, text = entry.author or role, _excerpt(entry.text, query)
            return Hit(cell.id, entry.thread, title, entry.created_at, speaker, text)
    return None


def _excerpt(text: str, query: str) -> str:
    if len(text) <= EXCERPT_CHARACTERS * 3 // 2:
        return text
    wanted = set(terms(query[:PASSAGE_CHARACTERS])) - COMMON
    pieces = list(_split(text, EXCERPT_CHARACTERS))
    at = max(range(len(pieces)), key=lambda at: len(wanted.intersection(terms(pieces[at]))))
    before = "…" if at > 0 else ""
    after = "…" if at < len(pieces) - 1 else ""
    return before + pieces[at] + after
