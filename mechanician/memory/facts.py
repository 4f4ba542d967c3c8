"""Notes as a model is shown them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from mechanician.connectors.flatten import fact_line
from mechanician.messages import Fact
from mechanician.notepads import Item, Note
from mechanician.notepads.display import about
from mechanician.notepads.notes import is_list, value_text
from mechanician.notepads.reader import Found
from mechanician.text import estimate_tokens, local_day

DUE_DAYS = 7  # before and after its day, for which something is in view
LIST_CHARACTERS = 2000  # of a list that is shown unasked
KEPT_LISTS = 3  # times as much, of one that is pinned or lasting
ITEM_OVERHEAD = 16  # characters, for its quotes and its date


def due_window() -> tuple[str, str]:
    now, margin = date.today(), timedelta(DUE_DAYS)
    return (now - margin).isoformat(), (now + margin).isoformat()


def fact_of(note: Note, notepad: str) -> Fact:
    """Of a long list: what is due about now, and the newest."""
    day, remark = local_day(note.updated_at), about(note)
    fact = Fact(note.name, note.value, day, notepad, note.source.outside, remark=remark)
    if not is_list(note.value):
        return fact
    open_items = [item for item in note.items if not item.done]
    shown = _fitting(
        open_items, LIST_CHARACTERS * (KEPT_LISTS if note.pinned or note.lasting else 1)
    )
    return with_items(fact, shown, more=len(open_items) - len(shown))


def fact_of_found(found: Found, notepad: str) -> Fact:
    if not found.item:
        return fact_of(found.note, notepad)
    fact = Fact(found.note.name, None, found.item.added, notepad, remark="one item", is_cut=True)
    return with_items(fact, [found.item])


def with_items(fact: Fact, items: Sequence[Item], more: int = 0) -> Fact:
    remarks = [fact.remark, f"and {more:,} more; get_note has them" if more else ""]
    return replace(
        fact,
        value=[item.text for item in items],
        labels=tuple(_label(item, fact) for item in items),
        remark=", ".join(filter(None, remarks)),
        is_cut=fact.is_cut or more > 0,
    )


def cut(fact: Fact, characters: int) -> Fact:
    text = value_text(fact.value)
    if len(text) <= characters or (len(fact.labels) > 1 and len(text) <= LIST_CHARACTERS):
        return fact
    value = f"{text[:characters]}… (cut; get_note has the rest)"
    return replace(fact, value=value, labels=(), is_cut=True)


def without_label(text: str) -> tuple[str, str | None]:
    """A model may copy an item with the dates that it was shown. Returns the due day too."""
    label = re.search(r" \((?:(?:due |done )?\d{4}-\d\d-\d\d(?:, )?)+\)$", text)
    due = label and re.search(r"due ([\d-]+)", label[0])
    return (text[: label.start()] if label else text), (due[1] if due else None)


def tokens(fact: Fact) -> int:
    return estimate_tokens(fact_line(fact))


def _fitting(items: list[Item], characters: int) -> list[Item]:
    start, end = due_window()
    due = [item for item in items if item.due and start <= item.due <= end]
    chosen = set()
    for item in (*sorted(due, key=lambda item: item.due or ""), *reversed(items)):
        if item.id not in chosen:
            if (size := len(item.text) + ITEM_OVERHEAD) <= characters:
                characters -= size
                chosen.add(item.id)
            elif size < LIST_CHARACTERS / 2:  # One long item must not keep the others out.
                break
    return [item for item in items if item.id in chosen]


def _label(item: Item, fact: Fact) -> str:
    parts = [
        item.added if item.added != fact.date else "",
        f"due {item.due}" if item.due else "",
        f"done {item.done_on or ''}".strip() if item.done else "",
        "from outside content" if item.outside and not fact.outside else "",
    ]
    return ", ".join(filter(None, parts))
