"""The parts of a notebook."""

import os
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum

from mechanician.messages import AssistantMessage, Image, JsonObject, ToolResult, Usage


def new_id() -> str:
    return os.urandom(8).hex()


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class Kind(StrEnum):
    CHAT = "chat"
    SIDE = "side"  # a chat that neither reads nor joins the context
    ASIDE = "aside"  # /btw: reads the context but does not join it
    TEXT = "text"
    FILE = "file"
    PYTHON = "python"
    SHELL = "shell"  # a command and its output, which the model does not see
    BLOCK = "block"  # context stops here; its text is the new block's title


ASKS_MODEL = frozenset({Kind.CHAT, Kind.SIDE, Kind.ASIDE})
JOINS_CONTEXT = frozenset({Kind.CHAT, Kind.TEXT, Kind.FILE, Kind.PYTHON})


class Status(StrEnum):
    NEW = "new"  # not evaluated
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"  # the model was cut short
    INTERRUPTED = "interrupted"  # by the user or a kill; also the status while it runs
    FAILED = "failed"
    REJECTED = "rejected"  # the provider refused its content, so later turns leave it out


@dataclass(frozen=True, slots=True)
class ChatSettings:
    """Set on a cell, a block, a notebook or the AI. None leaves it to the next level out."""

    persona: str | None = None  # a name, then any arguments, joined by "|"
    model: str | None = None
    temperature: float | None = None
    tools: tuple[str, ...] | None = None  # which loaded tools to offer; it never loads one

    def over(self, outer: "ChatSettings") -> "ChatSettings":
        return replace(outer, **self.given())

    def given(self) -> JsonObject:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    text: str = ""
    image: Image | None = None


@dataclass(slots=True)
class Alternate:
    """One version of a cell: an input and what came of it."""

    text: str = ""  # as typed
    notation: bool = False  # whether @, # and ! in the text are live
    prompt: str | None = None  # as sent, where notation made that differ from the text
    attachments: tuple[Attachment, ...] = ()
    messages: list[AssistantMessage | ToolResult] = field(default_factory=list)
    output: str = ""  # of Python code or a shell command
    status: Status = Status.NEW
    author: str = ""  # the speaker's name, in an imported chat
    persona: str = ""
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    # A digest of this input and all that showed above it when it was answered. If it no longer
    # matches, the answer is stale. Empty for an answer written by hand or imported.
    basis: str = ""
    # How the request was put together: its window, its prefix and the tool sets' records.
    sent: JsonObject = field(default_factory=dict)
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)

    @property
    def answer(self) -> str:
        texts = (each.text for each in self.messages if isinstance(each, AssistantMessage))
        return "\n\n".join(filter(None, texts))


@dataclass(slots=True, eq=False)
class Cell:
    kind: Kind
    alternates: list[Alternate]
    showing: int = 0
    hidden: bool = False
    settings: ChatSettings = ChatSettings()
    id: str = field(default_factory=new_id)

    @property
    def current(self) -> Alternate:
        return self.alternates[self.showing]

    @property
    def label(self) -> str:
        """Such as "Yoda 2/3"; empty for an only answer with no persona."""
        position = f"{self.showing + 1}/{len(self.alternates)}" * (len(self.alternates) > 1)
        return f"{self.current.persona.split('|')[0]} {position}".strip()

    @property
    def joins_context(self) -> bool:
        return (
            self.kind in JOINS_CONTEXT
            and not self.hidden
            and self.current.status is not Status.REJECTED
        )
