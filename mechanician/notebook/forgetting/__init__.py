"""Forgetting a note everywhere: in its notepad, in saved chats and in the input history."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from mechanician.events import Receipt
from mechanician.messages import AssistantMessage, ToolCall, ToolResult
from mechanician.notebook.archive import Archive
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.forgetting.mentions import GONE, Mentions, parsed
from mechanician.notebook.notebook import Notebook
from mechanician.notepads import Action, NotepadStore
from mechanician.notepads.notes import checked_name, normal_name
from mechanician.text import count

NOTEPAD_TOOLS = frozenset(
    {"create_note", "get_note", "delete_note", "list_notes", "search_notes", "search_chats"}
)

Edit = Callable[[Alternate, Notebook], Alternate]


@dataclass
class Forgotten:
    receipts: list[Receipt] = field(default_factory=list)  # empty if there was no such note
    mentions: int = 0  # found in the words of chats and in the input history
    scrubbed: bool = False

    @property
    def summary(self) -> str:
        """What to tell the user after the receipts, if anything."""
        where = f"{count(self.mentions, 'mention')} in saved chats and the input history"
        return (f"Erased {where}." if self.scrubbed else f"Left {where}.") if self.mentions else ""


def forget(
    store: NotepadStore, name: str, agrees: Callable[[str], bool], notebook: Notebook | None = None
) -> Forgotten:
    """`notebook` is the open chat, which is cleaned in memory too."""
    name = checked_name(name)
    versions = [entry for entry in store.history(name) if entry.action is Action.SET]
    if store.read_only or not versions:
        return Forgotten(store.forget(name))
    mentions = Mentions(name, [entry.value for entry in versions])
    calls = _Calls(store.name, name, mentions, [entry.id for entry in versions])
    words = _Words(mentions)
    saver = notebook and notebook.saver
    with closing(Archive(saver.path if isinstance(saver, Archive) else None)) as archive:
        chats = _Chats(archive, notebook, {*mentions.clues, *calls.version_ids})
        # Chats first: if this is cut short, the note is still there to forget again.
        chats.edit(calls.cleared, calls.without_commands)
        forgotten = Forgotten(store.forget(name))
        forgotten.mentions = chats.count(words)
        question = (
            f"Its text is still in saved chats or the input history, "
            f"{count(forgotten.mentions, 'time')}, as in “{mentions.example}”. Erase it there too?"
        )
        if forgotten.mentions and agrees(question):
            chats.edit(words.cleared, mentions.erased, titles=mentions.erased)
            forgotten.scrubbed = True
    return forgotten


@dataclass
class _Chats:
    """The archive and the open chat, as one."""

    archive: Archive
    open: Notebook | None
    clues: set[str]

    def edit(
        self, edit: Edit, inputs: Callable[[str], str], titles: Callable[[str], str] = str
    ) -> None:
        def edited(notebook: Notebook) -> list[Cell] | None:
            title, notebook.title = notebook.title, titles(notebook.title)
            cells = _edit_cells(notebook, edit)
            return cells if cells or title != notebook.title else None

        if self.open:
            saver, self.open.saver = self.open.saver, None
            try:
                edited(self.open)
            finally:
                self.open.saver = saver
        if self.archive.path.exists():
            self.archive.rewrite(self.clues, edited)
            self.archive.rewrite_inputs(inputs)
            self.archive.scrub()

    def count(self, words: "_Words") -> int:
        def look(notebook: Notebook) -> None:
            words.mentions.erased(notebook.title)
            for cell in notebook.cells:
                for alternate in cell.alternates:
                    words.cleared(alternate, notebook)

        before = words.mentions.found
        if self.open and not self.open.saver:
            look(self.open)
        if self.archive.path.exists():
            self.archive.rewrite(self.clues, look)
            for text in self.archive.inputs(-1):
                words.mentions.erased(text)
        return words.mentions.found - before


def _edit_cells(notebook: Notebook, edit: Edit) -> list[Cell]:
    """Returns the cells that changed. Answers that were up to date stay so."""
    edits = [[edit(each, notebook) for each in cell.alternates] for cell in notebook.cells]
    changed = [
        (c, new) for c, new in zip(notebook.cells, edits, strict=True) if c.alternates != new
    ]
    if not changed:
        return []
    fresh = [
        i for i, c in enumerate(notebook.cells) if c.current.basis and not notebook.is_stale(i)
    ]
    cells = {cell.id: cell for cell, _ in changed}
    for cell, alternates in changed:
        cell.alternates[:] = alternates
    notebook.changed(changed[0][0])
    for index in filter(notebook.is_stale, fresh):
        cell = notebook.cells[index]
        cell.current.basis = notebook.basis(index)
        cells[cell.id] = cell
    return list(cells.values())


@dataclass
class _Calls:
    """Clears what the notepad's own tools put into a chat."""

    notepad: str
    name: str
    mentions: Mentions
    version_ids: list[str]

    def cleared(self, alternate: Alternate, notebook: Notebook) -> Alternate:
        # A note of the same name in another notepad is another note.
        ours = self.notepad in notebook.notepads or not notebook.notepads
        messages = list(self._messages(alternate, ours))
        if any(getattr(each, "provider_data", None) for each in messages) and (
            messages != alternate.messages or self._was_reasoned_about(alternate)
        ):
            messages = [_without_provider_data(each) for each in messages]
        return replace(alternate, messages=messages)

    def without_commands(self, typed: str) -> str:
        command = re.fullmatch(r"\s*/(?:forget|pin|unpin|improve)\s+(.*?)\s*", typed)
        return "" if command and command[1].strip("'\"") == self.name else typed

    def _was_reasoned_about(self, alternate: Alternate) -> bool:
        data = [getattr(each, "provider_data", None) for each in alternate.messages]
        sent = json.dumps(alternate.sent)
        return self.mentions.erased_json(data) != data or any(v in sent for v in self.version_ids)

    def _messages(
        self, alternate: Alternate, ours: bool
    ) -> Iterator[AssistantMessage | ToolResult]:
        for message in alternate.messages:
            if isinstance(message, AssistantMessage):
                yield replace(message, calls=tuple(self._call(c, ours) for c in message.calls))
            elif message.name in NOTEPAD_TOOLS and ours:
                lines = (self._line(line, message.name) for line in message.content.split("\n"))
                yield replace(message, content="\n".join(lines))
            else:
                yield message

    def _call(self, call: ToolCall, ours: bool) -> ToolCall:
        if call.name not in NOTEPAD_TOOLS:
            return call
        arguments = parsed(call.arguments)
        name = isinstance(arguments, dict) and arguments.get("name", arguments.get("note_name"))
        if not isinstance(name, str):
            erased = self.mentions.erased_arguments(call.arguments)
            return replace(call, arguments=erased) if ours else call
        ours = ours and arguments.get("notepad") in (None, self.notepad)
        if normal_name(name) == self.name and (
            ours or arguments.get("value") in self.mentions.values
        ):
            blank = {key: each if key == "notepad" else GONE for key, each in arguments.items()}
            return replace(call, arguments=json.dumps(blank))
        return call

    def _line(self, line: str, tool: str) -> str:
        """A result lists notes as `- "name": value (date)`, or says something about one."""
        if tool == "search_chats":
            return self.mentions.erased(line)
        name = json.dumps(self.name, ensure_ascii=False).replace("</", "<\\/")
        if not line.startswith('- "'):
            return self.mentions.erased(line.replace(name, f'"{GONE}"'))
        notepad = re.search(r'\(\d{4}-\d\d-\d\d, notepad ("[^"]*")[^"]*\)$', line)
        ours = not notepad or parsed(notepad[1]) == self.notepad
        return f"- {GONE}" if ours and line.startswith(f"- {name}: ") else line


