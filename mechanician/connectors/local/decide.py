"""Tool calls from a model that has none of its own: pick an action, then fill in its arguments."""

import json
import os
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from mechanician.connectors.local import documents
from mechanician.connectors.local.dates import days_in
from mechanician.connectors.local.server import LlamaServer
from mechanician.errors import ModelError
from mechanician.events import Waiting
from mechanician.messages import (
    AssistantMessage,
    Json,
    JsonObject,
    Request,
    ToolCall,
    ToolSpec,
    UserMessage,
)

MAX_TOOLS = 40
MAX_MESSAGE_CHARACTERS = 1000  # a longer message is a document to talk about, not a command
MAX_ARGUMENT_TOKENS = 400


@dataclass(frozen=True)
class _Earlier:
    """The previous turn's call. Without arguments, it was put off to ask the user for one."""

    tool: str = ""
    prompt: str = ""
    arguments: JsonObject | None = None


def decide(
    server: LlamaServer, request: Request, text: str
) -> Generator[Waiting, None, AssistantMessage | None]:
    """A call, a question about a missing argument, or None when a plain reply is due."""
    if len(request.tools) > MAX_TOOLS:
        raise ModelError(
            f"This model chooses among at most {MAX_TOOLS} tools, and {len(request.tools)} are "
            "loaded. Load fewer, or choose a stronger model."
        )
    if len(text) > MAX_MESSAGE_CHARACTERS:
        return None
    action = yield from _pick_action(server, request.tools, text)
    earlier = _earlier(request)
    name = earlier.tool if action == documents.FOLLOW_UP else action
    tool = next((tool for tool in request.tools if tool.name == name), None)
    if tool is None:
        return None
    case: JsonObject = {"prompt": text}
    if name == earlier.tool and earlier.arguments is None:
        case["prompt"] = f"{earlier.prompt} {text}"
    elif name == earlier.tool:
        case["earlier"] = {"prompt": earlier.prompt, "arguments": earlier.arguments}
    case["notes"] = documents.notes_in_view(request.current_facts, text, tool)
    arguments = (yield from _fill(server, tool, case)) | _dates(tool, case, today(request))
    for needed in tool.parameters.get("required", ()):
        if needed not in arguments:
            question = f"Which {needed.replace('_', ' ')} do you mean?"
            return AssistantMessage(question, provider_data={"asks": [name, case["prompt"]]})
    written = json.dumps(arguments, ensure_ascii=False)
    return AssistantMessage(calls=(ToolCall(f"call_{os.urandom(8).hex()}", name, written),))


def prefixes(tools: tuple[ToolSpec, ...]) -> Iterator[str]:
    """What is worth reading ahead of time, the most needed first."""
    if 0 < len(tools) <= MAX_TOOLS:
        yield documents.action_prefix(tools)
        for tool in tools:
            if len(tool.examples) > 2 and (properties := _filled_by_model(tool)):
                yield documents.arguments_prefix(tool, properties)


def today(request: Request) -> date:
    written = re.search(r"\d{4}-\d\d-\d\d", request.time)
    return date.fromisoformat(written[0]) if written else date.today()


def _pick_action(
    server: LlamaServer, tools: tuple[ToolSpec, ...], text: str
) -> Generator[Waiting, None, str]:
    prefix = documents.action_prefix(tools)
    yield from _announce(server, prefix)
    lines = [f" {name}\n" for name in [*documents.own_actions(tools), *(t.name for t in tools)]]
    written = ""
    # A token at a time, as the first mostly settles it.
    while len(lines) > 1:
        grammar = f"root ::= {documents.one_of(line.removeprefix(written) for line in lines)}"
        rest = documents.action_rest(text) + written
        token = server.complete(prefix, rest, grammar=grammar, n_predict=1)["content"]
        if not token:
            return documents.CHAT
        written += token
        lines = [line for line in lines if line.startswith(written)]
    return lines[0].strip()


def _fill(
    server: LlamaServer, tool: ToolSpec, case: JsonObject
) -> Generator[Waiting, None, JsonObject]:
    properties = _filled_by_model(tool)
    if not properties:
        return {}
    prefix = documents.arguments_prefix(tool, properties)
    yield from _announce(server, prefix)
    required = [name for name in tool.parameters.get("required", ()) if name in properties]
    schema = tool.parameters | {"properties": properties, "required": required}
    answer = server.complete(
        prefix,
        documents.arguments_rest(case, properties),
        json_schema=schema | {"additionalProperties": False},
        n_predict=MAX_ARGUMENT_TOKENS,
    )
    try:
        arguments = json.loads(answer["content"])
    except ValueError:
        return {}
    return {n: value for n, value in arguments.items() if not _is_made_up(n, value, tool, case)}


def _is_made_up(name: str, value: Json, tool: ToolSpec, case: JsonObject) -> bool:
    """Where every example copies this text from what is in view, a call must do so too."""

    def is_copied(value: Json, case: JsonObject) -> bool:
        seen = documents.words([case.get(key) for key in ("notes", "earlier")])
        seen |= documents.words(case["prompt"])
        return isinstance(value, str) and documents.words(value) <= seen

    shown = [each for each in tool.examples if name in each["arguments"]]
    always_copied = len(shown) > 2 and all(is_copied(e["arguments"][name], e) for e in shown)
    return always_copied and not is_copied(value, case)


def _dates(tool: ToolSpec, case: JsonObject, day: date) -> JsonObject:
    names = [name for name in tool.parameters.get("properties", {}) if _is_date(name, tool)]
    required = tool.parameters.get("required", ())
    before = case.get("earlier", {}).get("arguments", {})
    # Only a tool that changes nothing is given today for want of a date.
    dates = {name: day.isoformat() for name in names if name in required and tool.read_only}
    dates |= {name: before[name] for name in names if name in before}
    return dates | dict(zip(names, days_in(case["prompt"], day)[-len(names) :], strict=False))


def _filled_by_model(tool: ToolSpec) -> JsonObject:
    properties = tool.parameters.get("properties", {})
    return {name: schema for name, schema in properties.items() if not _is_date(name, tool)}


def _is_date(name: str, tool: ToolSpec) -> bool:
    schema = tool.parameters["properties"][name]
    if not isinstance(schema, dict) or schema.get("type", "string") != "string":
        return False
    if re.search(r'"format": "date"|YYYY-MM-DD(?![ T]?HH)', json.dumps(schema), re.IGNORECASE):
        return True
    return name.split("_")[-1] == "date" and not schema.keys() & {"format", "pattern", "enum"}


def _earlier(request: Request) -> _Earlier:
    starts = [n for n, message in enumerate(request.messages) if isinstance(message, UserMessage)]
    match request.messages[starts[-2] :] if len(starts) > 1 else ():
        case (_, AssistantMessage(provider_data={"asks": [tool, prompt]}), *_):
            return _Earlier(tool, prompt)
        case (UserMessage(text=prompt), AssistantMessage(calls=(call, *_)), *_):
            with suppress(ValueError, TypeError):  # Another model may have written these.
                arguments = dict(json.loads(call.arguments))
                return _Earlier(call.name, prompt[:MAX_MESSAGE_CHARACTERS], arguments)
    return _Earlier()


def _announce(server: LlamaServer, prefix: str) -> Iterator[Waiting]:
    if not server.has_read(prefix):
        yield Waiting("The model is reading how to use these tools; this happens once")
