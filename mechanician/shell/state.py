"""What the shell's commands work on."""

import re
import sys
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mechanician import interrupts
from mechanician.connectors import Connector
from mechanician.errors import InputError
from mechanician.events import Event, Receipt
from mechanician.messages import ToolResult
from mechanician.notebook import Archive, Attachment, Cell, ChatSettings, Kind, Notebook
from mechanician.notebook.cells import ASKS_MODEL
from mechanician.notebook.context import context_above
from mechanician.settings import Settings
from mechanician.shell.equipment import note_equipment, notepad_tools
from mechanician.shell.screen import DIM, Screen, agrees, at_terminal
from mechanician.shell.views import view_for
from mechanician.tagai import TAGAI
from mechanician.text import estimate_tokens
from mechanician.tools.notepad import NotepadAITools

if TYPE_CHECKING:
    from mechanician.notebook.file import NotebookFile

_CLAIMS_MEMORY = (
    r"(?i)\b(?:I(?:['’]ll| will) (?:remember|make a note|keep that in mind)"
    r"|I(?:['’]ve| have)? (?:saved|noted|stored|recorded|made a note)|(?:^|[.!,] )noted[.!,]"
    r"|saved (?:the|a|your) note)"
)


@dataclass(eq=False)
class Shell:
    ai: TAGAI
    archive: Archive | None  # None when incognito
    settings: Settings = field(default_factory=Settings)
    file: "NotebookFile | None" = None  # the Markdown file that the chat is also written to
    code: bool = False  # plain input is Python
    yes: bool = False

    def __post_init__(self) -> None:
        self.screen, self.errors = Screen(sys.stdout), Screen(sys.stderr)
        self.view = view_for(self.screen, self.screen)
        self.insert_before: Cell | None = None
        self.last_added: Cell | None = None
        self.remembered: list[Callable[[], list[Receipt]]] = []  # undoes, since the last cell
        self.evaluating: Cell | None = None
        self.removed: list[tuple[Cell, int]] = []  # for /redo, with the index each had
        self.kept_edits: dict[str, Path] = {}  # by the text that each started from
        self._stale: set[str] = set()  # cells that the user has been told of
        self.history_changed = False
        self.done = self.failed = False
        if self.ai.approvals.ask is None and at_terminal():
            self.ai.approvals.ask = self.view.approve

    @property
    def notebook(self) -> Notebook:
        return self.ai.notebook

    @property
    def memory(self) -> NotepadAITools:
        if tools := notepad_tools(self.ai):
            return tools
        raise InputError("No notepad is open in this chat. Start one without --incognito.")

    @property
    def connector(self) -> Connector:
        return self.ai.connector_for(self.ai.settings_in(self.notebook))

    @interrupts.held()
    def open(self, notebook: Notebook, file: "NotebookFile | None" = None) -> None:
        """Go on in this notebook, which is saved from now on."""
        self.ai.notebook, self.file = notebook, file
        self.removed, self.insert_before = [], None
        notebook.code = self.code = self.code or notebook.code
        note_equipment(self.ai)
        if self.archive and not notebook.saver:
            self.archive.keep(notebook)

    def catch_up(self) -> None:
        """Take on what another process did to this chat, lest forgotten text be sent or saved."""
        if not (self.archive and self.archive.changed_elsewhere(self.notebook)):
            return
        cells, self.history_changed = len(self.notebook.cells), True
        try:
            self.open(self.archive.load(self.notebook.id), self.file)
        except InputError:
            self.open(Notebook(settings=self.notebook.settings))
            self.say("This chat was deleted elsewhere, so this is a new one.", DIM)
        else:
            if len(self.notebook.cells) != cells:
                self.say("This chat was changed elsewhere; /cells shows it.", DIM)

    def close(self) -> None:
        self.ai.close()
        if self.archive:
            self.archive.close()

    def context_used(self) -> float:
        """The share of the budget that the last request and its answer took."""
        cells = self.notebook.cells
        for index in context_above(self.notebook, len(cells)):
            if tokens := cells[index].current.sent.get("tokens"):
                tokens += estimate_tokens(cells[index].current.answer)
                return float(tokens / self.ai.budget(self.connector).request)
        return 0

    @interrupts.held()
    def add(
        self,
        text: str,
        kind: Kind,
        settings: ChatSettings | None = None,
        attachments: Iterable[Attachment] = (),
    ) -> Cell:
        self.remembered.clear()
        self.last_added = self.notebook.add(
            text,
            kind,
            attachments=attachments,
            settings=settings,
            notation=kind in ASKS_MODEL and sys.stdin.isatty(),
            at=self.notebook.index(self.insert_before) if self.insert_before else None,
        )
        return self.last_added

    def say(self, text: object = "", style: str = "") -> None:
        self.screen.say(text, style)

    def agrees(self, question: str) -> bool:
        return self.yes or agrees(question)

    def cell(self, number: str) -> Cell:
        if not number.isdecimal():
            raise InputError(f"Give a cell's number, not {number!r}. /cells lists them.")
        return self.notebook.cell(int(number))

    def last_answer(self, number: str = "") -> Cell:
        """The numbered cell, or else the last one that can be evaluated."""
        if number:
            return self.cell(number)
        for cell in reversed(self.notebook.cells):
            if not cell.hidden and (cell.kind in ASKS_MODEL or cell.kind is Kind.PYTHON):
                return cell
        raise InputError("There is no answer yet. Send a message first.")

    def evaluate(self, cell: Cell) -> None:
        self.evaluating = cell
        if cell.kind in ASKS_MODEL:
            confirm_download(self.ai, self.yes)
        self.run_turn(self.ai.evaluate(cell))
        if hint := memory_hint(self.ai, cell, "/remember TEXT"):
            self.say(hint, DIM)

    def run_turn(self, turn: Generator[Event, None, None]) -> None:
        note_equipment(self.ai)
        for _ in self.view.show(turn):
            pass

    def follow(self) -> None:
        """After a change to the cells: the notes follow, and the user sees what went stale."""
        self.view.report(self.ai.sync_memory())
        cells = self.notebook.cells
        stale = {cell.id: n for n, cell in enumerate(cells, 1) if self.notebook.is_stale(n - 1)}
        if stale.keys() - self._stale:
            listed = ", ".join(map(str, [*stale.values()][:8])) + " …" * (len(stale) > 8)
            self.say(f"Stale now: {listed}. /update answers those cells again.", DIM)
        self._stale = set(stale)


def memory_hint(ai: TAGAI, cell: Cell, cure: str) -> str:
    """For a model that says it will remember, and called nothing."""
    called = any(isinstance(message, ToolResult) for message in cell.current.messages)
    if called or not notepad_tools(ai) or not re.search(_CLAIMS_MEMORY, cell.current.answer[:2000]):
        return ""
    return f"Nothing was saved to the notepad. To save it yourself: {cure}"


def confirm_download(ai: TAGAI, yes: bool) -> None:
    download = ai.connector_for(ai.settings_in(ai.notebook)).pending_download()
    if download and at_terminal() and not (yes or agrees(f"{download}\nDownload it?", True)):
        raise InputError(
            "Nothing was downloaded. Set OPENAI_API_KEY or another provider's key, or choose "
            "a model with --model."
        )
