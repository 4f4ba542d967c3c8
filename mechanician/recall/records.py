"""JSON Lines and their times, as imports of notes and of chats both read them."""

import json
import re
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from mechanician.errors import InputError
from mechanician.files import read_text
from mechanician.messages import JsonObject
from mechanician.text import one_line

MAX_IMPORT_BYTES = 500_000_000

# Smaller numbers are more likely a spreadsheet's day count or a date without its dashes.
_UNIX_SECONDS = (10**8, 10**10)


def read_records(path: Path) -> Iterator[tuple[str, JsonObject]]:
    """Each line's object, after the words that name the line in a message."""
    # Not splitlines: a JSON string may hold other line separators unescaped.
    for number, line in enumerate(read_text(path, MAX_IMPORT_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "a value is too long or nested too deeply")
            raise InputError(f"{where}: {cause}. Put one JSON object on each line.") from error
        if not isinstance(record, dict):
            raise InputError(f"{where} is not an object. Put one JSON object on each line.")
        yield where, record


def read_time(value: object, where: str) -> str:
    """ISO 8601 with an offset, which is this machine's when the value has none."""
    try:
        time = _time(str(value).strip().upper())
        return (time if time.tzinfo else time.astimezone()).isoformat()
    except (ValueError, OverflowError, OSError, UserWarning, RuntimeWarning) as error:
        raise InputError(
            f"{where}: the time {one_line(repr(value), 40)} is ambiguous or not a date. "
            "Write it like 2024-05-08T13:56:00+02:00."
        ) from error


def _time(text: str) -> datetime:
    if text.replace(".", "", 1).isdecimal():
        for seconds in (float(text), float(text) / 1000):
            if _UNIX_SECONDS[0] <= seconds < _UNIX_SECONDS[1]:
                return datetime.fromtimestamp(seconds, UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _spelled(text)


def _spelled(text: str) -> datetime:
    """A date that reads the same whichever field comes first, and that leaves none out."""
    from dateutil.parser import parse

    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would flip the offset's sign
    year_first = text[:4].isdecimal()
    with warnings.catch_warnings(action="error"):  # about a time zone that it would ignore
        one = parse(text, default=datetime(2000, 1, 1))
        other = parse(text, default=datetime(2004, 3, 3), dayfirst=not year_first, yearfirst=True)
    if one != other:
        raise ValueError(text)
    return one
