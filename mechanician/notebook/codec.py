"""Cells as JSON, without the fields that have their default."""

from dataclasses import asdict

from mechanician.messages import AssistantMessage, Image, JsonObject, ToolCall, ToolResult, Usage
from mechanician.notebook.cells import Alternate, Attachment, Cell, ChatSettings, Kind, Status


def cell_to_json(cell: Cell) -> JsonObject:
    return _present(
        id=cell.id,
        kind=cell.kind.value,
        alternates=[alternate_to_json(each) for each in cell.alternates],
        showing=cell.showing,
        hidden=cell.hidden,
        settings=cell.settings.given(),
    )


def cell_from_json(data: JsonObject) -> Cell:
    return Cell(
        Kind(data["kind"]),
        [alternate_from_json(each) for each in data["alternates"]],
        data.get("showing", 0),
        data.get("hidden", False),
        settings_from_json(data.get("settings", {})),
        data["id"],
    )


def settings_from_json(data: JsonObject) -> ChatSettings:
    tools: JsonObject = {"tools": tuple(data["tools"])} if "tools" in data else {}
    return ChatSettings(**data | tools)


def alternate_to_json(alternate: Alternate) -> JsonObject:
    data = _present(
        id=alternate.id,
        created_at=alternate.created_at,
        text=alternate.text,
        notation=alternate.notation,
        attachments=[_present(**asdict(each)) for each in alternate.attachments],
        messages=[_message_to_json(each) for each in alternate.messages],
        output=alternate.output,
        status=alternate.status.value,
        author=alternate.author,
        persona=alternate.persona,
        model=alternate.model,
        usage=_present(**asdict(alternate.usage)),
        basis=alternate.basis,
        sent=alternate.sent,
    )
    return data if alternate.prompt is None else data | {"prompt": alternate.prompt}


def alternate_from_json(data: JsonObject) -> Alternate:
    parts: JsonObject = {
        "attachments": tuple(map(_attachment, data.get("attachments", ()))),
        "messages": list(map(_message, data.get("messages", ()))),
        "status": Status(data.get("status", Status.NEW)),
        "usage": Usage(**data.get("usage", {})),
    }
    return Alternate(**data | parts)


def _attachment(data: JsonObject) -> Attachment:
    image = Image(**data["image"]) if "image" in data else None
    return Attachment(data.get("name", ""), data.get("text", ""), image)


def _message_to_json(message: AssistantMessage | ToolResult) -> JsonObject:
    if isinstance(message, ToolResult):
        return asdict(message)
    data = _present(text=message.text, calls=[asdict(call) for call in message.calls])
    if message.provider_data is not None:
        data["provider_data"] = message.provider_data
    return data


def _message(data: JsonObject) -> AssistantMessage | ToolResult:
    if "call_id" in data:
        return ToolResult(**data)
    calls = tuple(ToolCall(**call) for call in data.get("calls", ()))
    return AssistantMessage(data.get("text", ""), calls, data.get("provider_data"))


def _present(**values: object) -> JsonObject:
    return {name: value for name, value in values.items() if value}