@dataclass
class _Words:
    """Clears every other mention: what people and models wrote, files, and other tools' calls."""

    mentions: Mentions

    def cleared(self, alternate: Alternate, notebook: Notebook) -> Alternate:
        erased = self.mentions.erased
        messages = [self._message(each) for each in alternate.messages]
        return replace(
            alternate,
            text=erased(alternate.text),
            prompt=alternate.prompt and erased(alternate.prompt),
            output=erased(alternate.output),
            author=erased(alternate.author),
            attachments=tuple(
                replace(each, name=erased(each.name), text=erased(each.text))
                for each in alternate.attachments
            ),
            messages=messages,
        )

    def _message(self, message: AssistantMessage | ToolResult) -> AssistantMessage | ToolResult:
        if isinstance(message, ToolResult):
            return replace(message, content=self.mentions.erased(message.content))
        calls = tuple(
            replace(call, arguments=self.mentions.erased_arguments(call.arguments))
            for call in message.calls
        )
        cleared = replace(message, text=self.mentions.erased(message.text), calls=calls)
        return message if cleared == message else _without_provider_data(cleared)


def _without_provider_data(message: AssistantMessage | ToolResult) -> AssistantMessage | ToolResult:
    return message if isinstance(message, ToolResult) else replace(message, provider_data=None)
