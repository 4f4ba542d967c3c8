"""What a model may find in earlier chats."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from mechanician.connectors.flatten import quoted
from mechanician.errors import InputError, ToolError
from mechanician.notebook import Archive
from mechanician.notebook.archive.search import Hit
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.context import input_text
from mechanician.notebook.forgetting.deleted import DeletedNotes
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notepads import Entry, NotepadStore
from mechanician.secrets import redact, secrets_in
from mechanician.text import count, local_day, one_line

MAX_HITS = 10
PAGE_CHARACTERS = 12_000


def search_chats(
    stores: Sequence[NotepadStore], query: str, archive: Archive | None, own_chat: str | None
) -> list[Hit]:
    """Without an archive, the usual one is searched."""
    with ExitStack() as stack:
        archive = archive or stack.enter_context(closing(Archive()))
        if not archive.path.exists():
            return []
        within, deleted = Boundary.of(stores), DeletedNotes(stores, archive)
        return archive.index.search(query, MAX_HITS, within.finds, own_chat, deleted.are_in)


def read_chat(
    stores: Sequence[NotepadStore], chat_id: str, archive: Archive | None, cell_id: str, page: int
) -> str:
    """One page of what `search_chats` could find in a chat: that of a cell, or by its number."""
    with ExitStack() as stack:
        archive = archive or stack.enter_context(closing(Archive()))
        lines = list(_lines(stores, chat_id, archive)) if archive.path.exists() else []
    if (
        not lines
    ):  # The same for a chat of another notepad, whose existence is not the model's business.
        raise ToolError(f"There is no chat {quoted(one_line(chat_id))}. Use search_chats.")
    pages: list[list[tuple[str, str]]] = [[]]
    room = PAGE_CHARACTERS
    for id, text in lines:
        if len(text) > room and pages[-1]:
            pages.append([])
            room = PAGE_CHARACTERS
        pages[-1].append((id, text))
        room -= len(text)
    having_it = (number for number, each in enumerate(pages, 1) if cell_id in dict(each))
    page = page or next(having_it, 1)
    if page > len(pages):
        raise ToolError(f"That chat has only {count(len(pages), 'page')}.")
    footer = [f"Page {page} of {len(pages)}."] if len(pages) > 1 else []
    return "\n".join([*(text for _, text in pages[page - 1]), *footer])


def _lines(
    stores: Sequence[NotepadStore], chat_id: str, archive: Archive
) -> Iterator[tuple[str, str]]:
    """Each with its cell's id. A long message takes several."""
    try:
        chat = archive.load(chat_id)
    except InputError:
        return
    within, deleted = Boundary.of(stores), DeletedNotes(stores, archive)
    for cell in chat.cells:
        alternate = cell.current
        if not (cell.joins_context and within.finds(alternate.notepads)) or deleted.are_in(
            cell, chat.id
        ):
            continue
        day, parts = (
            local_day(alternate.created_at),
            {"user": input_text(cell), "assistant": alternate.answer},
        )
        secrets = secrets_in("\n".join(parts.values()))
        for role, whole in parts.items():
            text, step = redact(whole, secrets), PAGE_CHARACTERS // 4
            for start in range(0, len(text), step):
                speaker = one_line(alternate.author) or role
                yield cell.id, f"- {day}, {speaker}: {quoted(text[start : start + step])}"


def origin_of(entry: Entry, store: NotepadStore, archive: Archive) -> str:
    """The user's words that a version of a note came from, if its chat is still saved."""
    if not (entry.source.chat_id and entry.source.alternate_id and archive.path.exists()):
        return ""
    subject = Subject(store.name, Boundary.of([store]).keys, entry.name, [entry])
    chats = archive.used_with((), [entry.source.chat_id])
    said = (each for chat in chats for _, found in subject.origins(chat.cells) for each in found)
    return " ".join(dict.fromkeys(said))
