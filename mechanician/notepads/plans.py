"""The entries that a request comes to, given the notepad as it stands. Often there are none."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.notepads.entries import Action, Entry, source_record
from mechanician.notepads.lists import carried_over, item_record
from mechanician.notepads.notes import Draft, Note, Source, is_list, same_value
from mechanician.notepads.standing import is_finished
from mechanician.notepads.view import CHANGES, COUNTS, View
from mechanician.text import one_line

_UNDOABLE = (
    *(Action.SET, Action.EDIT, Action.DELETE),
    *(Action.PIN, Action.UNPIN, Action.WIPE, Action.DESCRIBE),
)


class UnseenError(InputError):
    """The writer has not seen the version that it would replace."""

    def __init__(self, note: Note) -> None:
        super().__init__(f"The note {one_line(note.name)!r} has changed. Read it first.")
        self.note = note


def set_note(
    view: View,
    name: str,
    value: Json,
    source: Source,
    given: JsonObject,
    has_seen: Callable[[Note], bool],
) -> list[Entry]:
    """`given` has the traits that the writer named."""
    note = view.note(name)
    entry = _setting(note, Draft(name, value, traits=given), source)
    is_same = note is not None and same_value(note.value, value)
    if note and not (is_same or has_seen(note)):
        raise UnseenError(note)
    marks = {key: each for key, each in entry.traits.items() if each and key != "items"}
    entry.repeat = note is not None and is_same and marks == traits_of(note)
    was_edited = view.last_position(name, Action.EDIT) > view.last_position(name, Action.SET)
    return [] if entry.repeat and (was_edited or _settled(view, name, source)) else [entry]


def traits_of(note: Note) -> JsonObject:
    return {key: each for key in ("lasting", "due", "until") if (each := getattr(note, key))}


def _setting(note: Note | None, draft: Draft, source: Source, keeps_all: bool = False) -> Entry:
    """A note keeps the traits that go unmentioned, except an `until` that was for another value."""
    kept = traits_of(note) if note else {}
    if note and not (keeps_all or same_value(note.value, draft.value)):
        kept.pop("until", None)
    if is_finished(draft.value):
        kept.pop("due", None)
    if note and note.items and is_list(draft.value):
        kept["items"] = carried_over(draft.value, note.items)
    traits = {key: each for key, each in (kept | (draft.traits or {})).items() if each != ""}
    return Entry(Action.SET, draft.name, draft.value, source, traits=traits)


def delete_note(view: View, name: str, source: Source) -> list[Entry]:
    repeat = view.note(name) is None
    if repeat and (_settled(view, name, source) or not view.entry("name = ?", name)):
        return []
    return [Entry(Action.DELETE, name, source=source, repeat=repeat)]


def _settled(view: View, name: str, source: Source) -> bool:
    """Whether the note stays as it is, whichever other answer is withdrawn or restored."""
    subjects = ((name, Action.SET), (name, Action.EDIT), (name, Action.DELETE), ("", Action.WIPE))
    last = max(view.last_position(*each, "whole AND NOT undone") for each in subjects)
    entry = view.entry("position = ?", last)
    return not entry or (
        not entry.state and entry.source.alternate_id in (None, source.alternate_id)
    )


def wipe(view: View, source: Source) -> list[Entry]:
    size = view.size()
    if not size and not view.entry("alternate IS NOT NULL"):
        return []
    return [Entry(Action.WIPE, "", size, source, repeat=not size)]


def pin(view: View, name: str, pinned: bool, source: Source) -> list[Entry]:
    note = view.note(name)
    return [_pin_entry(name, pinned, source)] if note and note.pinned != pinned else []


def _pin_entry(name: str, pinned: bool, source: Source) -> Entry:
    return Entry(Action.PIN if pinned else Action.UNPIN, name, source=source)


def describe(view: View, text: str, source: Source) -> list[Entry]:
    return [Entry(Action.DESCRIBE, "", text, source)] if text != view.description() else []


def put(view: View, drafts: Iterable[Draft], source: Source) -> list[Entry]:
    entries = []
    for draft in drafts:
        note = view.note(draft.name)
        if not (_agree(note, draft) and _has_traits(note, draft)):
            given = {
                "created_at": draft.created_at or draft.updated_at,
                "updated_at": draft.updated_at or draft.created_at,
                "source": draft.source and source_record(draft.source),
            }
            origin = {key: value for key, value in given.items() if value}
            entries.append(replace(_setting(note, draft, source), origin=origin))
        if draft.pinned and not (note and note.pinned):
            entries.append(_pin_entry(draft.name, True, source))
    return entries


def merge(
    view: View, base: Mapping[str, Draft], edited: Mapping[str, Draft], source: Source
) -> tuple[list[Entry], list[str]]:
    """The entries that make an edit, and the names that someone else changed meanwhile."""
    entries, conflicts = [], []
    for name in {**base, **edited}:
        old, new = base.get(name), edited.get(name)
        repinned = new and new.pinned != bool(old and old.pinned)
        if _agree(old, new) and not repinned:
            continue
        note = view.note(name)
        if not (_agree(old, new) or _agree(note, new)):
            if not _agree(note, old):
                conflicts.append(name)
                continue
            deletion = Entry(Action.DELETE, name, source=source)
            entries.append(_setting(note, new, source, keeps_all=True) if new else deletion)
        if new and repinned:
            entries.append(_pin_entry(name, new.pinned, source))
    return entries, conflicts


def _agree(one: Note | Draft | None, other: Note | Draft | None) -> bool:
    return same_value(one.value, other.value) if one and other else one is other


def _has_traits(note: Note | None, draft: Draft) -> bool:
    own = traits_of(note) | {"items": [*map(item_record, note.items)]} if note else {}
    return all(own.get(key) == each for key, each in (draft.traits or {}).items())


def continue_log(view: View, entries: list[Entry], notepad: str) -> list[Entry]:
    """What the view lacks of another log, if it holds nothing but that log's beginning."""
    held = [id for (id,) in view.rows(f"SELECT id FROM entries WHERE {CHANGES} ORDER BY position")]
    changes = [entry.id for entry in entries if entry.action is not Action.IDENTIFY]
    if held != changes[: len(held)]:
        raise InputError(
            f"The notepad {notepad!r} already has a history of its own there. Copy to another "
            "name, or merge them with: mechanician notes export, then import"
        )
    known = {*held, *view.identities()}
    return [entry for entry in entries if entry.id not in known]


