"""Which entries are worth showing a model unasked. Usually few, and often none."""

import sqlite3

import numpy as np

from mechanician.recall.analysis import STATES_WISH
from mechanician.recall.corpus import Corpus
from mechanician.recall.meaning import Model
from mechanician.recall.query import Query
from mechanician.recall.ranking import Ranking
from mechanician.recall.small_talk import VAGUE, follows_up
from mechanician.recall.vectors import Array
from mechanician.recall.words import COMMON, is_unspaced

FROM_TURN_BEFORE = 3
# Set on the tuning half of benchmarks/relevance.json.
LEAST_SHARE = 0.15
LEAST_EVIDENCE = 0.33
# A message seldom names the preference or the allergy that it calls for, so those get a start.
WISH_EVIDENCE = 0.05
WISH_WEIGHT = 2.5
MORE_MEANING = 5  # than in a search, whose words were chosen to match


def relevant_ids(
    db: sqlite3.Connection,
    corpus: Corpus,
    wanted: Array,
    message: str,
    before: str,
    model: Model | None,
    limit: int,
) -> list[int]:
    def recalled(text: str) -> list[int]:
        query = Query(db, corpus, text, model)
        # What is shown unasked has to bear on the message by itself.
        ranking = Ranking(db, corpus, query, wanted, limit, with_context=False)
        bonus = WISH_WEIGHT * ranking.trait(STATES_WISH) + MORE_MEANING * ranking.similarity
        return ranking.best(_is_relevant(ranking), bonus)[:limit]

    found = recalled(message)
    if before.strip() and follows_up(message):
        extra = [id for id in recalled(f"{message} {before}") if id not in found]
        extra = extra[: min(FROM_TURN_BEFORE, limit // 2) if found else FROM_TURN_BEFORE]
        found = found[: limit - len(extra)] + extra
    return found[:limit]


def _is_relevant(ranking: Ranking) -> Array:
    share = _share_of_words(ranking)
    by_words = share >= LEAST_SHARE
    evidence = ranking.similarity + ranking.closeness.max(axis=0, initial=0) / 2 + share / 5
    by_meaning = evidence + WISH_EVIDENCE * ranking.trait(STATES_WISH) >= LEAST_EVIDENCE
    return np.where(ranking.embedded, by_meaning | (share >= 0.5), by_words)


def _share_of_words(ranking: Ranking) -> Array:
    """How much of the message each entry holds, by rarity. Its four rarest words are all of it."""
    query = ranking.query
    words = {w for w in query.words if len(w) > 1 or not is_unspaced(w)} - VAGUE - COMMON
    telling = {word: query.rarity(word) for word in words}
    weights = np.array([telling.get(term.text, 0) for term in query.terms])
    whole = sum(sorted(telling.values())[-4:]) or 1
    return np.asarray(weights @ (ranking.counts >= 1) / whole)
