"""`/edit`: one cell, or all, as a Markdown file for the user to change."""

import tempfile
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

from mechanician import files
from mechanician.conversation.conversation import Conversation, Reports
from mechanician.messages import Usage
from mechanician.notebook import Alternate, Cell, Notebook, Status
from mechanician.notebook.cells import Sent
from mechanician.notebook.digests import digest
from mechanician.notebook.file import MAX_NOTEBOOK_BYTES
from mechanician.notebook.markdown import from_markdown, to_markdown


@dataclass(frozen=True)
class Edited:
    reports: Reports
    removed: int  # cells, which redo can bring back
    to_answer: list[Cell]  # when one cell was edited: its changed or added questions


class Draft:
    """The file stays until the edit is applied, so a later draft of the same text resumes it."""

    def __init__(self, conversation: Conversation, cell: Cell | None = None) -> None:
        self._conversation, self._cell = conversation, cell
        notebook, archive = conversation.notebook, conversation.archive
        shown = replace(notebook)
        if cell:
            alone = replace(cell, alternates=[cell.current], showing=0)
            shown = Notebook([alone], id=notebook.id, created_at=notebook.created_at)
        shown.cells = deepcopy(shown.cells)
        for each in shown.alternates:  # Long records would bury the text.
            each.sent, each.usage, each.receipts, each.notepads = Sent(), Usage(), {}, ()
        self._text = to_markdown(shown)
        name = f"{digest(notebook.id)}-{digest(self._text)}.md"
        self.path = (archive.drafts if archive else Path(tempfile.gettempdir())) / name
        if not self.path.exists():
            files.write_text(self.path, self._text, private=True)

    def apply(self) -> Edited | None:
        """None if nothing changed. A mistake is an `InputError`, and the file stays."""
        data = files.read_bytes(self.path, MAX_NOTEBOOK_BYTES)
        text = files.decode(data, self.path, may_guess=False)
        edited = None
        if text.strip() and text != self._text:  # As in git, an emptied file cancels.
            notebook = from_markdown(text, self.path)
            for settings in (notebook.settings, *(cell.settings for cell in notebook.cells)):
                self._conversation.ai.connector_for(settings)  # An unusable model is a mistake.
            edited = self._take(notebook)
        self.path.unlink()
        return edited

    def _take(self, edited: Notebook) -> Edited:
        notebook, cell = self._conversation.notebook, self._cell
        originals = {each.id: each for each in notebook.alternates}
        notebook.claim(each for each in edited.alternates if _restore(each, originals))
        before = {each.id: each for each in notebook.cells}
        for each in edited.cells:
            if each.id in before:
                _merge(before[each.id], each, alone=cell is not None)
        kept = {each.id for each in edited.cells}
        lost = [each for each in ([cell] if cell else notebook.cells) if each.id not in kept]
        for each in reversed(lost):
            notebook.history.lost(each)
        to_answer = []
        if cell:
            index = notebook.index(cell)
            cells = [*notebook.cells[:index], *edited.cells, *notebook.cells[index + 1 :]]
            new = (each for each in edited.cells if each.current.status is Status.NEW)
            to_answer = [each for each in new if each.can_be_evaluated]
        else:
            cells, notebook.title, notebook.settings = edited.cells, edited.title, edited.settings
        notebook.replace_cells(cells)
        return Edited(self._conversation.ai.sync_memory(), len(lost), to_answer)


def _restore(edited: Alternate, originals: dict[str, Alternate]) -> bool:
    """Put back what the draft left out. Returns whether it has new words."""
    if not (original := originals.get(edited.id)):
        return True
    edited.sent, edited.usage = original.sent, original.usage
    edited.receipts, edited.notepads = original.receipts, original.notepads
    return (edited.text, edited.answer) != (original.text, original.answer)


def _merge(old: Cell, new: Cell, alone: bool) -> None:
    """A reworded question becomes a new alternate, so that the old one and its answer stay."""
    edited, was = new.current, old.current
    edited.notepads = tuple(dict.fromkeys([*edited.notepads, *was.notepads]))
    if alone:
        new.alternates, new.showing = deepcopy(old.alternates), old.showing
        new.alternates[new.showing] = edited
    same_result = (edited.answer, edited.output) == (was.answer, was.output)
    if edited.id == was.id and edited.text != was.text and same_result and was.basis:
        new.alternates[new.showing] = was
        new.alternates.append(edited.unanswered(edited.text))
        new.showing = len(new.alternates) - 1
