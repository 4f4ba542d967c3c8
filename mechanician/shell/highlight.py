"""Colours a code block a few lines at a time, in time linear in its length."""

from functools import cache
from typing import Any

from mechanician.shell.screen import Screen

MAX_CARRIED_LINES = 60
# Some lexers are quadratic, on a minified line or on brackets that never close.
MAX_COLOURED_LINE = 2000
LINES_AT_ONCE = 100

_COLOURS = {
    "Comment": "2",
    "Keyword": "35",
    "Operator.Word": "35",
    "Literal.String": "32",
    "Literal.Number": "33",
    "Name.Builtin": "36",
    "Name.Decorator": "36",
    "Name.Attribute": "36",
    "Name.Function": "34",
    "Name.Class": "34",
    "Name.Tag": "34",
    "Generic.Inserted": "32",
    "Generic.Deleted": "31",
}


class Highlighter:
    def __init__(self, language: str, screen: Screen) -> None:
        self._screen = screen
        self._lexer = _lexer(language.lower()) if screen.colour and language else None
        self._carried: list[str] = []  # printed lines of a string or comment that is still open

    def rows(self, lines: list[str]) -> list[str]:
        parts = (lines[at : at + LINES_AT_ONCE] for at in range(0, len(lines), LINES_AT_ONCE))
        return [row for part in parts for row in self._rows(part)]

    def _rows(self, lines: list[str]) -> list[str]:
        if self._lexer is None or max(map(len, lines)) > MAX_COLOURED_LINE:
            return [self._screen.paint(line) for line in lines]
        source = self._carried + lines
        rows, row, settled = [], "", 0
        for _, kind, text in self._lexer.get_tokens_unprocessed("\n".join(source) + "\n"):
            colour = _colour(kind)
            *ended, rest = text.split("\n")
            for piece in ended:
                rows.append(row + self._screen.paint(piece, colour))
                row = ""
                settled = settled if colour else len(rows)
            row += self._screen.paint(rest, colour) if rest else ""
        carried = source[settled:]
        self._carried = carried if len(carried) <= MAX_CARRIED_LINES else []
        return rows[len(source) - len(lines) :]


@cache
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@cache
def _colour(kind: Any) -> str:
    return _COLOURS.get(".".join(kind)) or (_colour(kind.parent) if kind.parent else "")
