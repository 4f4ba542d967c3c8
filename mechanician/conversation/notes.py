"""Memory by hand: the notepads of an open chat, and what the user does to their notes."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.memory.facts import due_window
from mechanician.notebook import Cell, Notebook
from mechanician.notebook.undo import Step
from mechanician.notepads import Note, NotepadStore, Source, open_notepad
from mechanician.notepads.notes import normal_name
from mechanician.notepads.reader import Found
from mechanician.secrets import looks_like_secret
from mechanician.settings import Settings
from mechanician.text import one_line
from mechanician.tools.notepad import NotepadAITools

if TYPE_CHECKING:
    from mechanician.conversation.conversation import Conversation
    from mechanician.memory.why import Why
    from mechanician.notebook.forgetting import Forgotten

_NAMED = r"(?s)([\w+#.-]+(?: [\w+#.-]+){0,2}) ?= ?([^=].*)"
_CLAIMS_MEMORY = (
    r"(?i)\b(?:I(?:['’]ll| will) (?:remember|make a note|keep that in mind)"
    r"|I(?:['’]ve| have)? (?:saved|noted|stored|recorded|made a note)|(?:^|[.!,] )noted[.!,]"
    r"|saved (?:the|a|your) note)"
)


class Notes:
    def __init__(self, conversation: "Conversation") -> None:
        self._conversation, self._ai = conversation, conversation.ai

    @property
    def are_open(self) -> bool:
        return any(isinstance(each, NotepadAITools) for each in self._ai.toolbox.sets)

    @property
    def tools(self) -> NotepadAITools:
        for each in self._ai.toolbox.sets:
            if isinstance(each, NotepadAITools):
                return each
        raise InputError("No notepad is open in this chat. Start one without --incognito.")

    @property
    def stores(self) -> list[NotepadStore]:
        return self.tools.stores

    @contextmanager
    def required(self) -> Iterator[None]:
        """Fail at once if a notepad cannot be read, where a chat would go on without it."""
        with ExitStack() as reads:
            for store in self.stores if self.are_open else ():
                store.identity(create=True)  # A remote log is not caught up with inside a read.
                reads.enter_context(store.reading())
                store.head()
            yield

    def switch(self, names: Iterable[str]) -> None:
        """If one of the new notepads cannot be read, the old ones stay open."""
        tools, old = self.tools, self.stores
        new = open_stores(names, self._conversation.settings, beside=old[0])
        if [(s.name, s.read_only) for s in new] == [(s.name, s.read_only) for s in old]:
            return
        for store in new:
            store.head()
        tools.use(new)
        self._ai.toolbox.swap([], [])  # With several notepads, the tools take one more argument.
        for store in old:
            store.close()

    def due(self) -> list[Found]:
        """What is due within a week either way, the soonest first."""
        found = (each for store in self.stores for each in store.due(*due_window()))
        return sorted((f for f in found if not f.note.is_past), key=lambda f: f.due or "")

    def holder(self, name: str) -> tuple[NotepadStore, Note]:
        for found in self.tools.notepads.holding(name):
            return found
        raise no_note(name)

    def remember(self, text: str) -> list[Receipt]:
        """Save `NAME = VALUE`, or text under its first words, in the first notepad."""
        store = self.stores[0]
        named = re.fullmatch(_NAMED, text)
        name, value = named.groups() if named else (_free_name(store, text), text)
        question = "That looks like a secret, and notes go to the model with every chat. Save it?"
        if looks_like_secret(text) and not self._conversation.agrees(question):
            self._conversation.inputs.drop([text])
            raise InputError(
                "It was not saved. To store a secret on purpose: mechanician notes set -y"
            )
        return self.write(store, name, value, typed=text)

    def write(self, store: NotepadStore, name: str, value: str, typed: str = "") -> list[Receipt]:
        """A write by the user, which the chat's undo can take back."""
        source, versions = Source(chat_id=self._ai.notebook.id), []

        def write() -> list[Receipt]:
            receipts = store.create_note(name, value, source)
            versions.append(store.history(name, limit=1)[0].id)
            return receipts

        def undo() -> list[Receipt]:
            self._conversation.inputs.drop([typed])
            is_forgotten = not store.get_versions(versions[-1:])
            return [] if is_forgotten else store.undo(entry_id=versions[-1])

        if receipts := write():
            self._ai.notebook.history.did(Step(undo, write))
        return receipts

    def pin(self, name: str, pinned: bool = True) -> list[Receipt]:
        store, _ = self.holder(name)
        return store.pin(name) if pinned else store.unpin(name)

    def forget(
        self, name_or_text: str, one_by_one: Callable[[str], bool] | None = None
    ) -> list["Forgotten"]:
        """The note of this name, or else these words wherever they were said."""
        from mechanician.notebook.forgetting import forget, forget_text

        agrees, notebook = self._conversation.agrees, self._ai.notebook
        if stores := [store for store in self.stores if _ever_had(store, name_or_text)]:
            return [
                forget(s, name_or_text, agrees, notebook, one_by_one=one_by_one) for s in stores
            ]
        forgotten = forget_text(self.stores, name_or_text, agrees, notebook)
        if not (forgotten.mentions or forgotten.receipts):
            raise InputError(
                f"There is no note named {one_line(name_or_text)!r}, and no chat has those words. "
                "/notes lists the notes, and Tab completes."
            )
        return [forgotten]

    def why(self, cell: Cell) -> "Why":
        from mechanician.memory.why import why

        return why(self._ai.notebook, cell.current, self.tools.notepads)

    def was_only_promised(self, cell: Cell) -> bool:
        """Whether the model said that it would remember something, and called nothing."""
        alternate = cell.current
        if alternate.calls or not self.are_open:
            return False
        return re.search(_CLAIMS_MEMORY, alternate.answer[:2000]) is not None


def open_stores(
    names: Iterable[str], settings: Settings, beside: NotepadStore | None = None
) -> list[NotepadStore]:
    """These notepads, then those that the settings always open for reading."""
    stores, read_only = [], [*map(normal_name, settings.read_only_notepads)]
    for name in dict.fromkeys([*map(normal_name, names), *read_only]):
        if beside is None:
            stores.append(open_notepad(name, name in read_only, store=settings.store))
        elif name in read_only:
            stores.append(beside.read_only_sibling(name))
        else:
            stores.append(beside.sibling(name))
    return stores


def notepads_to_resume(notebook: Notebook) -> tuple[str, ...]:
    notepads = notebook.last_notepads
    writable = [each for each in notepads if not each.read_only]
    return tuple(dict.fromkeys(each.name for each in writable or notepads))


def no_note(name: str) -> InputError:
    return InputError(f"There is no note named {name!r}. /notes lists them, and Tab completes.")


def _ever_had(store: NotepadStore, name: str) -> bool:
    with suppress(InputError):  # It is too long for a name.
        return bool(store.history(name, limit=1) or store.renamed_to(name))
    return False


def _free_name(store: NotepadStore, text: str) -> str:
    """The text's first words, numbered if another note has them."""
    stem = "secret" if looks_like_secret(text) else " ".join(text.split()[:5])[:40].rstrip(" .,:;")
    name, number = stem or "note", 1
    while (note := store.get_note(name)) and note.value != text:
        number += 1
        name = f"{stem} {number}"
    return name
