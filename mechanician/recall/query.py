"""What a query asks for: its terms, a speaker, a date, a meaning."""

import re
import sqlite3
from datetime import date
from statistics import fmean

import numpy as np

from mechanician.recall import dates, languages
from mechanician.recall.corpus import Corpus
from mechanician.recall.meaning import Model
from mechanician.recall.postings import Postings
from mechanician.recall.words import COMMON, UNSPACED, is_unspaced, spaced, terms

MAX_QUERY_CHARACTERS = 4000  # of a longer query, the start and the end count
MAX_KEYWORDS = 100  # the longest
QUESTION_WORDS = 12

_FILLER_WEIGHT = 0.3  # of a common word in the query's meaning, beside the others' rarity

# These say that something is asked for, and not what.
_ASKING = frozenset(
    terms(
        """kind type likely mention according describe remind remember recall previous earlier
        conversation chat discuss talk wonder suggest recommend currently total ago tell say
        please"""
    )
)
# In the past tense, since "can you suggest" is about no earlier answer.
_ABOUT_AN_ANSWER = (
    r"(?i)\b(you(?:'ve| have| had)? (\w+ly )?(said|told|gave|wrote|made|\w{2,}[^e\W]ed)|did you"
    r"|your (\w+ )?(answer|advice|suggestion|recommendation)s?)\b"
)
_WHEN = r"(?i)\s*(when|how long|(in )?wh\w+ (year|month|day|date))\b"


class Query:
    def __init__(
        self,
        db: sqlite3.Connection,
        corpus: Corpus,
        text: str,
        model: Model | None,
        today: date | None = None,
    ) -> None:
        if len(text) > MAX_QUERY_CHARACTERS:
            text = f"{text[: MAX_QUERY_CHARACTERS // 2]} {text[-MAX_QUERY_CHARACTERS // 2 :]}"
        today = today or date.today()
        self.periods = dates.periods(text, today)
        if self.periods and terms(undated := dates.without_relative(text, today)):
            text = undated
        self.asks_when = bool(re.match(_WHEN, text))
        self.is_about_an_answer = bool(re.search(_ABOUT_AN_ANSWER, text))
        capitalised = terms(" ".join(word for word in text.split() if word[0].isupper()))
        language = languages.language_of(text)
        self.words, self.is_sentence = _keywords(text, language)
        # A question turns on its date or its number. A long message gives them in passing.
        self.focus = min(1, QUESTION_WORDS / max(len(self.words), 1)) ** 2
        names = [t for t in capitalised if t in corpus.codes["author"] and t in self.words]
        self.author = next((name for name in names if name not in COMMON), None)
        stems = _stems(text, self.words, language, corpus)
        self._postings = Postings(db, corpus.size, stems, language == languages.ENGLISH)
        self.rarity = self._postings.rarity
        # People rarely write their own name, so a speaker's name is no use as a word.
        wanted = [w for w in self.words if not (corpus.chats and w in names)] or self.words
        self.terms = self._postings.look_up(wanted)
        self.rarities = np.array([self.rarity(term.text) for term in self.terms])
        self.meaning = None
        can_read = model and (model.is_multilingual or languages.is_in_latin_letters(language))
        if model and can_read and model.repository == corpus.model:
            self.meaning = model.query(spaced(text), self._weight)

    def stands_alone(self, term: str) -> bool:
        """One character of a longer word adds to a match, but does not make one."""
        if len(term) > 1 or not is_unspaced(term):
            return True
        return not any(term in other.text and other.text != term for other in self.terms)

    def _weight(self, word: str) -> float:
        known = (term for term in terms(word) if term in self._postings.frequency)
        rarities = [self.rarity(term) for term in known if len(term) > 1 or is_unspaced(term)]
        return fmean(rarities) if rarities else _FILLER_WEIGHT


def _keywords(text: str, language: str) -> tuple[list[str], bool]:
    """The words that count, and whether they were in a sentence.

    Common words count only in capitals, like `NOT`, or when they stand alone.
    """
    found = list(dict.fromkeys(terms(text)))
    shouted = [] if text.isupper() else terms(" ".join(re.findall(r"\b[A-Z]{2,}\b", text)))
    common = COMMON | _ASKING | languages.function_terms(language)
    kept = [term for term in found if term in shouted or term not in common] or found
    is_sentence = len(kept) < len(found) or bool(re.search(f"[{UNSPACED}]{{6}}|[?？؟]", text))
    return sorted(kept, key=len, reverse=True)[:MAX_KEYWORDS], is_sentence


def _stems(text: str, words: list[str], language: str, corpus: Corpus) -> dict[str, set[str]]:
    """A few words do not tell their language for sure, so they may be in any of the index's."""
    possible = [] if language == languages.ENGLISH else list(corpus.languages)
    if language in possible and len(words) > 8:
        possible = [language]
    found: dict[str, set[str]] = {word: set() for word in words}
    for word, stem in languages.stems(text, possible):
        for term in found.keys() & terms(word):
            found[term].add(stem)
    return found
