"""What a model without tool calls is sent when its words are wanted: plain chat, no markup."""

import json
import re
from dataclasses import replace

from mechanician.connectors.local.decide import today
from mechanician.connectors.local.documents import one_of
from mechanician.messages import AssistantMessage, Json, Message, Request, ToolResult, UserMessage
from mechanician.text import one_line

DEFAULT_INSTRUCTIONS = "You are a friendly assistant. You answer briefly."
MAX_RELAYED_CHARACTERS = 200


def plain_request(request: Request) -> Request:
    """The same chat with no tools, each result being told as part of the user's message."""
    lines = [
        request.instructions or DEFAULT_INSTRUCTIONS,
        f"Today is {today(request):%A %d %B %Y}.",
    ]
    if request.current_facts:
        lines.append("The user has told you these things about themselves. Use them to answer:")
        lines += [f"- {_label(each.name)}: {_prose(each.value)}" for each in request.current_facts]
    messages: list[Message] = []
    own = None  # the last tool's own words, where they were the reply
    for message in request.messages:
        if isinstance(message, UserMessage):
            messages.append(UserMessage(message.text))
        elif isinstance(message, AssistantMessage):
            # Shown "Saved the note", the model would say so again without saving anything.
            if message.text:
                messages.append(AssistantMessage("OK." if message.text == own else message.text))
        elif (own := relayed(message, request)) is None:
            told = _told(message)
            if isinstance(asked := messages[-1], UserMessage):
                messages[-1] = replace(asked, text=f"{asked.text}\n\n{told}")
            else:
                messages.append(UserMessage(told))
    return Request(
        tuple(messages), "\n".join(lines), temperature=request.temperature, schema=request.schema
    )


def relayed(result: ToolResult, request: Request) -> str | None:
    """The reply, where the tool's own words serve. A small model tells failure as success."""
    if result.is_error:
        return f"That did not work. {one_line(result.content, 2 * MAX_RELAYED_CHARACTERS)}"
    changes = any(tool.name == result.name and not tool.read_only for tool in request.tools)
    is_sentence = re.fullmatch(r"[^\n{\[<]+[.!]", result.content)
    if changes and is_sentence and len(result.content) <= MAX_RELAYED_CHARACTERS:
        return result.content
    return None


def truthful_grammar(source: str) -> str:
    """Prose with no markup, and with no figure that is not in `source`."""
    figures = set(re.findall("[0-9]+", source))
    figures |= {figure.lstrip("0") or "0" for figure in figures}
    figure = f"{one_of(sorted(figures))}?" if figures else ""
    return f"root ::= ({figure} [^0-9<{{`])* {figure}"


def _told(result: ToolResult) -> str:
    try:
        found = _prose(json.loads(result.content))
    except (ValueError, RecursionError):
        found = result.content
    return (
        f"Result of {_label(result.name)}:\n{found}\n\n"
        "Answer me in one or two sentences, using only this result."
    )


def _prose(value: Json) -> str:
    if isinstance(value, dict) and value:
        return ", ".join(f"{_label(name)}: {_prose(each)}" for name, each in value.items())
    if isinstance(value, list) and value:
        return "; ".join(map(_prose, value))
    return "nothing" if value in (None, "", [], {}) else " ".join(str(value).split())


def _label(name: str) -> str:
    return one_line(name.replace("_", " "))
