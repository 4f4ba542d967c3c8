"""What the soak expects to find on disk after each turn, worked out without the notepad's log."""

import re
from dataclasses import dataclass, field

from soak_model import NAMES, Model

from mechanician.messages import ToolResult
from mechanician.notebook import Archive, Cell, Notebook, Status
from mechanician.notebook.context import INTERRUPTED
from mechanician.notepads import NotepadStore


@dataclass
class Records:
    archive: Archive
    notepad: NotepadStore
    model: Model
    chat: Notebook = field(default_factory=Notebook)

    def __post_init__(self) -> None:
        self._showing: dict[str, set[str]] = {}  # alternates, by chat
        self._writer: dict[str, str] = {}  # the alternate that made a call, not a fork's copy
        self._results: dict[str, ToolResult] = {}
        self._added = [""]  # last, though perhaps inserted higher up
        self._removed: list[str] = []  # since the last signal, which leaves the rest in doubt

    @property
    def cells(self) -> list[Cell]:
        return self.chat.cells

    def check(self, line: str, output: str, disturbed: bool) -> None:
        before, latest = self.chat, self.archive.chats(1)
        self.chat = self.archive.load(latest[0].id) if latest else before
        self._check_cells(line, before, disturbed)
        self._check_answer(line, disturbed)
        self._learn_calls()
        for name, value in re.findall(r"✎ (?:noted|updated) (topic\d+): (value\d+x)", output):
            assert any(e.value == value for e in self.notepad.history(name)), f"lost {value}"
        # After a signal, the notes may follow only at the start of the next turn.
        assert disturbed or not (self.chat.pending and self.model.asked), "the notes lag"
        if not self.chat.pending:
            self._check_notes()

    def _check_cells(self, line: str, before: Notebook, disturbed: bool) -> None:
        command, _, number = line.partition(" ")
        old, new = ({cell.id: cell for cell in each.cells} for each in (before, self.chat))
        if before.id != self.chat.id and old:
            assert command == "/fork" and list(new) == list(old)[: int(number)], "a wrong fork"
            self._removed = []
            return
        gone, added = [k for k in old if k not in new], [k for k in new if k not in old]
        position = int({"/undo": len(old), "/delete": number}.get(command, 0))
        expected = [list(old)[position - 1 : position]]
        expected += [self._added] * (command == "/undo") + [[]] * disturbed
        assert gone in expected, f"gone: {gone}, not one of {expected}"
        if added and command != "/redo":
            self._added = added
        if command != "/move":
            assert [k for k in old if k in new] == [k for k in new if k in old], "a new order"
        for key in old.keys() & new.keys():
            for was, now in zip(old[key].alternates, new[key].alternates, strict=False):
                assert (was.id, was.text) == (now.id, now.text), f"cell {key} changed"
                assert was.messages in ([], now.messages), f"an answer in {key} changed"
            assert len(new[key].alternates) >= len(old[key].alternates), "a lost alternate"
        if disturbed:
            self._removed = []
        elif gone:
            self._removed += gone
        elif command == "/redo" and self._removed:
            assert added == [self._removed.pop()], "/redo restored nothing"

    def _check_answer(self, line: str, disturbed: bool) -> None:
        alternates = [cell.current for cell in self.cells]
        sent = re.fullmatch(r"(?:/btw |' |/text )?(message \d+)", line)
        if sent and (self.model.asked or not disturbed):
            assert any(each.text == sent[1] for each in alternates), "the message is not saved"
        if (words := self.model.last_words) and not disturbed:
            whole = (each.answer for each in alternates if each.status is Status.COMPLETE)
            assert any(answer.endswith(words) for answer in whole), "the answer is not saved"

    def _learn_calls(self) -> None:
        self._showing[self.chat.id] = {cell.current.id for cell in self.cells}
        for alternate in (each for cell in self.cells for each in cell.alternates):
            for message in alternate.messages:
                if isinstance(message, ToolResult):
                    self._results[message.call_id] = message
                for call in getattr(message, "calls", ()):
                    self._writer.setdefault(call.id, alternate.id)

    def _check_notes(self) -> None:
        """Replay the showing answers' writes. One that was cut short may or may not count."""
        showing = set().union(*self._showing.values())
        possible: dict[str, set[str | None]] = {name: {None} for name in NAMES}
        for call_id, (name, value) in self.model.writes.items():
            if self._writer.get(call_id) in showing:
                result = self._results.get(call_id)
                if result is None or result.content == INTERRUPTED:
                    possible[name].add(value)
                elif not result.is_error:
                    possible[name] = {value}
        for name, values in possible.items():
            value = (note := self.notepad.get_note(name)) and note.value
            assert value in values, f"{name} is {value}, and the answers give {values}"
