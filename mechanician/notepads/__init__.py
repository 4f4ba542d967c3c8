"""Notepads: logs of changes, from which notes, history, undo and search all derive."""

import os

from mechanician.ambient import ambient
from mechanician.errors import InputError
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.file_store import NotepadFileStore
from mechanician.notepads.log import Log
from mechanician.notepads.notes import Item, Note, Source
from mechanician.notepads.store import NotepadStore

__all__ = [
    "Action",
    "Entry",
    "Item",
    "Log",
    "Note",
    "NotepadFileStore",
    "NotepadStore",
    "Source",
    "open_notepad",
]


def open_notepad(
    name: str = "default", read_only: bool = False, *, store: str | None = None
) -> NotepadStore:
    """A notepad in the given kind of store, or in the one that `MECHANICIAN_STORE` names."""
    named = store or ambient().store or os.environ.get("MECHANICIAN_STORE", "")
    kind = named.strip().lower() or "file"
    if kind == "file":
        return NotepadFileStore(name, read_only=read_only)
    notepad = _installed_store(kind).from_environment(name)
    notepad.read_only = read_only
    return notepad


def _installed_store(kind: str) -> type[NotepadStore]:
    from importlib.metadata import entry_points

    installed = entry_points(group="mechanician.stores")
    if kind not in installed.names:
        known = ", ".join(["file", *sorted(installed.names)])
        raise InputError(f"There is no store {kind!r}. Use one of: {known}.")
    found: type[NotepadStore] = installed[kind].load()
    return found
