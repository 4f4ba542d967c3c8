"""The parts of a notebook."""

import os
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum

from mechanician.events import Receipt
from mechanician.messages import AssistantMessage, Image, JsonObject, ToolCall, ToolResult, Usage
from mechanician.notebook.boundary import OpenNotepad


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
class Sent:
    """How an answer's request was put together, so that the next can start in the same way."""

    time: str = ""  # as the model was told it
    tokens: int = 0  # estimated, of the last request
    prefix: str = ""  # a digest of the model, instructions, tools, notes and messages before it
    result: str | None = None  # the answer's digest when it ended, which an edit changes
    start: str = ""  # the first cell that was sent, if any above were left out for size
    context: int = 0  # the size of context that they were left out for
    after: str = ""  # the alternate whose records these go on from
    records: dict[str, JsonObject] = field(default_factory=dict)  # by `AITools.record_key`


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
    sent: Sent = field(default_factory=Sent)
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)
    notepads: tuple[OpenNotepad, ...] = ()  # those that were open for it
    receipts: dict[str, list[Receipt]] = field(default_factory=dict)  # by the id of their call
    outside: bool = False  # The text was piped in or pasted, so it may be anyone's.
    withheld: bool = False  # It may tell a forgotten fact, so no model finds it from another chat.

    def unanswered(self, text: str) -> "Alternate":
        """A new alternate with this text, and the rest of the same input."""
        return Alternate(
            text,
            self.notation,
            attachments=self.attachments,
            notepads=self.notepads,
            outside=self.outside,
        )

    @property
    def has_outside_content(self) -> bool:
        """Whether it holds words that neither the user nor the model wrote."""
        if self.outside or self.attachments or self.output:
            return True
        return any(isinstance(each, ToolResult) and each.effects.outside for each in self.messages)

    @property
    def results(self) -> list[ToolResult]:
        return [each for each in self.messages if isinstance(each, ToolResult)]

    @property
    def calls(self) -> list[ToolCall]:
        replies = (each for each in self.messages if isinstance(each, AssistantMessage))
        return [call for reply in replies for call in reply.calls]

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
        persona = self.current.persona.split("|")[0]
        if len(self.alternates) == 1:
            return persona
        return f"{persona} {self.showing + 1}/{len(self.alternates)}".strip()

    @property
    def can_be_evaluated(self) -> bool:
        return self.kind in ASKS_MODEL or self.kind is Kind.PYTHON

    @property
    def joins_context(self) -> bool:
        return (
            self.kind in JOINS_CONTEXT
            and not self.hidden
            and self.current.status is not Status.REJECTED
        )