def identify(view: View, place: str) -> list[Entry]:
    return [] if place in view.identities().values() else [Entry(Action.IDENTIFY, value=place)]


def forget(view: View, name: str) -> list[Entry]:
    ids = [id for (id,) in view.rows(f"SELECT id FROM entries WHERE {view.lineage(name)}", name)]
    # A renaming that was undone has left a copy under the other name.
    for entry in list(view.entries("name = ? AND action = 'delete' AND undone", name)):
        if "renamed_to" in entry.origin:
            ids += [
                id for (id,) in view.rows("SELECT id FROM entries WHERE batch = ?", entry.batch)
            ]
    return [Entry(Action.FORGET, targets=[*dict.fromkeys(ids)])] if ids else []


def destroy(view: View) -> list[Entry]:
    return [Entry(Action.DESTROY)] if view.entry("action != 'destroy'") else []


def undo_last(view: View, name: str | None, source: Source) -> list[Entry]:
    """Take back the last change that still counts: all of it, or its part in one note."""
    scope, values = ("AND name = ?", [name]) if name else ("", [])
    for entry in view.entries(f"{COUNTS} {scope} ORDER BY position DESC", *values):
        note = view.note(entry.name) if entry.repeat else None
        shows = not entry.repeat or (note and note.version == entry.id)
        if entry.action in _UNDOABLE and shows:
            return [_undoing(view, entry, not name, source)]
    return []


def undo_entry(view: View, entry_id: str, source: Source) -> list[Entry]:
    found = list(view.entries("id >= ?1 AND id < ?1 || '~' AND whole LIMIT 2", entry_id))
    if len(found) != 1:
        cause = "More than one change has" if found else "No change has"
        raise InputError(f"{cause} the id {one_line(entry_id)}. See: mechanician notes history")
    entry = found[0]
    if entry.action is Action.UNDO:
        undone = view.entry("(id = ?1 OR batch = ?1) AND undone", entry.targets[0])
        return [Entry(Action.REDO, source=source, targets=entry.targets)] if undone else []
    if entry.action is Action.REDO:
        return [Entry(Action.UNDO, source=source, targets=entry.targets)]
    if entry.action not in _UNDOABLE:
        raise InputError(f"A '{entry.action}' cannot be undone. Set the note again instead.")
    return [] if entry.state == "undone" else [_undoing(view, entry, False, source)]


def _undoing(view: View, entry: Entry, whole_batch: bool, source: Source) -> Entry:
    """Later repeats of the entry go with it, or they would keep its value in place."""
    whole_batch = whole_batch or not entry.origin.keys().isdisjoint({"renamed_from", "renamed_to"})
    targets = [entry.batch if whole_batch and entry.batch else entry.id]
    if entry.action in (Action.SET, Action.DELETE):
        where = f"name = ? AND action = ? AND position > ? AND {COUNTS} ORDER BY position"
        for each in view.entries(where, entry.name, entry.action, view.position(entry.id)):
            if not (each.repeat and same_value(each.value, entry.value)):
                break
            targets.append(each.id)
    return Entry(Action.UNDO, source=source, targets=targets)
