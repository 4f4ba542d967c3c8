"""What a query asks for: its terms and where they occur, a speaker, a date, a meaning."""

import re
import sqlite3
from datetime import date
from math import log
from typing import NamedTuple

import numpy as np

from mechanician.recall import dates
from mechanician.recall.corpus import Corpus
from mechanician.recall.meaning import Array, Model
from mechanician.recall.words import COMMON, is_character_pair, spaced, terms

MAX_QUERY_CHARACTERS = 4000  # of a longer query, the start and the end count
MAX_KEYWORDS = 100  # the longest
MAX_TERMS = 12  # the rarest of those
MAX_POSTINGS = 20_000  # occurrences read for one query, rarest term first
MAX_VARIANT_POSTINGS = 500

_SAMPLE = 16
_ASKING = frozenset(terms("kind type likely mention according describe"))
_SPEAKS = (
    r"(?i)\b(i|you)(?:'ve| have)? "
    r"(?:say|said|tell|told|ask|mention|suggest|recommend|writ|wrote|explain|advis|propos)"
)
_WHEN = r"(?i)\s*(when|how long|(in )?wh\w+ (year|month|day|date))\b"


class Term(NamedTuple):
    text: str
    rarity: float  # BM25's inverse document frequency
    ids: Array  # the entries that hold it, ascending
    counts: Array  # how often each does; a longer form of the word counts for less than 1


class Query:
    def __init__(
        self, db: sqlite3.Connection, corpus: Corpus, text: str, model: Model | None
    ) -> None:
        if len(text) > MAX_QUERY_CHARACTERS:
            text = f"{text[: MAX_QUERY_CHARACTERS // 2]} {text[-MAX_QUERY_CHARACTERS // 2 :]}"
        self._db, self._corpus = db, corpus
        self.periods = dates.periods(text, date.today())
        self.asks_when = bool(re.match(_WHEN, text))
        speaks = re.search(_SPEAKS, text)
        self.role = speaks and ("user" if speaks[1] in "iI" else "assistant")
        capitalised = terms(" ".join(word for word in text.split() if word[0].isupper()))
        names = [t for t in capitalised if t in corpus.codes["author"] and t not in COMMON]
        self.author = names[0] if names else None
        self.words, self.is_sentence = _keywords(text)
        self._frequency = {word: self._estimate(word) for word in self.words}
        pairs = "".join(w for w in self.words if self._frequency[w] and is_character_pair(w))
        self.words = [word for word in self.words if len(word) > 1 or word not in pairs]
        # People rarely write their own name, so a speaker's name is no use as a word.
        wanted = [w for w in self.words if not (corpus.chats and w in names)] or self.words
        self.terms = self._look_up(wanted)
        self.meaning = model.query(spaced(text), self._weight) if model else None

    def rarity(self, word: str) -> float:
        return _rarity(self._frequency[word], self._corpus.size)

    def _weight(self, word: str) -> float:
        term = "".join(terms(word)[:1]) if word.isalnum() else ""
        return self.rarity(term) if term in self._frequency and len(term) > 1 else 0.3

    def _estimate(self, word: str) -> float:
        """How many entries hold a word, judged by how soon its first few occurrences come."""
        found, last = self._db.execute(
            "SELECT count(*), max(doc) FROM "
            f"(SELECT doc FROM recall_postings WHERE term = ? LIMIT {_SAMPLE})",
            [word],
        ).fetchone()
        return float(found if found < _SAMPLE else max(found, found * self._corpus.size / last))

    def _look_up(self, words: list[str]) -> list[Term]:
        found: list[Term] = []
        room = MAX_POSTINGS
        for word in sorted(words, key=self._frequency.__getitem__):
            if len(found) == MAX_TERMS or (found and room <= 0):
                break
            if not self._frequency[word] and len(words) > MAX_TERMS:  # not worth trying variants
                continue
            if found and self._frequency[word] > 4 * room:
                break
            exact = self._postings("term = ?", room + 1 if found else -1, word)
            room -= len(exact)
            if found and room < 0:
                continue
            ids, where = np.unique(np.append(exact, self._variants(word)), return_inverse=True)
            if len(ids):
                counts = np.bincount(where, np.where(np.arange(len(where)) < len(exact), 1, 0.4))
                self._frequency[word] = len(ids)
                found.append(Term(word, self.rarity(word), ids, counts))
        return found

    def _variants(self, word: str) -> Array:
        """Words that start alike, for unfinished words and the endings of other languages."""
        if len(word) < 4 or not word.isalpha():
            return np.zeros(0, np.int64)
        start = word[: max(5, len(word) - 2)]
        where = "term >= ? AND term <= ? AND term != ?"
        return self._postings(where, MAX_VARIANT_POSTINGS, start, start + "\uffff", word)

    def _postings(self, where: str, limit: int, *values: str) -> Array:
        query = (
            f"SELECT group_concat(doc) FROM (SELECT doc FROM recall_postings WHERE {where} LIMIT ?)"
        )
        ids = self._db.execute(query, [*values, limit]).fetchone()[0]
        return np.fromstring(ids or "", np.int64, sep=",")


def _keywords(text: str) -> tuple[list[str], bool]:
    """The words that count, and whether there were others.

    Common words count only in capitals, like `NOT`, or when they stand alone.
    """
    found = list(dict.fromkeys(terms(text)))
    shouted = [] if text.isupper() else terms(" ".join(re.findall(r"\b[A-Z]{2,}\b", text)))
    kept = [t for t in found if t in shouted or not (t in COMMON or t in _ASKING)] or found
    return sorted(kept, key=len, reverse=True)[:MAX_KEYWORDS], len(kept) < len(found)


def _rarity(frequency: float, size: int) -> float:
    frequency = min(max(frequency, 1), size)
    return log(1 + (size - frequency + 0.5) / (frequency + 0.5))
