import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from mechanician import files
from mechanician.cli.terminal import (
    current_settings,
    json_option,
    require_consent,
    say,
    say_json,
    warn,
    yes_option,
)
from mechanician.errors import InputError
from mechanician.notebook import Archive, Cell, Kind
from mechanician.notebook.codec import cell_to_json
from mechanician.text import count, one_line, printable

_WORTH_A_PROGRESS_LINE = 200


def embedding_progress(done: int, total: int) -> None:
    if total < _WORTH_A_PROGRESS_LINE or not sys.stderr.isatty():
        return
    line = f"Preparing search by meaning: {done:,} of {total:,} (Ctrl-C keeps what is done)"
    print(f"\r{line if done < total else ' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


def archive() -> Archive:
    current_settings()  # A project's .env may set MECHANICIAN_HOME.
    return click.get_current_context().with_resource(closing(Archive()))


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


@click.group("chats")
def command() -> None:
    """List, search, import and export saved chats. The start of an ID is enough."""


@command.command("list")
@click.option("-n", "--notepad", metavar="NAME", help="Only chats that used this notepad.")
@click.option("--limit", type=click.IntRange(1, 10**9), help="Only the most recent.")
@json_option
def list_chats(notepad: str | None, limit: int | None, as_json: bool) -> None:
    """List the chats, the most recently used first."""
    chats = archive().chats(limit or -1, notepad and notepad_names((notepad,))[0])
    if as_json:
        say_json(list(map(asdict, chats)))
    elif not chats:
        warn("There are no saved chats.")
    else:
        for chat in chats:
            when = chat.updated_at[:16].replace("T", " ")
            say(f"{chat.id:16}  {when}  {count(chat.cells, 'cell'):>9}  {one_line(chat.name)}")


@command.command()
@click.argument("chat_id", metavar="ID")
@json_option
def show(chat_id: str, as_json: bool) -> None:
    """Print a chat."""
    notebook = archive().load(chat_id)
    if as_json:
        cells = list(map(cell_to_json, notebook.cells))
        say_json({"id": notebook.id, "name": notebook.name, "cells": cells})
    else:
        say("\n\n".join(cell_lines(number, cell) for number, cell in enumerate(notebook.cells, 1)))


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-n", "--notepad", metavar="NAME", multiple=True, help="Only chats that used it.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=10, show_default=True)
@json_option
def search(words: tuple[str, ...], notepad: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find what was said, the best first."""
    chats = archive()
    chats.embed(embedding_progress)
    hits = chats.search(" ".join(words), limit, notepad_names(notepad) or None)
    if as_json:
        say_json(list(map(asdict, hits)))
    elif not hits:
        warn("No chat matches.")
    else:
        for hit in hits:
            say(f"{hit.chat_id}  {hit.created_at[:10]}  {one_line(hit.title, 48)}")
            say(f"    {one_line(hit.speaker)}: {' '.join(hit.excerpt.split())}")


@command.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-n", "--notepad", metavar="NAME", multiple=True, help="Let its model search them.")
@json_option
@yes_option
def import_chats(file: Path, notepad: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Add the chats in a JSON Lines file, one message a line. All or nothing.

    Without -n, they count as chats that used the notepads in the settings.
    """
    settings = current_settings()
    with closing(Archive()) as chats:
        done = chats.import_chats(file, notepad_names(notepad or tuple(settings.notepads)))
    if as_json:
        say_json(asdict(done))
        return
    say(f"Imported {count(done.messages, 'message')} in {count(done.chats, 'chat')}.")
    if done.known:
        say(f"Skipped {count(done.known, 'message')} imported before.")
    if done.renamed:
        say(f"Added a number to the id of {count(done.renamed, 'chat')}, since it was in use.")


@command.command()
@click.argument("chat_id", metavar="ID")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--format",
    type=click.Choice(["markdown", "ipynb"], case_sensitive=False),
    help="[default: by the file's suffix, else markdown]",
)
@yes_option
def export(chat_id: str, file: Path | None, format: str | None, yes: bool) -> None:
    """Write a chat as Markdown or a Jupyter notebook, to FILE or to standard output."""
    from mechanician.notebook.ipynb import to_ipynb
    from mechanician.notebook.markdown import to_markdown

    if file and not format and file.suffix.lower() not in (".md", ".markdown", ".ipynb"):
        raise InputError(f"End {file} in .md or .ipynb, or choose one with --format.")
    notebook = archive().load(chat_id)
    ipynb = format == "ipynb" if format else file and file.suffix.lower() == ".ipynb"
    text = to_ipynb(notebook) if ipynb else to_markdown(notebook, shareable=True)
    if not file:
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
        return
    if file.exists():
        require_consent(f"Replace {file}?", yes)
    files.write_text(file, text)
    say(f"Wrote {count(len(notebook.cells), 'cell')} to {file}.")


@command.command()
@click.argument("chat_ids", metavar="ID...", nargs=-1, required=True)
@yes_option
def delete(chat_ids: tuple[str, ...], yes: bool) -> None:
    """Erase chats for good. The notes that they wrote stay."""
    chats = archive()
    names = {notebook.id: notebook.name for notebook in map(chats.load, chat_ids)}
    listed = ", ".join(f"{id} ({one_line(name, 40)})" for id, name in names.items())
    require_consent(f"Erase {listed} for good?", yes)
    chats.delete(*names)
    say(f"Deleted {count(len(names), 'chat')}. Notes are left alone; see: mechanician notes list")
