"""One line or table of Markdown as rows of the terminal."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len, chop_cells

from mechanician.shell.screen import BOLD, CYAN, DIM, Screen

Span = tuple[str, str]  # text and its style

_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_MARGIN = re.compile(r"(?P<quotes>(?: {0,3}> ?)*)(?P<indent> *)(?P<marker>[-*+] +|\d{1,9}[.)] +)?")
_MARKUP = re.compile(r"[*_`~\[\\&]")
_WORD = re.compile(r" +|[^ ]+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_TABLE_RULE = re.compile(r"[ |:]*-[-| :]*")
_STYLES = {"strong": BOLD, "em": "3", "s": "9", "link": "4"}


def line_rows(line: str, screen: Screen, width: int) -> list[str]:
    if heading := _HEADING.fullmatch(line):
        style = f"{BOLD};4" if len(heading[1]) < 3 else BOLD
        return _wrap(_spans(heading[2], screen, style), screen, width)
    if _RULE.fullmatch(line):
        return [screen.paint("─" * width, DIM)]
    margin = _MARGIN.match(line)
    assert margin
    marker = margin["marker"] or ""
    marker = "• " if marker[:1] in ("-", "*", "+") else marker
    quotes = "│ " * margin["quotes"].count(">")
    first = quotes + margin["indent"] + marker
    if len(first) > width // 2:
        return _wrap(_spans(line.strip(), screen), screen, width)
    rows = _wrap(_spans(line[margin.end() :], screen), screen, width - len(first))
    rest = quotes.ljust(len(first))
    return [(rest if number else first) + row for number, row in enumerate(rows)]


def table_rows(lines: list[str], screen: Screen, width: int) -> list[str]:
    if len(lines) < 2 or not _TABLE_RULE.fullmatch(lines[1]):
        return [row for line in lines for row in line_rows(line, screen, width)]
    borders = (_CELL_BORDER.split(line.strip().removesuffix("|"))[1:] for line in lines)
    table = [[cell.strip() for cell in row] for number, row in enumerate(borders) if number != 1]
    return grid_rows([[_spans(cell, screen) for cell in row] for row in table], screen, width)


def grid_rows(table: list[list[list[Span]]], screen: Screen, width: int) -> list[str]:
    """Cells in columns under a header, folded rather than cut when they are too wide."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = max(map(len, table))
    if columns * 7 > width:  # Too narrow for columns: one cell after another loses nothing.
        return [row for cells in table for c in [*cells, []] for row in _wrap(c, screen, width)]
    texts = [
        [Text.from_ansi("".join(screen.paint(*span) for span in cell)) for cell in row]
        for row in table
    ]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in texts[0] + [Text()] * (columns - len(texts[0])):
        grid.add_column(header, overflow="fold")
    for row in texts[1:]:
        grid.add_row(*row)
    console = Console(width=width, height=24, color_system="standard" if screen.colour else None)
    with console.capture() as captured:
        console.print(grid)
    return [row.rstrip() for row in captured.get().splitlines()]


@cache
def _parser() -> MarkdownIt:
    # Without HTML, so that List<String> is shown and not swallowed.
    return MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "link", "strikethrough"])


def _spans(text: str, screen: Screen, style: str = "") -> list[Span]:
    if not _MARKUP.search(text):
        return [(text, style)]
    spans: list[Span] = []
    styles, links = [style], list[Token]()
    for token in _parser().parseInline(text)[0].children or ():
        if token.nesting > 0:
            styles.append(f"{styles[-1]};{_STYLES[token.type.removesuffix('_open')]}".lstrip(";"))
            links += [token] * (token.type == "link_open")
        elif token.nesting < 0:
            styles.pop()
            if token.type == "link_close":
                spans.append((f" ({links.pop().attrs['href']})", DIM))
        elif token.type == "code_inline":
            spans.append((token.content, CYAN) if screen.colour else (f"`{token.content}`", ""))
        else:
            spans.append((token.content, styles[-1]))
    return spans


def _wrap(spans: list[Span], screen: Screen, width: int) -> list[str]:
    rows: list[list[list[str]]] = [[]]
    used = 0
    for text, style in spans:
        for word in _WORD.findall(text):
            size = len(word) if word.isascii() else cell_len(word)
            for piece in [word] if size <= width else chop_cells(word, width):
                size = size if piece is word else cell_len(piece)
                if used + size > width:
                    if piece.isspace():
                        used = width
                        continue
                    rows.append([])
                    used = 0
                used += size
                if rows[-1] and rows[-1][-1][1] == style:
                    rows[-1][-1][0] += piece
                else:
                    rows[-1].append([piece, style])
    return ["".join(screen.paint(text, style) for text, style in row).rstrip() for row in rows]
