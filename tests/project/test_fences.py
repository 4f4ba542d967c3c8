import random

import pytest
from markdown_it import MarkdownIt

from mechanician.fences import code_blocks, fence_after, fenced, language_of

LINES = [
    "```",
    "````",
    "~~~",
    "~~~~ ",
    "```py",
    "``` c++ x",
    "```a`",
    "~~~a`",
    "```~",
    "``",
    "a",
    "",
]
INDENTS = ["", "", "", " ", "   ", "    ", "\t"]


@pytest.mark.parametrize(
    ("line", "before", "after"),
    [
        ("   ````py", "", "````"),
        ("    ```", "", ""),
        ("```inline```", "", ""),
        ("~~~ a`b", "", "~~~"),
        ("```` \r", "```", ""),
        ("```", "````", "````"),
        ("~~~", "```", "```"),
        ("```py", "```", "```"),
    ],
)
def test_the_fence_after_a_line(line, before, after):
    assert fence_after(line, before) == after


def test_the_language_is_the_first_word():
    lines = ["``` c++ x", "~~~py,a", "```", "py"]
    assert [language_of(line) for line in lines] == ["c++", "py", "", ""]


def test_a_block_in_a_list_item_counts_on_request():
    text = "10. Run:\n    ```py\n    x\n    ```\n~~~\ncut off"
    listed, cut = code_blocks(text, any_indent=True)
    assert (listed.language, listed.code, listed.closed) == ("py", "    x", True)
    assert text[listed.start : listed.end] == "    ```py\n    x\n    ```"
    assert (cut.code, cut.end, cut.closed) == ("cut off", len(text), False)
    assert list(code_blocks(text)) == [cut]


def test_long_lines_are_read_once():
    text = "\n".join(["`" * 500_000 + "a`", " " * 500_000, "```" + " " * 500_000])
    assert [block.closed for block in code_blocks(text, any_indent=True)] == [False]


def test_any_text_reads_as_in_commonmark_and_survives_a_fence():
    dice, parser = random.Random(1), MarkdownIt("commonmark")
    for _ in range(1000):
        lines = [dice.choice(INDENTS) + dice.choice(LINES) for _ in range(dice.randrange(8))]
        text = "\n".join(lines)
        expected = [(t.map[0], t.content.split()) for t in parser.parse(text) if t.type == "fence"]
        found = [(text.count("\n", 0, b.start), b.code.split()) for b in code_blocks(text)]
        assert found == expected, repr(text)
        written = fenced(text, "md")
        assert list(code_blocks(written, any_indent=True)) == [("md", text, 0, len(written), True)]
