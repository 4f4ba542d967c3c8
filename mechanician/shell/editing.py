"""`/edit`: cells as Markdown in the user's editor."""

import os
import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.messages import Usage
from mechanician.notebook import Alternate, Cell, Kind, Notebook, Status
from mechanician.notebook.cells import ASKS_MODEL, new_id
from mechanician.notebook.file import MAX_NOTEBOOK_BYTES
from mechanician.notebook.markdown import from_markdown, to_markdown
from mechanician.shell.screen import DIM, edit_until_valid
from mechanician.shell.state import Shell
from mechanician.text import count


def edit_cells(shell: Shell, cell: Cell | None) -> None:
    """Edit one cell's showing alternate, and answer a changed question at once; or edit all."""
    notebook = shell.notebook
    shown = replace(cell, alternates=[cell.current], showing=0) if cell else None
    draft = deepcopy(Notebook([shown]) if shown else replace(notebook))
    for alternate in _alternates(draft):  # Long records would bury the text.
        alternate.sent, alternate.usage = {}, Usage()
    edited = _in_editor(shell, to_markdown(draft))
    if edited is None:
        shell.say("Nothing changed.", DIM)
        return
    originals = {each.id: each for each in _alternates(notebook)}
    for alternate in _alternates(edited):
        if original := originals.get(alternate.id):
            alternate.sent, alternate.usage = original.sent, original.usage
    before = {each.id: each for each in notebook.cells}
    for each in edited.cells:
        if each.id in before:
            _merge(before[each.id], each, alone=cell is not None)
    kept = {each.id for each in edited.cells}
    lost = [each for each in ([cell] if cell else notebook.cells) if each.id not in kept]
    shell.removed += [(each, notebook.index(each)) for each in reversed(lost)]
    if cell:
        index = notebook.index(cell)
        cells = [*notebook.cells[:index], *edited.cells, *notebook.cells[index + 1 :]]
    else:
        cells, notebook.title, notebook.settings = edited.cells, edited.title, edited.settings
    notebook.replace_cells(cells)
    redo = f" /redo restores the {count(len(lost), 'cell')} that it removed." * bool(lost)
    shell.say(f"Saved the edit.{redo}", DIM)
    for each in edited.cells if cell else ():
        if each.kind in (*ASKS_MODEL, Kind.PYTHON) and each.current.status is Status.NEW:
            shell.evaluate(each)
    shell.follow()


def _alternates(notebook: Notebook) -> list[Alternate]:
    return [each for cell in notebook.cells for each in cell.alternates]


def _merge(old: Cell, new: Cell, alone: bool) -> None:
    """A reworded question becomes a new alternate, so that the old one and its answer stay."""
    edited, was = new.current, old.current
    if alone:
        new.alternates, new.showing = deepcopy(old.alternates), old.showing
        new.alternates[new.showing] = edited
    same_result = (edited.answer, edited.output) == (was.answer, was.output)
    if edited.id == was.id and edited.text != was.text and same_result and was.basis:
        new.alternates[new.showing] = was
        fresh = replace(edited, id=new_id(), messages=[], output="", status=Status.NEW)
        new.alternates.append(replace(fresh, prompt=None, basis="", sent={}))
        new.showing = len(new.alternates) - 1


def _in_editor(shell: Shell, text: str) -> Notebook | None:
    """None if the text is unchanged. An edit with a mistake is kept for the next `/edit`."""
    path = shell.kept_edits.pop(text, None)
    if path is None or not path.exists():
        handle, name = tempfile.mkstemp(".md", "mechanician-")
        os.close(handle)
        files.write_text(path := Path(name), text)

    def parse() -> Notebook | None:
        edited = files.read_text(path, MAX_NOTEBOOK_BYTES)
        if not edited.strip():
            return None  # As in git, an emptied file cancels.
        if edited == text:
            return None
        notebook = from_markdown(edited, path)
        for settings in (notebook.settings, *(cell.settings for cell in notebook.cells)):
            shell.ai.connector_for(settings)  # An unusable model is a mistake like any other.
        return notebook

    try:
        notebook = edit_until_valid(path, parse)
    except InputError as error:
        shell.kept_edits[text] = path
        raise InputError(f"{error} Your edit is kept in {path}; /edit goes on with it.") from error
    path.unlink()
    return notebook
