"""Scores entries for a query: a cheap pass over all, then every signal on a shortlist."""

import re
import sqlite3
from functools import partial

import numpy as np

from mechanician.recall import dates
from mechanician.recall.analysis import ASKS, LONG_ANSWER, OPENS_CHAT, TELLS_TIME
from mechanician.recall.corpus import FEW, REACH, Corpus
from mechanician.recall.meaning import Meaning
from mechanician.recall.query import Query
from mechanician.recall.vectors import DIMENSIONS, Array, distances

# One set for notes and chats, with either model or none. docs/recall.md explains each.
WEIGHTS = {
    "words": 2.5,
    "meaning": 7.5,
    "like words": 8.0,
    "speaker": 3.5,
    "date": 4.5,
    "exact": 6.0,
    "opens a chat": 1.5,
    "tells when": 2.0,
}

SHORTLIST = 80
NEAREST = 1000
LEAST_SIMILARITY = 0.2  # for an entry that has nothing else in common with the query

# For an entry without a vector, its words stand in: a full match is presumed this much nearer.
_PRESUMED_MEANING = 0.4
_PRESUMED_LIKENESS = 0.25
_NO_CODE = r"\D+|\d\d?(st|nd|rd|th)?|(19|20)\d\d"


class Ranking:
    """`ids` is the shortlist in reading order, and the other arrays run parallel to it."""

    def __init__(
        self,
        db: sqlite3.Connection,
        corpus: Corpus,
        query: Query,
        wanted: Array,
        limit: int,
        *,
        with_context: bool = True,
    ) -> None:
        self._corpus, self.query = corpus, query
        speaker = _speaker(corpus, query)
        date: Array = np.zeros(len(wanted), np.float32)
        if query.periods:
            date = corpus.by_label("day", partial(dates.nearness, query.periods)) * query.focus
        ids = self._shortlist(wanted, date, speaker, limit)
        self.ids = ids = corpus.with_context(ids, REACH if with_context else 0)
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
        alone = np.array([self.query.stands_alone(term.text) for term in self.query.terms], bool)
        shares = np.asarray(self.counts[alone].any(axis=0))
        # In a chat, a question's answer is often said in passing, and so resembles it little.
        is_wide = self._corpus.chats and self.query.is_sentence and self._corpus.size > FEW
        is_near = self.similarity >= (LEAST_SIMILARITY / 2 if is_wide else LEAST_SIMILARITY)
        found = shares | is_near | (self._date > 0.5)
        if self._corpus.chats:
            found |= self._from(1, shares & self.trait(ASKS)) > 0
            if len(self.query.words) > 2:  # A question's answer may be nearby; a keyword is not.
                found |= self._around(shares) > 0
        return np.asarray(found)

    def best(self, among: Array, bonus: Array | float = 0) -> list[int]:
        """Ids, best first. Of two equals, the newer comes first."""
        among = among & self._wanted
        if not among.any():
            return []
        scores = np.sum([WEIGHTS[name] * each for name, each in self.signals().items()], axis=0)
        order = np.lexsort((-self.ids, -scores - bonus))
        return [*self.ids[order[among[order]]].tolist()]

    def signals(self) -> dict[str, Array]:
        length = self._corpus.columns["length"][self.ids] / self._corpus.mean_length
        # A long answer mentions many things in passing, so its words say less about its neighbours.
        reach = np.where(self.trait(LONG_ANSWER), 1 / 3, 1)
        coverage = self._bm25(self.counts + self._lent(self.counts * reach), 0.3 + 0.3 * length)
        words = _share_of_best(coverage)
        if self.query.meaning and self.embedded.any():
            meaning = np.where(self.embedded, self.similarity, _PRESUMED_MEANING * coverage)
            likeness = self._likeness(self.query.meaning, coverage)
        else:
            window = self._around(length * reach) / (2 * REACH + 1)
            around = self._bm25(self._around(self.counts * reach), 0.5 + 0.5 * window)
            meaning = _PRESUMED_MEANING * words
            likeness = _PRESUMED_LIKENESS * _share_of_best(around)
        return {
            "words": words,
            "meaning": meaning,
            "like words": likeness,
            "speaker": self._speaker,
            "date": self._date,
            "exact": self._exactness(),
            "opens a chat": self.trait(OPENS_CHAT),
            "tells when": self.trait(TELLS_TIME) & self.query.asks_when,
        }

    def trait(self, trait: int) -> Array:
        return self._corpus.with_trait(trait, self.ids)

    def _lent(self, counts: Array) -> Array:
        """Words count a little for the neighbours, and a question's count well for its reply."""
        share = 1 / 4 if self._corpus.chats else 1 / 8  # Notes of one hour may be unrelated.
        lent = share * sum(self._from(steps, counts) for steps in (-2, -1, 1, 2))
        return np.asarray(lent + self._from(1, counts * self.trait(ASKS)) / 2)

    def _likeness(self, meaning: Meaning, words: Array) -> Array:
        """Whether each word of the query has one like it, in the entry or close by."""
        usual = self.closeness[:, self.embedded].mean(axis=1, keepdims=True)
        own = np.where(self.embedded, self.closeness - usual, _PRESUMED_LIKENESS * words)
        beside = np.max([self._from(steps, own) for steps in range(-REACH, REACH + 1) if steps], 0)
        return np.asarray(meaning.shares @ np.maximum(own, 0.9 * beside))

    def _exactness(self) -> Array:
        """Bare keywords, and codes like `AB-12`, mean just what they say."""
        query = self.query
        literal = [not (query.is_sentence and re.fullmatch(_NO_CODE, t.text)) for t in query.terms]
        weights = query.rarities * literal
        share = weights @ (self.counts >= 1) / max(weights.sum(), 1.0)
        return np.asarray(share**2 * query.focus)

    def _shortlist(self, wanted: Array, date: Array, speaker: Array, limit: int) -> Array:
        corpus, query = self._corpus, self.query
        scores = np.zeros(len(wanted), np.float32)
        for term, rarity in zip(query.terms, query.rarities, strict=True):
            length = corpus.columns["length"][term.ids] / corpus.mean_length
            scores[term.ids] += rarity * term.counts / (term.counts + 0.5 + 0.5 * length)
        scores = _share_of_best(scores) + date
        if query.meaning:
            near = corpus.roughly_nearest(query.meaning.vector, wanted, NEAREST)
            scores[near] += 2 * corpus.similarity(query.meaning.vector, near).clip(0)
        ids = np.flatnonzero(wanted & (scores > 0))
        if len(ids) > (size := max(SHORTLIST, limit)):
            ids = ids[np.argpartition(ids * -1e-12 - scores[ids] - speaker[ids] / 2, size)[:size]]
        return ids

    def _bm25(self, counts: Array, damping: Array) -> Array:
        """As a share of the most that an entry could score."""
        rarities = self.query.rarities
        return np.asarray(rarities @ (counts / (counts + damping)) / (rarities.sum() or 1))

    def _from(self, steps: int, values: Array) -> Array:
        """For each entry, the value of the one so many steps before it in its thread."""
        here, there = slice(steps, None), slice(None, -steps)
        if steps < 0:
            here, there = slice(None, steps), slice(-steps, None)
        moved = np.zeros(values.shape)
        moved[..., here] = values[..., there] * (self._lines[here] - self._lines[there] == steps)
        return moved

    def _around(self, values: Array) -> Array:
        """For each entry, the sum over it and its neighbours."""
        totals = np.zeros((*values.shape[:-1], len(self.ids) + 1))
        np.cumsum(values, axis=-1, out=totals[..., 1:])
        first, last = np.searchsorted(self._lines, [self._lines - REACH, self._lines + REACH + 1])
        return np.asarray(totals[..., last] - totals[..., first])


