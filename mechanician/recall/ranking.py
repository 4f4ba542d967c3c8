"""Scores entries for a query: a cheap pass over all, then every signal on a shortlist."""

import re
import sqlite3
from functools import partial

import numpy as np

from mechanician.recall import dates
from mechanician.recall.analysis import ASKS, ENDS_ASKING, NAMES_THINGS, TELLS_TIME
from mechanician.recall.corpus import REACH, Corpus
from mechanician.recall.meaning import DIMENSIONS, Array, Meaning, Model, distances
from mechanician.recall.query import Query

SHORTLIST = 80
NEAREST = 1000
LEAST_SIMILARITY = 0.25  # for an entry that has nothing else in common with the query

# Not fitted, since the benchmark's questions are all sentences and hardly any holds a code.
EXACT_WEIGHT = 6

_TYPICAL_CLOSENESS = 0.25
_NO_CODE = r"\D+|\d\d?(st|nd|rd|th)?|(19|20)\d\d"

# Fitted by benchmarks/recall.py: notes, notes with MiniLM, chats, chats with MiniLM.
WEIGHTS = {
    "words": (6.3, 1.6, 5.0, 2.5),
    "surrounding words": (0.9, 0.3, 3.3, 1.6),
    "speaker": (1.8, 1.3, 2.3, 2.4),
    "date": (5.7, 5.2, 6.2, 5.2),
    "tells when": (1.2, 1.0, 2.1, 2.3),
    "tells time": (0, 0, 0.3, 0.4),
    "names things": (0, 0, 0.5, 0.5),
    "only asks": (0, 0, -0.7, -0.6),
    "length": (0, 0, 0.5, 0),
    "meaning": (0, 5.0, 0, 2.9),
    "question's meaning": (0, 0, 0, 1.9),
    "surrounding meaning": (0, 0, 0, 2.5),
    "like words": (0, 6.9, 0, 3.7),
    "surrounding like words": (0, 4.1, 0, 5.3),
}


