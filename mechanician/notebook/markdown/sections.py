"""Markdown as a list of sections: a reserved heading, a comment of machine data, and text.

This layer alone decides where a section ends, so any text at all can be put in one.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mechanician.errors import InputError
from mechanician.fences import fence_after, fenced
from mechanician.messages import JsonObject
from mechanician.notebook.cells import Kind
from mechanician.notebook.digests import digest

CELL_HEADINGS = {
    Kind.CHAT: "## You",
    Kind.SIDE: "## Side chat",
    Kind.ASIDE: "## Aside",
    Kind.TEXT: "## Text",
    Kind.FILE: "## File",
    Kind.PYTHON: "## Python",
    Kind.SHELL: "## Shell",
    Kind.BLOCK: "## New block",
}
ANSWER = "## Answer"
ATTACHMENT = "### Attached file"
SENT = "### Sent as"
CALL = "### Tool call"
RESULT = "### Tool result"
OUTPUT = "### Cell output"

# The sections whose text stands in a code fence, and its language.
_FENCED = {"## Python": "python", "## Shell": "sh", CALL: "json"}
_FENCED |= dict.fromkeys((ATTACHMENT, SENT, RESULT, OUTPUT), "")
_SPELLINGS = {each.lower(): each for each in (*CELL_HEADINGS.values(), ANSWER, *_FENCED)}
_SPELLINGS |= {"## user": "## You", "## assistant": ANSWER}

_HEADING = re.compile(
    rf"({'|'.join(_SPELLINGS)})(?:\s*+\((.*)\))?:?\s*+".replace(" ", "[ \xa0]++"),
    re.IGNORECASE | re.ASCII,
)
_COMMENT = "<!-- mechanician "
# What editors, terminals or UTF-8 would not keep as it is.
_FRAGILE = "\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_UNSEEN = re.compile(
    rf"\A[\s{_FRAGILE}]*(?:\n|\Z)|(?<![\s{_FRAGILE}])[\s{_FRAGILE}]++\Z|[{_FRAGILE}]+", re.ASCII
)


@dataclass(slots=True)
class Section:
    heading: str  # empty for what comes before the first heading
    label: str = ""  # in parentheses after the heading
    data: JsonObject = field(default_factory=dict)
    text: str = ""
    # Set by reading:
    place: str = ""  # the file and line, for errors
    edited: bool = True  # whether the text is new, or differs from what was written


def write_section(section: Section) -> str:
    visible, unseen = _split_unseen(section.text)
    data = section.data | {"sum": digest(visible)} | ({"unseen": unseen} if unseen else {})
    if visible and section.heading in _FENCED:
        visible = fenced(visible, _FENCED[section.heading])
    lines, fence = [], ""
    for line in visible.split("\n"):
        lines.append("\\" + line if _is_reserved(line.lstrip("\\"), fence) else line)
        fence = fence_after(line, fence)
    if fence:  # An answer cut off within its code would swallow the rest of the file.
        lines.append(fence)
        data["unclosed"] = True
    heading = f"{section.heading} ({section.label})" if section.label else section.heading
    comment = json.dumps(data, separators=(",", ":")).replace(">", "\\u003e")
    return f"{heading}\n{_COMMENT}{comment} -->\n\n{chr(10).join(lines)}".strip("\n") + "\n"


def read_sections(text: str, source: object, first_line: int = 1) -> Iterator[Section]:
    section, fence, opened = Section("", place=f"{source}, line {first_line}"), "", 0
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), first_line):
        if fence and line.startswith(_COMMENT):
            raise _unclosed(source, opened, fence)
        if line.startswith(_COMMENT):
            section.data = _read_comment(line, section, f"{source}, line {number}")
        elif not fence and (heading := _HEADING.fullmatch(line)):
            yield _with_text(section, lines)
            name = _SPELLINGS[" ".join(heading[1].lower().split())]
            section, lines = Section(name, heading[2] or "", place=f"{source}, line {number}"), []
        else:
            escaped = line.startswith("\\") and _is_reserved(line.lstrip("\\"), fence)
            lines.append(line[1:] if escaped else line)
            opened = opened if fence else number
            fence = fence_after(line, fence)
    if fence:
        raise _unclosed(source, opened, fence)
    yield _with_text(section, lines)


def _is_reserved(line: str, fence: str) -> bool:
    return line.startswith(_COMMENT) or (not fence and _HEADING.fullmatch(line) is not None)


def _unclosed(source: object, line: int, fence: str) -> InputError:
    return InputError(f"{source}, line {line}: this code block never ends. Close it with {fence}")


def _read_comment(line: str, section: Section, place: str) -> JsonObject:
    if section.data:
        raise InputError(f"{place}: this comment has lost its heading. Restore it or delete this.")
    try:
        return dict(**json.loads(line.rstrip().removeprefix(_COMMENT).removesuffix("-->")))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{place}: this comment is damaged. Restore it or delete it.") from error


def _with_text(section: Section, lines: list[str]) -> Section:
    text = _trimmed(lines)
    if text and section.heading in _FENCED:
        text = _trimmed(_inside_fence(text.split("\n"), section))
    written = text.rpartition("\n")[0] if section.data.get("unclosed") else text
    section.edited = section.data.get("sum") != digest(written)
    try:
        unseen = section.data.get("unseen", [])
        section.text = text if section.edited else _join_unseen(written, unseen)
    except (ValueError, TypeError) as error:
        raise damaged(section) from error
    return section


def damaged(section: Section) -> InputError:
    return InputError(f"{section.place}: the comment here is damaged. Restore it or delete it.")


def _trimmed(lines: list[str]) -> str:
    first = next((n for n, line in enumerate(lines) if line.strip(" \t")), 0)
    return "\n".join(lines[first:]).rstrip(" \t\n")


def _inside_fence(lines: list[str], section: Section) -> list[str]:
    fence = fence_after(lines[0], "")
    if not fence or not all(fence_after(line, fence) for line in lines[1:-1]):
        raise InputError(
            f"{section.place}: '{section.heading}' takes one ``` code block and nothing else. "
            f"Put other text under '## You' or '## Text', or write \\{section.heading} for an "
            "ordinary heading."
        )
    return lines[1:-1]


def _split_unseen(text: str) -> tuple[str, list[tuple[int, str]]]:
    """The text without control characters and blank edges; and those, with their positions."""
    if text == text.strip() and text.replace("\n", "").isprintable():  # The usual case.
        return text, []
    unseen = [(match.start(), match[0]) for match in _UNSEEN.finditer(text)]
    return _UNSEEN.sub("", text), unseen


def _join_unseen(visible: str, unseen: list[tuple[int, str]]) -> str:
    pieces, position, added = [], 0, 0
    for start, run in unseen:
        if not re.fullmatch(rf"[\s{_FRAGILE}]+", run):
            raise ValueError("words must stand in the visible text")
        pieces += [visible[position : start - added], run]
        position, added = start - added, added + len(run)
    return "".join(pieces) + visible[position:]
