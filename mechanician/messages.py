"""What passes between the loop and a connector, in no provider's dialect."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = Any
JsonObject = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: str  # base64


@dataclass(frozen=True, slots=True)
class Fact:
    """One version of a note, as a model is shown it."""

    name: str
    value: Json
    date: str  # the day it was written, as YYYY-MM-DD
    notepad: str = ""  # set when several notepads are open
    outside: bool = False  # written with outside content in the context
    deleted: bool = False
    remark: str = ""  # such as "lasting" or "due 2027-03-01"
    labels: tuple[str, ...] = ()  # for each item of a list, its own dates
    is_cut: bool = False  # Only a part of it is shown.
    is_said: bool = False  # It is no note, but the user's words in the chat with the id `name`.


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The notes in the system prompt, and how many more there are."""

    facts: tuple[Fact, ...] = ()
    omitted: int = 0
    notepads: tuple[str, ...] = ()  # a line for each, on what belongs in it
    names: tuple[str, ...] = ()  # of some of those that are not shown


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON text as the model wrote it, so possibly empty or malformed


@dataclass(frozen=True, slots=True)
class UserMessage:
    text: str
    images: tuple[Image, ...] = ()
    time: str = ""  # when it was sent, such as "Saturday 2027-01-02 14:05 +0100"
    facts: tuple[Fact, ...] = ()  # notes recalled for it, or changed elsewhere before it


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    # Reasoning and signatures. A request holds this only for the connector and model that
    # made it, and only while everything before it is unchanged.
    provider_data: Json = None


@dataclass(frozen=True, slots=True)
class NoteRef:
    """A note that a call was about, or that one line of its result shows."""

    name: str = ""  # empty if the call was on notes, but named none
    notepad: str = ""  # empty for whichever was open
    line: int | None = None
    version: str = ""  # that the model knows in full once it has read this


@dataclass(frozen=True, slots=True)
class Effects:
    """What a call did, beyond what the model is told."""

    ran: bool = True  # false if it was refused
    outside: bool = False  # its result may hold words that are not the user's
    notes: tuple[NoteRef, ...] = ()
    wrote: bool = False  # it was one that changes notes, not one that only reads them


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    content: str
    is_error: bool = False
    effects: Effects = field(default=Effects(), compare=False, repr=False)


Message = UserMessage | AssistantMessage | ToolResult


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as a connector sees it. Providers get the first three fields only."""

    name: str
    description: str
    parameters: JsonObject
    read_only: bool = False
    confirm: bool = False
    examples: tuple[JsonObject, ...] = ()  # each has a "prompt" and its "arguments"
    note: str | None = None  # If it touches notes: the argument that names one, or "" if none does.


@dataclass(frozen=True, slots=True)
class Request:
    """Messages start with a user's, and each call is followed by its result.

    Messages of one role may follow each other; an assistant message is never empty.
    """

    messages: tuple[Message, ...]
    instructions: str = ""  # the persona's and the program's
    tool_guidance: str = ""  # the tool sets' own instructions
    notes: Snapshot | None = None  # None when no notepad is open
    current_facts: tuple[Fact, ...] = ()  # the notes in view after all changes, oldest first
    time: str = ""  # the newest user message's time
    tools: tuple[ToolSpec, ...] = ()
    tools_off: bool = False  # the tools stay listed, for the cache, but may not be called
    temperature: float | None = None
    schema: JsonObject | None = None  # asks for JSON of this shape; the caller validates


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """A connector's last event. The calls of a reply that is not complete are never run."""

    message: AssistantMessage
    ending: Literal["complete", "length", "filtered", "dropped"] = "complete"
    usage: Usage = field(default_factory=Usage)
