"""OpenAI's Chat Completions protocol, as its many imitators speak it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from mechanician.connectors.flatten import system_prompt
from mechanician.connectors.http.exchange import Delta, Ending, Exchange, kept, new_call_id, think
from mechanician.connectors.portable import conversation, data_url, tool_schema
from mechanician.connectors.providers import Provider
from mechanician.messages import (
    AssistantMessage,
    Json,
    JsonObject,
    Request,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)

# Servers have many words for a good ending, so only the bad ones are listed.
_ENDINGS: dict[str, Ending] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
    "error": "dropped",
    "abort": "dropped",
    "insufficient_system_resource": "dropped",
}
# What Gemini accepts in place of a signature, on a call that it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Json = None


class ChatCompletions(Exchange):
    path = "/chat/completions"

    def __init__(self, request: Request, model: str, provider: Provider) -> None:
        super().__init__(request, model, provider)
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._replayed: defaultdict[str, list[Json]] = defaultdict(list)

    def body(self) -> JsonObject:
        request, provider = self.request, self.provider
        body: JsonObject = {"model": self.model, "stream": True}
        if provider.name != "mistral":  # It reports usage unasked, and refuses unknown fields.
            body["stream_options"] = {"include_usage": True}
        # Ollama ignores tool_choice, so its tools are off only when they are absent.
        if request.tools and not (request.tools_off and provider.name == "ollama"):
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool_schema(tool.parameters),
                    },
                }
                for tool in request.tools
            ]
            if request.tools_off:
                body["tool_choice"] = "none"
        elif provider.json_mode and (request.schema or {}).get("type") == "object":
            body["response_format"] = {"type": "json_object"}
        return body | {"messages": self._messages()}

    def _messages(self) -> list[JsonObject]:
        system = system_prompt(self.request)
        sent: list[JsonObject] = [{"role": "system", "content": system}] if system else []
        for message in conversation(self.request.messages, self.provider.call_id):
            if isinstance(message, AssistantMessage):
                sent.append(self._assistant(message))
            elif isinstance(message, ToolResult):
                sent.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
                )
            else:
                if self.provider.name == "mistral" and sent and sent[-1]["role"] == "tool":
                    # It refuses a user's message straight after a result.
                    sent.append({"role": "assistant", "content": "(interrupted)"})
                sent.append({"role": "user", "content": _user_content(message)})
        return sent

    def _assistant(self, message: AssistantMessage) -> JsonObject:
        sent: JsonObject = {"role": "assistant", "content": message.text or None}
        if self.provider.name == "deepseek":
            sent["reasoning_content"] = ""  # required, even where there was none
        sent |= kept(message, "message") or {}
        extras = kept(message, "extra_content") or {}
        if self.provider.name == "gemini" and message.calls and not extras:
            extras = {"0": _UNSIGNED}
        for number, call in enumerate(message.calls):
            function = {"name": call.name, "arguments": call.arguments}
            entry = {"id": call.id, "type": "function", "function": function}
            if str(number) in extras:
                entry["extra_content"] = extras[str(number)]
            sent.setdefault("tool_calls", []).append(entry)
        return sent

    def read(self, event: JsonObject) -> list[Delta]:
        if usage := event.get("usage"):
            self.from_ollama = event.get("system_fingerprint") == "fp_ollama"
            self.usage = Usage(
                usage.get("prompt_tokens") or 0,
                usage.get("completion_tokens") or 0,
                (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            )
        if not (choices := event.get("choices")):
            return []
        deltas = self._read_delta(choices[0].get("delta") or {})
        if reason := choices[0].get("finish_reason"):
            self.ending = _ENDINGS.get(reason, "complete")
        return deltas

    def _read_delta(self, delta: JsonObject) -> list[Delta]:
        content = delta.get("content") or delta.get("refusal")
        deltas = self._read_parts(content) if isinstance(content, list) else self.say(content)
        if len(delta) == 1 and content:
            return deltas
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)
        if reasoning := delta.get("reasoning_content"):
            self._replayed["reasoning_content"].append(reasoning)
        for detail in delta.get("reasoning_details") or ():
            _add_detail(self._replayed["reasoning_details"], detail)
        return think(reasoning or delta.get("reasoning")) + deltas

    def _read_parts(self, parts: list[JsonObject]) -> list[Delta]:
        """Mistral's reasoning models send typed parts in place of text."""
        deltas = []
        for part in parts:
            deltas += think("".join(each.get("text", "") for each in part.get("thinking") or ()))
            deltas += self.say(part.get("text"))
        return deltas

    def _read_call(self, fragment: JsonObject) -> None:
        function = fragment.get("function") or {}
        call_id, name, index = fragment.get("id"), function.get("name"), fragment.get("index")
        call = self._call_at.get(index)
        # Some servers put every call at index 0, and some send neither an index nor an id.
        if call is None or (name and (call_id != call.id if call_id else index is None)):
            call = self._call_at[index] = _Call(call_id or new_call_id())
            self._calls.append(call)
        call.name = call.name or name or ""
        call.extra_content = fragment.get("extra_content") or call.extra_content
        if arguments := function.get("arguments"):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )

    def calls(self) -> list[ToolCall]:
        return [ToolCall(call.id, call.name, "".join(call.arguments)) for call in self._calls]

    def provider_data(self) -> Json:
        message: JsonObject = {}
        if details := self._replayed["reasoning_details"]:
            message["reasoning_details"] = details
        reasoning = self._replayed["reasoning_content"]
        if reasoning and (self._calls or self.provider.name == "deepseek"):
            message["reasoning_content"] = "".join(reasoning)
        extras = {str(n): c.extra_content for n, c in enumerate(self._calls) if c.extra_content}
        return {"message": message, "extra_content": extras} if message or extras else None


def _add_detail(details: list[JsonObject], detail: JsonObject) -> None:
    """OpenRouter streams a block of reasoning in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    words = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
    if words and all(last.get(key) == detail.get(key) for key in ("type", "index")):
        joined = (last.get(words) or "") + (detail.get(words) or "")
        last |= {key: value for key, value in detail.items() if value} | {words: joined}
    else:
        details.append(detail)


def _user_content(message: UserMessage) -> Json:
    if not message.images:
        return message.text
    images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
    return [{"type": "text", "text": message.text}, *images]
