"""What tools that run elsewhere share: their options, and choosing among them."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from mechanician.errors import InputError
from mechanician.messages import JsonObject
from mechanician.text import one_line

MAX_TOOLS = 120  # in one set; providers take 128 in all
MAX_INSTRUCTION_CHARACTERS = 20_000
MAX_DESCRIPTION_CHARACTERS = 4_000

_KINDS = {str: "text", list: "a list", dict: "a table", int: "a number", float: "a number"}


def check_options(options: JsonObject, kinds: Mapping[str, tuple[Any, ...]], source: str) -> None:
    for name, value in options.items():
        if name in kinds and type(value) not in kinds[name]:
            raise InputError(f"{source}: {name} must be {_KINDS[kinds[name][0]]}.")
    if not 0 < options.get("timeout", 1) <= 86_400:
        raise InputError(f"{source}: timeout must be a number of seconds, up to a day.")


def select(labels: list[list[str]], patterns: list[str], option: str, source: str) -> list[int]:
    """The positions of the tools that have a label, such as a name, that fits a pattern."""
    chosen = set() if patterns else set(range(len(labels)))
    for pattern in patterns:
        wanted = str(pattern).strip().lower()
        found = {n for n, own in enumerate(labels) for x in own if fnmatchcase(x.lower(), wanted)}
        if not found:
            names = one_line(", ".join(own[0] for own in labels), 500)
            raise InputError(f"{source}: nothing matches {pattern!r}. Its {option} are: {names}")
        chosen |= found
    if len(chosen) > MAX_TOOLS:
        raise InputError(
            f"{source}: {len(chosen):,} {option} are over the limit of {MAX_TOOLS}. "
            f"Choose some with the option `{option}`."
        )
    return sorted(chosen)


def unused_name(name: str, taken: Iterable[str]) -> str:
    names, candidate, number = set(taken), name, 1
    while candidate in names:
        number += 1
        candidate = f"{name[:58]}_{number}"
    return candidate
