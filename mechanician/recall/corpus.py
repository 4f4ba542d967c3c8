"""The index's entries as arrays in memory, by id, brought up to date before each search."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from mechanician.recall.meaning import DIMENSIONS, SCALE, Array, distances, signs

REACH = 4  # how many entries on each side are an entry's context

_NUMBERS = ("length", "traits", "position")
_LABELS = ("thread", "scope", "author", "role", "day")


class Corpus:
    def __init__(self, chats: bool) -> None:
        self.chats = chats
        self.lock = threading.Lock()
        self._empty()

    def _empty(self) -> None:
        self.size = 0  # live entries
        self.embedding_counts = (0, 0)  # waiting, and done
        self.columns = {name: np.zeros(0, np.int64) for name in (*_NUMBERS, *_LABELS)}
        # A label's column holds these codes.
        self.codes: dict[str, dict[str, int]] = {name: {} for name in _LABELS}
        self.live: Array = np.zeros(0, bool)
        self.embedded: Array = np.zeros(0, bool)
        self._vectors: Array = np.zeros((0, DIMENSIONS), np.int8)
        self._signs: Array = np.zeros((DIMENSIONS // 64, 0), np.uint64)
        self._epoch, self._stamp = b"", 0
        self._arrange()

    def catch_up(self, db: sqlite3.Connection) -> None:
        epoch, top, stamp = db.execute(
            """SELECT epoch, (SELECT max(id) FROM recall_entries),
            (SELECT coalesce(max(stamp), 0) FROM recall_entries) FROM recall_state"""
        ).fetchone()
        if epoch != self._epoch or stamp < self._stamp:  # cleared, or restored from a backup
            self._empty()
        if stamp == self._stamp:
            return
        self._epoch = b""  # If this is interrupted, the next call starts afresh.
        if top >= len(self.live):
            self._grow(top + 1 + top // 8)
        numbers = ", ".join(f"coalesce({name}, 0)" for name in _NUMBERS)
        query = f"SELECT id, vector, {numbers}, {', '.join(_LABELS)} FROM recall_entries"
        rows = db.execute(f"{query} WHERE stamp > ?", [self._stamp])
        while page := rows.fetchmany(500):
            self._take(*zip(*page, strict=True))
        self._arrange()
        self._epoch, self._stamp = epoch, stamp

    def among(self, scopes: Callable[[str], bool] | None, skip_thread: str | None) -> Array:
        """Which entries a search may return."""
        wanted = self.live
        if scopes:
            wanted = wanted & self.by_label("scope", scopes).astype(bool)
        if skip_thread in self.codes["thread"]:
            wanted = wanted & ~self.has("thread", skip_thread)
        return wanted

    def has(self, label: str, value: str | None) -> Array:
        found: Array = self.columns[label] == self.codes[label].get(value or "\0", -1)
        return found

    def by_label(self, label: str, measure: Callable[[str], float]) -> Array:
        """A measure of each entry's label, worked out once for each value."""
        table = [measure(value) if value else 0 for value in self.codes[label]]
        return np.array(table or [0], np.float32)[self.columns[label]]

    def with_context(self, ids: Array) -> Array:
        """These entries and those around them, in reading order."""
        around = self._rank[ids, None] + np.arange(-REACH, REACH + 1)
        return np.asarray(self._order[np.unique(around.clip(0, self.size - 1))])

    def lines(self, ids: Array) -> Array:
        """Numbers that are consecutive for neighbours, and far apart for different threads."""
        lines: Array = self._rank[ids] + self.columns["thread"][ids] * (REACH + 1)
        return lines

    def similarity(self, vector: Array, ids: Array) -> Array:
        return np.asarray(self._vectors[ids].astype(np.float32) @ (vector / SCALE))

    def roughly_nearest(self, vector: Array, wanted: Array, count: int) -> Array:
        ids = np.flatnonzero(wanted & self.embedded)
        if len(ids) <= count:
            return ids
        distance = distances(self._signs, signs(vector))
        return ids[np.argpartition(distance[ids], count)[:count]]

    def _take(self, ids: Sequence[int], vectors: Sequence[bytes], *columns: Sequence[str]) -> None:
        at = np.array(ids)
        for name, values in zip(self.columns, columns, strict=True):
            if (codes := self.codes.get(name)) is None:
                self.columns[name][at] = values
            else:
                self.columns[name][at] = [codes.setdefault(each, len(codes)) for each in values]
        self.embedded[at] = list(map(bool, vectors))
        block = np.frombuffer(b"".join(filter(None, vectors)), np.int8).reshape(-1, DIMENSIONS)
        at = at[self.embedded[at]]
        self._vectors[at], self._signs[:, at] = block, signs(block).T

    def _grow(self, size: int) -> None:
        def grown(old: Array) -> Array:
            new = np.zeros((size, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            return new

        self.columns = {name: grown(column) for name, column in self.columns.items()}
        self.embedded, self._vectors = grown(self.embedded), grown(self._vectors)
        self._signs = grown(self._signs.T).T.copy()

    def _arrange(self) -> None:
        self.live = self.columns["length"] > 0
        ids = np.flatnonzero(self.live)
        self.size, embedded = len(ids), int(self.embedded.sum())
        self.embedding_counts = (self.size - embedded, embedded)
        self.mean_length = self.columns["length"].sum() / max(self.size, 1)
        places = self.columns["thread"][ids] << 40 | self.columns["position"][ids]
        self._order: Array = ids[np.argsort(places, kind="stable")]
        self._rank: Array = np.zeros(len(self.live), np.int64)
        self._rank[self._order] = np.arange(self.size)


@lru_cache(maxsize=16)
def corpus_of(path: Path, chats: bool) -> Corpus:
    """One for each file, so that opening a store again does not load it again."""
    return Corpus(chats)
