"""What the model's tools read: notes, a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from heapq import merge
from itertools import islice
from typing import NamedTuple

from mechanician.connectors.flatten import fact_line, quoted
from mechanician.errors import ToolError
from mechanician.memory.facts import cut, with_items
from mechanician.memory.notepads import OpenNotepads
from mechanician.messages import Fact, NoteRef
from mechanician.notepads import Item, Note, NotepadStore
from mechanician.notepads.notes import is_list, value_text
from mechanician.notepads.reader import Found
from mechanician.text import count, local_day, one_line

NOTES_ON_A_PAGE = 50
LISTED_CHARACTERS = 600  # of each note on a page
PAGE_CHARACTERS = 12_000  # of one list
MAX_EARLIER_VALUES = 10


class Line(NamedTuple):
    """One line of a result. Forgetting needs to know which note it shows."""

    text: str
    note: NoteRef | None = None


def line(store: NotepadStore, note: Note, fact: Fact) -> Line:
    seen = "" if fact.is_cut else note.version
    return Line(fact_line(fact), NoteRef(note.name, store.name, version=seen))


def found_lines(
    notepads: OpenNotepads, found: Sequence[tuple[NotepadStore, Found]], characters: int
) -> list[Line]:
    return [
        line(store, each.note, cut(notepads.fact_of_found(store, store.whole(each)), characters))
        for store, each in found
    ]


def note_lines(
    notepads: OpenNotepads, store: NotepadStore, note: Note, page: int = 1
) -> list[Line]:
    """A fact with its earlier values, or a list's open items and then those that are done."""
    fact, about = notepads.fact(store, note), NoteRef(note.name, store.name)
    if is_list(note.value):
        pages = list(_pages(note.items)) or [[]]
        if page > len(pages):
            raise ToolError(f"That list has only {count(len(pages), 'page')}.")
        shown = pages[page - 1]
        is_whole = page == 1 and sum(not item.done for item in shown) == len(note.value)
        bare = replace(notepads.fact(store, replace(note, items=())), is_cut=not is_whole)
        last = [Line(f"Page {page} of {len(pages)}; the first has the newest.")] * (len(pages) > 1)
        return [line(store, note, with_items(bare, shown)), *last]
    entries = store.earlier_values(note.name, MAX_EARLIER_VALUES)
    versions = store.get_versions(entry.id for entry in entries).values()
    earlier = (
        f"  Earlier, from {local_day(each.updated_at)}: {quoted(_shortened(each))}"
        for each in versions
    )
    return [line(store, note, fact), *(Line(text, about) for text in earlier)]


def listed(
    notepads: OpenNotepads,
    stores: Sequence[NotepadStore],
    by_due: bool,
    days: tuple[str, str],
    page: int,
) -> list[Line]:
    """`days` are the first and the last; either may be empty."""
    wanted = page * NOTES_ON_A_PAGE
    found = [
        (store, each)
        for store in stores
        for each in islice((_by_due if by_due else _by_written)(store, *days), wanted + 1)
    ]
    if by_due:
        found.sort(key=lambda pair: pair[1].due or "")
    else:
        found.sort(key=lambda pair: _written(pair[1]), reverse=True)
    lines = found_lines(notepads, found[wanted - NOTES_ON_A_PAGE : wanted], LISTED_CHARACTERS)
    if len(found) > wanted:
        lines.append(Line(f"There are more on page {page + 1}."))
    return lines


def _by_due(store: NotepadStore, first: str, last: str) -> Iterator[Found]:
    return iter(store.due(first, last or "9999"))


def _by_written(store: NotepadStore, first: str, last: str) -> Iterator[Found]:
    """Within a range of days, a list counts by the items that it gained then."""
    order = "ORDER BY updated DESC, position DESC"
    if not (first or last):
        return map(Found, store.select(order, items=False))
    start, end = _moment(first, time.min), _moment(last or "9999", time.max)
    facts = store.select(f"WHERE NOT is_list AND updated BETWEEN ? AND ? {order}", start, end)
    return merge(map(Found, facts), store.added(first, last or "9999"), key=_written, reverse=True)


def _moment(day: str, at: time) -> float:
    day = min(max(day, "1970-01-02"), "2999-12-31")  # as far as every system's clock goes
    return datetime.combine(datetime.fromisoformat(day), at).timestamp()


def _written(found: Found) -> str:
    return found.item.added if found.item else local_day(found.note.updated_at)


def _pages(items: Sequence[Item]) -> Iterator[list[Item]]:
    page: list[Item] = []
    room = PAGE_CHARACTERS
    for item in _open_first(items[::-1]):
        size = len(item.text) + 40  # with its dates
        if page and size > room:
            yield _open_first(page[::-1])
            page, room = [], PAGE_CHARACTERS
        page.append(item)
        room -= size
    if page:
        yield _open_first(page[::-1])


def _open_first(items: Sequence[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.done)


def _shortened(note: Note) -> object:
    text = value_text(note.value)
    return note.value if len(text) <= LISTED_CHARACTERS else one_line(text, LISTED_CHARACTERS)
