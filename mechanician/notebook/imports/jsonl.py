"""Chats from JSON Lines: one message a line, and one cell a message."""

from dataclasses import dataclass
from pathlib import Path

from mechanician.errors import InputError
from mechanician.messages import AssistantMessage, JsonObject
from mechanician.notebook.cells import Alternate, Cell, Kind, Status, now
from mechanician.notebook.digests import digest
from mechanician.recall.records import read_records, read_time
from mechanician.text import one_line, well_formed

_KINDS = {"user": Kind.CHAT, "assistant": Kind.CHAT, "system": Kind.TEXT}


@dataclass(frozen=True)
class Line:
    cell: Cell
    fingerprint: str  # of the message as the file has it, to know it again after an edit


def read_chats(path: Path) -> dict[str, list[Line]]:
    chats: dict[str, dict[str, Line]] = {}
    latest: dict[str, str] = {}
    started = now()
    for where, record in read_records(path):
        record = {key.strip().lower(): value for key, value in record.items()}
        chat = _label(record, "chat", where) or well_formed(path.stem)
        lines = chats.setdefault(chat, {})
        given = record.get("created_at")
        time = "" if given in (None, "") else read_time(given, where)
        latest[chat] = time or latest.get(chat, started)
        key = _label(record, "id", where) or f"line-{len(lines) + 1}"
        line = _line(record, key, time, latest[chat], where)
        if lines.setdefault(key, line).fingerprint != line.fingerprint:
            raise InputError(
                f"{where}: another message of this chat has the id {one_line(key, 40)!r}. "
                "Give each its own."
            )
    return {chat: list(lines.values()) for chat, lines in chats.items()}


def _line(record: JsonObject, key: str, given_time: str, time: str, where: str) -> Line:
    role, name = _label(record, "role", where).lower(), _label(record, "name", where)
    if role not in _KINDS:
        raise InputError(f'{where}: "role" must be "user", "assistant" or "system". Fix the line.')
    if not isinstance(record.get("content"), str):
        raise InputError(f'{where}: "content" must be the message, as a string. Fix the line.')
    text = well_formed(record["content"])
    alternate = Alternate(status=Status.COMPLETE, author=name, created_at=time)
    if role == "assistant":
        alternate.messages.append(AssistantMessage(text))
    else:
        alternate.text = text
    return Line(Cell(_KINDS[role], [alternate], id=key), digest(role, name, text, given_time[:10]))


def _label(record: JsonObject, field: str, where: str) -> str:
    value = record.get(field)
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise InputError(f'{where}: "{field}" must be a string. Fix the line.')
    return "" if value is None else well_formed(str(value)).strip()
