"""Says what changed, from the notes before and after."""

from collections import Counter

from mechanician.events import Receipt
from mechanician.notepads.entries import Entry
from mechanician.notepads.notes import same_value, value_text
from mechanician.notepads.view import Change
from mechanician.text import count

MAX_RECEIPTS = 20  # More are counted instead of listed.


def receipts_for(notepad: str, changes: list[Change], *, back: bool = False) -> list[Receipt]:
    """With `back`, the changes return the notes to an earlier state."""
    receipts = []
    for old, new in changes:
        if old and not new:
            action = "removed" if back else "deleted"
            receipts.append(Receipt(notepad, action, old.name, value_text(old.value)))
        if new and not (old and same_value(old.value, new.value)):
            action = "restored" if back else "updated" if old else "noted"
            was = value_text(old.value) if old and not back else ""
            receipts.append(Receipt(notepad, action, new.name, value_text(new.value), was))
        if new and new.pinned != bool(old and old.pinned):
            receipts.append(Receipt(notepad, "pinned" if new.pinned else "unpinned", new.name))
    if len(receipts) <= MAX_RECEIPTS:
        return receipts
    totals = Counter(receipt.action for receipt in receipts)
    return [Receipt(notepad, action, detail=count(n, "note")) for action, n in totals.items()]


def kept_receipts(notepad: str, written: list[Entry], changes: list[Change]) -> list[Receipt]:
    """For the notes that an answer wrote, but that withdrawing or restoring it left alone."""
    notes = {new.name: new for _, new in changes if new}
    changed = {receipt.name for change in changes for receipt in receipts_for(notepad, [change])}
    receipts = []
    for name in dict.fromkeys(entry.name for entry in written if entry.name and not entry.repeat):
        if name in changed:
            continue
        detail = "it stays deleted"
        if note := notes.get(name):
            detail = f"another write ({note.source.author}) stands: {value_text(note.value)}"
        receipts.append(Receipt(notepad, "kept", name, detail))
    return receipts
