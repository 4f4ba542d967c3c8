"""How long each kind of caller waits for the model, on the way to its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from typing import NamedTuple


class Patience(NamedTuple):
    download_seconds: float | None
    backlog: float  # entries; a larger one is left to `embed`, but for its new entries
    embedding_seconds: float
    trickle_seconds: float  # for those new entries

    def seconds_for(self, waiting: int) -> float:
        return self.embedding_seconds if waiting <= self.backlog else self.trickle_seconds


ENDLESS = Patience(None, inf, inf, inf)
SEARCH = Patience(60, 10_000, 120, 0)
# The trickle is enough for the entry or two that a turn adds.
TURN = Patience(5, 2_000, 10, 0.003)
EVERY_TURN = Patience(0, 1_000, 0.5, 0.003)

_in_a_turn = ContextVar("in_a_turn", default=False)


def of_searches() -> Patience:
    return TURN if _in_a_turn.get() else SEARCH


@contextmanager
def during_a_turn() -> Iterator[None]:
    """Searches in this block wait no longer for the model than a chat turn may."""
    token = _in_a_turn.set(True)
    try:
        yield
    finally:
        _in_a_turn.reset(token)
