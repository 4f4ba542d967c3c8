"""From Markdown, written by us, by hand or both, to a notebook. The visible text is the truth."""

import re
from dataclasses import replace

from mechanician.errors import InputError
from mechanician.messages import AssistantMessage, Image, Json, JsonObject, ToolCall, ToolResult
from mechanician.notebook import format_1
from mechanician.notebook.cells import (
    ASKS_MODEL,
    Alternate,
    Attachment,
    Cell,
    Kind,
    Sent,
    Status,
    new_id,
)
from mechanician.notebook.codec import alternate_from_json, effects_from_json
from mechanician.notebook.digests import result_digest
from mechanician.notebook.markdown import sections
from mechanician.notebook.markdown.options import SETTINGS, read_options, read_settings
from mechanician.notebook.markdown.sections import Section, damaged, read_sections
from mechanician.notebook.notebook import Notebook
from mechanician.prompts.front_matter import split_front_matter
from mechanician.text import one_line

VERSION = 2

# The fields of an alternate that its heading's comment keeps, and their types.
KEPT: dict[str, type] = {
    **dict.fromkeys(("id", "created_at", "status", "persona", "model", "basis"), str),
    "notation": bool,
    "usage": dict,
    "sent": dict,
    "notepads": list,
    "outside": bool,
    "withheld": bool,
    "receipts": dict,
}
_HEADER: dict[str, type] = {
    "id": str,
    "created_at": str,
    "title": str,
    "notepads": list,
    "tools": list,
}
_OPTIONS = (*SETTINGS, "hidden", "version", "showing", "by")
_KINDS = {heading: kind for kind, heading in sections.CELL_HEADINGS.items()}


def from_markdown(text: str, source: object = "The notebook") -> Notebook:
    """Raises InputError, naming `source` and the line, rather than drop or guess at anything."""
    return read_notebook(text, source)[0]


def read_notebook(text: str, source: object) -> tuple[Notebook, str]:
    """The notebook, and the mark of the file that it was saved to live in, if any."""
    front, body = split_front_matter(text, source)
    reader = read_sections(body, source, text.count("\n", 0, len(text) - len(body)) + 1)
    opening = next(reader)
    notebook = _from_header(opening)
    _apply_front_matter(notebook, front, text, source)
    parts = list(reader)
    title = re.fullmatch(r"# +(.+)", opening.text) if parts or opening.data else None
    if title or opening.data:
        shown = title[1] if title else ""
        notebook.title = notebook.title if one_line(notebook.title) == shown else shown
    notebook.title = front.get("title", notebook.title)
    if opening.text and not title:
        parts.insert(0, Section("## You", text=opening.text, place=opening.place))
    if parts and parts[0].heading not in _KINDS:
        raise InputError(f"{parts[0].place}: this belongs to no cell. Put '## You' above it.")
    groups: list[list[Section]] = []
    for part in parts:
        if part.heading in _KINDS:
            groups.append([])
        groups[-1].append(part)
    notebook.cells = _cells(groups)
    _renew_copied_ids(notebook.cells)
    if opening.data.get("version") == 1:
        format_1.upgrade_cells(notebook.cells, notebook.notepads)
    return notebook, _typed(opening, {"home": str}).get("home", "")


def drop_reasoning(alternate: Alternate) -> None:
    alternate.messages = [
        each if isinstance(each, ToolResult) else replace(each, provider_data=None)
        for each in alternate.messages
    ]


def _from_header(opening: Section) -> Notebook:
    version = _typed(opening, {"version": int}).get("version", VERSION)
    if version > VERSION:
        raise InputError(f"{opening.place}: a newer Mechanician wrote this. Upgrade to open it.")
    header = _typed(opening, _HEADER)
    if not all(isinstance(x, str) for key in ("notepads", "tools") for x in header.get(key, ())):
        raise damaged(opening)
    return Notebook(**header)


def _apply_front_matter(notebook: Notebook, front: JsonObject, text: str, source: object) -> None:
    for name, value in front.items():
        found = re.search(rf"^{re.escape(name)}\b", text, re.MULTILINE | re.IGNORECASE)
        place = f"{source}, line {text.count(chr(10), 0, found.start() if found else 0) + 1}"
        if name not in (*SETTINGS, "title"):
            known = ", ".join(SETTINGS)
            raise InputError(f"{place}: unknown setting {name!r}. Use only title, {known}.")
        if name == "title" and not isinstance(value, str):
            raise InputError(f"{place}: put the title in quotes.")
        notebook.settings = read_settings({name: value}, place).over(notebook.settings)


