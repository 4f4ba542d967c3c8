"""Where a query's words occur, in any of their forms, within a bound on the work."""

import sqlite3
from collections.abc import Mapping, Set
from math import log
from typing import NamedTuple

import numpy as np

from mechanician.recall.vectors import Array

MAX_TERMS = 32  # the rarest
MAX_POSTINGS = 16_000  # occurrences read for one query; after its first terms, a quarter of that
FIRST_TERMS = 3
MAX_WORDS_FOR_ALIKE = 16  # A longer query has enough to go on.
MAX_ALIKE_POSTINGS = 500
ALIKE = 0.4  # how much a word counts that only starts alike

_SAMPLE = 16


class Term(NamedTuple):
    text: str
    ids: Array  # the entries that hold it, ascending
    counts: Array  # how often each does


class Postings:
    """`words` gives each word's stems in other languages than English, if any."""

    def __init__(
        self, db: sqlite3.Connection, size: int, words: Mapping[str, Set[str]], is_english: bool
    ) -> None:
        self._db, self._size, self._is_english = db, size, is_english
        self._forms = {word: [word, *sorted(stems)] for word, stems in words.items()}
        self.frequency = {w: max(map(self._estimate, forms)) for w, forms in self._forms.items()}

    def rarity(self, word: str) -> float:
        """BM25's inverse document frequency."""
        frequency = min(max(self.frequency[word], 1), self._size)
        return log(1 + (self._size - frequency + 0.5) / (frequency + 0.5))

    def look_up(self, words: list[str]) -> list[Term]:
        """The rarest first, until the work allowed is done."""
        found: list[Term] = []
        spent = 0
        for word in sorted(words, key=self.frequency.__getitem__):
            room = (MAX_POSTINGS if len(found) < FIRST_TERMS else MAX_POSTINGS // 4) - spent
            if len(found) == MAX_TERMS or (
                found and (room <= 0 or self.frequency[word] > 2 * room)
            ):
                break
            tries_alike = len(words) <= MAX_WORDS_FOR_ALIKE
            if not (self.frequency[word] or tries_alike):
                continue
            limit = room + 1 if found else -1
            exact = max((self._read("term = ?", limit, f) for f in self._forms[word]), key=len)
            if found and len(exact) > room:
                break
            ids, counts = np.unique(exact, return_counts=True)
            if tries_alike and len(alike := self._alike(word, ids)):
                ids, counts = np.append(ids, alike), np.append(counts, np.full(len(alike), ALIKE))
                order = np.argsort(ids)
                ids, counts = ids[order], counts[order]
            if len(ids):
                spent += max(len(exact), len(ids))
                self.frequency[word] = len(ids)
                found.append(Term(word, ids, counts))
        return found

    def _estimate(self, term: str) -> float:
        """How many entries hold a term, judged by how soon its first few occurrences come."""
        found, last = self._db.execute(
            "SELECT count(*), max(doc) FROM "
            f"(SELECT doc FROM recall_postings WHERE term = ? LIMIT {_SAMPLE})",
            [term],
        ).fetchone()
        return float(found if found < _SAMPLE else max(found, found * self._size / last))

    def _alike(self, word: str, known: Array) -> Array:
        """Other entries, for unfinished words and for texts too short to tell their language."""
        found = []
        if len(self._forms[word]) > 1:
            found += [self._read("term = ?", MAX_ALIKE_POSTINGS, f) for f in self._forms[word]]
        if len(word) >= 4 and word.isalpha():
            start = word[: max(5, len(word) - 2)]
            where = "term >= ? AND term <= ? AND term != ?"
            found.append(self._read(where, MAX_ALIKE_POSTINGS, start, start + "\uffff", word))
            if not (self._is_english or len(known)):
                shorter = (word[:end] for end in range(max(4, len(word) - 3), len(word)))
                found += [self._read("term = ?", MAX_ALIKE_POSTINGS, each) for each in shorter]
        ids = np.concatenate([known[:0], *found])
        return np.setdiff1d(ids, known) if len(ids) else ids

    def _read(self, where: str, limit: int, *values: str) -> Array:
        query = (
            f"SELECT group_concat(doc) FROM (SELECT doc FROM recall_postings WHERE {where} LIMIT ?)"
        )
        ids = self._db.execute(query, [*values, limit]).fetchone()[0]
        return np.fromstring(ids or "", np.int64, sep=",")
