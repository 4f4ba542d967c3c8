"""Tool calls from a model that has none of its own: pick an action, then fill in its arguments."""

import json
import math
import os
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from mechanician.connectors.local import checks, documents
from mechanician.connectors.local.server import LlamaServer
from mechanician.errors import ModelError
from mechanician.events import Waiting
from mechanician.messages import (
    AssistantMessage,
    JsonObject,
    Request,
    ToolCall,
    ToolSpec,
    UserMessage,
)

MAX_TOOLS = 40
MAX_MESSAGE_CHARACTERS = 1000  # a longer message is a document to talk about, not a command
MAX_ARGUMENT_TOKENS = 400
LIKELY = 0.45  # A tool must about outweigh all other actions together.

_ASKS = re.compile(r"\?|^\W*(wh\w+|how|do|does|did|is|are|am|was|have|can|tell|remind)\b", re.I)


class _Earlier(NamedTuple):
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
    action, likelihood = yield from _pick_action(server, request.tools, text)
    earlier = _earlier(request)
    if likelihood < LIKELY and action != documents.FOLLOW_UP:
        # Its wrong picks are its unsure ones. A bare figure after a call is a detail of that call.
        is_detail = len(text.split()) <= 3 and re.search(r"\d", text)
        action = documents.FOLLOW_UP if is_detail else documents.CHAT
    name = earlier.tool if action == documents.FOLLOW_UP else action
    tool = next((tool for tool in request.tools if tool.name == name), None)
    if tool is None or (tool.confirm and likelihood < checks.SURE):
        return None
    case = {"prompt": text, "notes": documents.notes_in_view(request.current_facts, text, tool)}
    if name == earlier.tool and earlier.arguments is None:
        case["prompt"] = f"{earlier.prompt} {text}"[-MAX_MESSAGE_CHARACTERS:]
    elif name == earlier.tool:
        case["earlier"] = {"prompt": earlier.prompt, "arguments": earlier.arguments}
    filled = yield from _fill(server, tool, case)
    arguments = (
        filled
        if tool.read_only
        else checks.aimed(filled, case, earlier.arguments or {}, likelihood)
    )
    if arguments is None:
        return AssistantMessage("I changed nothing. To change a note, tell me which one.")
    return _call_or_question(tool, arguments | checks.dates(tool, case, today(request)), case)


def simplified(tools: tuple[ToolSpec, ...]) -> tuple[ToolSpec, ...]:
    """Of the tools for notes, only what their examples show: a guessed `until` hides a fact."""

    def as_shown(tool: ToolSpec) -> ToolSpec:
        used = {"notepad", *(name for each in tool.examples for name in each["arguments"])}
        properties = {k: v for k, v in tool.parameters.get("properties", {}).items() if k in used}
        return replace(tool, parameters=tool.parameters | {"properties": properties})

    return tuple(
        t if t.note is None else as_shown(t) for t in tools if t.note is None or t.examples
    )


def prefixes(tools: tuple[ToolSpec, ...]) -> Iterator[str]:
    """What is worth reading ahead of time, the most needed first."""
    if 0 < len(tools) <= MAX_TOOLS:
        yield documents.action_prefix(tools)
        for tool in sorted(tools, key=lambda tool: -len(tool.examples)):
            if properties := checks.model_properties(tool):
                yield documents.arguments_document(tool, properties, {"prompt": ""})[0]


def today(request: Request) -> date:
    written = re.search(r"\d{4}-\d\d-\d\d", request.time)
    return date.fromisoformat(written[0]) if written else date.today()


def _pick_action(
    server: LlamaServer, tools: tuple[ToolSpec, ...], text: str
) -> Generator[Waiting, None, tuple[str, float]]:
    """The action, and how likely the model finds it."""
    prefix = documents.action_prefix(tools)
    yield from _learn(server, prefix)
    # The model takes a statement about the user for a question about them, so that is ruled out.
    ruled_out = set() if _ASKS.search(text) else {documents.RECALL}
    own = [action for action in documents.own_actions(tools) if action not in ruled_out]
    lines = [f" {name}\n" for name in [*own, *(tool.name for tool in tools)]]
    written, likelihood = "", 1.0
    # A token at a time, as the first mostly settles it.
    while len(lines) > 1:
        grammar = f"root ::= {documents.one_of(line.removeprefix(written) for line in lines)}"
        rest = documents.action_rest(text) + written
        answer = server.complete(prefix, rest, grammar=grammar, n_predict=1, n_probs=5)
        if not answer["content"]:
            return documents.CHAT, 0
        written += answer["content"]
        chosen = answer["completion_probabilities"][0]
        barred = (each for each in chosen["top_logprobs"] if each["token"].strip() in ruled_out)
        left = 1 - sum(math.exp(each["logprob"]) for each in barred)
        likelihood *= math.exp(chosen["logprob"]) / max(left, 0.1)
        lines = [line for line in lines if line.startswith(written)]
    return lines[0].strip(), likelihood


def _fill(
    server: LlamaServer, tool: ToolSpec, case: JsonObject
) -> Generator[Waiting, None, JsonObject]:
    properties = checks.model_properties(tool)
    if not properties:
        return {}
    prefix, rest = documents.arguments_document(tool, properties, case)
    yield from _learn(server, prefix)
    required = [name for name in tool.parameters.get("required", ()) if name in properties]
    own = {"properties": properties, "required": required, "additionalProperties": False}
    answer = server.complete(
        prefix, rest, json_schema=tool.parameters | own, n_predict=MAX_ARGUMENT_TOKENS
    )
    try:
        arguments = dict(json.loads(answer["content"]))
    except (ValueError, TypeError):  # It ran on past the limit.
        return {}
    if checks.repeats_a_note(arguments, case):
        return (yield from _fill(server, tool, case | {"notes": {}}))
    arguments = checks.with_telling_names(checks.respelled(arguments, case), tool)
    arguments = checks.with_what_was_there(arguments, tool, case)
    arguments = checks.with_note_names(arguments, tool, case)
    return checks.without_inventions(arguments, tool, case)


def _call_or_question(tool: ToolSpec, arguments: JsonObject, case: JsonObject) -> AssistantMessage:
    for name in tool.parameters.get("required", ()):
        if name not in arguments:
            question = f"Which {name.replace('_', ' ')} do you mean?"
            return AssistantMessage(question, provider_data={"asks": [tool.name, case["prompt"]]})
    written = json.dumps(arguments, ensure_ascii=False)
    return AssistantMessage(calls=(ToolCall(f"call_{os.urandom(8).hex()}", tool.name, written),))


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


def _learn(server: LlamaServer, prefix: str) -> Iterator[Waiting]:
    for share in server.read(prefix):
        yield Waiting(f"The model is learning these tools, which it does only once: {share:.0%}")
