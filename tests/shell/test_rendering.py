"""The streaming Markdown renderer, seen through a terminal emulator."""

import io
import os
import random
import re

import pyte
import pytest

from mechanician.shell.markdown import MarkdownStream
from mechanician.shell.screen import Screen


class Emulated(Screen):
    size = os.terminal_size((40, 12))

    def __init__(self):
        super().__init__(io.StringIO())
        self.live = self.colour = True


def rendered(chunks):
    screen = Emulated()
    stream = MarkdownStream(screen)
    for chunk in chunks:
        screen.draw(stream.feed(chunk), stream.preview())
    screen.draw(stream.finish())
    output = screen.stream.getvalue()
    assert not re.search(
        "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", re.sub(r"\x1b\[[\d;]*[mKA]", "", output)
    )
    terminal = pyte.HistoryScreen(*screen.size, history=10_000)
    pyte.Stream(terminal).feed(output.replace("\n", "\r\n"))
    past = ["".join(line[x].data for x in range(40)) for line in terminal.history.top]
    return "\n".join(line.rstrip() for line in past + terminal.display).rstrip()


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# Title\n**bold** and `code`", "Title\nbold and code"),
        ("List<String> & <b>tags</b> [/bold]", "List<String> & <b>tags</b> [/bold]"),
        ("[docs](http://x.org/a)", "docs (http://x.org/a)"),
        ("- " + "word " * 9, "• " + "word " * 6 + "word\n  word word"),
        ("> quoted\n1. one", "│ quoted\n1. one"),
        ("| a | b |\n|---|---|\n| 1 | *2* |", "a   b\n─────\n1   2"),
        ("```py\n# **not bold**\n\n| x\n```", "```py\n# **not bold**\n\n| x\n```"),
        ("\x1b[2J\x1b]52;c;AA\x07 &#27;", "␛[2J␛]52;c;AA␇ &#27;"),
    ],
)
def test_markdown(markdown, shown):
    assert rendered(markdown) == shown


def test_a_string_keeps_its_colour_from_line_to_line():
    stream = MarkdownStream(Emulated())
    stream.feed('```python\nx = """\n')
    assert stream.feed("def f\n") == ["\x1b[32mdef f\x1b[0m"]


PIECES = [
    *("\n", "\n", "\n\n", " ", " ", "**", "*", "`", "\n```python\n", "\n```\n", "\n- ", "\n> "),
    *(
        "\n| ",
        " | ",
        "\n|---|---|\n",
        "\n# ",
        "[",
        "](",
        "\t",
        "日本語",
        "\x1b[2J",
        "\r",
        "_",
        '"""',
    ),
]


@pytest.mark.parametrize("seed", range(25))
def test_chunking_changes_nothing_and_every_word_shows_once(seed):
    chance = random.Random(seed)
    text = "".join(f"{chance.choice(PIECES)} {chr(0x410 + n % 64)} " for n in range(64))
    cuts = sorted(chance.sample(range(len(text)), 40))
    whole = rendered([text])
    assert rendered(text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)) == whole
    assert sorted(re.findall("[А-я]", whole)) == sorted(re.findall("[А-я]", text))


def test_one_endless_line_is_shown_whole():
    words = [f"w{n}" for n in range(2000)]
    assert rendered(" ".join(words[n : n + 50]) + " " for n in range(0, 2000, 50)).split() == words


def test_a_long_block_that_arrives_at_once_is_coloured_in_parts():
    # Whole, this takes the Markdown lexer minutes, as when a saved chat is shown again.
    assert len(MarkdownStream(Emulated()).feed("```md\n" + "[a\n" * 30_000)) == 30_001


def test_a_very_long_line_is_parsed_in_parts_and_loses_nothing():
    rows = MarkdownStream(Emulated()).feed("word " * 2000 + "x" * 9000 + "\n")
    assert "".join(rows).replace(" ", "") == "word" * 2000 + "x" * 9000
