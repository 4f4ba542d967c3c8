"""Notes in and out of files: JSON Lines, a JSON object, and Markdown."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mechanician.errors import InputError
from mechanician.files import parse_json, read_text
from mechanician.messages import Json, JsonObject
from mechanician.notepads import markdown
from mechanician.notepads.entries import source_record
from mechanician.notepads.lists import item_record, open_texts
from mechanician.notepads.notes import (
    Draft,
    Item,
    Note,
    Source,
    checked_day,
    checked_name,
    checked_value,
    same_value,
)
from mechanician.notepads.plans import traits_of
from mechanician.recall.records import MAX_IMPORT_BYTES, read_records, read_time
from mechanician.text import one_line, well_formed

VERSION = 1

_SUFFIXES = {".json": "json", ".md": "markdown", ".markdown": "markdown"}


@dataclass
class Contents:
    drafts: dict[str, Draft] = field(default_factory=dict)
    description: str = ""


def format_of(path: Path) -> str:
    return _SUFFIXES.get(path.suffix.lower(), "jsonl")


def write(format: str, notepad: str, description: str, notes: list[Note]) -> str:
    if _known(format) == "markdown":
        return markdown.write(notepad, notes)
    if format == "json":
        values = {note.name: note.value for note in notes}
        return json.dumps(values, ensure_ascii=False, indent=2) + "\n"
    records = [{"description": description}] if description else []
    records += map(_record, notes)
    return "".join(json.dumps(r | {"format": VERSION}, ensure_ascii=False) + "\n" for r in records)


def _record(note: Note) -> JsonObject:
    plain = ("name", "value", "created_at", "updated_at", "pinned")
    record = {key: getattr(note, key) for key in plain} | {"source": source_record(note.source)}
    return (
        record
        | traits_of(note)
        | ({"items": [*map(item_record, note.items)]} if note.items else {})
    )


def read(path: Path, format: str | None = None) -> Contents:
    """The whole file, checked, or an error that names the line at fault."""
    contents, places = Contents(), dict[str, str]()
    for where, record in _records(path, _known(format or format_of(path))):
        record = {key.strip().lower(): value for key, value in record.items()}
        if isinstance(version := record.get("format"), int) and version > VERSION:
            raise InputError(f"{where} was written by a newer Mechanician. Upgrade to read it.")
        if set(record) - {"format"} == {"description"} and isinstance(record["description"], str):
            contents.description = well_formed(record["description"]).strip()
            continue
        draft = _draft(record, where)
        earlier = contents.drafts.setdefault(draft.name, draft)
        if earlier is not draft and not same_value(earlier.value, draft.value):
            raise InputError(
                f"{where}: {one_line(draft.name)!r} has another value at {places[draft.name]}. "
                "Rename or remove one of them."
            )
        places.setdefault(draft.name, where)
    return contents


def _known(format: str) -> str:
    if format not in ("jsonl", "json", "markdown"):
        raise InputError(f"There is no format {format!r}. Use jsonl, json or markdown.")
    return format


def _records(path: Path, format: str) -> Iterable[tuple[str, JsonObject]]:
    if format == "jsonl":
        return read_records(path)
    text = read_text(path, MAX_IMPORT_BYTES)
    if format == "markdown":
        return markdown.read(text, path)
    data = parse_json(text, path)
    if isinstance(data, dict):
        return ((f"{path}, {one_line(k)!r}", {"name": k, "value": v}) for k, v in data.items())
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        return ((f"{path}, item {number}", item) for number, item in enumerate(data, 1))
    raise InputError(f'{path} holds no notes. Write it like {{"name": "value"}}.')


def _draft(record: JsonObject, where: str) -> Draft:
    times = {
        key: read_time(record[key], where)
        for key in ("created_at", "updated_at")
        if record.get(key) not in (None, "")
    }
    try:
        if missing := [key for key in ("name", "value") if key not in record]:
            raise InputError(f'"{missing[0]}" is missing. Give each note a "name" and a "value".')
        if not isinstance(pinned := record.get("pinned"), bool | None):
            raise InputError('"pinned" is not true or false. Write one of those, without quotes.')
        name, value = checked_name(record["name"]), checked_value(record["value"])
        source, traits = _source(record.get("source")), _traits(record)
        return Draft(name, value, bool(pinned), source=source, traits=traits, **times)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _traits(record: JsonObject) -> JsonObject:
    traits: JsonObject = {key: checked_day(record.get(key)) for key in ("due", "until")}
    traits["lasting"] = record.get("lasting") is True
    given = record.get("items")
    if isinstance(given, list) and all(isinstance(each, dict) and "text" in each for each in given):
        items = [_item(each) for each in given]
        if open_texts(items) == record["value"]:  # Else the value was edited, and it decides.
            traits["items"] = [*map(item_record, items)]
    return {key: each for key, each in traits.items() if each}


def _item(record: JsonObject) -> Item:
    added, due, done_on = (checked_day(record.get(key)) for key in ("added", "due", "done_on"))
    text, done = checked_value(str(record["text"])), record.get("done") is True
    return Item(text, added or "", due, done, done_on, record.get("outside") is True)


def _source(given: Json) -> Source | None:
    """Other programs mean other things by "source", and those are passed over."""
    if not (isinstance(given, dict) and isinstance(given.get("author"), str)):
        return None
    keys = ("author", "chat_id", "alternate_id")
    texts = {key: well_formed(str(given[key])) for key in keys if given.get(key)}
    return Source(**texts, outside=bool(given.get("outside")))
