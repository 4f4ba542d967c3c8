"""Code fences, by CommonMark's rule.

Lists are not parsed. With `any_indent`, a fence counts however far it is indented, as one in a
list item may be. Stored files are read without it, so changing the rule changes their format.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A pattern for the opening of a block where a model ignores the rule, as in: Input: ```json {}```
LOOSE_OPENING = r"(?<!`)`{3,}+\w*+"

_FENCE = re.compile(r"(?P<indent>[ \t]*+)(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)")
_LANGUAGE = re.compile(r"\s*([\w+#.-]*)")


class CodeBlock(NamedTuple):
    language: str
    code: str  # the lines between the fences, with their indentation
    start: int  # where it stands in the text, fences included
    end: int
    closed: bool  # An open block runs to the end of the text.


def fence_after(line: str, fence: str = "", *, any_indent: bool = False) -> str:
    """The fence that is open after this line, given the one that was open before; "" for none."""
    match = _FENCE.match(line)
    if not match or not (any_indent or match["indent"] in ("", " ", "  ", "   ")):
        return fence
    if not fence:
        return match["fence"]
    closes = match["fence"].startswith(fence) and not match["info"].strip()
    return "" if closes else fence


def language_of(line: str) -> str:
    """The language that an opening fence names, if any."""
    match = _FENCE.match(line)
    word = _LANGUAGE.match(match["info"]) if match else None
    return word[1] if word else ""


def code_blocks(text: str, *, any_indent: bool = False) -> Iterator[CodeBlock]:
    fence, language, start, position = "", "", 0, 0
    code: list[str] = []
    for line in text.split("\n"):
        before, fence = fence, fence_after(line, fence, any_indent=any_indent)
        if before and fence:
            code.append(line)
        elif fence:
            language, code, start = language_of(line), [], position
        elif before:
            yield CodeBlock(language, "\n".join(code), start, position + len(line), closed=True)
        position += len(line) + 1
    if fence:
        yield CodeBlock(language, "\n".join(code), start, len(text), closed=False)


def fenced(text: str, language: str = "") -> str:
    """The text as a code block, in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
