"""OpenAI's Responses protocol, with nothing stored on the server."""

from mechanician.connectors.flatten import system_prompt
from mechanician.connectors.http.exchange import Delta, Exchange, kept, think
from mechanician.connectors.portable import conversation, data_url, tool_schema
from mechanician.connectors.providers import Provider
from mechanician.messages import (
    AssistantMessage,
    Json,
    JsonObject,
    Message,
    Request,
    ToolCall,
    ToolResult,
    Usage,
)

_CALL_ID = "[A-Za-z0-9_-]{1,64}"


class Responses(Exchange):
    path = "/responses"

    def __init__(self, request: Request, model: str, provider: Provider) -> None:
        super().__init__(request, model, provider)
        self._items: list[JsonObject] = []
        self._between_messages = False

    def body(self) -> JsonObject:
        request = self.request
        body: JsonObject = {"model": self.model, "stream": True, "store": False}
        if system := system_prompt(request):
            body["instructions"] = system
        if request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool_schema(tool.parameters),
                    "strict": False,  # Strict mode makes every argument mandatory.
                }
                for tool in request.tools
            ]
            if request.tools_off:
                body["tool_choice"] = "none"
        messages = conversation(request.messages, _CALL_ID)
        return body | {"input": [item for message in messages for item in _items(message)]}

    def read(self, event: JsonObject) -> list[Delta]:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                gap = "\n\n" if self._between_messages else ""
                self._between_messages = False
                return self.say(gap + event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return think(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
                self._between_messages = bool(self.text)
            case "response.completed" | "response.incomplete":
                self._finish(event["response"], event["type"] == "response.completed")
        return []

    def _finish(self, response: JsonObject, completed: bool) -> None:
        self.over = True
        if completed and response.get("status") != "incomplete":
            self.ending = "complete"
        else:
            reason = (response.get("incomplete_details") or {}).get("reason")
            self.ending = "filtered" if reason == "content_filter" else "length"
        self._items = self._items or response.get("output") or []
        usage = response.get("usage") or {}
        self.usage = Usage(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0,
        )

    def calls(self) -> list[ToolCall]:
        return _calls(self._items)

    def provider_data(self) -> Json:
        reasoning = [item for item in self._items if item["type"] == "reasoning"]
        # Nothing is stored there, so reasoning can be replayed only by its encrypted content.
        if not all(item.get("encrypted_content") for item in reasoning):
            return None
        if reasoning or any(item.get("phase") for item in self._items):
            return {"items": self._items}
        return None


def _calls(items: list[JsonObject]) -> list[ToolCall]:
    return [
        ToolCall(item["call_id"], item["name"], item.get("arguments") or "")
        for item in items
        if item["type"] == "function_call"
    ]


def _items(message: Message) -> list[JsonObject]:
    if isinstance(message, ToolResult):
        output = {"call_id": message.call_id, "output": message.content}
        return [{"type": "function_call_output", **output}]
    if isinstance(message, AssistantMessage):
        return _assistant_items(message)
    if not message.images:
        return [{"role": "user", "content": message.text}]
    images = [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in message.images
    ]
    return [{"role": "user", "content": [{"type": "input_text", "text": message.text}, *images]}]


def _assistant_items(message: AssistantMessage) -> list[JsonObject]:
    items: list[JsonObject] = kept(message, "items") or []
    if items and tuple(_calls(items)) == message.calls:
        return items
    text = [{"type": "message", "role": "assistant", "content": message.text}]
    return (text if message.text else []) + [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }
        for call in message.calls
    ]