class Ranking:
    """`ids` is the shortlist in reading order, and the other arrays run parallel to it."""

    def __init__(
        self,
        db: sqlite3.Connection,
        corpus: Corpus,
        text: str,
        model: Model | None,
        wanted: Array,
        limit: int,
    ) -> None:
        self._corpus = corpus
        self.query = query = Query(db, corpus, text, model)
        speaker = corpus.has("author", query.author)
        if query.role and not query.author:
            speaker = corpus.has("role", query.role)
        date = np.zeros(len(wanted), np.float32)
        if query.periods:
            date = corpus.by_label("day", partial(dates.nearness, query.periods))
        self.ids = ids = self._shortlist(wanted, date + speaker / np.float32(2), limit)
        self._wanted, self._speaker, self._date = wanted[ids], speaker[ids], date[ids]
        self._lines = corpus.lines(ids)
        self.counts = np.zeros((len(query.terms), len(ids)))  # of each term in each entry
        for row, term in zip(self.counts, query.terms, strict=True):
            at = np.searchsorted(term.ids, ids).clip(max=len(term.ids) - 1)
            row[:] = term.counts[at] * (term.ids[at] == ids)
        self.embedded = corpus.embedded[ids] & bool(query.meaning)
        self.similarity = np.zeros(len(ids))
        self.closeness = np.zeros((0, len(ids)))  # of each query word to an entry's nearest word
        if query.meaning and self.embedded.any():
            self.similarity = corpus.similarity(query.meaning.vector, ids) * self.embedded
            self.closeness = np.zeros((len(query.meaning.words), len(ids)))
            self.closeness[:, self.embedded] = _closeness(db, query.meaning, ids[self.embedded])

    def matches(self) -> Array:
        """The entries that have something in common with the query."""
        shares = np.asarray(self.counts.any(axis=0))
        found = shares | (self.similarity >= LEAST_SIMILARITY) | (self._date > 0.5)
        if self._corpus.chats:
            found |= self._from(1, shares & self._trait(ASKS)) > 0
            if len(self.query.words) > 2:  # A question's answer may be nearby; a keyword is not.
                found |= self._around(shares, REACH) > 0
        return np.asarray(found)

    def best(self, among: Array) -> list[int]:
        """Ids, best first. Of two equals, the newer comes first."""
        among = among & self._wanted
        if not among.any():
            return []
        scores = EXACT_WEIGHT * self._exactness()
        for name, values in self.signals().items():
            scores += WEIGHTS[name][self.profile] * values
        order = np.lexsort((-self.ids, -scores))
        return [*self.ids[order[among[order]]].tolist()]

    @property
    def profile(self) -> int:
        """The column of WEIGHTS that applies."""
        if self._corpus.chats:
            return 3 if self.embedded.any() else 2
        return 1 if self.embedded.any() else 0

    def signals(self) -> dict[str, Array]:
        asks, counts = self._trait(ASKS), self.counts
        length = self._corpus.columns["length"][self.ids] / self._corpus.mean_length
        # A reply is about what it replies to, above all if that was a question.
        nearby = self._from(1, counts * (0.2 + 0.6 * asks)) + 0.2 * self._from(-1, counts)
        nearby += 0.3 * self._from(2, counts) + 0.15 * self._from(-2, counts)
        words = self._bm25(counts + nearby, 0.3 + 0.3 * length)
        window = self._around(length, REACH) / (2 * REACH + 1)
        return {
            "words": words,
            "surrounding words": self._bm25(self._around(counts, REACH), 0.5 + 0.5 * window),
            "speaker": self._speaker,
            "date": self._date,
            "tells when": self._trait(TELLS_TIME) & self.query.asks_when,
            "tells time": self._trait(TELLS_TIME),
            "names things": self._trait(NAMES_THINGS),
            "only asks": self._trait(ENDS_ASKING),
            "length": np.log(length.clip(max=2)),
            **self._meaning_signals(words),
        }

    def _meaning_signals(self, words: Array) -> dict[str, Array]:
        if not (self.query.meaning and self.embedded.any()):
            return {}

        def centred(values: Array) -> Array:
            """An entry that waits to be embedded is taken to mean what its words suggest."""
            typical = values[..., self.embedded].mean(axis=-1, keepdims=True)
            return np.where(self.embedded, values - typical, 0.4 * words)

        asks, shares = self._trait(ASKS), self.query.meaning.shares
        whole, own = centred(self.similarity), centred(self.closeness) + _TYPICAL_CLOSENESS
        beside = {steps: self._from(steps, own) for steps in range(-REACH, REACH + 1) if steps}
        reply = beside[1] * (0.8 + 0.2 * self._from(1, asks))
        return {
            "meaning": whole,
            "question's meaning": self._from(1, whole * asks),
            "surrounding meaning": self._around(whole, 2) / 5,
            "like words": shares @ np.max([own, reply, 0.8 * beside[-1], 0.8 * beside[2]], axis=0),
            "surrounding like words": shares @ np.max([own, *beside.values()], axis=0),
        }

    def _exactness(self) -> Array:
        """Bare keywords, and codes like `AB-12`, mean just what they say."""
        terms, holds = self.query.terms, self.counts >= 1
        literal = [not (self.query.is_sentence and re.fullmatch(_NO_CODE, t.text)) for t in terms]
        weights = np.array([term.rarity for term in terms]) * literal
        return np.asarray((weights @ holds / max(weights.sum(), 1.0)) ** 2)

    def _shortlist(self, wanted: Array, prior: Array, limit: int) -> Array:
        corpus, query = self._corpus, self.query
        scores = np.zeros(len(wanted), np.float32)
        for term in query.terms:
            length = corpus.columns["length"][term.ids] / corpus.mean_length
            scores[term.ids] += term.rarity * term.counts / (term.counts + 0.5 + 0.5 * length)
        scores = scores / scores.max(initial=1e-9) + prior
        if query.meaning:
            near = corpus.roughly_nearest(query.meaning.vector, wanted, NEAREST)
            scores[near] += corpus.similarity(query.meaning.vector, near)
        ids = np.flatnonzero(wanted & (scores > 0))
        if len(ids) > (size := max(SHORTLIST, limit)):
            ids = ids[np.argpartition(ids * -1e-12 - scores[ids], size)[:size]]
        return corpus.with_context(ids)

    def _bm25(self, counts: Array, damping: Array) -> Array:
        """As a share of the best score."""
        scores = np.array([t.rarity for t in self.query.terms]) @ (counts / (counts + damping))
        return np.asarray(scores / scores.max(initial=1e-9))

    def _trait(self, trait: int) -> Array:
        return np.asarray(self._corpus.columns["traits"][self.ids] & trait > 0)

    def _from(self, steps: int, values: Array) -> Array:
        """For each entry, the value of the one so many steps before it in its thread."""
        here, there = slice(steps, None), slice(None, -steps)
        if steps < 0:
            here, there = slice(None, steps), slice(-steps, None)
        moved = np.zeros(values.shape)
        moved[..., here] = values[..., there] * (self._lines[here] - self._lines[there] == steps)
        return moved

    def _around(self, values: Array, reach: int) -> Array:
        """For each entry, the sum over it and its neighbours."""
        totals = np.zeros((*values.shape[:-1], len(self.ids) + 1))
        np.cumsum(values, axis=-1, out=totals[..., 1:])
        first, last = np.searchsorted(self._lines, [self._lines - reach, self._lines + reach + 1])
        return np.asarray(totals[..., last] - totals[..., first])


def _closeness(db: sqlite3.Connection, meaning: Meaning, ids: Array) -> Array:
    query = "SELECT word_signs FROM json_each(?) CROSS JOIN recall_entries e ON e.id = value"
    blobs = [blob for (blob,) in db.execute(query, [str(ids.tolist())])]
    columns = np.frombuffer(b"".join(blobs), np.uint64).reshape(-1, DIMENSIONS // 64).T.copy()
    starts = np.cumsum([0, *map(len, blobs[:-1])]) // (DIMENSIONS // 8)
    least = [np.minimum.reduceat(distances(columns, word), starts) for word in meaning.words]
    return np.asarray(1 - 2 * np.array(least) / DIMENSIONS)
