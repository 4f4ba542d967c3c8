"""Forgetting: a note, what stems from it in its notepad's chats, and on request other matches."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.notebook.archive import Archive
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.forgetting.mentions import Mention
from mechanician.notebook.forgetting.rewriting import Chats
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notebook.forgetting.sweep import NoteSweep, Sweep
from mechanician.notebook.notebook import Notebook
from mechanician.notepads import NotepadStore
from mechanician.notepads.notes import checked_name, value_text
from mechanician.text import count, one_line

Agrees = Callable[[str], bool]


@dataclass
class Forgotten:
    receipts: list[Receipt] = field(default_factory=list)  # empty if there was no such note
    mentions: int = 0  # other matches, in chats and in the input history
    erased: int = 0  # of those
    cells: int = 0  # that held the note, the words that it came from, or an answer made with it
    withheld: int = 0  # cells that only may tell it; they stay, out of the model's reach
    was_resumed: bool = False  # The note was gone, but an earlier attempt had left bytes behind.

    @property
    def summary(self) -> str:
        """What to tell the user after the receipts, if anything."""
        where = "in saved chats and the input history"
        parts = [f"Erased {count(self.erased, 'mention')} {where}."] if self.erased else []
        if self.cells:
            parts.append(f"Cleared what stems from the note in {count(self.cells, 'cell')}.")
        if self.withheld:
            parts.append(f"The model can no longer find {count(self.withheld, 'related cell')}.")
        if left := self.mentions - self.erased:
            parts.append(f"Left {count(left, 'mention')} {where}; /forget TEXT erases any text.")
        return " ".join(parts)


def forget(
    store: NotepadStore,
    name: str,
    agrees: Agrees,
    notebook: Notebook | None = None,
    *,
    one_by_one: Agrees | None = None,
    archive: Archive | None = None,
) -> Forgotten:
    """`notebook` is the open chat, which is cleaned in memory too. `archive` is by default its own.

    `agrees` is asked whether to erase all other sure matches, and `one_by_one` about the rest.
    """
    name = checked_name(name)
    store.require_writable()
    entries = store.history(name)
    subject = Subject(store.name, Boundary.of([store]).keys, name, [e for e in entries if e.name])
    with _chats(notebook, archive, subject.keys, subject.chat_ids) as chats:
        if not entries:
            return Forgotten(store.forget(name), was_resumed=chats.archive.scrub())
        sweep = NoteSweep(chats, subject)
        found = sweep.matches()
        chosen = _chosen(found, agrees, one_by_one)
        # Chats first: if this is cut short, the note is still there to forget again.
        sweep.erase(chosen)
        receipts = store.forget(name) + _copies(chats, store.name, name)
        chats.tell_open_chats()  # One may have begun an answer with the note meanwhile.
    cells, withheld = len(sweep.cleared_cells), len(sweep.withheld_cells)
    return Forgotten(receipts, len(found), _among(found, chosen), cells, withheld)


def forget_text(
    stores: Sequence[NotepadStore], text: str, agrees: Agrees, notebook: Notebook | None = None
) -> Forgotten:
    """Erase some words from the chats of these notepads. Notes that have them are only named."""
    with _chats(notebook, None, Boundary.of(stores).keys) as chats:
        sweep = Sweep(chats)
        if not sweep.mentions.add(text):
            raise InputError(
                f"There is no note named {one_line(text)!r}, and as text it is too short or too "
                "common to erase everywhere. Give more of the sentence."
            )
        found = sweep.matches()
        if chosen := _chosen(found, agrees, None):
            sweep.erase(chosen)
        receipts = _copies(chats, stores[0].name, "")
    for store in stores:
        receipts += [
            Receipt(store.name, "kept", note.name, "this note has it too")
            for note in store.list_notes()
            if sweep.mentions.found_in(value_text(note.value))
        ]
    return Forgotten(receipts, len(found), _among(found, chosen))


@contextmanager
def _chats(
    notebook: Notebook | None,
    archive: Archive | None,
    keys: Set[str],
    chat_ids: Set[str] = frozenset(),
) -> Iterator[Chats]:
    saver = archive or (notebook and notebook.saver)
    if notebook:
        notebook.catch_up()
    with closing(Archive(saver.path if isinstance(saver, Archive) else None)) as archive:
        chats = Chats(archive, notebook, keys, chat_ids)
        yield chats
        chats.finish()


def _chosen(found: list[Mention], agrees: Agrees, one_by_one: Agrees | None) -> set[str]:
    """The contexts of the matches to erase."""
    sure = [each for each in found if each.is_sure]
    chosen = set()
    if sure and agrees(
        f"Its text is in saved chats or the input history {count(len(sure), 'time')}, "
        f"as in “{sure[0].context}”. Erase it everywhere?"
    ):
        chosen = {each.context for each in sure}
    rest = {each.context: one_line(each.text) for each in found if each.context not in chosen}
    if rest and one_by_one and one_by_one(f"Go through {count(len(rest), 'possible mention')}?"):
        chosen |= {place for place in rest if one_by_one(f"Erase “{rest[place]}” in “{place}”?")}
    return chosen


def _among(found: list[Mention], contexts: set[str]) -> int:
    return sum(each.context in contexts for each in found)


def _copies(chats: Chats, notepad: str, name: str) -> list[Receipt]:
    paths = chats.files_with_copies()
    return [Receipt(notepad, "kept", name, f"a file of yours has a copy: {path}") for path in paths]
