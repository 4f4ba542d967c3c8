"""Writes docs/conversation.svg from a real conversation with the local model."""

import os
import sys
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.terminal import Terminal  # noqa: E402

CHATS = [
    ["I live in Hobbiton", "/bye"],
    ["does it look like it's going to rain?", "/why", "forget where I live"],
]
COLUMNS, WIDTH, HEIGHT, MARGIN = 80, 8.4, 19, 16
COLOURS = {"green": "#7ee787", "cyan": "#79c0ff", "brown": "#e3b341", "brightblack": "#8b949e"}


def converse(lines: list[str]) -> list[list[tuple[str, str, bool]]]:
    """Each row of the screen, as runs of text with their colour and weight."""
    with Terminal("-t", "weather", "-n", "my_notepad", "-m", "local", "-y", rows=60) as terminal:
        terminal.patience = 1800
        for line in lines:
            terminal.leave() if line == "/bye" else terminal.enter(line)
        rows = [[("$ ./scripts/run.sh --notepad my_notepad", "default", True)]]
        for y in range(terminal.screen.cursor.y):
            cells = (terminal.screen.buffer[y][x] for x in range(COLUMNS))
            runs = groupby(cells, lambda cell: (cell.fg, cell.bold))
            rows.append([("".join(cell.data for cell in run), *style) for style, run in runs])
    return rows


def picture(rows: list[list[tuple[str, str, bool]]]) -> str:
    width, height = COLUMNS * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">',
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    for number, row in enumerate(rows):
        spans = "".join(
            f'<tspan fill="{COLOURS.get(colour, "#e6edf3")}" font-weight="{700 if bold else 400}">'
            f"{escape(text)}</tspan>"
            for text, colour, bold in row
        )
        y = MARGIN + (number + 0.75) * HEIGHT
        parts.append(f'<text x="{MARGIN}" y="{y}" xml:space="preserve">{spans}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ["MECHANICIAN_HOME"] = home
        rows = [row for chat in CHATS for row in [*converse(chat), []]][:-2]
    (ROOT / "docs" / "conversation.svg").write_text(picture(rows), encoding="utf-8")
