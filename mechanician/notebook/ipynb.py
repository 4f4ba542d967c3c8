"""Export to Jupyter's format, version 4.5: Python cells as code, and the rest as Markdown."""

import json

from mechanician.fences import fenced
from mechanician.messages import AssistantMessage, JsonObject
from mechanician.notebook.cells import ASKS_MODEL, Alternate, Cell, Kind, Status
from mechanician.notebook.markdown.sections import CELL_HEADINGS
from mechanician.notebook.notebook import Notebook
from mechanician.text import one_line, well_formed


def to_ipynb(notebook: Notebook) -> str:
    """What is showing: hidden cells and other alternates are left out."""
    cells = [_markdown(f"# {one_line(notebook.title)}")] if notebook.title else []
    cells += [part for cell in notebook.cells if not cell.hidden for part in _parts(cell)]
    document = {
        "cells": [{"id": f"cell-{n}", "metadata": {}, **cell} for n, cell in enumerate(cells, 1)],
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
            "language_info": {"name": "python"},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return well_formed(json.dumps(document, indent=1, ensure_ascii=False)) + "\n"


def _parts(cell: Cell) -> list[JsonObject]:
    alternate = cell.current
    if cell.kind is Kind.PYTHON:
        return [_code(alternate)]
    if cell.kind is Kind.SHELL:  # Not as code, which "Run all" would run.
        return [_markdown(fenced(f"$ {alternate.text}\n{alternate.output}".rstrip(), "console"))]
    if cell.kind is Kind.BLOCK:
        return [_markdown("---", alternate.text and f"## {one_line(alternate.text)}")]
    speaker = one_line(alternate.author) or CELL_HEADINGS[cell.kind].removeprefix("## ")
    parts = [_input(alternate, f"**{speaker}**" if cell.kind in ASKS_MODEL else "")]
    if alternate.messages:
        parts.append(_answer(alternate))
    return parts if alternate.text or alternate.attachments else parts[1:]


def _input(alternate: Alternate, label: str) -> JsonObject:
    paragraphs, images = [label, alternate.text], {}
    for number, each in enumerate(alternate.attachments, 1):
        paragraphs.append(f"*{one_line(each.name)}*")
        if each.image:
            images[f"image-{number}"] = {each.image.media_type: each.image.data}
        paragraphs.append(f"![](attachment:image-{number})" if each.image else fenced(each.text))
    return _markdown(*paragraphs) | ({"attachments": images} if images else {})


def _answer(alternate: Alternate) -> JsonObject:
    status = "" if alternate.status is Status.COMPLETE else f" ({alternate.status})"
    paragraphs = [f"**{one_line(alternate.persona) or 'Answer'}**{status}"]
    for message in alternate.messages:
        if isinstance(message, AssistantMessage):
            paragraphs += [
                message.text,
                *(fenced(f"{c.name} {c.arguments}") for c in message.calls),
            ]
        else:
            paragraphs.append(fenced(message.content))
    return _markdown(*paragraphs)


def _code(alternate: Alternate) -> JsonObject:
    stream = {"output_type": "stream", "name": "stdout", "text": alternate.output.splitlines(True)}
    return {
        "cell_type": "code",
        "execution_count": None,
        "source": alternate.text.splitlines(True),
        "outputs": [stream] if alternate.output else [],
    }


def _markdown(*paragraphs: str) -> JsonObject:
    source = "\n\n".join(filter(None, paragraphs))
    return {"cell_type": "markdown", "source": source.splitlines(True)}
