"""Anthropic's Messages protocol, on the `anthropic` package, with prompt caching."""

import json
from typing import Any

from mechanician.connectors.flatten import system_prompt
from mechanician.connectors.http.exchange import Delta, Ending, Exchange, kept, think
from mechanician.connectors.http.hosted import HostedConnector
from mechanician.connectors.portable import (
    LEGAL_ARGUMENT,
    conversation,
    legal_name,
    parsed_arguments,
    tool_schema,
)
from mechanician.connectors.providers import PROVIDERS, Provider
from mechanician.errors import MissingExtraError
from mechanician.messages import (
    AssistantMessage,
    Json,
    JsonObject,
    Message,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)

MAX_OUTPUT_TOKENS = 32_000  # The protocol demands a limit, and thinking counts towards it.

_CACHED = {"cache_control": {"type": "ephemeral"}}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
    "pause_turn": "dropped",
    "schema_enforcement_failed": "dropped",
}


class AnthropicConnector(HostedConnector):
    """The defaults are ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL."""

    models_path = "/v1/models"

    def __init__(
        self,
        model_name: str | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        extra_body: JsonObject | None = None,
    ) -> None:
        super().__init__(PROVIDERS["anthropic"], model_name, api_key, base_url, extra_body)

    def _exchange(self, request: Request) -> Exchange:
        return Messages(request, self.model_name, self.provider)

    def _open_client(self) -> Any:
        try:
            import anthropic
        except ImportError as error:
            raise MissingExtraError(self.spec, "anthropic") from error

        endpoint = self.endpoint
        is_token = endpoint.key_source == "ANTHROPIC_AUTH_TOKEN"
        return anthropic.Anthropic(
            # Given nothing, the SDK would look for credentials of its own.
            api_key=None if is_token else endpoint.key or "none",
            auth_token=endpoint.key if is_token else None,
            base_url=endpoint.url.removesuffix("/v1"),
            max_retries=0,
            http_client=endpoint.http_client(),
        )


class Messages(Exchange):
    path = "/v1/messages"

    def __init__(self, request: Request, model: str, provider: Provider) -> None:
        super().__init__(request, model, provider)
        self._aliases: dict[str, dict[str, str]] = {}  # by tool, for names that are refused
        self._blocks: dict[int, JsonObject] = {}
        self._pieces: dict[int, dict[str, list[str]]] = {}  # by block, then by field
        self._tokens: JsonObject = {}

    def takes_temperature(self) -> bool:
        return False

    def body(self) -> JsonObject:
        request = self.request
        body: JsonObject = {"model": self.model, "stream": True, "max_tokens": MAX_OUTPUT_TOKENS}
        # Three points are cached, so a new chat keeps the tools and a trim keeps the system too.
        if request.tools:
            body["tools"] = [self._tool(tool) for tool in request.tools]
            body["tools"][-1] |= _CACHED
            if request.tools_off:
                body["tool_choice"] = {"type": "none"}
        if (system := system_prompt(request)).strip():
            body["system"] = [{"type": "text", "text": system, **_CACHED}]
        sent: list[JsonObject] = []
        for message in conversation(request.messages, "[A-Za-z0-9_-]{1,64}"):
            role = "assistant" if isinstance(message, AssistantMessage) else "user"
            if not sent or sent[-1]["role"] != role:
                sent.append({"role": role, "content": []})
            sent[-1]["content"] += self._content(message)
        return body | _CACHED | {"messages": sent}

    def _tool(self, tool: ToolSpec) -> JsonObject:
        schema = tool_schema(tool.parameters)
        aliases = self._aliases[tool.name] = {}
        for name in schema["properties"]:
            if not LEGAL_ARGUMENT.fullmatch(name):
                alias = legal_name(name)
                while alias in schema["properties"] or alias in aliases.values():
                    alias = f"{alias[:50]}_{len(aliases)}{len(alias)}"
                aliases[name] = alias
        if aliases:
            schema["properties"] = _renamed(schema["properties"], aliases)
            schema["required"] = [aliases.get(name, name) for name in schema.get("required", ())]
        return {"name": tool.name, "description": tool.description, "input_schema": schema}

    def _content(self, message: Message) -> list[JsonObject]:
        if isinstance(message, ToolResult):
            result = {"tool_use_id": message.call_id, "content": message.content}
            return [{"type": "tool_result", **result, "is_error": message.is_error}]
        text = [{"type": "text", "text": message.text}] if message.text.strip() else []
        if not isinstance(message, AssistantMessage):
            sources = ({"media_type": i.media_type, "data": i.data} for i in message.images)
            return [*({"type": "image", "source": {"type": "base64", **s}} for s in sources), *text]
        blocks: list[JsonObject] = kept(message, "blocks") or []
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if blocks and ids == [call.id for call in message.calls]:
            return [b | {"name": legal_name(b["name"])} if "name" in b else b for b in blocks]
        return text + [self._tool_use(call) for call in message.calls]

    def _tool_use(self, call: ToolCall) -> JsonObject:
        arguments = _renamed(parsed_arguments(call.arguments), self._aliases.get(call.name, {}))
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}

    def read(self, event: JsonObject) -> list[Delta]:
        match event.get("type"):
            case "content_block_delta":
                return self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = block = event["content_block"]
                self._pieces[event["index"]] = {}
                return self.say(block.get("text"))
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    self.ending = _ENDINGS.get(reason, "complete")
            case "message_stop":
                self.over = True
        return []

    def _read_delta(self, index: int, delta: JsonObject) -> list[Delta]:
        for field in ("text", "thinking", "signature", "partial_json"):
            if piece := delta.get(field):
                self._pieces[index].setdefault(field, []).append(piece)
        return self.say(delta.get("text")) or think(delta.get("thinking"))

    def _count(self, usage: JsonObject | None) -> None:
        self._tokens |= {name: number for name, number in (usage or {}).items() if number}
        fresh, written, cached, output = (
            self._tokens.get(f"{kind}_tokens", 0)
            for kind in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        self.usage = Usage(fresh + written + cached, output, cached)

    def _whole_blocks(self) -> list[JsonObject]:
        return [
            block | {f: (block.get(f) or "") + "".join(p) for f, p in self._pieces[index].items()}
            for index, block in self._blocks.items()
        ]

    def calls(self) -> list[ToolCall]:
        return [self._call(block) for block in self._whole_blocks() if block["type"] == "tool_use"]

    def _call(self, block: JsonObject) -> ToolCall:
        text = block.get("partial_json") or json.dumps(block.get("input") or {})
        names = {alias: name for name, alias in self._aliases.get(block["name"], {}).items()}
        if names and (arguments := parsed_arguments(text)):
            text = json.dumps(_renamed(arguments, names), ensure_ascii=False)
        return ToolCall(block["id"], block["name"], text)

    def provider_data(self) -> Json:
        blocks = self._whole_blocks()
        if not any(block.get("signature") or block.get("data") for block in blocks):
            return None
        for block in blocks:
            if "partial_json" in block:
                block["input"] = parsed_arguments(block.pop("partial_json"))
        return {"blocks": [block for block in blocks if block.get("text", "x").strip()]}


def _renamed(values: JsonObject, names: dict[str, str]) -> JsonObject:
    return {names.get(name, name): value for name, value in values.items()}
