"""Puts imported chats into the archive, adding only what it lacks."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mechanician.notebook.archive import tables
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Cell
from mechanician.notebook.imports.jsonl import Line
from mechanician.notebook.notebook import Notebook
from mechanician.notebook.saving import Unsaved


@dataclass
class Imported:
    chats: int = 0  # that are new or gained messages
    messages: int = 0
    known: int = 0  # messages that were there already
    renamed: int = 0  # chats whose id belonged to another


def save_chats(
    db: sqlite3.Connection, chats: dict[str, list[Line]], notepads: Sequence[str | OpenNotepad]
) -> Imported:
    owners = [OpenNotepad(each) if isinstance(each, str) else each for each in notepads]
    if sum(isinstance(each, str) for each in notepads) > 1:
        owners = _for_any_of(owners)
    imported = Imported()
    for source, lines in chats.items():
        chat_id, cells, known = _place(db, source, lines)
        notebook = Notebook(id=chat_id, created_at=lines[0].cell.current.created_at)
        if known:
            notebook = tables.read_chat(db, chat_id)
        notebook.cells += cells
        notebook.notepads = list(dict.fromkeys([*notebook.notepads, *(o.name for o in owners)]))
        ids = {line.cell.id for line in lines}
        changed = [cell for cell in notebook.cells if cell.id in ids and _share(cell, owners)]
        tables.write_chat(db, notebook, Unsaved({c.id: c for c in (*changed, *cells)}))
        _date(db, chat_id, lines[-1].cell.current.created_at)
        imported.chats += bool(cells)
        imported.messages += len(cells)
        imported.known += len(lines) - len(cells)
        imported.renamed += not known and chat_id != source
    return imported


def _for_any_of(notepads: Sequence[OpenNotepad]) -> list[OpenNotepad]:
    """A read-only notepad can find a cell, and need not be open for others to find it."""
    return list(dict.fromkeys(replace(each, read_only=True) for each in notepads))


def _share(cell: Cell, owners: list[OpenNotepad]) -> bool:
    """Returns whether the message as it was imported gained a notepad."""
    message = cell.alternates[0]
    if {each.key for each in owners} <= {each.key for each in message.notepads}:
        return False
    both = _for_any_of([*message.notepads, *owners])
    message.notepads = tuple(both if message.notepads else owners)
    return True


def _date(db: sqlite3.Connection, chat_id: str, last_message: str) -> None:
    """By its own time, so that an old chat does not become the one to continue."""
    recency = int(min(datetime.fromisoformat(last_message).timestamp(), time.time()) * 10**6)
    query = "UPDATE chats SET updated_at = ?1, recency = ?2 WHERE id = ?3 AND recency < ?2"
    db.execute(query, [last_message, recency, chat_id])


def _place(db: sqlite3.Connection, source: str, lines: list[Line]) -> tuple[str, list[Cell], bool]:
    """The id of the chat for these lines, the cells that it lacks, and whether it exists."""
    chat, known = _same_chat(db, source, lines) or (_free_id(db, source), {})
    new = [line for line in lines if line.cell.id not in known]
    db.executemany(
        "INSERT INTO imported VALUES (?, ?, ?, ?)",
        [(source, chat, line.cell.id, line.fingerprint) for line in new],
    )
    return chat, [line.cell for line in new], bool(known)


def _same_chat(
    db: sqlite3.Connection, source: str, lines: list[Line]
) -> tuple[str, dict[str, str]] | None:
    """An earlier import that shares a message with these lines and disagrees on none."""
    saved: dict[str, dict[str, str]] = {}
    query = "SELECT chat, cell, fingerprint FROM imported WHERE source = ?"
    for chat, cell, fingerprint in db.execute(query, [source]):
        saved.setdefault(chat, {})[cell] = fingerprint
    for chat, known in saved.items():
        if {known[x.cell.id] == x.fingerprint for x in lines if x.cell.id in known} == {True}:
            return chat, known
    return None


def _free_id(db: sqlite3.Connection, source: str) -> str:
    chat, number = source, 1
    while db.execute("SELECT 1 FROM chats WHERE id = ?", [chat]).fetchone():
        number += 1
        chat = f"{source}.{number}"
    return chat
