"""What a model is sent of a cell: a pure function of the cell."""

import json
from collections.abc import Iterator
from dataclasses import replace

from mechanician.fences import fenced
from mechanician.messages import AssistantMessage, Fact, Message, ToolResult, UserMessage
from mechanician.notebook.cells import Alternate, Cell, Kind
from mechanician.notebook.notebook import Notebook
from mechanician.secrets import keys_in, redact

INTERRUPTED = "Interrupted before it gave a result. It may or may not have taken effect."


def context_above(notebook: Notebook, index: int) -> Iterator[int]:
    """The indexes of the cells that the one at `index` sees, nearest first."""
    if index < len(notebook.cells) and notebook.cells[index].kind is Kind.SIDE:
        return
    for above in reversed(range(index)):
        cell = notebook.cells[above]
        if cell.kind is Kind.BLOCK and not cell.hidden:
            return
        if cell.joins_context:
            yield above


def cell_messages(
    cell: Cell, facts: tuple[Fact, ...] = (), provider_data: bool = False
) -> list[Message]:
    alternate = cell.current
    messages: list[Message] = []
    text = input_text(cell)
    images = tuple(each.image for each in alternate.attachments if each.image)
    if text or images:
        messages.append(UserMessage(text, images, alternate.sent.time, facts))
    return messages + _answer_messages(alternate, provider_data)


def without_keys(cell: Cell) -> Cell:
    """As later turns are sent it: without any key that was typed into it."""
    if not (keys := keys_in(cell.current.text)):
        return cell
    from mechanician.notebook.forgetting.rewriting import with_all_text

    hidden = with_all_text(cell.current, lambda text: redact(text, keys))
    return replace(cell, alternates=[hidden], showing=0)


def input_text(cell: Cell) -> str:
    alternate = cell.current
    if cell.kind is Kind.PYTHON:
        output = f"\nOutput:\n{fenced(alternate.output)}" if alternate.output else ""
        return fenced(alternate.text, "python") + output
    text = alternate.text if alternate.prompt is None else alternate.prompt
    if not alternate.attachments:
        return text
    attached = [
        f"<file name={json.dumps(each.name, ensure_ascii=False)}>\n{each.text}\n</file>"
        for each in alternate.attachments
        if not each.image
    ]
    return "\n\n".join(attached if cell.kind is Kind.FILE else [*attached, text])


def plain_text(cell: Cell) -> str:
    """What `^` stands for: a cell's answer if it has one, else its content."""
    return cell.current.answer or input_text(cell)


def transcript(cell: Cell) -> str:
    if cell.kind is not Kind.CHAT:
        return input_text(cell)
    parts = {"User": input_text(cell), "Assistant": cell.current.answer}
    return "\n\n".join(f"{speaker}: {text}" for speaker, text in parts.items() if text)


def _answer_messages(alternate: Alternate, provider_data: bool) -> list[Message]:
    """Each call is followed by a result, even if a kill or an edit took the real one."""
    messages: list[Message] = []
    for position, message in enumerate(alternate.messages):
        if not isinstance(message, AssistantMessage) or not (message.text.strip() or message.calls):
            continue
        if message.provider_data is not None and not provider_data:
            message = replace(message, provider_data=None)
        messages.append(message)
        if message.calls:
            following = alternate.messages[position + 1 : position + 1 + len(message.calls)]
            results = {r.call_id: r for r in following if isinstance(r, ToolResult)}
            messages += [
                results.get(call.id) or ToolResult(call.id, call.name, INTERRUPTED, is_error=True)
                for call in message.calls
            ]
    return messages
