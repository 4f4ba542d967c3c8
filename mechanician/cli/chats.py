import sys
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from mechanician import files
from mechanician.cli import completers
from mechanician.cli.declaring import new_app
from mechanician.cli.options import notepad_option
from mechanician.cli.terminal import (
    AsJson,
    Yes,
    current_settings,
    require_consent,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError
from mechanician.notebook import Archive, Cell, Kind
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.codec import cell_to_json
from mechanician.text import count, local_day, local_minute, one_line, printable

_WORTH_A_PROGRESS_LINE = 200

ChatId = Annotated[str, Argument(metavar="ID", autocompletion=completers.chats)]
ChatIds = Annotated[tuple[str, ...], Argument(metavar="ID", autocompletion=completers.chats)]
Format = Annotated[
    Literal["markdown", "ipynb"] | None,
    Option(case_sensitive=False, help="[default: by the file's suffix, else markdown]"),
]

app = new_app("List, search, import and export saved chats. The start of an ID is enough.")


def embedding_progress(done: int, total: int) -> None:
    if total < _WORTH_A_PROGRESS_LINE or not sys.stderr.isatty():
        return
    line = f"Preparing search by meaning: {done:,} of {total:,} (Ctrl-C keeps what is done)"
    print(f"\r{line if done < total else ' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


def archive(context: Context) -> Archive:
    current_settings()  # A project's .env may set MECHANICIAN_HOME.
    return context.with_resource(closing(Archive()))


def notepad_names(names: tuple[str, ...]) -> list[str]:
    from mechanician.notepads.notes import checked_notepad_name

    return list(map(checked_notepad_name, names))


def cell_lines(number: int, cell: Cell) -> str:
    alternate = cell.current
    remarks = [
        *([cell.kind.value] if cell.kind is not Kind.CHAT else []),
        *(["hidden"] if cell.hidden else []),
        *([f"{cell.showing + 1}/{len(cell.alternates)}"] if cell.alternates[1:] else []),
    ]
    parts = [
        alternate.text and f"{alternate.author or 'You'}: {alternate.text}",
        *(f"Attached: {each.name}" for each in alternate.attachments),
        alternate.output,
        alternate.answer and f"{alternate.author or alternate.persona or 'AI'}: {alternate.answer}",
    ]
    return f"[{', '.join([str(number), *remarks])}] " + "\n".join(filter(None, parts))


@app.command("list")
def list_chats(
    context: Context,
    notepad: Annotated[str | None, notepad_option("Only chats that used this notepad.")] = None,
    limit: Annotated[
        int | None, Option(min=1, max=10**9, metavar="N", help="Only the most recent.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the chats, the most recently used first."""
    chats = archive(context).chats(limit or -1, notepad and notepad_names((notepad,))[0])
    if as_json:
        say_json(list(map(asdict, chats)))
    elif not chats:
        warn("There are no saved chats.")
    else:
        for chat in chats:
            when = local_minute(chat.updated_at)
            say(f"{chat.id:16}  {when}  {count(chat.cells, 'cell'):>9}  {one_line(chat.name)}")


@app.command()
def show(context: Context, chat_id: ChatId, as_json: AsJson = False) -> None:
    """Print a chat."""
    notebook = archive(context).load(chat_id)
    if as_json:
        cells = list(map(cell_to_json, notebook.cells))
        say_json({"id": notebook.id, "name": notebook.name, "cells": cells})
    else:
        say("\n\n".join(cell_lines(number, cell) for number, cell in enumerate(notebook.cells, 1)))


@app.command()
def search(
    context: Context,
    words: tuple[str, ...],
    notepad: Annotated[tuple[str, ...], notepad_option("Only chats that used it.")] = (),
    limit: Annotated[int, Option(min=1, max=10**6, metavar="N")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find what was said, the best first."""
    chats = archive(context)
    chats.embed(embedding_progress)
    hits = chats.search(" ".join(words), limit, notepad_names(notepad) or None)
    if as_json:
        say_json(list(map(asdict, hits)))
    elif not hits:
        warn("No chat matches.")
    else:
        for hit in hits:
            say(f"{hit.chat_id}  {local_day(hit.created_at)}  {one_line(hit.title, 48)}")
            say(f"    {one_line(hit.speaker)}: {' '.join(hit.excerpt.split())}")


@app.command("import")
def import_chats(
    context: Context,
    file: Annotated[Path, Argument(dir_okay=False)],
    notepad: Annotated[tuple[str, ...], notepad_option("Let its model search them.")] = (),
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Add the chats in a JSON Lines file, one message a line. All or nothing.

    Without -n, they count as chats that used the notepads in the settings.
    """
    from mechanician.cli.note_session import opened

    settings = current_settings()
    stores = [opened(context, name, settings) for name in notepad or settings.notepads]
    owners = Boundary.of(stores, to_write=True).notepads
    if len(notepad) > 1:  # Like read-only ones, each finds them without the others.
        owners = tuple(replace(each, read_only=True) for each in owners)
    with closing(Archive()) as chats:
        done = chats.import_chats(file, owners)
        if sys.stderr.isatty():  # A chat would take many turns over so large a backlog.
            chats.embed(embedding_progress)
    if as_json:
        say_json(asdict(done))
        return
    say(f"Imported {count(done.messages, 'message')} in {count(done.chats, 'chat')}.")
    if done.known:
        say(f"Skipped {count(done.known, 'message')} imported before.")
    if done.renamed:
        say(f"Added a number to the id of {count(done.renamed, 'chat')}, since it was in use.")


@app.command()
def export(
    context: Context,
    chat_id: ChatId,
    file: Annotated[Path | None, Argument(dir_okay=False)] = None,
    format: Format = None,
    yes: Yes = False,
) -> None:
    """Write a chat as Markdown or a Jupyter notebook, to FILE or to standard output."""
    from mechanician.notebook.ipynb import to_ipynb
    from mechanician.notebook.markdown import to_markdown

    if file and not format and file.suffix.lower() not in (".md", ".markdown", ".ipynb"):
        raise InputError(f"End {file} in .md or .ipynb, or choose one with --format.")
    notebook = archive(context).load(chat_id)
    ipynb = format == "ipynb" if format else file and file.suffix.lower() == ".ipynb"
    text = to_ipynb(notebook) if ipynb else to_markdown(notebook, shareable=True)
    if not file:
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
        return
    if file.exists():
        require_consent(f"Replace {file}?", yes)
    files.write_text(file, text)
    say(f"Wrote {count(len(notebook.cells), 'cell')} to {file}.")


@app.command()
def delete(context: Context, chat_ids: ChatIds, yes: Yes = False) -> None:
    """Erase chats for good. The notes that they wrote stay."""
    chats = archive(context)
    names = {notebook.id: notebook.name for notebook in map(chats.load, chat_ids)}
    listed = ", ".join(f"{id} ({one_line(name, 40)})" for id, name in names.items())
    require_consent(f"Erase {listed} for good?", yes)
    chats.delete(*names)
    say(f"Deleted {count(len(names), 'chat')}. Notes are left alone; see: mechanician notes list")
