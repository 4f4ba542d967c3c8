"""What edits do to a note. An edit names items by their text, so any two writers' edits combine."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from mechanician.messages import Json, JsonObject
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import Item, is_list, value_text
from mechanician.text import local_day

SHORT_ITEM_WORDS = 3
MAX_COMPARED = 200  # reworded items in one list, whose earlier selves are looked for

Ranked = dict[int, Item]  # by their place in the list


def item_key(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


class Items:
    """A list, or just the items that an edit concerns: `load` fetches those with one text."""

    def __init__(self, load: Callable[[str], Ranked] = lambda key: {}, next_rank: int = 0) -> None:
        self.loaded: Ranked = {}
        self._load, self._next_rank = load, next_rank
        self._by_key: dict[str, Ranked] = {}

    def ranked(self) -> Ranked:
        return dict(sorted(pair for each in self._by_key.values() for pair in each.items()))

    def named(self, text: str) -> Ranked:
        if (key := item_key(text)) not in self._by_key:
            self._by_key[key] = self._load(key)
            self.loaded |= self._by_key[key]
        return self._by_key[key]

    def open_named(self, text: str) -> Ranked:
        return {rank: item for rank, item in self.named(text).items() if not item.done}

    def append(self, item: Item) -> None:
        self.named(item.text)[self._next_rank] = item
        self._next_rank += 1

    def edit(self, entry: Entry) -> None:
        edit, day = entry.value, local_day(entry.at)
        if "old" in edit:
            for rank, item in [*self.named(edit["old"]).items()][-1:]:
                del self.named(edit["old"])[rank]
                self.named(edit["new"])[rank] = replace(item, text=edit["new"], id=entry.id)
        for text in edit.get("remove", ()):
            if ranks := self.open_named(text) or self.named(text):
                del self.named(text)[max(ranks)]
        for text in edit.get("done", ()):
            for rank, item in self.open_named(text).items():
                self.named(text)[rank] = replace(item, done=True, done_on=day)
        for number, text in enumerate(edit.get("add", ())):
            outside, id = entry.source.outside, f"{entry.id}:{number}"
            self._add(Item(text, day, edit.get("due"), outside=outside, id=id))

    def _add(self, new: Item) -> None:
        """The same words on another day are another line of a journal, unless they move a date."""
        for rank, item in self.open_named(new.text).items():
            if item.added == new.added or new.due:
                self.named(new.text)[rank] = replace(item, due=new.due or item.due)
                return
        self.append(new)


def replay(entries: Sequence[Entry]) -> tuple[Json, Ranked] | None:
    """The value and items after a `set`, or none, and then edits. None if they make no note."""
    value, items, exists = None, None, False
    for entry in entries:
        if entry.action is Action.SET:
            value, exists = entry.value, True
            items = _items_of(entry) if is_list(value) else None
        elif items is None and "add" not in entry.value:
            value = (
                replaced(value, entry.value["old"], entry.value["new"])
                if "old" in entry.value
                else value
            )
        else:
            if items is None:  # What was there becomes the first items.
                items = _items_of(replace(entries[0], value=_as_items(value) if exists else []))
            items.edit(entry)
            exists = True
    if not exists:
        return None
    ranked = items.ranked() if items else {}
    return (open_texts(ranked.values()) if items else value), ranked


def open_texts(items: Iterable[Item]) -> list[str]:
    return [item.text for item in items if not item.done]


def replaced(value: Json, old: str, new: str) -> Json:
    """Any value but text is edited as its JSON, which must stay valid."""
    if isinstance(value, str):
        return value.replace(old, new, 1)
    with suppress(ValueError):
        return json.loads(value_text(value).replace(old, new, 1))
    return value


def item_record(item: Item) -> JsonObject:
    names = ("text", "added", "due", "done", "done_on", "outside")
    return {name: value for name in names if (value := getattr(item, name)) or name == "text"}


def carried_over(texts: Sequence[str], items: Sequence[Item]) -> list[JsonObject]:
    """For a `set` of a list's open items: each keeps its dates, and what is done stays."""
    known: dict[str, list[Item]] = {}
    for item in reversed(items):
        if not item.done:
            known.setdefault(item_key(item.text), []).append(item)
    were = [same.pop() if (same := known.get(item_key(text))) else None for text in texts]
    gone = {key: same[-1] for key, same in known.items() if same}
    for at, text in enumerate(texts if len(gone) <= MAX_COMPARED else ()):
        if not were[at] and (near := get_close_matches(item_key(text), gone, 1, 0.8)):
            were[at] = gone.pop(near[0])  # as when a slip is corrected
    records = [item_record(item) for item in items if item.done]
    pairs = zip(texts, were, strict=True)
    return records + [(item_record(was) if was else {}) | {"text": text} for text, was in pairs]


def until_after(until: str | None, edits: Iterable[Entry]) -> str | None:
    """A list that is added to after its last day is true again."""
    days = (
        local_day(each.at) for each in edits if each.action is Action.EDIT and "add" in each.value
    )
    return None if until and any(day > until for day in days) else until


def _as_items(value: Json) -> list[str]:
    """Text has an item on each line, or between commas if all the pieces are short."""
    lines = [line.strip(" -*\t") for line in value_text(value).splitlines()]
    pieces = [piece for line in lines for piece in re.split(r"[,;] +|[，、；]", line)]
    are_short = all(len(piece.split()) <= SHORT_ITEM_WORDS for piece in pieces)
    return [*filter(None, pieces if are_short else lines)]


def _items_of(entry: Entry) -> Items:
    items, day = Items(), local_day(entry.origin.get("updated_at", entry.at))
    records = entry.traits.get("items") or [{"text": text} for text in entry.value]
    for number, record in enumerate(records):
        usual = {"added": day} | ({} if "added" in record else {"outside": entry.source.outside})
        items.append(Item(**usual | record, id=f"{entry.id}:{number}"))
    return items
