"""Says what changed, from the notes before and after."""

from collections import Counter

from mechanician.events import Receipt
from mechanician.notepads.display import marks
from mechanician.notepads.entries import Entry
from mechanician.notepads.notes import Item, Note, is_list, same_value, value_text
from mechanician.notepads.state import Change
from mechanician.text import count

MAX_RECEIPTS = 20  # More are counted instead of listed.


def receipts_for(
    notepad: str, changes: list[Change], *, back: bool = False, by_item: bool = False
) -> list[Receipt]:
    """With `back`, the changes return the notes to an earlier state."""
    receipts = []
    for old, new in changes:
        if by_item and all(is_list(each.value) for each in (old, new) if each):
            receipts += _for_items(notepad, old, new)
        elif old and not new:
            action = "removed" if back else "deleted"
            receipts.append(Receipt(notepad, action, old.name, value_text(old.value)))
        elif new and not (old and same_value(old.value, new.value) and marks(old) == marks(new)):
            action = "restored" if back else "updated" if old else "noted"
            text = value_text(new.value)
            was = value_text(old.value) if old and not back else ""
            was = "" if old and same_value(old.value, new.value) else was
            remark = ", ".join(filter(None, [marks(new), *_lost_marks(old, new)]))
            receipts.append(Receipt(notepad, action, new.name, text, was, remark=remark))
        if new and new.pinned != bool(old and old.pinned):
            receipts.append(Receipt(notepad, "pinned" if new.pinned else "unpinned", new.name))
    if len(receipts) <= MAX_RECEIPTS:
        return receipts
    totals = Counter(receipt.action for receipt in receipts)
    return [Receipt(notepad, action, detail=count(n, "note")) for action, n in totals.items()]


def _lost_marks(old: Note | None, new: Note) -> list[str]:
    words = {"lasting": "no longer lasting", "due": "no longer due", "until": "with no last day"}
    return [
        text for key, text in words.items() if old and getattr(old, key) and not getattr(new, key)
    ]


def _for_items(notepad: str, old: Note | None, new: Note | None) -> list[Receipt]:
    before, after = ({item.id: item for item in each.items} if each else {} for each in (old, new))
    texts: dict[tuple[str, str], list[str]] = {}
    stayed = {(i.text, i.done, i.due) for i in before.values()} & {
        (i.text, i.done, i.due) for i in after.values()
    }
    same_size = len(before) == len(after)  # Two writers may have added one item.
    for id in {**before, **after}:
        if action := _what_happened(before.get(id), after.get(id)):
            item = after.get(id) or before[id]
            if same_size and (item.text, item.done, item.due) in stayed:
                continue
            due = f"due {item.due}" if item.due and action in ("added to", "moved in") else ""
            texts.setdefault((action, due), []).append(item.text)
    name = next(each.name for each in (old, new) if each)
    return [
        Receipt(notepad, action, name, ", ".join(each), remark=due)
        for (action, due), each in texts.items()
    ]


def _what_happened(old: Item | None, new: Item | None) -> str:
    if not (old and new):
        return "added to" if new else "removed from"
    if old.done != new.done:
        return "ticked off in" if new.done else "reopened in"
    return "moved in" if old.due != new.due else ""


def kept_receipts(notepad: str, written: list[Entry], changes: list[Change]) -> list[Receipt]:
    """For the notes that an answer wrote, but that withdrawing or restoring it left alone."""
    notes = {new.name: new for _, new in changes if new}
    changed = {receipt.name for change in changes for receipt in _either_way(notepad, change)}
    receipts = []
    for name in dict.fromkeys(entry.name for entry in written if entry.name and not entry.repeat):
        if name in changed:
            continue
        detail = "it stays deleted"
        if note := notes.get(name):
            detail = f"another write ({note.source.author}) stands: {value_text(note.value)}"
        receipts.append(Receipt(notepad, "kept", name, detail))
    return receipts


def _either_way(notepad: str, change: Change) -> list[Receipt]:
    return receipts_for(notepad, [change]) or receipts_for(notepad, [change], by_item=True)
