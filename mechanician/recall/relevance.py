"""Which entries are worth showing a model unasked. Usually few, and often none."""

import sqlite3

import numpy as np

from mechanician.recall.corpus import Corpus
from mechanician.recall.meaning import Array, Model
from mechanician.recall.ranking import Ranking
from mechanician.recall.words import COMMON, terms

FROM_TURN_BEFORE = 3

_PLEASANTRIES = frozenset(
    terms(
        """hi hello hey hiya howdy morning afternoon evening night bye goodbye later cheers thanks
        thank thx ty please ok okay yes yeah yep no nope sure right alright fine good great nice
        cool awesome perfect wow oh ah hmm lol haha sorry welcome you"""
    )
)
_CHATTER = _PLEASANTRIES | frozenset(
    terms("got see sounds makes sense lot today going well really never mind helpful day worries")
)
# Words that turn up in requests on any subject, so sharing one proves nothing.
_VAGUE = _CHATTER | frozenset(
    terms(
        """like want need know think tell give help use try find show look take come put let say
        write explain new old best better one two three first last next time year week tomorrow
        tonight thing something anything way now still always people user work long short"""
    )
)
_POINTERS = frozenset(
    terms("it its it's that those them they their he him his she her there then why else instead")
)


def is_small_talk(message: str) -> bool:
    words = {term for term in terms(message[:1000]) if term[0].isalnum()}
    return not words or (
        words <= COMMON | _CHATTER and bool(words & _PLEASANTRIES) and not _asks_about_self(words)
    )


def _asks_about_self(words: set[str]) -> bool:
    return bool(words & {"who", "where", "what"} and words & {"i", "me", "my"})


def relevant_ids(
    db: sqlite3.Connection,
    corpus: Corpus,
    message: str,
    before: str,
    model: Model | None,
    limit: int,
) -> list[int]:
    def recalled(text: str) -> list[int]:
        ranking = Ranking(db, corpus, text, model, corpus.live, limit)
        return ranking.best(_is_relevant(ranking))[:limit]

    found = recalled(message)
    if before.strip() and _follows_up(message):
        extra = [id for id in recalled(f"{message} {before}") if id not in found]
        extra = extra[: min(FROM_TURN_BEFORE, limit // 2) if found else FROM_TURN_BEFORE]
        found = found[: limit - len(extra)] + extra
    return found[:limit]


def _follows_up(message: str) -> bool:
    words = terms(message[:1000])
    own = set(words) - COMMON - _VAGUE
    return (
        not own or words[0] == "and" or words[1:2] == ["about"] or not _POINTERS.isdisjoint(words)
    )


def _is_relevant(ranking: Ranking) -> Array:
    query = ranking.query
    telling = {
        word: query.rarity(word)
        for word in query.words
        if word not in _VAGUE and word not in COMMON
    }
    weights = np.array([telling.get(term.text, 0) for term in query.terms])
    shared = weights @ (ranking.counts >= 1)
    share = shared / max(sum(sorted(telling.values())[-4:]), 1e-9)
    similarity = ranking.similarity
    by_meaning = (similarity + 0.3 * share >= 0.3) & (
        similarity + 0.3 * share >= 0.65 * (similarity + 0.3 * share).max(initial=0)
    )
    return np.where(ranking.embedded, by_meaning, share >= max(0.15, share.max(initial=0) / 2))
