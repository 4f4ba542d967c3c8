"""Chats and typed lines as a backup holds them, and as the archive's rows."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mechanician.backup.file import require
from mechanician.backup.keys import text_without_keys
from mechanician.messages import JsonObject
from mechanician.notebook.boundary import from_label
from mechanician.notebook.codec import cell_from_json, settings_from_json
from mechanician.notebook.notebook import Notebook

# Other tables with rows that belong to a chat, and their columns.
BELONGINGS = {
    "shifts": ("alternate", "key", "restore", "record", "made_calls"),
    "imported": ("source", "cell", "fingerprint"),
    "homes": ("path", "cells"),
}

Line = tuple[str, str | None, str]  # what was typed, in which chat, and the notepads' label


@dataclass
class SavedChat:
    notebook: Notebook
    updated_at: str
    recency: int
    belongings: dict[str, list[list[Any]]]

    @classmethod
    def from_json(cls, data: JsonObject) -> "SavedChat":
        details = data["details"] | {"settings": settings_from_json(data["details"]["settings"])}
        cells = [cell_from_json(each) for each in data["cells"]]
        notebook = Notebook(cells, id=data["id"], created_at=data["created_at"], **details)
        require(str, notebook.id, notebook.name, notebook.created_at, *notebook.notepads)
        require(str, *(text for cell in cells for text in (cell.id, cell.current.created_at)))
        require(int, data["recency"])
        datetime.fromisoformat(data["updated_at"])
        belongings = {table: data.get(table, []) for table in BELONGINGS}
        for table, rows in belongings.items():
            for row in rows:
                if len(row) != len(BELONGINGS[table]) or any(type(v) in (list, dict) for v in row):
                    raise ValueError(f"a row of {table} has the wrong form")
        return cls(notebook, data["updated_at"], data["recency"], belongings)


def line_from_json(data: list[Any]) -> Line:
    text, chat_id, label = data
    require(str, text, chat_id or "")
    from_label(label)
    return text, chat_id, label


def read_chats(db: sqlite3.Connection, left_out: list[str]) -> Iterator[JsonObject]:
    """`left_out` gains the id of each chat that had a tool with a key in its spec."""
    belongings: dict[str, JsonObject] = defaultdict(lambda: defaultdict(list))
    for table, columns in BELONGINGS.items():
        for chat_id, *row in db.execute(f"SELECT chat, {', '.join(columns)} FROM {table}"):
            belongings[chat_id][table].append(row)
    query = "SELECT id, created_at, updated_at, recency, details FROM chats ORDER BY recency"
    for chat_id, created_at, updated_at, recency, text in db.execute(query):
        details = json.loads(text)
        tools = [spec for spec in details["tools"] if text_without_keys(spec) == spec]
        if tools != details["tools"]:
            left_out.append(chat_id)
        cells = db.execute(
            "SELECT data FROM cells WHERE chat = ? ORDER BY position, row", [chat_id]
        )
        yield {
            "id": chat_id,
            "created_at": created_at,
            "updated_at": updated_at,
            "recency": recency,
            "details": details | {"tools": tools},
            "cells": [json.loads(data) for (data,) in cells],
            **belongings.get(chat_id, {}),
        }


def read_lines(db: sqlite3.Connection) -> Iterator[Line]:
    return db.execute("SELECT text, chat, notepads FROM inputs ORDER BY rowid")
