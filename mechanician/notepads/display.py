"""Notes in words, for people."""

from datetime import date

from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.notes import Item, Note, value_text


def marks(note: Note) -> str:
    """Such as "lasting, until 2027-03-01"."""
    days = (f"{word} {day}" for word, day in (("due", note.due), ("until", note.until)) if day)
    return ", ".join([*(["lasting"] if note.lasting else []), *days])


def about(note: Note) -> str:
    return ", ".join(filter(None, [marks(note), "past" if note.is_past else ""]))


def plain_text(note: Note) -> str:
    return "; ".join(note.value) or "(all done)" if note.items else value_text(note.value)


def item_line(item: Item) -> str:
    done = f"done {item.done_on}" if item.done_on else ""
    days = filter(None, [item.added, f"due {item.due}" if item.due else "", done])
    return f"[{'x' if item.done else ' '}] {' '.join(item.text.split())}  ({', '.join(days)})"


def change_text(entry: Entry) -> str:
    """What a `set` or an `edit` wrote."""
    if entry.action is not Action.EDIT:
        return value_text(entry.value)
    edit = entry.value
    parts = [f"{key} {', '.join(edit[key])}" for key in ("add", "done", "remove") if key in edit]
    return "; ".join([*parts, *([f"{edit['old']} → {edit['new']}"] if "old" in edit else [])])


def when(day: str) -> str:
    days = (date.fromisoformat(day) - date.today()).days
    if -1 <= days <= 1:
        return ("yesterday", "today", "tomorrow")[days + 1]
    return f"in {days:,} days" if days > 0 else f"{-days:,} days ago"
