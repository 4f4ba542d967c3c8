"""What format 1 of chats and Markdown notebooks left unsaid, worked out from what it stored.

The tool names and result texts here are those of that format, and never change.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from mechanician.messages import AssistantMessage, Effects, JsonObject, NoteRef, ToolResult
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Alternate, Cell

_NAMING = {"create_note": "name", "get_note": "note_name", "delete_note": "note_name"}
_ON_NOTES = {*_NAMING, "list_notes", "search_notes", "search_chats"}
_NOT_OUTSIDE = {*_NAMING, "list_notes", "search_notes", "delete_notepad", "get_current_datetime"}
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_NOTE_LINE = rf"- ({_QUOTED}): .*\(\d{{4}}-\d\d-\d\d(?:, notepad ({_QUOTED}))?[^()\"]*\)"


def upgraded_records(records: JsonObject) -> JsonObject:
    """They were keyed by class, so a subclass of the notepad's tools had a key of its own."""
    return {"notepad" if "heads" in record else key: record for key, record in records.items()}


def upgrade_cells(cells: Sequence[Cell], chat_notepads: Sequence[str]) -> None:
    """Only an answer said which notepads were open. Other cells take those of the next one."""
    notepads = _any_of(chat_notepads)  # for want of an answer, as in an import
    alternates = [each for cell in cells for each in cell.alternates]
    for alternate in alternates:
        alternate.sent.records = upgraded_records(alternate.sent.records)
        alternate.messages = list(_with_effects(alternate))
        notepads = _recorded_notepads(alternate) or notepads
    for alternate in reversed(alternates):
        notepads = alternate.notepads = _recorded_notepads(alternate) or notepads


def _recorded_notepads(alternate: Alternate) -> tuple[OpenNotepad, ...]:
    return _any_of([*alternate.sent.records.get("notepad", {}).get("heads", ())])


def _any_of(names: Sequence[str]) -> tuple[OpenNotepad, ...]:
    """Which were writable was not stored, so each goes on finding the cell without the others."""
    return tuple(OpenNotepad(name, read_only=len(names) > 1) for name in names)


def _with_effects(alternate: Alternate) -> Iterator[AssistantMessage | ToolResult]:
    arguments: dict[str, str] = {}
    for message in alternate.messages:
        if isinstance(message, AssistantMessage):
            arguments = {call.id: call.arguments for call in message.calls}
            yield message
        else:
            effects = Effects(
                ran=not message.content.startswith("Not run: "),
                outside=message.name not in _NOT_OUTSIDE,
                notes=tuple(_notes(message, arguments.get(message.call_id, ""))),
                wrote=message.name in ("create_note", "delete_note"),
            )
            yield replace(message, effects=effects)


def _notes(result: ToolResult, arguments: str) -> Iterator[NoteRef]:
    if result.name not in _ON_NOTES:
        return
    subject = NoteRef()
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        given = json.loads(arguments)
        subject = NoteRef(str(given[_NAMING[result.name]]), str(given.get("notepad") or ""))
    yield subject
    for number, line in enumerate(result.content.split("\n")):
        if found := re.fullmatch(_NOTE_LINE, line):
            with suppress(ValueError):
                yield NoteRef(json.loads(found[1]), json.loads(found[2] or '""'), number)
