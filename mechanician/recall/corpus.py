"""The index's entries as arrays in memory, by id, brought up to date before each search."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from mechanician.recall.analysis import LONG_ANSWER
from mechanician.recall.languages import is_foreign
from mechanician.recall.vectors import DIMENSIONS, SCALE, Array, distances, signs

REACH = 4  # how many entries on each side are an entry's context
FEW = 20  # With fewer entries than this, their average says little about what is usual.

_NUMBERS = ("length", "traits", "position")
_LABELS = ("thread", "scope", "author", "role", "day", "language")


class Corpus:
    def __init__(self, chats: bool) -> None:
        self.chats = chats
        self.lock = threading.Lock()
        self._empty()

    def _empty(self) -> None:
        self.size = 0  # live entries
        self.embedding_counts = (0, 0)  # waiting, and done
        self.model = ""  # the repository of the one that made the vectors
        self.columns = {name: np.zeros(0, np.int64) for name in (*_NUMBERS, *_LABELS)}
        # A label's column holds these codes. Unused ids have 0.
        self.codes: dict[str, dict[str, int]] = {name: {"": 0} for name in _LABELS}
        self.live: Array = np.zeros(0, bool)
        self.embedded: Array = np.zeros(0, bool)
        self._vectors: Array = np.zeros((0, DIMENSIONS), np.int8)
        self._signs: Array = np.zeros((DIMENSIONS // 64, 0), np.uint64)
        self._vector_sum: Array = np.zeros(DIMENSIONS, np.int64)
        self._epoch, self._stamp = b"", 0
        self._arrange()

    def catch_up(self, db: sqlite3.Connection) -> None:
        epoch, model, top, stamp = db.execute(
            """SELECT epoch, model, (SELECT max(id) FROM recall_entries),
            (SELECT coalesce(max(stamp), 0) FROM recall_entries) FROM recall_state"""
        ).fetchone()
        if epoch != self._epoch or stamp < self._stamp:  # cleared, or restored from a backup
            self._empty()
        self.model = model
        if stamp == self._stamp:
            return
        self._epoch = b""  # If this is interrupted, the next call starts afresh.
        if top >= len(self.live):
            self._grow(top + 1 + top // 8)
        numbers = ", ".join(f"coalesce({name}, 0)" for name in _NUMBERS)
        query = f"SELECT id, vector, {numbers}, {', '.join(_LABELS)} FROM recall_entries"
        rows = db.execute(f"{query} WHERE stamp > ?", [self._stamp])
        moved = False
        while page := rows.fetchmany(500):
            moved |= self._take(*zip(*page, strict=True))
        if moved:
            self._arrange()
        self._count_embedded()
        self._epoch, self._stamp = epoch, stamp

    def count_new(self) -> int:
        """How many entries wait for a vector and are newer than all that have one."""
        start = len(self.embedded) - int(self.embedded[::-1].argmax()) if self.embedded.any() else 0
        ids = start + np.flatnonzero(self.live[start:])
        return int(np.count_nonzero(~self.with_trait(LONG_ANSWER, ids)))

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

    def with_trait(self, trait: int, ids: Array) -> Array:
        return np.asarray(self.columns["traits"][ids] & trait > 0)

    def by_label(self, label: str, measure: Callable[[str], float]) -> Array:
        """A measure of each entry's label, worked out once for each value."""
        table = [measure(value) if value else 0 for value in self.codes[label]]
        return np.array(table, np.float32)[self.columns[label]]

    def with_context(self, ids: Array, reach: int) -> Array:
        """These entries and those around them, in reading order."""
        around = self._rank[ids, None] + np.arange(-reach, reach + 1)
        return np.asarray(self._order[np.unique(around.clip(0, self.size - 1))])

    def lines(self, ids: Array) -> Array:
        """Numbers that are consecutive for neighbours, and far apart for different threads."""
        lines: Array = self._rank[ids] + self.columns["thread"][ids] * (REACH + 1)
        return lines

    def similarity(self, vector: Array, ids: Array) -> Array:
        """How much nearer to a query than is usual here. What all entries share says little."""
        usual = (self._vector_sum / SCALE / (self.embedding_counts[1] + FEW)).astype(np.float32)
        apart = vector - usual / 2
        return np.asarray(self._vectors[ids].astype(np.float32) @ (apart / SCALE) - usual @ apart)

    def roughly_nearest(self, vector: Array, wanted: Array, count: int) -> Array:
        ids = np.flatnonzero(wanted & self.embedded)
        if len(ids) <= count:
            return ids
        distance = distances(self._signs, signs(vector))
        return ids[np.argpartition(distance[ids], count)[:count]]

    def _take(self, ids: Sequence[int], vectors: Sequence[bytes], *columns: Sequence[str]) -> bool:
        """Whether more than their vectors changed."""
        at = np.array(ids)
        before = [column[at] for column in self.columns.values()]
        for name, values in zip(self.columns, columns, strict=True):
            if (codes := self.codes.get(name)) is None:
                self.columns[name][at] = values
            else:
                self.columns[name][at] = [codes.setdefault(each, len(codes)) for each in values]
        moved = not np.array_equal(before, [column[at] for column in self.columns.values()])
        self._vector_sum -= self._vectors[at[self.embedded[at]]].sum(axis=0)
        self.embedded[at] = list(map(bool, vectors))
        block = np.frombuffer(b"".join(filter(None, vectors)), np.int8).reshape(-1, DIMENSIONS)
        at = at[self.embedded[at]]
        self._vectors[at], self._signs[:, at] = block, signs(block).T
        self._vector_sum += block.sum(axis=0)
        return moved

    def _grow(self, size: int) -> None:
        def grown(old: Array) -> Array:
            new = np.zeros((size, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            return new

        self.columns = {name: grown(column) for name, column in self.columns.items()}
        self.embedded, self._vectors = grown(self.embedded), grown(self._vectors)
        self._signs = grown(self._signs.T).T.copy()
        self._arrange()

    def _arrange(self) -> None:
        self.live = self.columns["length"] > 0
        ids = np.flatnonzero(self.live)
        self.size = len(ids)
        self._embeddable = self.size - int(np.count_nonzero(self.with_trait(LONG_ANSWER, ids)))
        counts = np.bincount(self.columns["language"], minlength=len(self.codes["language"]))
        self.languages = {
            language: int(counts[code])
            for language, code in self.codes["language"].items()
            if is_foreign(language or "") and counts[code]
        }
        self.mean_length = self.columns["length"].sum() / max(self.size, 1)
        places = self.columns["thread"][ids] << 40 | self.columns["position"][ids]
        self._order: Array = ids[np.argsort(places, kind="stable")]
        self._rank: Array = np.zeros(len(self.live), np.int64)
        self._rank[self._order] = np.arange(self.size)

    def _count_embedded(self) -> None:
        embedded = int(np.count_nonzero(self.embedded))
        self.embedding_counts = (self._embeddable - embedded, embedded)


@lru_cache(maxsize=16)
def corpus_of(path: Path, chats: bool) -> Corpus:
    """One for each file, so that opening a store again does not load it again."""
    return Corpus(chats)