def _cells(groups: list[list[Section]]) -> list[Cell]:
    cells: list[Cell] = []
    last_version, chosen = 0, False
    for head, *parts in groups:
        options = read_options(head.label, _OPTIONS, head.place)
        if not re.fullmatch(r"[0-9]{1,6}", str(options.get("version", 1))):
            raise InputError(f"{head.place}: a version is a number, as in (version 2).")
        kind, version = _KINDS[head.heading], int(options.get("version", 1))
        cell_id = _typed(head, {"cell": str}).get("cell")
        same = cells and cells[-1].kind is kind and cell_id in (None, cells[-1].id)
        if not (same and version > last_version):
            cells.append(Cell(kind, [], id=cell_id or new_id()))
            chosen = False
        cell, last_version = cells[-1], version
        cell.alternates.append(_alternate(kind, head, parts))
        cell.alternates[-1].author = str(options.get("by", ""))
        cell.hidden |= _flag(options, "hidden", head)
        cell.settings = read_settings(options, head.place).over(cell.settings)
        showing = _flag(options, "showing", head)
        if showing and chosen:
            raise InputError(f"{head.place}: two versions of this cell are showing. Keep one.")
        if not chosen:
            cell.showing, chosen = len(cell.alternates) - 1, showing
    return cells


def _flag(options: JsonObject, name: str, head: Section) -> bool:
    if options.get(name):
        raise InputError(f"{head.place}: {name} takes no value. Write ({name}) or leave it out.")
    return name in options


def _alternate(kind: Kind, head: Section, parts: list[Section]) -> Alternate:
    by_hand = {} if head.data else {"notation": kind in ASKS_MODEL}
    try:
        alternate = alternate_from_json(_typed(head, KEPT) | by_hand | {"text": head.text})
        _check_sent(alternate.sent)
        for part in parts:
            _add(alternate, part)
    except (ValueError, TypeError) as error:
        raise damaged(head) from error
    if head.edited:
        alternate.prompt = None
        _check_new_input(kind, head, alternate)
    if result_digest(alternate) != head.data.get("result", ""):
        _check_new_result(kind, parts)
        return _with_edited_result(alternate)
    return alternate


def _check_sent(sent: Sent) -> None:
    texts = (sent.time, sent.prefix, sent.result or "", sent.start, sent.after)
    kinds = [*((each, str) for each in texts), (sent.tokens, int), (sent.context, int)]
    kinds += [(each, dict) for each in (sent.records, *dict(sent.records).values())]
    if not all(isinstance(value, kind) for value, kind in kinds):
        raise TypeError


def _add(alternate: Alternate, part: Section) -> None:
    data = _typed(part, {"id": str, "name": str, "error": bool, "image": dict, "effects": dict})
    name = data["name"] if "name" in data and one_line(data["name"]) == part.label else part.label
    messages = alternate.messages
    if part.heading == sections.ATTACHMENT:
        image = Image(**data["image"]) if "image" in data else None
        alternate.attachments += (Attachment(name, part.text, image),)
    elif part.heading == sections.SENT:
        alternate.prompt = part.text
    elif part.heading == sections.OUTPUT:
        alternate.output += part.text
    elif part.heading == sections.ANSWER:
        messages.append(AssistantMessage(part.text, (), part.data.get("provider_data")))
    elif "id" not in data:
        raise InputError(f"{part.place}: only a model makes tool calls. Restore or delete this.")
    elif part.heading == sections.RESULT:
        effects = effects_from_json(data.get("effects", {}))
        messages.append(ToolResult(data["id"], name, part.text, data.get("error", False), effects))
    else:
        if not messages or isinstance(messages[-1], ToolResult):
            messages.append(AssistantMessage())
        caller: Json = messages[-1]
        messages[-1] = replace(caller, calls=(*caller.calls, ToolCall(data["id"], name, part.text)))


def _check_new_input(kind: Kind, head: Section, alternate: Alternate) -> None:
    if kind is Kind.BLOCK and "\n" in head.text:
        raise InputError(f"{head.place}: a block has only a title. Put '## You' above the rest.")
    if kind is Kind.FILE and not alternate.attachments:
        raise InputError(
            f"{head.place}: a notebook reads no other file. Paste the content under '## Text'."
        )


def _check_new_result(kind: Kind, parts: list[Section]) -> None:
    for part in parts:
        if part.heading == sections.ANSWER and kind not in ASKS_MODEL:
            raise InputError(f"{part.place}: this answers no question. Put '## You' above it.")


def _with_edited_result(alternate: Alternate) -> Alternate:
    drop_reasoning(alternate)  # It is signed, and fits only the words that it came with.
    alternate.messages = [
        each
        for each in alternate.messages
        if isinstance(each, ToolResult) or each.text or each.calls
    ]
    if not (alternate.messages or alternate.output):
        # A new id, since the answer that wrote any notes is gone.
        return alternate.unanswered(alternate.text)
    last = alternate.messages[-1] if alternate.messages else AssistantMessage()
    whole = isinstance(last, AssistantMessage) and not last.calls
    alternate.status = Status.COMPLETE if whole else Status.INCOMPLETE
    return alternate


def _renew_copied_ids(cells: list[Cell]) -> None:
    for items in (cells, [each for cell in cells for each in cell.alternates]):
        seen = set()
        for item in items:
            if item.id in seen:
                item.id = new_id()
            seen.add(item.id)


def _typed(section: Section, types: dict[str, type]) -> JsonObject:
    found = {name: section.data[name] for name in types if name in section.data}
    if not all(isinstance(value, types[name]) for name, value in found.items()):
        raise damaged(section)
    return found
