"""A conversation on a terminal: what the shell's commands work on."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from mechanician.conversation import Conversation
from mechanician.conversation.conversation import Events
from mechanician.errors import InputError
from mechanician.events import Event
from mechanician.notebook import Cell, ChatSettings, Kind, Notebook
from mechanician.shell.screen import DIM, Screen, at_terminal
from mechanician.shell.views import view_for
from mechanician.text import count

MAX_STALE_LISTED = 8


@dataclass(eq=False)
class Shell:
    chat: Conversation
    yes: bool = False  # piped input may use any command

    def __post_init__(self) -> None:
        self.screen, self.errors = Screen(sys.stdout), Screen(sys.stderr)
        self.view = view_for(self.screen, self.screen)
        self.answering: Cell | None = None
        self.done = self.failed = False
        self.line_has_a_long_paste = False  # It may be anyone's text, such as a mail.
        approvals = self.chat.ai.approvals
        if approvals.ask is None and at_terminal():
            approvals.ask = self.view.approve

    @property
    def notebook(self) -> Notebook:
        return self.chat.notebook

    @property
    def code(self) -> bool:
        """Whether plain input is Python."""
        return self.notebook.code

    def say(self, text: object = "", style: str = "") -> None:
        self.screen.say(text, style)

    def notepads_line(self) -> str:
        parts = []
        for store in self.chat.notes.stores:
            access = ", read-only" if store.read_only else ""
            parts.append(f"notepad {store.name} ({count(store.count(), 'note')}{access})")
        return ", ".join(parts)

    def cell(self, number: str) -> Cell:
        if not number.isdecimal():
            raise InputError(f"Give a cell's number, not {number!r}. /cells lists them.")
        return self.notebook.cell(int(number))

    def cell_or_last(self, number: str) -> Cell:
        return self.cell(number) if number else self.chat.last_answer()

    def send(self, text: str, kind: Kind, settings: ChatSettings | None = None) -> None:
        typed, outside = sys.stdin.isatty(), self.line_has_a_long_paste
        cell = self.chat.add(text, kind, settings=settings, notation=typed, outside=outside)
        self.show_answer(cell, self.chat.answer(cell))

    def show_answer(self, cell: Cell, events: Events) -> None:
        self.answering = cell
        self.show(events)
        if self.chat.notes.was_only_promised(cell):
            self.say("Nothing was saved to the notepad. To save it yourself: /remember TEXT", DIM)

    def show(self, events: Events) -> None:
        for _ in self.view.show(events):
            pass

    def report(self, reports: Iterable[Event] = ()) -> None:
        """After a change to the cells: what it did to the notes, and what it made stale."""
        self.view.report(reports)
        if stale := self.chat.newly_stale():
            listed = ", ".join(map(str, stale[:MAX_STALE_LISTED]))
            more = " …" if len(stale) > MAX_STALE_LISTED else ""
            self.say(f"Stale now: {listed}{more}. /update answers those cells again.", DIM)
