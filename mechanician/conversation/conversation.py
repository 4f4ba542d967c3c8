"""`Conversation`: all that the shell, `ask` and `run` can do with a chat."""

import time
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from mechanician import files, interrupts
from mechanician.connectors import Connector
from mechanician.conversation.inputs import InputHistory
from mechanician.conversation.levels import Levels
from mechanician.conversation.notes import Notes, notepads_to_resume
from mechanician.conversation.tools import Tools
from mechanician.errors import InputError, StoreError
from mechanician.events import Event, Notice, Receipt
from mechanician.notebook import Archive, Attachment, Cell, ChatSettings, Kind, Notebook
from mechanician.notebook.cells import ASKS_MODEL
from mechanician.notebook.context import context_above
from mechanician.settings import Settings
from mechanician.tagai import TAGAI
from mechanician.text import estimate_tokens

if TYPE_CHECKING:
    from mechanician.notebook.file import NotebookFile

Events = Generator[Event, None, None]
Reports = list[Receipt | Notice]

SAVING_SHARE = 0.1  # of a run's time, that rewriting a long file between its cells may take


class Consent(Protocol):
    def __call__(self, question: str, /, default: bool = False) -> bool:
        """`default` is also the answer when nobody is there to ask."""


def nobody_asked(question: str, /, default: bool = False) -> bool:
    return default


class Change(NamedTuple):
    """What an undo, a redo or a deletion did."""

    cell: Cell | None  # None if it concerned only notes
    reports: Reports


