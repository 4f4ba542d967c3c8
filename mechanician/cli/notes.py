import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from mechanician import files
from mechanician.cli import completers
from mechanician.cli.declaring import Command, new_app, with_options
from mechanician.cli.note_lines import Deadline, entry_line, note_line
from mechanician.cli.note_session import Notepad, Session, existing
from mechanician.cli.terminal import (
    agrees,
    require_consent,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError
from mechanician.notepads import Entry
from mechanician.notepads.display import item_line
from mechanician.notepads.notes import is_list, value_text
from mechanician.text import count, one_line, printable

NoteName = Annotated[str, Argument(autocompletion=completers.notes)]
AnyNoteName = Annotated[str | None, Argument(autocompletion=completers.notes)]
Items = Annotated[tuple[str, ...], Argument(metavar="ITEM")]
Due = Annotated[str | None, Option(metavar="DAY", help="Such as 2027-03-25, tomorrow or friday.")]
File = Annotated[Path, Argument(dir_okay=False)]
Format = Annotated[
    Literal["jsonl", "markdown", "json"] | None,
    Option(case_sensitive=False, help="[default: by the file's suffix, else jsonl]"),
]

app = new_app("Read, change, search, import and export notes.")


@app.callback()
def group(notepads: Notepad = ()) -> None:
    """Lets -n come before the subcommand. `Session` reads it."""


def subcommand(name: str) -> Callable[[Command], Command]:
    """Adds the options that all of them take, and passes them as a `Session`."""
    return lambda function: app.command(name)(with_options(Session, function))


@subcommand("list")
def list_notes(session: Session) -> None:
    """List the notes."""
    store = session.store
    session.show(store.list_notes(), note_line, f"The notepad {store.name!r} has no notes.")


@subcommand("show")
def show(session: Session, name: NoteName) -> None:
    """Print a note's value. At a terminal, a list's items come with their dates."""
    note = session.note(name)
    if session.as_json:
        say_json(asdict(note))
    elif note.items and sys.stdout.isatty():
        say("\n".join(map(item_line, note.items)))
    else:
        say(value_text(note.value))


@subcommand("set")
def set_note(
    session: Session,
    name: NoteName,
    value: str,
    parse: Annotated[
        bool, Option("--parse", help="Read VALUE as JSON instead of as text.")
    ] = False,
    lasting: Annotated[bool, Option("--lasting", help="Keep it in the model's view.")] = False,
    not_lasting: Annotated[bool, Option("--not-lasting", help="Take that mark away.")] = False,
    due: Due = None,
    until: Annotated[str | None, Option(metavar="DAY", help="The last day it is true.")] = None,
) -> None:
    """Write a note. Put -- before a value that starts with a dash."""
    parsed = files.parse_json(value, "VALUE") if parse else value
    mark = lasting if lasting or not_lasting else None
    session.report(session.store.create_note(name, parsed, lasting=mark, due=due, until=until))


@subcommand("add")
def add(session: Session, name: NoteName, items: Items, due: Due = None) -> None:
    """Add items to a list, which is created if need be."""
    session.report(session.store.edit_note(name, add=items, due=due))


@subcommand("done")
def done(session: Session, name: NoteName, items: Items = ()) -> None:
    """Tick items off; a few words of each are enough. With none, a fact stops being due."""
    note = session.store.outline(name) or session.note(name)
    if is_list(note.value) and not items:
        raise InputError(f"Say which items are done. See: mechanician notes show {one_line(name)}")
    session.report(session.store.edit_note(name, done=items or [name]))


@subcommand("remove")
def remove(session: Session, name: NoteName, items: Items) -> None:
    """Take items out of a list."""
    session.report(session.store.edit_note(name, remove=items))


@subcommand("due")
def list_due(session: Session) -> None:
    """List what is due and not done, the soonest first."""
    found = [each for each in session.store.due() if not each.note.is_past]
    rows = [Deadline(each.due or "", each.note.name, each.text) for each in found]
    session.show(rows, str, "Nothing is due.")


@subcommand("rename")
def rename(session: Session, name: NoteName, new_name: str) -> None:
    """Give a note another name. Its history, dates and pin go with it."""
    session.report(session.store.rename_note(session.note(name).name, new_name))


@subcommand("delete")
def delete(
    session: Session,
    name: AnyNoteName = None,
    everything: Annotated[bool, Option("--all", help="Delete every note.")] = False,
) -> None:
    """Delete a note. It stays in the history, and undo brings it back."""
    store = session.store
    if everything == (name is not None):
        session.context.fail("Give either a NAME or --all.")
    if name is None:
        require_consent(f"Delete {count(store.count(), 'note')} of {store.name!r}?", session.yes)
        session.report(store.delete_notepad())
    else:
        session.report(store.delete_note(session.note(name).name))


@subcommand("search")
def search(
    session: Session,
    words: tuple[str, ...],
    limit: Annotated[int, Option(min=1, max=10**6, metavar="N")] = 10,
) -> None:
    """Find notes, the best first."""
    from mechanician.cli.chats import embedding_progress

    with session.store.reading():
        session.store.embed(embedding_progress)
        notes = session.store.search_notes(" ".join(words), limit)
    session.show(notes, note_line, "No note matches.")


@subcommand("history")
def history(
    session: Session,
    name: AnyNoteName = None,
    limit: Annotated[
        int | None, Option(min=1, max=10**9, metavar="N", help="Show only this many.")
    ] = None,
) -> None:
    """Show every change, newest first, or one note's, with the words that it came from."""
    from mechanician.cli.chats import archive
    from mechanician.memory.past_chats import origin_of

    chats = archive(session.context)

    def line(entry: Entry) -> str:
        said = origin_of(entry, session.store, chats) if name else ""
        return entry_line(entry) + (f"\n    from: “{one_line(said, 200)}”" if said else "")

    session.show(session.store.history(name, limit), line, "There are no changes to show.")


@subcommand("undo")
def undo(
    session: Session,
    name: AnyNoteName = None,
    entry_id: Annotated[
        str | None, Option("--id", metavar="ID", help="A change, or an undo, from the history.")
    ] = None,
) -> None:
    """Take back the last change, or one note's last. Repeat to go further back."""
    if name and entry_id:
        session.context.fail("Give either a NAME or --id.")
    session.report(session.store.undo(name, entry_id=entry_id), "There is nothing to undo.")


@subcommand("pin")
def pin(session: Session, name: NoteName) -> None:
    """Keep a note always in the model's view."""
    session.report(session.store.pin(session.note(name).name))


@subcommand("unpin")
def unpin(session: Session, name: NoteName) -> None:
    """Let a note drop out of view again."""
    session.report(session.store.unpin(session.note(name).name))


@subcommand("forget")
def forget(session: Session, name: NoteName) -> None:
    """Erase every version of a note for good, from the notepad and from saved chats."""
    from mechanician.notebook.forgetting import forget

    session.store.require_writable()
    if session.store.history(name, limit=1):
        require_consent(f"Erase {one_line(name)!r} and its history for good?", session.yes)
    forgotten = forget(
        session.store,
        name,
        lambda question: session.yes or agrees(question),
        one_by_one=None if session.yes else agrees,
    )
    if not (forgotten.receipts or forgotten.was_resumed):
        raise session.no_such(name)
    session.report(forgotten.receipts, "Finished erasing what an earlier attempt left.")
    if forgotten.summary:
        warn(forgotten.summary)


@subcommand("edit")
def edit(
    session: Session,
    kept: Annotated[Path | None, Argument(metavar="KEPT_EDIT", dir_okay=False)] = None,
) -> None:
    """Edit the notes in $EDITOR. Changes that others make meanwhile stand."""
    from mechanician.notepads.editing import Edit
    from mechanician.shell.screen import edit_until_valid

    editing = Edit(session.store, kept)
    try:
        receipts = edit_until_valid(editing.path, editing.apply)
    except BaseException:
        if editing.is_untouched():
            editing.discard()
        else:
            warn(f"Your edit is kept. To go on with it: {editing.resume_command()}")
        raise
    session.report(receipts)
    if any(receipt.action == "kept" for receipt in receipts):
        raise InputError(
            "Notes that changed meanwhile were left alone, and the rest is applied. "
            f"Your versions are in {editing.path}."
        )
    editing.discard()


@subcommand("import")
def import_notes(session: Session, file: File, format: Format = None) -> None:
    """Add all of a file's notes or none, as one change. FILE may be - for standard input."""
    path = Path("/dev/stdin") if str(file) == "-" else file
    session.report(session.store.import_notes(path, format))


@subcommand("export")
def export_notes(session: Session, file: File = Path("-"), format: Format = None) -> None:
    """Write the notes to a file, or to standard output."""
    from mechanician.notepads.formats import format_of

    store = existing(session.store)
    chosen = format or ("json" if session.as_json else format_of(file))
    text = store.export_notes(chosen)
    if str(file) != "-":
        if file.exists():
            require_consent(f"{file} exists. Replace it?", session.yes)
        files.write_text(file, text, private=True)
        warn(f"Wrote {count(store.count(), 'note')} to {file}, as {chosen}.")
    else:
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
