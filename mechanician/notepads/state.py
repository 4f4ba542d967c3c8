"""The notes as they stand, with the items of lists, as rows."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import astuple, replace
from datetime import datetime
from typing import Any

from mechanician import recall
from mechanician.database import Database
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.lists import Items, Ranked, item_key, open_texts
from mechanician.notepads.notes import Item, Note, Source, is_list, value_text
from mechanician.notepads.standing import Standing

Change = tuple[Note | None, Note | None]  # a note before and after

_ITEM = "text, added, due, done, done_on, outside, id"
_ITEM_MARK = " "  # before an item's id in the index. No name starts with a space.


class State:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> sqlite3.Connection:
        return self._database.connection

    def notes(self, clause: str = "", *values: object, items: bool = True) -> Iterator[Note]:
        """Without `items`, a list comes as if it were empty, which is quick however long it is."""
        query = (
            "SELECT notes.name, record, created_at, pinned, standing, is_list, due, until, edited "
            f"FROM notes CROSS JOIN entries USING (position) {clause}"
        )
        for row in self._db.execute(query, values):
            name, record, created_at, pinned, standing, listed, due, until, edited = row
            entry = Entry.from_record(json.loads(record))
            entry.name = name  # The entry may have been erased just now.
            note = note_from(entry, created_at, bool(pinned))
            if entry.action is Action.EDIT:
                value, lasting = json.loads(edited or "[]"), standing == Standing.LASTING
                note = replace(note, value=value, lasting=lasting, due=due, until=until)
            if listed:
                note = with_items(note, self._ranked("name = ?", note.name) if items else {})
            yield note

    def note(self, name: str, items: bool = True) -> Note | None:
        return next(self.notes("WHERE notes.name = ?", name, items=items), None)

    def items(self, where: str, *values: object, index: str = "") -> list[tuple[str, Item]]:
        """Each with the name of its list."""
        rows = self._db.execute(f"SELECT name, {_ITEM} FROM items {index} WHERE {where}", values)
        return [(name, _item(row)) for name, *row in rows]

    def found(self, key: str) -> tuple[str, Item | None]:
        """The note's name, and the item if any, that a key of the index stands for."""
        items = self.items("id = ?", key[1:]) if key.startswith(_ITEM_MARK) else []
        return items[0] if items else (key, None)

    def part_of(self, name: str) -> Items:
        """The list, to be read only as far as it is used."""
        query = "SELECT coalesce(max(rank), -1) + 1 FROM items WHERE name = ?"
        (next_rank,) = self._db.execute(query, [name]).fetchone()
        return Items(lambda key: self._with_key(name, key), next_rank)

    def put(self, note: Note, standing: Standing, was_edited: bool) -> None:
        listed = is_list(note.value)
        edited = json.dumps(note.value, ensure_ascii=False) if was_edited and not listed else None
        self._db.execute(
            "REPLACE INTO notes SELECT name, position, ?, ?, ?, ?, ?, ?, ?, ? "
            "FROM entries WHERE id = ?",
            (
                *(note.created_at, datetime.fromisoformat(note.updated_at).timestamp()),
                *(note.pinned, standing, listed, note.due, note.until, edited, note.version),
            ),
        )

    def put_items(self, name: str, ranked: Ranked, instead_of: Ranked | None = None) -> None:
        """In place of some of its items, or of all."""
        if instead_of is None:
            instead_of = self._ranked("name = ?", name)
        gone = [(name, rank) for rank in instead_of.keys() - ranked.keys()]
        self._db.executemany("DELETE FROM items WHERE name = ? AND rank = ?", gone)
        self._db.executemany(
            "REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (name, rank, item_key(item.text), *astuple(item))
                for rank, item in ranked.items()
                if item != instead_of.get(rank)
            ],
        )

    def standing(self, name: str) -> Standing:
        query = "SELECT standing FROM notes WHERE name = ?"
        return Standing(self._db.execute(query, [name]).fetchone()[0])

    def drop(self, name: str | None = None) -> None:
        """One note, or all."""
        for table in ("notes", "items"):
            if name is None:
                self._db.execute(f"DELETE FROM {table}")
            else:
                self._db.execute(f"DELETE FROM {table} WHERE name = ?", [name])

    def _with_key(self, name: str, key: str) -> Ranked:
        return self._ranked("name = ? AND key = ?", name, key, index="INDEXED BY items_by_key")

    def _ranked(self, where: str, *values: object, index: str = "") -> Ranked:
        query = f"SELECT rank, {_ITEM} FROM items {index} WHERE {where} ORDER BY rank"
        return {rank: _item(row) for rank, *row in self._db.execute(query, values)}


def note_from(entry: Entry, created_at: str, pinned: bool) -> Note:
    origin, traits = entry.origin, entry.traits
    source = Source(**origin["source"]) if "source" in origin else entry.source
    updated_at = origin.get("updated_at", entry.at)
    return Note(
        *(entry.name, entry.value, created_at, updated_at, pinned, source, entry.id),
        lasting=bool(traits.get("lasting")),
        due=traits.get("due"),
        until=traits.get("until"),
    )


def with_items(note: Note, ranked: Ranked) -> Note:
    return replace(note, value=open_texts(ranked.values()), items=tuple(ranked.values()))


def searchable(note: Note | None) -> dict[str, recall.Entry]:
    """By their keys. Each item of a list is found by itself."""
    if not note:
        return {}
    text = "" if is_list(note.value) else value_text(note.value)
    day = note.created_at if is_list(note.value) else note.updated_at
    entries = [recall.Entry(note.name, text, day, note.name)]
    entries += [recall.Entry(_ITEM_MARK + i.id, i.text, i.added, note.name) for i in note.items]
    return {entry.key: entry for entry in entries}


def _item(row: list[Any]) -> Item:
    text, added, due, done, done_on, outside, id = row
    return Item(text, added, due, bool(done), done_on, bool(outside), id)
