"""Renders Markdown as it arrives. A finished line is rendered once and never touched again."""

import re

from rich.cells import chop_cells

from mechanician.fences import fence_after, language_of
from mechanician.shell.highlight import Highlighter
from mechanician.shell.prose import line_rows, table_rows
from mechanician.shell.screen import DIM, Screen
from mechanician.text import printable

MAX_TABLE_LINES = 500  # A longer table is laid out in parts.
MAX_PROSE_LINE = 4000  # A longer line is broken at a space, so that it shows before it ends.

# Parsing takes 200 times a line's size in memory.
_PROSE_PART = re.compile(rf".{{1,{MAX_PROSE_LINE}}}(?:$|(?<= ))|.{{{MAX_PROSE_LINE}}}")


class MarkdownStream:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._line = ""  # still arriving
        self._table: list[str] = []
        self._fence = ""
        self._code: list[str] = []
        self._highlighter = Highlighter("", screen)

    def feed(self, text: str) -> list[str]:
        """The rows that this text completes."""
        width = self._width
        *lines, self._line = (self._line + printable(text)).split("\n")
        rows = [row for line in lines for row in self._rows(line, width)]
        if len(self._line) > MAX_PROSE_LINE and not self._fence:
            head, _, tail = self._line.rpartition(" ")
            rows += self._rows(head or tail, width)
            self._line = tail if head else ""
        return rows + self._code_rows()

    def finish(self) -> list[str]:
        rows = self.feed("\n" if self._line else "") + self._table_rows(self._width)
        self._fence = ""
        return rows

    def preview(self) -> list[str]:
        """The unfinished rest, within the height of the screen."""
        width, height = self._width, max(self._screen.size.lines - 3, 1)
        line = self._line[-width * height :].expandtabs(4)
        if self._fence or self._table:
            lines = filter(None, [*self._table[-height:], line])
            style = "" if self._fence else DIM
            rows = [self._screen.paint(r, style) for each in lines for r in chop_cells(each, width)]
        else:
            rows = line_rows(line, self._screen, width) if line else []
        return rows[-height:]

    @property
    def _width(self) -> int:
        return max(self._screen.size.columns - 1, 4)

    def _rows(self, line: str, width: int) -> list[str]:
        if self._fence:
            if fence_after(line, self._fence, any_indent=True):
                self._code.append(line)
                return []
            self._fence = ""
            return [*self._code_rows(), self._screen.paint(line, DIM)]
        if line.lstrip().startswith("|"):
            self._table.append(line.expandtabs(4))
            if len(self._table) < MAX_TABLE_LINES:
                return []
            header, rows = self._table[:2], self._table_rows(width)
            self._table = header if "---" in header[1] else []
            return rows
        rows = self._table_rows(width)
        if fence := fence_after(line, any_indent=True):
            self._fence, self._highlighter = fence, Highlighter(language_of(line), self._screen)
            return [*rows, self._screen.paint(line, DIM)]
        for part in _PROSE_PART.findall(line.expandtabs(4)) or [""]:
            rows += line_rows(part, self._screen, width)
        return rows

    def _code_rows(self) -> list[str]:
        # Code is neither wrapped nor padded, so that it can be copied as it is.
        lines, self._code = self._code, []
        return self._highlighter.rows(lines)

    def _table_rows(self, width: int) -> list[str]:
        lines, self._table = self._table, []
        return table_rows(lines, self._screen, width)