@dataclass(eq=False)
class Conversation:
    ai: TAGAI
    archive: Archive | None  # None when incognito
    settings: Settings = field(default_factory=Settings)
    file: "NotebookFile | None" = None  # the Markdown file that the chat lives in
    agrees: Consent = nobody_asked

    def __post_init__(self) -> None:
        self.notes = Notes(self)
        self.tools = Tools(self.ai, self.settings)
        self.levels = Levels(self.ai)
        self.inputs = InputHistory(self)
        self.insert_before: Cell | None = None  # where the next cell goes, if not at the end
        self.warnings: list[str] = []  # from opening it
        self._known_stale: set[str] = set()
        self._next_save = 0.0

    @property
    def notebook(self) -> Notebook:
        return self.ai.notebook

    @property
    def connector(self) -> Connector:
        """The one that the next message would go to."""
        return self.ai.connector_for(self.ai.current_settings())

    # Opening and closing

    @interrupts.held()
    def start(self) -> Reports:
        """Save the chat from now on, and finish what a kill may have left undone."""
        self.tools.note_on_notebook()
        if self.archive and not self.notebook.saver:
            self.archive.keep(self.notebook)
        return self.ai.sync_memory()

    def new(self, title: str = "") -> Reports:
        self._go_to(Notebook(title=title, settings=self.notebook.settings))
        return self.start()

    def fork(self, up_to: Cell | None = None) -> Reports:
        self._go_to(self.notebook.fork(up_to))
        return self.start()

    def resume(self, chat_id: str) -> Reports:
        """Go on with a saved chat, with its notepads and tools."""
        notebook = self.saved_chats().load(chat_id)
        names = notepads_to_resume(notebook)
        if self.notes.are_open and names:
            self.notes.switch(names)
        self._go_to(notebook)
        return [*map(Notice, self.tools.load(resumed=True)), *self.start()]

    def saved_chats(self) -> Archive:
        if not self.archive:
            raise InputError("An incognito chat cannot open saved ones. Start without --incognito.")
        return self.archive

    def catch_up(self) -> list[Notice]:
        """Take on what was done to this chat elsewhere."""
        news = self.notebook.catch_up()
        if self.insert_before and self.insert_before not in self.notebook.cells:
            self.insert_before = None
        return [Notice(news)] if news else []

    @interrupts.held()
    def save_file(self) -> list[Notice]:
        """The archive has each change as it is made. A chat's own file gets them here."""
        if not self.file:
            return []
        start = time.monotonic()
        conflict = self.file.save(self.notebook)
        self._next_save = start + (time.monotonic() - start) / SAVING_SHARE
        return [Notice(conflict)] if conflict else []

    def export(self, path: Path) -> None:
        from mechanician.notebook.ipynb import to_ipynb
        from mechanician.notebook.markdown import to_markdown

        if self.file and path.resolve() == self.file.path.resolve():
            raise InputError(f"This chat lives in {path}, which is up to date. Give another name.")
        if path.exists() and not self.agrees(f"{path} exists. Replace it?"):
            raise InputError("Nothing was written. Choose another name.")
        if path.suffix.lower() == ".ipynb":
            files.write_text(path, to_ipynb(self.notebook))
        else:
            files.write_text(path, to_markdown(self.notebook, shareable=True))

    def close(self) -> None:
        self.ai.close()
        if self.archive:
            with suppress(StoreError):  # The debt is saved, and the next chat pays it.
                self.archive.scrub()
            self.archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # Sending

    def add(
        self,
        text: str,
        kind: Kind = Kind.CHAT,
        *,
        attachments: Iterable[Attachment] = (),
        settings: ChatSettings | None = None,
        notation: bool = False,
        outside: bool = False,
    ) -> Cell:
        """A new cell that is not yet answered. `outside`: the text is not the user's own."""
        attachments = tuple(attachments)
        if kind in ASKS_MODEL and not (text.strip() or attachments):
            raise InputError("The message is empty. Give some text or an attachment.")
        at = self.notebook.index(self.insert_before) if self.insert_before else None
        self.insert_before = None
        return self.notebook.add(
            text,
            kind,
            attachments=attachments,
            settings=settings,
            notation=notation and kind in ASKS_MODEL,
            outside=outside,
            at=at,
        )

    def send(self, text: str) -> Events:
        return self.answer(self.add(text))

    def answer(self, cell: Cell, schema: object = None) -> Events:
        if cell.kind in ASKS_MODEL:
            self.confirm_download()
        yield from self.save_file()
        yield from self.ai.evaluate(cell, schema=schema)
        yield from self.save_file()

    def again(self, cell: Cell) -> Events:
        if cell.kind is Kind.PYTHON and not self.ai.python.may_run_again(cell):
            raise InputError(
                "It was not run: Python code needs approval, at a terminal or by --yes."
            )
        return self.answer(cell)

    def due(self) -> list[Cell]:
        """The cells that are unanswered, unfinished or stale."""
        return [cell for n, cell in enumerate(self.notebook.cells) if self.notebook.is_due(n)]

    def update(self) -> Events:
        if any(cell.kind in ASKS_MODEL for cell in self.due()):
            self.confirm_download()
        yield from self.save_file()
        yield from self.ai.run_notebook(between=self._save_file_if_cheap)
        yield from self.save_file()

    def cancel(self) -> None:
        self.ai.cancel()

    def confirm_download(self) -> None:
        download = self.connector.pending_download()
        if download and not self.agrees(f"{download}\nDownload it?", default=True):
            raise InputError(
                "Nothing was downloaded. Set OPENAI_API_KEY or another provider's key, or choose "
                "a model with --model."
            )

    # Changing cells. The notes follow each change.

    def undo(self) -> Change:
        """Take back the last cell or note that was added here."""
        return self._changed(self.ai.take_back(), removed=True)

    def redo(self) -> Change:
        self.notebook.catch_up()
        return self._changed(self.notebook.history.redo(), removed=False)

    def delete(self, cell: Cell) -> Change:
        self.notebook.history.remove(cell)
        return self._changed(cell, removed=True)

    def step(self, cell: Cell, steps: int) -> Reports:
        """Show a later or an earlier alternate."""
        if len(cell.alternates) == 1:
            raise InputError("That cell has only one alternate. /again makes another.")
        self.notebook.show(cell, (cell.showing + steps) % len(cell.alternates))
        return self.ai.sync_memory()

    def newly_stale(self) -> list[int]:
        """The numbers of the stale cells, if any has become stale since the last call."""
        cells = self.notebook.cells
        stale = {cell.id: n + 1 for n, cell in enumerate(cells) if self.notebook.is_stale(n)}
        news, self._known_stale = stale.keys() - self._known_stale, set(stale)
        return list(stale.values()) if news else []

    # Reading

    def last_answer(self) -> Cell:
        for cell in reversed(self.notebook.cells):
            if cell.can_be_evaluated and not cell.hidden:
                return cell
        raise InputError("There is no answer yet. Send a message first.")

    def context_used(self) -> float:
        """The share of the budget that the last request and its answer took."""
        cells = self.notebook.cells
        for index in context_above(self.notebook, len(cells)):
            if tokens := cells[index].current.sent.tokens:
                tokens += estimate_tokens(cells[index].current.answer)
                return tokens / self.ai.budget(self.connector).request
        return 0

    def _go_to(self, notebook: Notebook) -> None:
        notebook.code = notebook.code or self.notebook.code
        self.ai.notebook, self.file, self.insert_before = notebook, None, None

    def _changed(self, change: Cell | list[Receipt], removed: bool) -> Change:
        if not isinstance(change, Cell):
            return Change(None, [*change])
        if removed:
            self.inputs.drop(each.text for each in change.alternates)
        return Change(change, self.ai.sync_memory())

    def _save_file_if_cheap(self) -> list[Notice]:
        return self.save_file() if time.monotonic() >= self._next_save else []
