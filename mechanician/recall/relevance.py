"""Which entries are worth showing a model unasked. Usually few, and often none."""

import sqlite3

import numpy as np

from mechanician.recall.corpus import Corpus
from mechanician.recall.meaning import Array, Model
from mechanician.recall.ranking import Ranking
from mechanician.recall.words import COMMON, terms

FROM_TURN_BEFORE = 3
MAX_DOUBTFUL = 4
# Set on the tuning half of benchmarks/relevance.json.
LEAST_SHARE = 0.15
LEAST_EVIDENCE = 0.36
CLEAR_EVIDENCE = 0.7

_GLANCE = 1000  # characters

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
    words = {term for term in terms(message[:_GLANCE]) if term[0].isalnum()}
    asks_about_self = words & {"who", "where", "what"} and words & {"i", "me", "my"}
    if asks_about_self or not words <= COMMON | _CHATTER:
        return False
    return not words or bool(words & _PLEASANTRIES)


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
    words = terms(message[:_GLANCE])
    own = set(words) - COMMON - _VAGUE
    return (
        not own or words[0] == "and" or words[1:2] == ["about"] or not _POINTERS.isdisjoint(words)
    )


def _is_relevant(ranking: Ranking) -> Array:
    share = _share_of_words(ranking)
    by_words = share >= max(LEAST_SHARE, share.max(initial=0) / 2)
    evidence = ranking.similarity + ranking.closeness.max(axis=0, initial=0) / 2 + share / 5
    best = np.sort(evidence)[::-1]
    # Among many notes, some resemble any message by chance, so few doubtful ones get through.
    doubtful = max(LEAST_EVIDENCE, best[MAX_DOUBTFUL - 1] if len(best) > MAX_DOUBTFUL else 0)
    by_meaning = evidence >= max(min(doubtful, CLEAR_EVIDENCE), evidence.max(initial=0) / 2)
    return np.where(ranking.embedded, by_meaning | (share >= 0.5), by_words)


def _share_of_words(ranking: Ranking) -> Array:
    """How much of the message each entry holds, by rarity. Its four rarest words are all of it."""
    query = ranking.query
    telling = {word: query.rarity(word) for word in set(query.words) - _VAGUE - COMMON}
    weights = np.array([telling.get(term.text, 0) for term in query.terms])
    whole = sum(sorted(telling.values())[-4:]) or 1
    return np.asarray(weights @ (ranking.counts >= 1) / whole)
