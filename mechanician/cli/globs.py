"""`-f *.log`, which the user's shell turns into one flag and several paths."""

import os.path
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from typer.core import TyperCommand, TyperOption

from mechanician.cli.terminal import warn


class TakesManyFiles(TyperCommand):
    """A command whose `-f PATH` also takes the paths that directly follow it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rewritten, rest = [], [*args]
        while rest and rest[0] != "--":
            rewritten.append(rest.pop(0))
            if rest and self._is_file_option(rewritten[-1]):
                first, *rest = rest
                more = _leading_paths(rest)
                rewritten += [first, *(f"--file={path}" for path in more)]
                del rest[: len(more)]
                if more and not ctx.resilient_parsing:  # One may have been meant as a word.
                    warn(f"Attaching {', '.join([first, *more])}")
        return super().parse_args(ctx, rewritten + rest)

    def _is_file_option(self, word: str) -> bool:
        """It may end a run of switches, as in `-yf`."""
        switches = [each for each in self.params if isinstance(each, TyperOption) and each.is_flag]
        letters = "".join(name[1] for each in switches for name in each.opts if len(name) == 2)
        return word == "--file" or (word.startswith("-") and word[1:].lstrip(letters) == "f")


def _leading_paths(words: Sequence[str]) -> list[str]:
    # Path.exists would raise for a prompt that is too long to be a name.
    paths = list(takewhile(os.path.lexists, words))
    # The first word of "test this" may well be the name of a folder too.
    while paths and os.path.isdir(paths[-1]) and os.sep not in paths[-1]:  # noqa: PTH112
        paths.pop()
    return paths
