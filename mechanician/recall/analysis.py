"""What the index keeps about an entry, besides its terms."""

import re
from typing import TYPE_CHECKING

from mechanician.recall.words import COMMON, spaced, terms
from mechanician.text import local_day, well_formed

if TYPE_CHECKING:
    from mechanician.recall.index import Entry

MAX_EMBEDDED_CHARACTERS = 1200

ASKS, ENDS_ASKING, TELLS_TIME, NAMES_THINGS = 1, 2, 4, 8

_TIME_WORDS = frozenset(
    terms(
        "yesterday today tomorrow tonight ago last next since recently week weekend month year "
        "monday tuesday wednesday thursday friday saturday sunday"
    )
)


def analysed(entry: "Entry", order: int) -> tuple[list[str], tuple[object, ...]]:
    """Its terms, and its columns from `length` to `text`."""
    title, text = spaced(entry.title), entry.text
    body = terms(text)
    found = (
        body + terms(title) + (terms(entry.title) if title != entry.title.replace("_", " ") else [])
    )
    # Notes written within one hour stand together, and a note's first word is whom it is about.
    thread, position = (
        (entry.thread, entry.position) if entry.thread else (entry.created_at[:13], order)
    )
    if entry.thread:
        author = terms(entry.author)[:1]
    elif text[:1].isupper():
        author = body[:1]
    else:
        author = []
    # A name such as `note17` would only blur the meaning.
    label = " ".join(word for word in re.split(r"[\s-]", title) if word.isalpha())
    meant = f"{label}: {text}" if label and label.lower() != "note" else text
    length = 1 + sum(term not in COMMON for term in found)
    day = local_day(entry.created_at)
    place = (position, thread, entry.scope, "".join(author), entry.role, day)
    traits = _traits(text, body)
    return found, (length, traits, *place, well_formed(meant[:MAX_EMBEDDED_CHARACTERS]))


def _traits(text: str, body: list[str]) -> int:
    traits = 0
    if "?" in text or "？" in text:
        traits |= ASKS
    if text.rstrip().endswith(("?", "？")):
        traits |= ENDS_ASKING
    if not _TIME_WORDS.isdisjoint(body):
        traits |= TELLS_TIME
    if re.search(r"[a-z] [\"']?[A-Z]\w", text):
        traits |= NAMES_THINGS
    return traits
