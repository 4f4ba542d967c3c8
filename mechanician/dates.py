"""The days, weeks, months and years that an English text names.

Its pattern takes milliseconds to compile, so nothing on the way to the prompt imports this.
"""

import re
from calendar import isleap, monthrange
from datetime import date, timedelta
from enum import Enum, auto
from typing import Literal, NamedTuple

Look = Literal["ahead", "back"]

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NUMBERS = ["a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_OFFSETS = {"day before yesterday": -2, "yesterday": -1, "last night": -1}
_OFFSETS |= {"day after tomorrow": 2, "tomorrow": 1, "tmrw": 1}
_OFFSETS |= dict.fromkeys(["today", "tonight", "right now", "this afternoon", "this evening"], 0)

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_ORDINAL = "(?:st|nd|rd|th)"
_DAY = rf"\d\d?{_ORDINAL}?"
_YEAR = r"(?:, ?| )\d{4}"
_COUNT = rf"(?:\d{{1,4}}|{'|'.join(_NUMBERS)}) (?:day|week)s?"
_WEEKDAY = "(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|weekend)"
# In place of \b: "Junín" holds no month, but Chinese puts no space around a date.
_LATIN = r"[\w\u00c0-\u024f]"

# Of two that start at the same word, the earlier wins.
_FORMS = [
    r"(?P<iso_day>\d{4}-\d\d-\d\d)(?:t\d\w*)?",
    r"(?P<iso_month>(?:19|20)\d\d-(?:0[1-9]|1[0-2]))",
    r"\d+/\d+/\d+|\d+\.\d+\.\d{4}|(?<=on )\d+/\d+|christmas|easter|new year",  # all unclear
    rf"(?:{_WEEKDAY},? (?:the )?)?(?:"
    rf"(?P<day_and_month>(?:{_DAY} (?:of )?{_MONTH}|{_MONTH}\.? (?:the )?{_DAY})(?:{_YEAR})?)"
    rf"|(?<=the )(?P<day_of_month>\d\d?){_ORDINAL}(?! of))",
    # Alone, "may" is a verb and "April" a name.
    rf"(?P<month>{_MONTH}{_YEAR}|(?<=\b(?:in|of) ){_MONTH}"
    rf"|last {_MONTH}(?!\.? (?:the )?{_DAY}\b|{_YEAR}))",
    rf"(?P<counted>in {_COUNT}|{_COUNT} (?:ago|from (?:now|today)))",
    rf"(?P<weekday>(?:(?:next|last) (?:week,? (?:on )?)?)?{_WEEKDAY}(?: (?:next|last) week)?)",
    r"(?P<adjacent>(?:next|last) (?:week|month|year))",
    rf"(?P<offset>{'|'.join(_OFFSETS)})",
]
_PHRASE = re.compile(rf"(?<!{_LATIN})(?:{'|'.join(_FORMS)})(?!{_LATIN})", re.ASCII)


class Kind(Enum):
    FIXED = auto()  # "3 March 2024"
    RELATIVE = auto()  # "yesterday", "last Friday"
    YEARLY = auto()  # "3 March", whose year is a guess
    RECURRING = auto()  # "Friday" or "the 3rd", whose week or month is a guess


class Period(NamedTuple):
    kind: Kind
    start: date
    days: int
    day: date | None  # the one day that stands for it; a month or a year has none


class Phrase(NamedTuple):
    words: str  # in lower case
    period: Period | None  # None if unclear, like 01/02/2030, or impossible, like 30 February


def phrases(text: str, today: date, look: Look) -> list[Phrase]:
    """In order. Without a year, month or week, the nearest that way is meant, today included."""
    found = []
    for match in _PHRASE.finditer(" ".join(text.lower().split())):
        try:
            period = _period(match, today, look)
        except (ValueError, OverflowError):
            period = None
        found.append(Phrase(match[0], period))
    return found


def periods(text: str, today: date, look: Look) -> list[Period]:
    """Those of `phrases` that are clear."""
    return [phrase.period for phrase in phrases(text, today, look) if phrase.period]


def _period(match: re.Match[str], today: date, look: Look) -> Period | None:
    if words := match["iso_day"]:
        return _one_day(Kind.FIXED, date.fromisoformat(words))
    if words := match["iso_month"]:
        return _whole_month(Kind.FIXED, date.fromisoformat(f"{words}-01"))
    if words := match["day_and_month"]:
        return _day_and_month(words, today, look)
    if words := match["day_of_month"]:
        return _day_of_month(int(words), today, look)
    if words := match["month"]:
        return _month(words, today, look)
    if words := match["counted"]:
        return _counted(words, today)
    if words := match["weekday"]:
        return _weekday(words, today, look)
    if words := match["adjacent"]:
        return _adjacent(words, today)
    if words := match["offset"]:
        return _one_day(Kind.RELATIVE, today + timedelta(_OFFSETS[words]))
    return None


def _day_and_month(words: str, today: date, look: Look) -> Period:
    day, *given_year = map(int, re.findall(r"\d+", words))
    month = _month_in(words)
    if given_year:
        return _one_day(Kind.FIXED, date(given_year[0], month, day))
    year = today.year + _step((month, day), (today.month, today.day), look)
    while (month, day) == (2, 29) and not isleap(year):
        year += 1 if look == "ahead" else -1
    return _one_day(Kind.YEARLY, date(year, month, day))


def _day_of_month(day: int, today: date, look: Look) -> Period:
    first = _first_of_month(today, _step((day,), (today.day,), look))
    return _one_day(Kind.RECURRING, first.replace(day=day))


def _month(words: str, today: date, look: Look) -> Period:
    month = _month_in(words)
    if words[-4:].isdigit():
        return _whole_month(Kind.FIXED, date(int(words[-4:]), month, 1))
    if words.startswith("last"):
        year = today.year if month < today.month else today.year - 1
    else:
        year = today.year + _step((month,), (today.month,), look)
    return _whole_month(Kind.YEARLY, date(year, month, 1))


def _counted(words: str, today: date) -> Period:
    count = words.removeprefix("in ").split()[0]
    days = int(count) if count.isdigit() else max(_NUMBERS.index(count), 1)
    if "week" in words:
        days *= 7
    if "ago" in words:
        days = -days
    return _one_day(Kind.RELATIVE, today + timedelta(days))


def _weekday(words: str, today: date, look: Look) -> Period:
    is_weekend = "weekend" in words
    weekday = next((n for n, name in enumerate(_WEEKDAYS) if name in words), _WEEKDAYS.index("sat"))
    ahead, kind = weekday - today.weekday(), Kind.RELATIVE
    if re.search(r"next week\b", words):
        ahead += 7
    elif re.search(r"last week\b", words):
        ahead -= 7
    elif "last" in words:
        ahead = ahead % 7 - 7
    elif "next" in words:
        ahead = ahead % 7 or 7
    elif is_weekend and ahead <= 0:  # It has begun.
        return Period(Kind.RECURRING, today + timedelta(ahead), 2, today)
    else:
        ahead += 7 * _step((weekday,), (today.weekday(),), look)
        kind = Kind.RECURRING
    start = today + timedelta(ahead)
    return Period(kind, start, 2 if is_weekend else 1, start)


def _adjacent(words: str, today: date) -> Period:
    """The next or the last week, month or year."""
    step = 1 if words.startswith("next") else -1
    if words.endswith("week"):
        day = today + timedelta(weeks=step)
        return Period(Kind.RELATIVE, day - timedelta(day.weekday()), 7, day)
    if words.endswith("month"):
        return _whole_month(Kind.RELATIVE, _first_of_month(today, step))
    year = today.year + step
    return Period(Kind.RELATIVE, date(year, 1, 1), 366 if isleap(year) else 365, None)


def _step(named: tuple[int, ...], now: tuple[int, ...], look: Look) -> int:
    """Given two places in a year, month or week: is this one meant (0), the next or the last?"""
    if look == "ahead" and named < now:
        return 1
    if look == "back" and named > now:
        return -1
    return 0


def _month_in(words: str) -> int:
    return next(number for number, name in enumerate(_MONTHS, 1) if name in words)


def _first_of_month(today: date, months_ahead: int) -> date:
    years, month = divmod(today.month - 1 + months_ahead, 12)
    return date(today.year + years, month + 1, 1)


def _one_day(kind: Kind, day: date) -> Period:
    return Period(kind, day, 1, day)


def _whole_month(kind: Kind, first: date) -> Period:
    return Period(kind, first, monthrange(first.year, first.month)[1], None)
