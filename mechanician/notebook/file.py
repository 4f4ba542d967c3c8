"""A notebook kept in a Markdown file that its user may be editing too."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.messages import ToolResult
from mechanician.notebook.cells import ChatSettings
from mechanician.notebook.digests import digest
from mechanician.notebook.markdown import to_markdown
from mechanician.notebook.markdown.reading import drop_reasoning, read_notebook
from mechanician.notebook.notebook import Notebook

MAX_NOTEBOOK_BYTES = 200_000_000

_TIME = re.compile(r"\w{1,12} [\d-]{10} [\d:]{5} [+-]\d{4}")


class NotebookFile:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.is_copy = False  # It was not saved to live at this path.
        self.settings: ChatSettings | None = None  # to write in place of the notebook's
        self._on_disk: bytes | None = None  # as last read or written
        self._saved = ""  # the notebook at that moment, in our own spelling
        self._unchecked = b""  # what was read, if its encoding may have been a guess

    def load(
        self,
        approve_model: Callable[[str], bool] = lambda spec: False,
        is_known: Callable[[Notebook], bool] = lambda notebook: True,
        *,
        may_guess: bool = True,
    ) -> Notebook:
        """It may be a stranger's, so it opens no tools or notepads, and only approved models.

        It is a copy unless it was saved to live at this path, and `is_known` confirms that.
        If its encoding has to be guessed, it can be read but not saved.
        """
        if self.path.suffix.lower() not in (".md", ".markdown"):  # Saving would rewrite it.
            raise InputError(f"{self.path} is not a Markdown notebook. Give a file ending in .md")
        data = files.read_bytes(self.path, MAX_NOTEBOOK_BYTES)
        text = files.decode(data, self.path, may_guess=may_guess)
        notebook, home = read_notebook(text, self.path)
        notebook.home, notebook.tools, notebook.notepads = self.path.resolve(), [], []
        self.is_copy = not (home == _mark(self.path) and is_known(notebook))
        if self.is_copy:
            _adopt(notebook)
        for alternate in notebook.alternates:
            drop_reasoning(alternate)  # A model is sent nothing that the reader cannot see.
            if not _TIME.fullmatch(alternate.sent.time):
                alternate.sent.time = ""
        levels = (notebook.settings, *(cell.settings for cell in notebook.cells))
        for spec in sorted({each.model for each in levels if each.model}):
            if not approve_model(spec):
                raise InputError(
                    f"{self.path} asks for the model {spec!r}, which would be sent your notes. "
                    "Name it with -m to agree, or take it out of the file."
                )
        self._on_disk, self._saved = data, self._text(notebook, self.path)
        self._unchecked = data if may_guess else b""
        return notebook

    def save(self, notebook: Notebook) -> str | None:
        """Write the notebook if it changed. Returns a notice if it had to go to another file."""
        notebook.home = notebook.home or self.path.resolve()
        text = self._text(notebook, self.path)
        if text == self._saved and self.path.exists():
            return None
        if self._unchecked:
            files.decode(self._unchecked, self.path, may_guess=False)
            self._unchecked = b""
        notice, path = None, self.path
        if path.exists() and files.read_bytes(path, MAX_NOTEBOOK_BYTES) != self._on_disk:
            names = (path.with_stem(f"{path.stem}.conflict-{number}") for number in count(1))
            path = next(name for name in names if not name.exists())
            notice = f"{self.path} changed on disk and was left alone. Your work is in {path}"
            if notebook.home == self.path.resolve():
                notebook.home = path.resolve()
            text = self._text(notebook, path)
        spelled = text.replace("\n", "\r\n") if b"\r\n" in (self._on_disk or b"") else text
        if len(data := spelled.encode()) > MAX_NOTEBOOK_BYTES:
            raise InputError(
                f"{path} would be over the limit of {MAX_NOTEBOOK_BYTES // 10**6} MB, so it is "
                "unchanged. Delete some cells."
            )
        # The original may be private, so its copy is.
        files.write_text(path, spelled, private=bool(notice))
        self.path, self._on_disk, self._saved = path, data, text
        if notebook.saver and notebook.home == path.resolve():
            notebook.saver.written_home(notebook)
        return notice

    def _text(self, notebook: Notebook, path: Path) -> str:
        home = _mark(path) if notebook.home == path.resolve() else ""
        shown = replace(notebook, settings=self.settings or notebook.settings)
        return to_markdown(shown, shareable=True, home=home)


def _mark(path: Path) -> str:
    return digest(str(path.resolve()))


def _adopt(copy: Notebook) -> None:
    """An export or a copy is a chat of its own, and belongs to the notepads that open it."""
    copy.renew_ids()
    for alternate in copy.alternates:
        alternate.notepads, alternate.sent.records = (), {}
        alternate.messages = [
            replace(each, effects=replace(each.effects, outside=True))
            if isinstance(each, ToolResult)
            else each
            for each in alternate.messages
        ]
