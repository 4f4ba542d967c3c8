"""What the index keeps about an entry."""

import re
from typing import TYPE_CHECKING

from mechanician.recall.languages import language_of, stems
from mechanician.recall.words import COMMON, spaced, terms
from mechanician.text import local_day, well_formed

if TYPE_CHECKING:
    from mechanician.recall.index import Entry

MAX_EMBEDDED_CHARACTERS = 1200
# Long answers are most of a chat's text, and are about what the user asked. They get no vector.
LONG_ANSWER_CHARACTERS = 500

ASKS, TELLS_TIME, OPENS_CHAT, STATES_WISH, LONG_ANSWER = 1, 2, 4, 8, 16

_TIME_WORDS = frozenset(
    terms(
        "yesterday today tomorrow tonight ago last next since recently week weekend month year "
        "monday tuesday wednesday thursday friday saturday sunday"
    )
)
_WISH_WORDS = frozenset(
    terms(
        """prefer dislike love hate enjoy favorite avoid refuse averse aversion never always
        despise detest uncomfortable
        allergy allergic intolerant intolerance vegetarian vegan cannot can't don't doesn't"""
    )
)


def analysed(entry: "Entry", order: int) -> tuple[list[str], tuple[object, ...]]:
    """Its terms and stems, and its columns from `length` to `text`."""
    title, text = spaced(entry.title), entry.text
    body = terms(text)
    found = body + terms(title)
    if title != entry.title.replace("_", " "):  # "GitHub" is one word as well as two
        found += terms(entry.title)
    length = 1 + sum(term not in COMMON for term in found)
    language = language_of(text)
    found += [stem for _, stem in stems(f"{text} {title}", [language])]
    if entry.thread:
        thread, position, author = entry.thread, entry.position, terms(entry.author)[:1]
    else:
        # Notes written within one hour stand together, and a note's first word is whom it is about.
        thread, position = entry.created_at[:13], order
        author = body[:1] if text[:1].isupper() else []
    traits = _traits(entry, body)
    place = (position, thread, entry.scope, "".join(author), entry.role)
    meant = None if traits & LONG_ANSWER else _to_embed(title, text)
    return found, (length, traits, *place, local_day(entry.created_at), meant and language, meant)


def _to_embed(title: str, text: str) -> str:
    # A name such as `note17` would only blur the meaning.
    label = " ".join(word for word in re.split(r"[\s-]", title) if word.isalpha())
    meant = f"{label}: {text}" if label and label.lower() != "note" else text
    return well_formed(meant[:MAX_EMBEDDED_CHARACTERS])


def _traits(entry: "Entry", body: list[str]) -> int:
    is_long = entry.continues or len(entry.text) > LONG_ANSWER_CHARACTERS
    holds = {
        ASKS: "?" in entry.text or "？" in entry.text,
        TELLS_TIME: not _TIME_WORDS.isdisjoint(body),
        OPENS_CHAT: bool(entry.thread) and entry.position == 0,
        STATES_WISH: not _WISH_WORDS.isdisjoint(body),
        LONG_ANSWER: entry.role == "assistant" and is_long,
    }
    return sum(trait for trait, held in holds.items() if held)
