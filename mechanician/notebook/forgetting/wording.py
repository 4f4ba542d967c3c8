"""Whether a sentence says what a note says, and which sentences a note came from."""

import re
from collections.abc import Callable, Iterable, Iterator, Set

from mechanician.messages import Json
from mechanician.notebook.forgetting.mentions import GONE, leaves
from mechanician.recall.words import spaced, telling_terms

MAX_GIST_TERMS = 12  # One sentence would hardly hold half of more.
SHORT_MESSAGE_SENTENCES = 3

_SENTENCE = re.compile(r"(?=\S)(?:[^.!?。！？\n]|[.!?](?=\S))++[.!?。！？]*")
_CLAUSE_BREAK = re.compile(r"[,;:，；] ?| (?:and|but|so|because) ")
# As in "since you have", "your" and their like; not the "you can" of any advice.
_ABOUT_THE_USER = (
    r"(?i)\byour\b|\byou(?:['’](?:re|ve)| (?:are|were|have|had|live|take|said|told))\b|[你您]"
)
# Words with which a user asks for a note, and a model confirms it.
_ABOUT_NOTING = telling_terms(
    "remember note noted save keep mind forget delete remove please thanks yes ok okay sure user "
    "true false none forgotten"
)


def content_terms(text: str) -> set[str]:
    return telling_terms(text) - _ABOUT_NOTING


def value_terms(value: Json) -> set[str]:
    return content_terms(" ".join(leaves(value)))


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def without_sentences(text: str, goes: Callable[[str], bool]) -> str:
    return _SENTENCE.sub(lambda match: GONE if goes(match[0]) else match[0], text)


def holds_most(terms: Set[str], of: Set[str]) -> bool:
    return 2 * len(terms & of) > len(of)


class Gists:
    """Ways of putting one fact, each as its few telling words."""

    def __init__(self, inherited: "Gists | None" = None) -> None:
        self._inherited = inherited
        self._by_term: dict[str, set[frozenset[str]]] = {}
        self._names: set[str] = set(inherited._names if inherited else ())  # Each gives it away.

    def add_value(self, value: Json) -> None:
        for part in (value, *leaves(value)) if isinstance(value, list) else (value,):
            self.add(value_terms(part))
        for leaf in leaves(value):  # Any word may have a capital at the start.
            self._names |= content_terms(" ".join(re.findall(r"(?<=\w )[A-Z]\w{2,}", leaf)))

    def add_said(self, said: Iterable[str]) -> None:
        for clause in clauses(said):
            self.add(content_terms(clause))

    def add(self, terms: Set[str]) -> None:
        for term in terms if len(terms) <= MAX_GIST_TERMS else ():
            self._by_term.setdefault(term, set()).add(frozenset(terms))

    def are_in(self, sentence: str) -> bool:
        terms = content_terms(sentence)
        return bool(terms & self._names) or any(holds_most(terms, g) for g in self._with(terms))

    def are_told_by(self, sentence: str, known_anyway: Set[str]) -> bool:
        """Whether a model's sentence is sure to stem from the fact, and is no coincidence.

        One word is enough in a sentence about the user. `known_anyway` are words that they gave.
        """
        terms = content_terms(sentence)
        new = terms - known_anyway
        if new & self._names:
            return True
        is_about_user = re.search(_ABOUT_THE_USER, sentence) is not None
        return any(
            is_about_user or (len(gist) > 1 and holds_most(new, gist - known_anyway))
            for gist in self._with(new)
        )

    def share_a_word_with(self, text: str, known_anyway: Set[str] = frozenset()) -> bool:
        return any(self._with(content_terms(text) - known_anyway))

    def _with(self, terms: Set[str]) -> Iterator[frozenset[str]]:
        for term in terms:
            yield from self._by_term.get(term, ())
        if self._inherited:
            yield from self._inherited._with(terms)


def clauses(said: Iterable[str]) -> list[str]:
    """Those that state something, or all if there are only questions."""
    found = [clause for sentence in said for clause in _CLAUSE_BREAK.split(sentence)]
    return [clause for clause in found if not clause.endswith(("?", "？"))] or found


def grounds(value: Json, text: str) -> list[str]:
    """The sentences that a value was taken from. None of them, if it is mostly in other words."""
    wanted = value_terms(value)
    if not holds_most(content_terms(text), wanted):
        return []
    found = {sentence: content_terms(sentence) & wanted for sentence in sentences(text)}
    # Where one sentence has it all, another that shares a word is about something else.
    whole = [sentence for sentence, shared in found.items() if shared == wanted]
    return whole or [sentence for sentence, shared in found.items() if shared]


def sharing(terms: Set[str], text: str, least: int = 1) -> list[str]:
    return [each for each in sentences(text) if len(content_terms(each) & terms) >= least]


def likely_grounds(terms: Set[str], text: str, other_notes: Iterable[Json]) -> list[str]:
    """For a note in other words than the message: the sentences that it may have come from."""
    known = content_terms(spaced(" ".join(leaves(list(other_notes)))))

    def is_explained(sentence: str) -> bool:
        own = content_terms(sentence)
        return bool(own & known) and len(own - known) <= 1

    rest = [each for each in sentences(text) if not is_explained(each)] or sentences(text)
    if len(rest) <= SHORT_MESSAGE_SENTENCES:
        return rest
    personal = [each for each in rest if re.search(r"\bI\b", each)]
    return sharing(terms, "\n".join(rest)) or personal
