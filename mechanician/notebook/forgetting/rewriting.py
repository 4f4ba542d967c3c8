"""Editing the text of cells, in the archive and in a chat that is not saved."""

from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from mechanician.messages import AssistantMessage, ToolResult
from mechanician.notebook.archive import Archive
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.digests import digest
from mechanician.notebook.forgetting.mentions import edited_arguments
from mechanician.notebook.notebook import Notebook

Message = AssistantMessage | ToolResult
Edit = Callable[[str], str]


@dataclass
class Chats:
    """The saved chats of some notepads, and the open one."""

    archive: Archive
    open: Notebook | None
    keys: Set[str]  # of the notepads concerned
    other_ids: Set[str] = frozenset()  # of chats that count whatever was open in them
    changed: set[str] = field(default_factory=set)
    was_erased_from: bool = False

    def each(
        self, holding: str = "", but: Set[tuple[str, int]] = frozenset()
    ) -> Iterator[Notebook]:
        if self.open and not self.open.saver:
            yield self.open
        if self.archive.path.exists():
            yield from self.archive.used_with(self.keys, self.other_ids, holding=holding, but=but)

    def owns(self, notepads: Iterable[OpenNotepad]) -> bool:
        return any(each.key in self.keys for each in notepads)

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """All that is rewritten inside is saved together, or not at all."""
        is_saved = self.archive.path.exists()
        with self.archive.database.write() if is_saved else nullcontext():
            yield
            self.tell_open_chats()
        self.was_erased_from = True

    def tell_open_chats(self) -> None:
        if self.archive.path.exists():
            self.archive.note_erasure([*self.keys, *self.changed])

    def rewrite(self, chat: Notebook, edited: list[list[Alternate]], title: str) -> None:
        """Give each cell its edited alternates. Answers that were up to date stay so."""
        pairs = zip(chat.cells, edited, strict=True)
        changed: dict[Cell, list[Alternate]] = {c: new for c, new in pairs if c.alternates != new}
        if not changed and title == chat.title:
            return
        answered = [index for index, cell in enumerate(chat.cells) if cell.current.basis]
        fresh = [index for index in answered if not chat.is_stale(index)]
        for cell, alternates in changed.items():
            cell.alternates = alternates
        chat.title = title
        chat.forget_digests()
        rebased = [index for index in fresh if chat.is_stale(index)]
        for index in rebased:
            chat.cells[index].current.basis = chat.basis(index)
        self.changed.add(chat.id)
        if chat is not self.open:
            self.archive.rewrite(chat, [*changed, *(chat.cells[index] for index in rebased)])

    def inputs(self) -> list[tuple[str, str]]:
        return self.archive.inputs.of(self.owns) if self.archive.path.exists() else []

    def edit_inputs(self, edit: Callable[[str, str], str]) -> None:
        """`edit` gets each line that was typed with these notepads open, and its chat's id."""
        if self.archive.path.exists():
            self.archive.inputs.edit(
                lambda line, chat_id, notepads: edit(line, chat_id) if self.owns(notepads) else line
            )

    def finish(self) -> None:
        if self.open and self.was_erased_from:
            self.open.catch_up()
            self.open.history.drop_text()
        self.archive.scrub()

    def files_with_copies(self) -> list[Path]:
        """The user's own files that the changed chats are in."""
        if not self.archive.path.exists():
            return []
        others = self.changed - {self.open.id if self.open else ""}
        homes = [path for path in map(self.archive.home_of, sorted(others)) if path]
        drafts = (self.archive.drafts.glob(f"{digest(each)}-*") for each in sorted(self.changed))
        return [path for path in homes if path.exists()] + [p for each in drafts for p in each]


def with_input(alternate: Alternate, edit: Edit) -> Alternate:
    return replace(
        alternate,
        text=edit(alternate.text),
        prompt=alternate.prompt and edit(alternate.prompt),
        output=edit(alternate.output),
        attachments=tuple(
            replace(each, name=edit(each.name), text=edit(each.text))
            for each in alternate.attachments
        ),
    )


def with_all_text(alternate: Alternate, edit: Edit) -> Alternate:
    edited = with_input(alternate, edit)
    edited.author = edit(alternate.author)
    edited.messages = [_message(each, edit) for each in alternate.messages]
    edited.receipts = {
        call_id: [replace(r, detail=edit(r.detail), previous=edit(r.previous)) for r in receipts]
        for call_id, receipts in alternate.receipts.items()
    }
    if edited != alternate:  # Reasoning may repeat anything, and may be encrypted.
        edited.messages = [
            replace(each, provider_data=None) if isinstance(each, AssistantMessage) else each
            for each in edited.messages
        ]
    return edited


def _message(message: Message, edit: Edit) -> Message:
    if isinstance(message, ToolResult):
        return replace(message, content=edit(message.content))
    calls = (replace(c, arguments=edited_arguments(c.arguments, edit)) for c in message.calls)
    return replace(message, text=edit(message.text), calls=tuple(calls))
