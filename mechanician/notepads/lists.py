"""What edits do to a note. An edit names items by their text, so any two writers' edits combine."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from mechanician.messages import Json, JsonObject
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import Item, is_list, value_text
from mechanician.text import local_day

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
            if items is None:  # What was there becomes the first item.
                items = _items_of(replace(entries[0], value=[value_text(value)] if exists else []))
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
    records = [item_record(item) for item in items if item.done]
    for text in texts:
        same = known.get(item_key(text))
        records.append((item_record(same.pop()) if same else {}) | {"text": text})
    return records


def _items_of(entry: Entry) -> Items:
    items, day = Items(), local_day(entry.origin.get("updated_at", entry.at))
    records = entry.traits.get("items") or [{"text": text} for text in entry.value]
    for number, record in enumerate(records):
        usual = {"added": day} | ({} if "added" in record else {"outside": entry.source.outside})
        items.append(Item(**usual | record, id=f"{entry.id}:{number}"))
    return items
