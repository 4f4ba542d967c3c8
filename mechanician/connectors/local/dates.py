"""The days that an English message names. A small model cannot count them out."""

import re
from datetime import date, timedelta

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NUMBERS = ["a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_OFFSETS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "last week": -7}
_OFFSETS |= {"day after tomorrow": 2, "tomorrow": 1, "tmrw": 1, "next week": 7}
_OFFSETS |= dict.fromkeys(["today", "tonight", "right now", "this afternoon", "this evening"], 0)

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_ORDINAL = "(?:st|nd|rd|th)"
_COUNT = rf"(?:\d{{1,4}}|{'|'.join(_NUMBERS)}) (?:day|week)s?"
_WEEKDAY = "(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|weekend)"
_PHRASE = re.compile(
    rf"\b(?:(?P<as_written>\d{{4}}-\d\d-\d\d|\d+/\d+/\d+|\d+\.\d+\.\d{{4}}|(?<=on )\d+/\d+"
    rf"|(?:next|last) (?:month|year)|(?<=in ){_MONTH}(?!\.? \d\d?\D)(?!\.? \d\d?$)"
    r"|christmas|easter|new year)"
    rf"|(?:{_WEEKDAY},? (?:the )?)?(?P<named>(?:\d\d?{_ORDINAL}? (?:of )?{_MONTH}"
    rf"|{_MONTH}\.? (?:the )?\d\d?{_ORDINAL}?)(?:,? \d{{4}})?|(?<=the )\d\d?{_ORDINAL}(?! of))"
    rf"|(?P<counted>in {_COUNT}|{_COUNT} (?:ago|from (?:now|today)))"
    rf"|(?P<weekday>(?:(?:next|last) (?:week,? (?:on )?)?)?{_WEEKDAY}(?: (?:next|last) week)?)"
    rf"|{'|'.join(_OFFSETS)})\b"
)


def days_in(text: str, today: date) -> list[str]:
    """Each as YYYY-MM-DD, in order. One that is unclear, such as 01/02/2030, stays as written."""
    days = []
    for match in _PHRASE.finditer(" ".join(text.lower().split())):
        try:
            days.append(match["as_written"] or _day(match, today).isoformat())
        except ValueError:  # such as 30 February
            days.append(match[0])
    return days


def _day(match: re.Match[str], today: date) -> date:
    if match["named"]:
        return _named_day(match["named"], today)
    if match["weekday"]:
        return today + timedelta(_days_to_weekday(match[0], today))
    if match["counted"]:
        count = match[0].removeprefix("in ").split()[0]
        number = int(count) if count.isdigit() else max(_NUMBERS.index(count), 1)
        days = number * (7 if "week" in match[0] else 1)
        return today + timedelta(-days if "ago" in match[0] else days)
    return today + timedelta(_OFFSETS[match[0]])


def _named_day(words: str, today: date) -> date:
    """Without a year or a month, the next such day."""
    day, *year = map(int, re.findall(r"\d+", words))
    month = next((number for number, name in enumerate(_MONTHS, 1) if name in words), None)
    if month is None:
        coming = today if day >= today.day else today.replace(day=1) + timedelta(31)
        return coming.replace(day=day)
    has_passed = (month, day) < (today.month, today.day)
    return date(year[0] if year else today.year + has_passed, month, day)


def _days_to_weekday(words: str, today: date) -> int:
    is_weekend = "weekend" in words
    weekday = next((number for number, name in enumerate(_WEEKDAYS) if name in words), 5)
    ahead = weekday - today.weekday()
    if re.search(r"next week\b", words):
        return ahead + 7
    if re.search(r"last week\b", words):
        return ahead - 7
    if "last" in words:
        return ahead % 7 - 7
    if "next" in words:
        return ahead % 7 or 7
    return max(ahead, 0) if is_weekend else ahead % 7
