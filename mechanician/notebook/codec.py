"""Cells as JSON, without the fields that have their default."""

from dataclasses import asdict, fields

from mechanician.events import Receipt
from mechanician.messages import (
    AssistantMessage,
    Effects,
    Image,
    JsonObject,
    NoteRef,
    ToolCall,
    ToolResult,
    Usage,
)
from mechanician.notebook.boundary import notepads_from_json, notepads_to_json
from mechanician.notebook.cells import Alternate, Attachment, Cell, ChatSettings, Kind, Sent, Status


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
        sent=_sent_to_json(alternate.sent),
        notepads=notepads_to_json(alternate.notepads),
        receipts={
            call: [_present(**asdict(each)) for each in receipts]
            for call, receipts in alternate.receipts.items()
        },
        outside=alternate.outside,
        withheld=alternate.withheld,
    )
    return data if alternate.prompt is None else data | {"prompt": alternate.prompt}


def alternate_from_json(data: JsonObject) -> Alternate:
    parts: JsonObject = {
        "attachments": tuple(map(_attachment, data.get("attachments", ()))),
        "messages": list(map(_message, data.get("messages", ()))),
        "status": Status(data.get("status", Status.NEW)),
        "usage": Usage(**data.get("usage", {})),
        "sent": Sent(**data.get("sent", {})),
        "notepads": notepads_from_json(data.get("notepads", ())),
        "receipts": {
            call: [Receipt(**each) for each in receipts]
            for call, receipts in data.get("receipts", {}).items()
        },
    }
    return Alternate(**data | parts)


def effects_to_json(effects: Effects) -> JsonObject:
    notes = [[each.name, each.notepad, each.line, each.version] for each in effects.notes]
    return _present(
        refused=not effects.ran, outside=effects.outside, notes=notes, wrote=effects.wrote
    )


def effects_from_json(data: JsonObject) -> Effects:
    notes = tuple(NoteRef(*each) for each in data.get("notes", ()))
    return Effects(
        not data.get("refused"), bool(data.get("outside")), notes, bool(data.get("wrote"))
    )


def _sent_to_json(sent: Sent) -> JsonObject:
    data = _present(**{each.name: getattr(sent, each.name) for each in fields(sent)})
    return data if sent.result is None else data | {"result": sent.result}


def _attachment(data: JsonObject) -> Attachment:
    image = Image(**data["image"]) if "image" in data else None
    return Attachment(data.get("name", ""), data.get("text", ""), image)


def _message_to_json(message: AssistantMessage | ToolResult) -> JsonObject:
    if isinstance(message, ToolResult):
        return {
            "call_id": message.call_id,
            "name": message.name,
            "content": message.content,
            **_present(is_error=message.is_error, effects=effects_to_json(message.effects)),
        }
    data = _present(text=message.text, calls=[asdict(call) for call in message.calls])
    if message.provider_data is not None:
        data["provider_data"] = message.provider_data
    return data


def _message(data: JsonObject) -> AssistantMessage | ToolResult:
    if "call_id" in data:
        fields: JsonObject = data | {"effects": effects_from_json(data.get("effects", {}))}
        return ToolResult(**fields)
    calls = tuple(ToolCall(**call) for call in data.get("calls", ()))
    return AssistantMessage(data.get("text", ""), calls, data.get("provider_data"))


def _present(**values: object) -> JsonObject:
    return {name: value for name, value in values.items() if value}
