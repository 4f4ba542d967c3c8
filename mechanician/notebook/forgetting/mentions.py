"""Finds a note's text wherever it was repeated, in time that grows only with the text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mechanician.messages import Json
from mechanician.recall.words import COMMON, UNSPACED, fold
from mechanician.text import one_line

GONE = "[forgotten]"
MAX_PHRASE_WORDS = 40  # A longer line is looked for in pieces.

_EVERYDAY = COMMON | {"true", "false", "null", "none", "yes", "okay", "forgotten"}
# Text may be JSON, with `\n` between words and `\u00eb` in them. Scripts without spaces go by
# the character.
_WORD = re.compile(
    rf"\\+[nrt]|([{UNSPACED}]|\\+u(?:0e|[3-9a-d]\w)[0-9a-f]{{2}}"
    rf"|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963]|\\+u[01][0-9a-f]{{3}})+)"
)


@dataclass(frozen=True)
class Mention:
    text: str
    context: str  # with the words around it
    is_sure: bool  # false for what could be a coincidence, such as one word of a list


Approves = Callable[[Mention], bool]


@dataclass(slots=True)
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    is_sure: bool | None = None  # None unless a phrase ends here


class Mentions:
    """Phrases, matched word by word whatever their case, accents and punctuation."""

    def __init__(self) -> None:
        self._root = _Node()

    def add_value(self, value: Json) -> None:
        """Each line of each text in a value, and any code in it, such as a key or a long number."""
        lines = [line for leaf in leaves(value) for line in leaf.splitlines() if line.strip()]
        is_list = len(lines) > 1 or any(re.search("[,;] ", line) for line in lines)
        for line in lines:
            self.add(line, is_sure=not is_list or " " in line.strip() or _is_long_code(line))
            for word in (each.strip(".,;:!?()[]{}<>\"'`") for each in line.split()):
                if _is_code(word):
                    self.add(word, is_sure=not is_list or _is_long_code(word))

    def add(self, phrase: str, is_sure: bool = True) -> bool:
        """Returns False if it is too short or too common to look for."""
        words = [word for word, _ in _words(phrase)]
        if not _is_telling(words):
            return False
        for start in range(0, len(words), MAX_PHRASE_WORDS):
            node = self._root
            for word in words[max(min(start, len(words) - MAX_PHRASE_WORDS), 0) :][
                :MAX_PHRASE_WORDS
            ]:
                node = node.following.setdefault(word, _Node())
            node.is_sure = node.is_sure or is_sure
        return True

    def found_in(self, text: str) -> list[Mention]:
        return [mention for mention, _, _ in self._find(text)]

    def erased(self, text: str, approves: Approves = lambda mention: True) -> str:
        parts, position = [], 0
        for mention, start, end in self._find(text):
            if approves(mention):
                parts += [text[position:start], GONE] if start >= position else []
                position = end
        return "".join([*parts, text[position:]])

    def _find(self, text: str) -> Iterator[tuple[Mention, int, int]]:
        is_plain = text.isascii() and "\\" not in text
        if is_plain and self._root.following.keys().isdisjoint(
            re.findall("[a-z0-9]+", text.lower())
        ):
            return
        words, covered = list(_words(text)), 0
        for first in range(len(words)):
            last, is_sure = self._longest(words, first)
            if last > covered:
                covered, start, end = last, words[first][1].start(), words[last - 1][1].end()
                context = one_line(text[max(start - 30, 0) : end + 30], 100)
                yield Mention(text[start:end], context, is_sure), start, end

    def _longest(self, words: list[tuple[str, re.Match[str]]], first: int) -> tuple[int, bool]:
        """Where the longest phrase that starts at this word ends; 0 if none does."""
        node, found = self._root, (0, False)
        for position in range(first, len(words)):
            if not (following := node.following.get(words[position][0])):
                break
            node = following
            if node.is_sure is not None:
                found = position + 1, node.is_sure or found[1]
        return found


def leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield str(value)


def parsed(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def edited_arguments(text: str, edit: Callable[[str], str]) -> str:
    """A call's arguments with each text in them edited. They stay valid JSON."""
    arguments = parsed(text)
    if arguments is None:
        return text if edit(text) == text else "{}"
    edited = _edited_json(arguments, edit)
    return text if edited == arguments else json.dumps(edited, ensure_ascii=False)


def _edited_json(value: Json, edit: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {edit(key): _edited_json(each, edit) for key, each in value.items()}
    if isinstance(value, list):
        return [_edited_json(each, edit) for each in value]
    edited = edit(str(value))
    return value if edited == str(value) else edited


def _words(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for match in _WORD.finditer(text):
        if word := match[1]:
            if "\\" in word:
                word = re.sub(r"\\+u(\w{4})", lambda escape: chr(int(escape[1], 16)), word)
            yield fold(word), match


def _is_telling(words: list[str]) -> bool:
    letters = "".join(words)
    return len(letters) >= (3 if letters.isascii() else 2) and not set(words) <= _EVERYDAY


def _is_code(word: str) -> bool:
    if not word.isascii() or re.fullmatch(r"\d{4}-\d\d-\d\d|(19|20)\d\d|[\d:.,]+[a-z]{1,3}", word):
        return False  # dates, years and quantities
    return sum(map(str.isdigit, word)) >= 4 or _is_long_code(word)


def _is_long_code(word: str) -> bool:
    return len(word) >= 7 and re.search(r"[\d@]", word) is not None
