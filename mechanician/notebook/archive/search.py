"""Search in saved chats. Saving only marks a cell; the next search indexes it."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import islice
from typing import Concatenate, ParamSpec, TypeVar

from mechanician.database import Database
from mechanician.notebook.archive.tables import read_cell
from mechanician.notebook.boundary import OpenNotepad, from_label, to_label
from mechanician.notebook.cells import Cell, Kind
from mechanician.notebook.context import input_text
from mechanician.recall import Entry, Index, Progress
from mechanician.recall.words import COMMON, terms
from mechanician.secrets import redact, secrets_in

PASSAGE_CHARACTERS = 1000
MAX_PASSAGES = 250  # of one input or answer; the rest is saved but not searched
EXCERPT_CHARACTERS = 400

_BATCH = 2000

Withheld = Callable[[Cell, str], bool]  # given a cell and its chat's id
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
        among: Callable[[Sequence[OpenNotepad]], bool] | None,
        skip_chat: str | None,
        is_withheld: Withheld = lambda cell, chat_id: False,
    ) -> list[Hit]:
        """`among` picks cells by the notepads that were open for them."""
        self.catch_up()
        scopes = (lambda label: among(from_label(label))) if among else None
        wanted = limit * 3
        while True:  # Long cells and withheld ones can take many of the best places.
            keys = self._index.search(query, wanted, scopes=scopes, skip_thread=skip_chat)
            best: dict[int, str] = {}
            for key in keys:
                best.setdefault(int(key.partition(":")[0]), key)
            with self._database.read() as db:
                found = (_hit(db, row, key, query, is_withheld) for row, key in best.items())
                hits = list(islice(filter(None, found), limit))
            if len(hits) >= limit or len(keys) < wanted:
                return hits
            wanted *= 4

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
            with self._database.write() as db:
                rows = [row for (row,) in db.execute(f"SELECT row FROM unindexed LIMIT {_BATCH}")]
                entries = [entry for row in rows for entry, *_ in _passages(db, row)]
                old = {key for row in rows for key in self._index.keys(f"{row}:")}
                self._index.remove(old - {entry.key for entry in entries})
                self._index.add(entries)
                db.executemany("DELETE FROM unindexed WHERE row = ?", zip(rows))
        if batches > 1:
            self._index.compact()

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
        for number, (role, text) in enumerate(_parts(cell)):
            place = position * 2 * MAX_PASSAGES + number
            entry = Entry(
                f"{row}:{number}", text, alternate.created_at, "", chat, place,
                alternate.author, role, scope,
            )  # fmt: skip
            yield entry, cell, name


def _parts(cell: Cell) -> Iterator[tuple[str, str]]:
    if cell.hidden or cell.kind is Kind.SHELL:
        return
    question, answer = input_text(cell), cell.current.answer
    secrets = secrets_in(f"{question}\n{answer}")
    for role, text in (("user", question), ("assistant", answer)):
        parts = _split(redact(text, secrets), PASSAGE_CHARACTERS)
        yield from ((role, part) for part in parts if part)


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


def _hit(
    db: sqlite3.Connection, row: int, key: str, query: str, is_withheld: Withheld
) -> Hit | None:
    for entry, cell, title in _passages(db, row):
        if entry.key == key and not is_withheld(cell, entry.thread):
            speaker, text = entry.author or entry.role, _excerpt(entry.text, query)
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
