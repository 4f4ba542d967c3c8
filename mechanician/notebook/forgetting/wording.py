"""Whether a sentence says what a note says, and which sentences a note came from."""

import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field

from mechanician.messages import Json
from mechanician.notebook.forgetting.mentions import GONE, leaves
from mechanician.recall.words import spaced, telling_terms

MAX_GIST_TERMS = 12  # One sentence would hardly hold half of more.

_SENTENCE = re.compile(r"(?=\S)(?:[^.!?。！？\n]|[.!?](?=\S))++[.!?。！？]*")
_CLAUSE_BREAK = re.compile(r"[,;:，；] ?| (?:and|but|so|because) ")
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


@dataclass
class Gists:
    """Ways of putting one fact, each as its few telling words."""

    sets: set[frozenset[str]] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # Each gives the fact away by itself.

    def add_value(self, value: Json) -> None:
        self.add(value_terms(value))
        for leaf in leaves(value):
            words = re.findall(r"\w{3,}", leaf)
            # Any word may have a capital at the start of a sentence.
            named = words if len(words) == 1 else re.findall(r"(?<=[\w,] )[A-Z]\w{2,}", leaf)
            self.names |= content_terms(" ".join(w for w in named if not w.islower()))

    def add_said(self, said: Iterable[str]) -> None:
        for clause in clauses(said):
            self.add(content_terms(clause))

    def add(self, terms: Set[str]) -> None:
        if 0 < len(terms) <= MAX_GIST_TERMS:
            self.sets.add(frozenset(terms))

    def copy(self) -> "Gists":
        return Gists(set(self.sets), set(self.names))

    def are_in(self, sentence: str, known_anyway: Set[str] = frozenset()) -> bool:
        """`known_anyway` has the terms that the writer had from elsewhere."""
        terms = content_terms(sentence)
        new = terms - known_anyway
        return bool(new & self.names) or any(
            new & gist and holds_most(terms, gist) for gist in self.sets
        )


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


def unexplained(text: str, other_notes: Iterable[Json]) -> list[str]:
    """The sentences that other notes from the same message do not account for."""
    known = content_terms(spaced(" ".join(leaves(list(other_notes)))))

    def is_explained(sentence: str) -> bool:
        terms = content_terms(sentence)
        return bool(terms & known) and len(terms - known) <= 1

    return [each for each in sentences(text) if not is_explained(each)] or sentences(text)
