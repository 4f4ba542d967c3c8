"""A note, and what may be its name and value."""

import json
import unicodedata
from dataclasses import dataclass

from mechanician.errors import InputError
from mechanician.messages import Json
from mechanician.text import one_line, well_formed

MAX_NAME_CHARACTERS = 1000
MAX_VALUE_BYTES = 1_000_000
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
class Note:
    name: str
    value: Json
    created_at: str  # ISO 8601, with the writer's offset
    updated_at: str
    pinned: bool
    source: Source
    version: str  # the id of the entry that set the value


@dataclass(frozen=True, slots=True)
class Identity:
    """A notepad takes a new id in each place that it is used, and keeps the earlier ones.

    So a copy has the chats from before it was made, and its own are unknown to the original.
    """

    current: str
    all: frozenset[str]


@dataclass(frozen=True, slots=True)
class Draft:
    """A note as a file gives it. None stands for what the file does not say."""

    name: str
    value: Json
    pinned: bool = False
    created_at: str | None = None
    updated_at: str | None = None
    source: Source | None = None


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
    if len(text.encode()) > MAX_VALUE_BYTES:
        raise InputError(f"The value is over the limit of {MAX_VALUE_BYTES:,} bytes. Split it.")
    return json.loads(text)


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
