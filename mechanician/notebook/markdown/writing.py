"""From a notebook to Markdown."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from mechanician.messages import AssistantMessage, JsonObject, ToolResult
from mechanician.notebook.cells import Alternate, Cell, Status
from mechanician.notebook.codec import alternate_to_json, effects_to_json
from mechanician.notebook.digests import result_digest
from mechanician.notebook.markdown import sections
from mechanician.notebook.markdown.options import write_options, write_value
from mechanician.notebook.markdown.reading import KEPT, VERSION
from mechanician.notebook.markdown.sections import Section, write_section
from mechanician.notebook.notebook import Notebook
from mechanician.text import one_line


def to_markdown(notebook: Notebook, *, shareable: bool = False, home: str = "") -> str:
    """With `shareable`, leave out what a reader cannot see and the chat can do without.

    That is receipts and a provider's private reasoning, which may quote notes, and the `--tools`
    values. `home` marks the one file that the chat lives in.
    """
    header: JsonObject = {"version": VERSION, "id": notebook.id, "created_at": notebook.created_at}
    header |= {"home": home}
    header |= {"notepads": notebook.notepads, "tools": [] if shareable else notebook.tools}
    title = one_line(notebook.title)
    header["title"] = "" if title == notebook.title else notebook.title
    parts = [Section("", "", _present(header), title and f"# {title}")]
    for cell in notebook.cells:
        for number, alternate in enumerate(cell.alternates, 1):
            parts += _input_sections(cell, alternate, number, shareable)
            parts += _result_sections(alternate, shareable)
    settings = notebook.settings.given().items()
    front = "".join(f"{name}: {write_value(value)}\n" for name, value in settings)
    return (front and f"---\n{front}---\n") + "\n".join(map(write_section, parts))


def _input_sections(
    cell: Cell, alternate: Alternate, number: int, shareable: bool
) -> Iterator[Section]:
    options: JsonObject = {"by": alternate.author or None}
    if len(cell.alternates) > 1:
        options |= {"version": number, "showing": alternate is cell.current}
    if alternate is cell.current:
        options |= {"hidden": cell.hidden, **cell.settings.given()}
    stored = alternate_to_json(replace(alternate, receipts={}) if shareable else alternate)
    data = {name: stored[name] for name in KEPT if name in stored}
    data |= _present({"cell": cell.id, "result": result_digest(alternate)})
    yield Section(sections.CELL_HEADINGS[cell.kind], write_options(options), data, alternate.text)
    for each in alternate.attachments:
        data = _present({"name": each.name, "image": each.image and asdict(each.image)})
        yield Section(sections.ATTACHMENT, one_line(each.name), data, each.text)
    if alternate.prompt is not None:
        yield Section(sections.SENT, text=alternate.prompt)


def _result_sections(alternate: Alternate, shareable: bool) -> Iterator[Section]:
    status = "" if alternate.status is Status.COMPLETE else alternate.status
    label = one_line(", ".join(filter(None, [alternate.persona, status])))
    for message in alternate.messages:
        if isinstance(message, ToolResult):
            data = {"id": message.call_id, "name": message.name, "error": message.is_error}
            data |= _present({"effects": effects_to_json(message.effects)})
            yield Section(sections.RESULT, one_line(message.name), data, message.content)
        else:
            yield from _answer_sections(message, label, shareable)
    if alternate.output:
        yield Section(sections.OUTPUT, text=alternate.output)


def _answer_sections(message: AssistantMessage, label: str, shareable: bool) -> Iterator[Section]:
    private = not shareable and message.provider_data is not None
    data = {"provider_data": message.provider_data} if private else {}
    yield Section(sections.ANSWER, label, data, message.text)
    for call in message.calls:
        data = {"id": call.id, "name": call.name}
        yield Section(sections.CALL, one_line(call.name), data, call.arguments)


def _present(data: JsonObject) -> JsonObject:
    return {name: value for name, value in data.items() if value}
