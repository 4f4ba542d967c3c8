"""Notes as Markdown: a `## name` heading for each, then its value."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mechanician.errors import InputError
from mechanician.fences import fence_after, fenced
from mechanician.files import parse_json
from mechanician.messages import Json, JsonObject
from mechanician.notepads.notes import Note
from mechanician.text import one_line, printable

VERSION = 1

_VERSION = re.compile(r"<!-- Mechanician notes, format (\d+)")
_HEADING = re.compile(r" {0,3}##(?:\s+|$)")
_PINNED = re.compile(r"\s+\(pinned\)$", re.IGNORECASE)
_PREAMBLE = re.compile(r"\s*(# .*|<!--.*-->)?\s*")


def write(notepad: str, notes: Iterable[Note]) -> str:
    parts = [
        f"# {one_line(notepad)}",
        f'<!-- Mechanician notes, format {VERSION}. Each is "## name" or "## name (pinned)", '
        "then text or one json code block. -->",
    ]
    for note in notes:
        parts += [f"## {_heading(note.name)}{' (pinned)' * note.pinned}", _body(note.value)]
    return "\n\n".join(parts) + "\n"


def _heading(name: str) -> str:
    plain = name.isprintable() and not name.startswith('"') and not _PINNED.search(name)
    return name if plain else json.dumps(name, ensure_ascii=False)


def _body(value: Json) -> str:
    if not isinstance(value, str) or printable(value) != value:
        return fenced(json.dumps(value, ensure_ascii=False, indent=2), "json")
    lines = value.split("\n")
    if value == value.strip() and not any(_HEADING.match(x) or fence_after(x) for x in lines):
        return value
    return fenced(value, "text")


def read(text: str, source: object) -> Iterator[tuple[str, JsonObject]]:
    """Each note's fields, after the words that name its line in a message."""
    lines = text.split("\n")
    starts = [*_headings(lines, source), len(lines)]
    for number, line in enumerate(lines[: starts[0]], 1):
        if not _PREAMBLE.fullmatch(line):
            raise InputError(f'{source}, line {number}: put a "## name" heading above this text.')
        if (version := _VERSION.search(line)) and int(version[1]) > VERSION:
            raise InputError(f"{source} was written by a newer Mechanician. Upgrade to read it.")
    for start, end in pairwise(starts):
        name, pinned = _PINNED.subn("", _HEADING.sub("", lines[start], count=1).strip())
        if name.startswith('"') and name.endswith('"'):
            name = parse_json(name, source, start + 1)
        value = _value("\n".join(lines[start + 1 : end]), source, start + 2)
        yield f"{source}, line {start + 1}", {"name": name, "value": value, "pinned": bool(pinned)}


def _headings(lines: list[str], source: object) -> Iterator[int]:
    fence, opened = "", 0
    for index, line in enumerate(lines):
        if not fence:
            opened = index
            if _HEADING.match(line):
                yield index
        fence = fence_after(line, fence)
    if fence:
        raise InputError(f"{source}, line {opened + 1}: close this code block with {fence}.")


def _value(body: str, source: object, first_line: int) -> Json:
    opening, _, rest = body.strip().partition("\n")
    content, _, closing = rest.rpartition("\n")
    fence = fence_after(opening)
    language = opening.removeprefix(fence).rstrip(" \t").casefold()
    # Format 1 unwraps a block only as it writes one. Any other is part of the note's text.
    is_one_block = fence.startswith("`") and closing == fence and f"\n{fence}" not in content
    if not is_one_block or language not in ("json", "text"):
        return body.strip()
    if language == "text":
        return content
    return parse_json(content, source, first_line + body.count("\n", 0, body.index("`")) + 1)
