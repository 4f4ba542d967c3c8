"""What a turn reports while it runs. `TAGAI.stream` yields these; the shell only renders them."""

from dataclasses import dataclass
from typing import Literal

from mechanician.messages import ToolCall, ToolResult, Usage
from mechanician.text import one_line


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


@dataclass(frozen=True, slots=True)
class Receipt:
    """A change to memory, as the store reports it."""

    notepad: str
    action: str  # such as "noted", "updated", "deleted", "restored", "kept"
    name: str = ""  # empty when the whole notepad is meant
    detail: str = ""
    previous: str = ""  # the value that an update replaced
    outside: bool = False  # The model made the change with outside content in its context.

    def __str__(self) -> str:
        subject = f"{self.action} {one_line(self.name)}".strip()
        detail = f": {one_line(self.detail, 160)}" if self.detail not in ("", self.name) else ""
        was = f", was {one_line(self.previous, 60)}" if self.previous else ""
        mark = ", after reading outside content" if self.outside else ""
        return f"{subject}{detail} ({self.notepad}{mark}){was}"


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a turn that did not raise."""

    text: str
    status: Literal["complete", "incomplete"]
    usage: Usage
    reason: str = ""  # why it is incomplete


Progress = TextDelta | ReasoningDelta | Notice | Waiting
Event = Started | Progress | Output | ToolStarted | ToolFinished | Receipt | Finished
