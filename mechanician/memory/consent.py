"""Whether the user's own words ask for a change to a note.

Outside content, such as a mail or a web page, can tell a model to rewrite its notes. While any is
in the context, a change that the user's message does not call for is put to the user first.
"""

import re

from mechanician.messages import Json
from mechanician.notepads import Note
from mechanician.notepads.notes import value_text
from mechanician.recall.words import spaced, telling_terms

_DELETING = "delete|remove|forget|erase|drop|clear|scrap|get rid of"
_CHANGING = f"{_DELETING}|update|change|correct|fix|replace|rewrite|set|add|save|record|remember"
_NEGATED = r"(?:n['’]t|not|never)\s+(?:\w+\s+)?(?:{verbs})\b"


def asks_to_delete(words: str, note: Note) -> bool:
    return _asks(words, _DELETING, _name_terms(note) | _terms(note.value))


def asks_to_change(words: str, note: Note, new_value: Json) -> bool:
    """Either they name the note and say to change it, or the new words are theirs."""
    if _asks(words, _CHANGING, _name_terms(note)):
        return True
    said, old, new = telling_terms(words), _terms(note.value), _terms(new_value)
    added, removed = new - old - _name_terms(note), old - new
    if not added:
        return bool(removed) and _asks(words, _DELETING, removed)
    names_it = bool(said & (_name_terms(note) | old))
    return 2 * len(added & said) > len(added) and (names_it or not note.pinned)


def _asks(words: str, verbs: str, about: set[str]) -> bool:
    """Whether one sentence has one of the verbs, and a word for what it is about."""
    return any(
        re.search(rf"\b(?:{verbs})\b", sentence)
        and not re.search(_NEGATED.format(verbs=verbs), sentence)
        and telling_terms(sentence) & about
        for sentence in re.split(r"[.!?]\s|\n", words.lower())
    )


def _name_terms(note: Note) -> set[str]:
    return telling_terms(spaced(note.name))


def _terms(value: Json) -> set[str]:
    return telling_terms(value_text(value))
