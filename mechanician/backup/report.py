"""What a restore will do and has done, in words."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from mechanician.backup.chat_merging import ChatChanges
from mechanician.backup.keys import LEFT_OUT
from mechanician.backup.restoring import Changes, NotepadChanges
from mechanician.backup.settings import IncomingFile
from mechanician.text import count, one_line

MAX_NAMES = 10


def merges(preview: Changes, differing: Sequence[IncomingFile]) -> Iterator[str]:
    """Whatever touches something that is already here."""
    for each in preview.notepads:
        if each.is_new or not each.size:
            continue
        yield f"  add {count(each.size, 'change')} to the history of the notepad {each.name!r}"
        if names := each.merge.conflicts:
            yield f"    keep your value where both changed a note: {_names(list(names))}"
        if erased := each.merge.forgotten_there:
            yield f"    erase for good what the backup has forgotten: {_names(erased)}"
    if preview.chats.later_cells:
        yield f"  add {count(preview.chats.later_cells, 'later cell')} to chats that are here"
    for file in differing:
        yield f"  keep both versions of {file.member}"


def returning(chats: ChatChanges) -> str:
    """What the user may have removed on purpose, if anything."""
    parts = []
    if chats.deleted_chats:
        parts.append(f"{count(chats.deleted_chats, 'chat')} deleted here")
    if chats.removed_cells:
        parts.append(f"{count(chats.removed_cells, 'cell')} undone here or added elsewhere")
    return " and ".join(parts)


def restored(changes: Changes) -> Iterator[str]:
    for each in changes.notepads:
        if each.size:
            yield from _notepad(each)
    chats = changes.chats
    if chats.new_chats:
        yield f"Restored {count(chats.new_chats, 'chat')} ({count(chats.new_cells, 'cell')})."
    if chats.later_cells:
        yield f"Added {count(chats.later_cells, 'later cell')} to chats that were here."
    if returned := returning(chats):
        hidden = " Such cells are hidden; /hide N shows one again." if chats.removed_cells else ""
        yield f"Brought back {returned}.{hidden}"
    if chats.lines:
        yield f"Restored {count(chats.lines, 'line')} of the input history."


def written(files: Sequence[tuple[IncomingFile, Path | None]]) -> Iterator[str]:
    """Each file comes with the place of its other version, if it has one."""
    if new := [file.member for file, aside in files if not aside]:
        yield f"Restored {_names(new)}."
    for file, aside in files:
        if aside and file.replaces:
            yield f"Replaced {file.member}. Yours is now {aside}"
        elif aside:
            yield f"Kept your {file.member}. The backup's is {aside}"
        if LEFT_OUT.encode() in file.data and (file.replaces or not aside):
            yield f"Put your keys back where {file.path} says {LEFT_OUT}."


def passed_over(changes: Changes) -> Iterator[str]:
    for each in changes.notepads:
        if size := len(each.merge.forgotten_here):
            yield f"Left out {count(size, 'note')} that you had {each.name!r} forget."
    if size := changes.chats.forgotten_cells:
        yield f"Left out {count(size, 'cell')} with the text of a forgotten note."
    if size := changes.chats.differing_cells:
        yield f"Kept your version of {count(size, 'cell')} that the backup has otherwise."


def _notepad(changes: NotepadChanges) -> Iterator[str]:
    name, added = changes.name, count(len(changes.added), "note")
    if changes.is_new:
        yield f"Restored the notepad {name!r}: {added}, with history."
        return
    yield f"Merged into the notepad {name!r}: {added} added."
    if changes.updated:
        yield f"  Updated, with the old value in the history: {_names(changes.updated)}"
    if changes.deleted:
        yield f"  Deleted, with the old value in the history: {_names(changes.deleted)}"
    if erased := changes.merge.forgotten_there:
        yield f"  Forgotten, as in the backup, though not in the chats here: {_names(erased)}"
    if changes.merge.conflicts:
        yield "  Changed on both sides. Yours stands; this command takes the backup's instead:"
    for note, undo_id in changes.merge.conflicts.items():
        yield f"    {one_line(note)}: mechanician notes undo --id {undo_id} -n {shlex.quote(name)}"


def _names(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(one_line(name, 40) for name in names[:MAX_NAMES]) + more
