"""Finds a note's text wherever it was repeated, without mistaking everyday words for it."""

import json
import re
import unicodedata
from collections.abc import Iterator

from mechanician.messages import Json
from mechanician.recall.words import COMMON
from mechanician.text import one_line

GONE = "[forgotten]"
MAX_PHRASE_WORDS = 40  # A longer line is looked for in pieces.

_EVERYDAY = COMMON | {"true", "false", "null", "none", "yes", "okay", "forgotten"}
_UNMISTAKABLE = 12  # characters; a shorter phrase counts only as whole words
_SPACE = r"(?:\s|\\+[nrt])+"
# Only scripts with spaces have word boundaries. In JSON text, a word may follow `\n`.
_LETTER = "[0-9A-Za-z\u00c0-\u058f]"


class Mentions:
    """`found` counts the mentions erased so far, and `example` shows the last."""

    def __init__(self, name: str, values: list[Json]) -> None:
        self.values = values
        self.found, self.example = 0, ""
        phrases = {phrase for value in values for phrase in _phrases(value)}
        if "_" in name:  # A name like `home` is an everyday word; one like `home_town` is not.
            phrases.add(name)
        # Any JSON that holds the name or a phrase holds one of these, however it is escaped.
        self.clues = {_clue(text) for text in (name, *phrases)}
        spellings = {each for phrase in phrases for each in _spellings(phrase)}
        self._patterns = [
            (_clue(each), _pattern(each)) for each in sorted(spellings, key=len, reverse=True)
        ]

    def erased(self, text: str) -> str:
        lowered = text.lower()
        for clue, pattern in self._patterns:
            if clue in lowered:
                text = re.sub(pattern, self._replacement, text)
        return text

    def erased_json(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.erased(key): self.erased_json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.erased_json(each) for each in value]
        erased = self.erased(str(value))
        return value if erased == str(value) else erased

    def erased_arguments(self, text: str) -> str:
        """A call's arguments, which stay valid JSON."""
        arguments = parsed(text)
        if arguments is None:
            return text if self.erased(text) == text else "{}"
        erased = self.erased_json(arguments)
        return text if erased == arguments else json.dumps(erased, ensure_ascii=False)

    def _replacement(self, match: re.Match[str]) -> str:
        self.found += 1
        self.example = one_line(match.string[max(match.start() - 30, 0) : match.end() + 30], 80)
        return GONE


def parsed(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _phrases(value: Json) -> Iterator[str]:
    """Each line of each text in a value, and any code in it, such as a key or a long number."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _phrases(each)
        return
    for line in str(value).splitlines():
        words = line.split()
        for start in range(0, len(words), MAX_PHRASE_WORDS):
            piece = words[max(min(start, len(words) - MAX_PHRASE_WORDS), 0) :][:MAX_PHRASE_WORDS]
            yield from filter(_is_telling, [" ".join(piece).rstrip(".!。")])
        codes = (word.strip(".,;:!?()[]{}<>\"'`") for word in words)
        yield from (code for code in codes if _is_code(code))


def _is_telling(phrase: str) -> bool:
    if phrase.isascii() and sum(map(str.isalnum, phrase)) < 3:
        return False
    return len(phrase) > 1 and not set(phrase.lower().split()) <= _EVERYDAY


def _is_code(word: str) -> bool:
    if not word.isascii() or re.fullmatch(r"\d{4}-\d\d-\d\d|(19|20)\d\d|[\d:.,]+[a-z]{1,3}", word):
        return False  # dates, years and quantities
    digits = sum(map(str.isdigit, word))
    return digits >= 4 or (len(word) >= 7 and (digits > 0 or "@" in word))


def _spellings(phrase: str) -> set[str]:
    """As it is, and as it stands inside JSON text."""
    forms = {phrase, *(unicodedata.normalize(form, phrase) for form in ("NFC", "NFD"))}
    escaped = {json.dumps(each, ensure_ascii=a)[1:-1] for each in forms for a in (False, True)}
    return forms | escaped | {each.replace("</", "<\\/") for each in escaped}


def _pattern(phrase: str) -> str:
    body = _SPACE.join(map(re.escape, phrase.split()))
    if len(phrase) >= _UNMISTAKABLE:
        return f"(?i){body}"
    before = rf"(?:(?<!{_LETTER})|(?<=\\[nrt]))" if re.match(_LETTER, phrase) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return f"(?i){before}{body}{after}"


def _clue(text: str) -> str:
    plain = re.sub(r"\\u\w{4}|\\.", " ", text).lower()
    return str(max(re.findall("[a-z0-9]+", plain), key=len, default=""))
