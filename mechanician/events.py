"""What a turn reports while it runs. `TAGAI.stream` yields these; the shell only renders them."""

from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Literal

from mechanician.messages import ToolCall, ToolResult, Usage
from mechanician.text import one_line

_CONTEXT = 12  # characters shown on each side of a change


@dataclass(frozen=True, slots=True)
class Started:
    """A model is about to answer a cell."""

    cell_id: str
    model: str
    label: str  # the persona, and which alternate this is if there are several


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True, slots=True)
class Output:
    """Plain text from a Python cell."""

    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something the user should know, such as a trimmed context."""

    text: str


@dataclass(frozen=True, slots=True)
class Waiting:
    """Why nothing is arriving: a rate limit, a download. Each one replaces the last."""

    text: str


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolFinished:
    call: ToolCall
    result: ToolResult
    has_receipts: bool = field(default=False, compare=False)  # They come next.


@dataclass(frozen=True, slots=True)
class Receipt:
    """A change to memory, as the store reports it."""

    notepad: str
    action: str  # such as "noted", "updated", "deleted", "restored", "kept"
    name: str = ""  # empty when the whole notepad is meant
    detail: str = ""
    previous: str = ""  # the value that an update replaced
    outside: bool = False  # The model made the change with outside content in its context.
    remark: str = ""  # such as "lasting" or "due 2027-03-01"

    def __str__(self) -> str:
        subject = f"{self.action} {one_line(self.name)}".strip()
        new, old = _where_they_differ(self.detail, self.previous)
        detail = f": {one_line(new, 160)}" if self.detail not in ("", self.name) else ""
        was = f", was {one_line(old, 60)}" if old else ""
        mark = "after reading outside content" if self.outside else ""
        return (
            f"{subject}{detail} ({', '.join(filter(None, [self.notepad, self.remark, mark]))}){was}"
        )


def _where_they_differ(new: str, old: str) -> tuple[str, str]:
    """Without a long start or end that the two share."""

    def shared(one: str, other: str) -> int:
        length = len(commonprefix([one, other]))  # noqa: RUF071
        return max(one.rfind(" ", 0, max(length - _CONTEXT, 0)), 0) or max(length - 3 * _CONTEXT, 0)

    if len(old) <= 60:
        return new, old
    start = shared(new, old)
    end = shared(new[start:][::-1], old[start:][::-1])
    before, after = "…" if start else "", "…" if end else ""
    return (
        before + new[start : len(new) - end].strip() + after,
        before + old[start : len(old) - end].strip() + after,
    )


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a turn that did not raise."""

    text: str
    status: Literal["complete", "incomplete"]
    usage: Usage
    reason: str = ""  # why it is incomplete


Progress = TextDelta | ReasoningDelta | Notice | Waiting
Event = Started | Progress | Output | ToolStarted | ToolFinished | Receipt | Finished
