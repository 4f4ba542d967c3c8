"""The entries for an edit or a renaming, given the notepad as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mechanician.errors import InputError
from mechanician.messages import JsonObject
from mechanician.notepads.entries import Action, Entry, source_record
from mechanician.notepads.lists import item_key, item_record, replaced
from mechanician.notepads.notes import Item, Note, Source, checked_value, is_list, value_text
from mechanician.notepads.plans import traits_of
from mechanician.notepads.view import View
from mechanician.recall.words import terms
from mechanician.text import one_line

MAX_NAMED = 8  # items in an error message

_ARTICLES = {"the", "my", "our"}


@dataclass(frozen=True)
class Edit:
    add: Sequence[str] = ()
    done: Sequence[str] = ()
    remove: Sequence[str] = ()
    due: str | None = None
    old: str | None = None
    new: str | None = None


def edit_note(view: View, name: str, edit: Edit, source: Source) -> list[Entry]:
    note = view.state.note(name, items=False)
    if not note and (edit.done or edit.remove or edit.old) and not edit.add:
        raise InputError(f"There is no note named {one_line(name)!r}. Check the name.")
    if note and not is_list(note.value):
        return _edit_fact(note, edit, source)
    record: JsonObject = {
        "add": (added := [each for each in edit.add if edit.due or not _is_open(view, name, each)]),
        "due": added and edit.due,
        "done": [_meant(view, name, each, "NOT done").text for each in edit.done],
        "remove": [_meant(view, name, each, "TRUE").text for each in edit.remove],
    }
    record = {key: value for key, value in record.items() if value}
    if edit.old:
        text = _meant(view, name, edit.old, "TRUE").text
        new = text.replace(edit.old, edit.new or "", 1) if edit.old in text else edit.new
        if not (new or "").strip():
            raise InputError("That would leave the item empty. Remove it instead.")
        record |= {"old": text, "new": new}
    return [Entry(Action.EDIT, name, record, source)] if record else []


def rename(view: View, name: str, new_name: str, source: Source) -> list[Entry]:
    """Its history and its forgetting follow it, by `renamed_from`."""
    if not (note := view.note(name)):
        raise InputError(f"There is no note named {one_line(name)!r}. Check the name.")
    if view.note(new_name):
        raise InputError(f"There is a note named {one_line(new_name)!r}. Choose another name.")
    times = {"created_at": note.created_at, "updated_at": note.updated_at}
    origin: JsonObject = {**times, "source": source_record(note.source), "renamed_from": name}
    traits = traits_of(note) | ({"items": [*map(item_record, note.items)]} if note.items else {})
    return [
        Entry(Action.SET, new_name, note.value, source, origin=origin, traits=traits),
        Entry(Action.DELETE, name, source=source, origin={"renamed_to": new_name}),
        *([Entry(Action.PIN, new_name, source=source)] if note.pinned else []),
    ]


def _edit_fact(note: Note, edit: Edit, source: Source) -> list[Entry]:
    name, entries = one_line(note.name), []
    if edit.remove or (edit.done and not note.due) or (edit.add and isinstance(note.value, dict)):
        raise InputError(f"{name!r} is not a list. Replace a piece of it, or write it anew.")
    if edit.done:  # An appointment has been kept.
        traits = traits_of(replace(note, due=None))
        entries.append(Entry(Action.SET, note.name, note.value, source, traits=traits))
    if edit.old:
        if (times := value_text(note.value).count(edit.old)) != 1:
            cure = "Give more of the text around it." if times else "Copy it exactly."
            raise InputError(f"{name!r} has {one_line(edit.old)!r} {times} times. {cure}")
        value = checked_value(replaced(note.value, edit.old, edit.new or ""))
        if value == note.value and edit.old != edit.new:
            raise InputError(f"{name!r} would no longer be JSON. Write it anew.")
        entries.append(
            Entry(Action.EDIT, note.name, {"old": edit.old, "new": edit.new or ""}, source)
        )
    if edit.add:
        record = {"add": [*edit.add]} | ({"due": edit.due} if edit.due else {})
        entries.append(Entry(Action.EDIT, note.name, record, source))
    return entries


def _is_open(view: View, name: str, text: str) -> bool:
    """Whether a list of things to do has it already. One that was never ticked may be a journal."""
    is_ticked = view.state.items(
        "name = ? AND done = 1 LIMIT 1", name, index="INDEXED BY items_by_state"
    )
    return bool(is_ticked and view.state.part_of(name).open_named(text))


def _meant(view: View, name: str, text: str, among: str) -> Item:
    """The item with this text, or else the only one that it describes."""
    part = view.state.part_of(name)
    if same := part.open_named(text) or (part.named(text) if among == "TRUE" else {}):
        return same[max(same)]
    if done := part.named(text):
        return done[max(done)]  # It is ticked off already, so nothing will change.
    items = [item for _, item in view.state.items(f"name = ? AND {among} ORDER BY rank", name)]
    wanted = set(terms(text)) - _ARTICLES
    near = [item for item in items if wanted and wanted <= set(terms(item.text))]
    near = [item for item in near if not item.done] or near
    if len({item_key(item.text) for item in near}) == 1:
        return near[-1]
    shown = [repr(one_line(item.text, 60)) for item in (near or items) if near or not item.done]
    cause = "Several items fit" if near else f"{one_line(name)!r} has no item"
    choices = f" Choose from: {', '.join(shown[-MAX_NAMED:])}." if shown else " It has none open."
    raise InputError(f"{cause} {one_line(text)!r}, so nothing was changed.{choices}")
