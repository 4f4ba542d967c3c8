"""A note, and what may be its name and value."""

import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.text import one_line, today, well_formed

MAX_NAME_CHARACTERS = 1000
MAX_VALUE_BYTES = 1_000_000
MAX_LIST_BYTES = 50_000_000
MAX_VALUE_DEPTH = 64
MAX_NOTEPAD_NAME_BYTES = 80  # Escaped, it still fits a file name.


@dataclass(frozen=True, slots=True)
class Source:
    """Who made a change, and from which answer of which chat."""

    author: str = "user"  # or "model", "import", ...
    chat_id: str | None = None
    alternate_id: str | None = None
    outside: bool = False  # written in a turn that read outside content


@dataclass(frozen=True, slots=True)
class Item:
    """One line of a list. Days are YYYY-MM-DD."""

    text: str
    added: str
    due: str | None = None
    done: bool = False
    done_on: str | None = None
    outside: bool = False
    id: str = ""


@dataclass(frozen=True, slots=True)
class Note:
    name: str
    value: Json  # of a list, its open items as text
    created_at: str  # ISO 8601, with the writer's offset
    updated_at: str
    pinned: bool
    source: Source
    version: str  # the id of the entry that set the value
    lasting: bool = False
    due: str | None = None
    until: str | None = None  # the last day on which it is true
    items: tuple[Item, ...] = ()  # of a list, those that are done too

    @property
    def is_past(self) -> bool:
        return self.until is not None and self.until < today()


class Identity(NamedTuple):
    """A notepad takes a new id in each place that it is used, and keeps the earlier ones.

    So a copy has the chats from before it was made, and its own are unknown to the original.
    """

    current: str
    all: frozenset[str]


class Draft(NamedTuple):
    """A note as a file gives it. None stands for what the file does not say."""

    name: str
    value: Json
    pinned: bool = False
    created_at: str | None = None
    updated_at: str | None = None
    source: Source | None = None
    traits: JsonObject | None = None  # as in an entry


def normal_name(name: str) -> str:
    if not isinstance(name, str):
        raise InputError(f"A name must be text, not {one_line(repr(name))}. Put it in quotes.")
    return unicodedata.normalize("NFC", well_formed(name)).strip()


def checked_name(name: str) -> str:
    name = normal_name(name)
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise InputError(f"Give the note a name of 1 to {MAX_NAME_CHARACTERS:,} characters.")
    return name


def checked_notepad_name(name: str) -> str:
    name = normal_name(name)
    if not 0 < len(name.encode()) <= MAX_NOTEPAD_NAME_BYTES:
        raise InputError(f"Give the notepad a name of 1 to {MAX_NOTEPAD_NAME_BYTES} bytes.")
    return name


def checked_value(value: Json) -> Json:
    """The value as it will read back."""
    _check_depth(value, MAX_VALUE_DEPTH)
    try:
        text = well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"A note's value must be JSON ({error}). Pass it as text.") from error
    limit = MAX_LIST_BYTES if is_list(value) else MAX_VALUE_BYTES
    if len(text.encode()) > limit:
        raise InputError(f"The value is over the limit of {limit:,} bytes. Split it.")
    return json.loads(text)


def checked_items(texts: str | Iterable[str] | None) -> list[str]:
    texts = [texts] if isinstance(texts, str) else [*(texts or ())]
    if not all(isinstance(each, str) and each.strip() for each in texts):
        raise InputError("An item must be text, and not empty. Give each as a few words.")
    return [checked_value(each.strip()) for each in texts]


def checked_day(day: str | date | None) -> str | None:
    """As YYYY-MM-DD. Words such as "friday" mean the next one. None and "" stay as they are."""
    if isinstance(day, date):
        return day.isoformat()[:10]
    if not day:
        return day
    with suppress(ValueError, TypeError):
        return (
            datetime.fromisoformat(day.strip() if isinstance(day, str) else day).date().isoformat()
        )
    from mechanician.dates import phrases

    text = re.sub(r"^(?:(?:on|by|this|the) )*| at .*|\.$", "", " ".join(str(day).lower().split()))
    match phrases(f"the {text}", date.today(), "ahead"):
        case [(words, period)] if period and period.day and words == text:
            return period.day.isoformat()
    raise InputError(f"{one_line(str(day))!r} is not one clear day. Write it like 2027-03-25.")


def is_list(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _check_depth(value: Json, levels: int) -> None:
    if isinstance(value, dict | list | tuple):
        if not levels:
            raise InputError(f"The value is nested over {MAX_VALUE_DEPTH} deep. Flatten it.")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)


def same_value(one: Json, other: Json) -> bool:
    """Unlike `==`, this tells 1 from true."""
    return bool(one == other) and (
        json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    )


def value_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