def _speaker(corpus: Corpus, query: Query) -> Array:
    """Whose words are wanted. Unless the query says otherwise, the user's."""
    if query.author:  # Of a note, its first word is only a guess at whom it is about.
        return corpus.has("author", query.author) / np.float32(1 if corpus.chats else 3)
    if query.is_about_an_answer:  # Only a little, since the question to it tells as much.
        return corpus.has("role", "assistant") / np.float32(3)
    return corpus.has("role", "user")


def _share_of_best(scores: Array) -> Array:
    return np.asarray(scores / scores.max(initial=1e-9))


def _closeness(db: sqlite3.Connection, meaning: Meaning, ids: Array) -> Array:
    query = "SELECT word_signs FROM json_each(?) CROSS JOIN recall_entries e ON e.id = value"
    blobs = [blob for (blob,) in db.execute(query, [str(ids.tolist())])]
    columns = np.frombuffer(b"".join(blobs), np.uint64).reshape(-1, DIMENSIONS // 64).T.copy()
    starts = np.cumsum([0, *map(len, blobs[:-1])]) // (DIMENSIONS // 8)
    least = [np.minimum.reduceat(distances(columns, word), starts) for word in meaning.words]
    return np.asarray(1 - 2 * np.array(least) / DIMENSIONS)
