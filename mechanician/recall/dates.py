"""The dates that a query names, and how near to them an entry was written."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from math import exp
from typing import NamedTuple

MAX_DATES = 3

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_SPELLED = (
    rf"(?ai)\b(in |of |last )?(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY}\b)?(?:,? ?(\d{{4}}))?"
)
_ISO = r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b"


class Period(NamedTuple):
    year: int  # 0 for any
    month: int
    day: int  # 0 for the whole month
    days: int = 1

    def nearness(self, written: date) -> float:
        """1 inside it. Things are told afterwards, so it fades slowly after and fast before."""
        year = self.year or written.year - (self.month - written.month > 6)
        start = date(year, self.month, self.day or 1)
        offset = (written - start).days
        length = self.days if self.day else monthrange(year, self.month)[1]
        return exp(offset / 2 if offset < 0 else -max(offset - length + 1, 0) / 7)


def periods(query: str) -> list[Period]:
    return list(_periods(query))[:MAX_DATES]


def nearness(named: list[Period], day: str) -> float:
    with suppress(ValueError):  # 31 June, or an entry without a date
        return max(period.nearness(date.fromisoformat(day)) for period in named)
    return 0


def _periods(query: str) -> Iterator[Period]:
    for cue, day, month, later_day, year in re.findall(_SPELLED, query):
        if cue or day or later_day or year:  # Alone, "may" is a verb and "April" a name.
            number = [name[:3] for name in _MONTH.split("|")].index(month[:3].casefold()) + 1
            yield Period(int(year or 0), number, int(day or later_day or 0))
    for parts in re.findall(_ISO, query):
        yield Period(*(int(part or 0) for part in parts))
    today = date.today()
    for phrase, start, days in (
        ("yesterday", today - timedelta(1), 1),
        ("last week", today - timedelta(today.weekday() + 7), 7),
        ("last month", (today.replace(day=1) - timedelta(1)).replace(day=1), 31),
    ):
        if phrase in query.lower():
            yield Period(start.year, start.month, start.day, days)
