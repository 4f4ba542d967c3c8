"""The dates that a query names, and how near to them an entry was written."""

import re
from contextlib import suppress
from datetime import date
from math import exp

from mechanician import dates
from mechanician.dates import Kind, Period

MAX_DATES = 3


def periods(query: str, today: date) -> list[Period]:
    named = dates.periods(query, today, "back")
    return [period for period in named if _tells_when_written(period, today)][:MAX_DATES]


def without_relative(query: str, today: date) -> str:
    """An entry that says "last week" meant another week, so those words are no use."""
    for words, period in dates.phrases(query, today, "back"):
        if period and period.kind is Kind.RELATIVE and _tells_when_written(period, today):
            query = re.sub(re.escape(words), "", query, flags=re.IGNORECASE)
    return query


def nearness(named: list[Period], day: str) -> float:
    with suppress(ValueError):  # 29 February in another year, or an entry without a date
        return max(_nearness(period, date.fromisoformat(day)) for period in named)
    return 0


def _tells_when_written(period: Period, today: date) -> bool:
    """In a query, "today", "on Friday" and "the 2nd" are more often what an entry is about."""
    if period.kind is Kind.RELATIVE:
        return period.start < today
    return period.kind is not Kind.RECURRING


def _nearness(period: Period, written: date) -> float:
    """1 inside it. Things are told afterwards, so it fades slowly after and fast before."""
    start = period.start
    if period.kind is Kind.YEARLY:  # "In March" finds any year's March.
        is_far_ahead = start.month - written.month > 6
        start = start.replace(year=written.year - 1 if is_far_ahead else written.year)
    offset = (written - start).days
    return exp(offset / 2 if offset < 0 else -max(offset - period.days + 1, 0) / 7)
