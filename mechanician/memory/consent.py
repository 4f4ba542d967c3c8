"""Whether the user's own words ask for a change to a note.

Outside content, such as a mail or a web page, can tell a model to rewrite its notes. While any is
in the context, a change that the user's message does not call for is put to the user first.
"""

import re

from mechanician.messages import Json, JsonObject
from mechanician.notepads import Note
from mechanician.notepads.notes import is_list, value_text
from mechanician.recall.words import spaced, telling_terms

# An order starts its sentence. Its object is group 1.
_ORDER_TO_DELETE = (
    r"(?:(?:please|now|also|and|ok|(?:can|could|would) you|you can),? )*"
    r"(?:delete|remove|forget|erase|drop|clear|scrap|get rid of|tick off|cross off) (.*)"
)


def asks_to_delete(words: str, note: Note) -> bool:
    """The object must be the user's own, as in "my address", and not "the marketing language"."""
    about = _name_terms(note) | _terms(note.value)
    for target in _to_delete(words):
        is_theirs = re.search(r"(?i)\b(my|our|I|notes?)\b", target) or _terms(target) <= about
        if is_theirs and _terms(target) & about:
            return True
    return False


def asks_to_write(words: str, note: Note | None, value: list[Json], traits: JsonObject) -> bool:
    """`value` has what the call would write. A new note replaces nothing, unless it is to last."""
    if not note:
        return not traits.get("lasting") or _are_theirs(_terms(value), words)
    names_it = bool(telling_terms(words) & (_name_terms(note) | _terms(note.value)))
    # A trait can take a note out of view, or keep it there for good.
    is_marked = any((each or None) != (getattr(note, key) or None) for key, each in traits.items())
    if is_marked and not names_it and (value == [note.value] or _is_guarded(note)):
        return False
    return value == [note.value] or _asks_to_change(words, note, note.value, value)


def asks_to_edit(words: str, note: Note, edit: JsonObject) -> bool:
    """Adding to a list is like a new note. An item that goes must be one that they mention."""
    stated = telling_terms(
        " ".join(s for s in _sentences(words) if not s.endswith("?") or _to_delete(s))
    )
    moved = (
        [each for each in edit.get("add", ()) if edit.get("due") and each in note.value]
        if is_list(note.value)
        else []
    )
    if not all(_terms(each) & stated for each in (*edit.get("done", ()), *moved)):
        return False
    ordered = _terms(_to_delete(words))
    if not all(_terms(each) & ordered for each in edit.get("remove", ())):
        return False
    if edit.get("old") and not _asks_to_change(words, note, edit["old"], edit.get("new", "")):
        return False
    is_free = is_list(note.value) and not _is_guarded(note)
    return is_free or not edit.get("add") or _asks_to_change(words, note, "", edit["add"])


def _asks_to_change(words: str, note: Note, old_value: Json, new_value: Json) -> bool:
    """What is new must be in their words, and what only goes they must have asked to delete."""
    old, new = _terms(old_value), _terms(new_value)
    added, removed = new - old - _name_terms(note), old - new
    if not added:
        return any(_terms(target) & removed for target in _to_delete(words))
    names_it = bool(telling_terms(words) & (_name_terms(note) | _terms(note.value)))
    return _are_theirs(added, words) and (names_it or not note.pinned)


def _is_guarded(note: Note) -> bool:
    return note.pinned or note.lasting


def _are_theirs(terms: set[str], words: str) -> bool:
    """Most of them, and every number, since a model rewords but has no need to invent."""
    others = terms - telling_terms(words)
    return 2 * len(others) < len(terms) and not any(re.search(r"\d", each) for each in others)


def _to_delete(words: str) -> list[str]:
    orders = (re.match(_ORDER_TO_DELETE, each, re.IGNORECASE) for each in _sentences(words))
    return [order[1] for order in orders if order]


def _sentences(words: str) -> list[str]:
    return [each.strip() for each in re.split(r"(?<=[.!?;])\s|\n", words)]


def _name_terms(note: Note) -> set[str]:
    return telling_terms(spaced(note.name))


def _terms(value: Json) -> set[str]:
    return telling_terms(value_text(value))
