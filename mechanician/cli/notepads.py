import click

from mechanician.cli.notes import existing, opened
from mechanician.cli.terminal import (
    current_settings,
    json_option,
    require_consent,
    say,
    say_json,
    warn,
    yes_option,
)
from mechanician.errors import InputError, MechanicianError
from mechanician.messages import JsonObject
from mechanician.notepads import NotepadStore
from mechanician.text import count, one_line


@click.group("notepads")
def command() -> None:
    """List, describe, copy and delete notepads."""


@command.command("list")
@json_option
def list_notepads(as_json: bool) -> None:
    """List the notepads, with their sizes and descriptions."""
    anchor = opened("default", current_settings())
    rows = [row for name in anchor.notepad_names() if (row := _summary(anchor, name))]
    if as_json:
        say_json(rows)
        return
    if not rows:
        warn("There are no notepads yet.")
    width = max((len(one_line(row["name"])) for row in rows), default=0)
    for row in rows:
        about = row.get("error") or f"{count(row['notes'], 'note')}  {one_line(row['description'])}"
        say(f"{one_line(row['name']):{width}}  {about}".rstrip())


def _summary(anchor: NotepadStore, name: str) -> JsonObject | None:
    try:
        with anchor.sibling(name) as store, store.reading():
            row = {"name": name, "notes": store.count(), "description": store.description}
            return row if store.exists() else None
    except MechanicianError as error:  # One damaged notepad must not hide the others.
        return {"name": name, "error": str(error)}


@command.command("describe")
@click.argument("name")
@click.argument("text", required=False)
def describe(name: str, text: str | None) -> None:
    """Show or set the description that tells the model what belongs in a notepad."""
    store = opened(name, current_settings())
    if text is None:
        say(existing(store).description)
    else:
        say("\n".join(map(str, store.describe(text))) or "Nothing changed.")


@command.command("copy")
@click.argument("name")
@click.argument("new", required=False)
@click.option("--from", "origin", metavar="STORE", help="[default: the store in use]")
@click.option("--to", "destination", metavar="STORE", help="Such as file or arangodb.")
def copy(name: str, new: str | None, origin: str | None, destination: str | None) -> None:
    """Copy a notepad with its history, to a new name or another store, and verify the copy."""
    settings = current_settings()
    source = opened(name, settings, origin)
    target = opened(name if new is None else new, settings, destination)
    if (type(source), source.name) == (type(target), target.name):
        raise InputError("That is the same notepad. Give a new name, or two stores: --from, --to.")
    existing(source).copy_to(target)
    place = f" in the {destination} store" if destination else ""
    say(f"Copied {count(target.count(), 'note')} with history to {target.name!r}{place}; verified.")


@command.command("delete")
@click.argument("name")
@yes_option
def delete(name: str, yes: bool) -> None:
    """Erase a notepad and its history for good. (`notes delete --all` can be undone.)"""
    store = existing(opened(name, current_settings()))
    store.require_writable()
    size = count(store.count(), "note")
    require_consent(f"Erase {store.name!r}, with its {size} and history, for good?", yes)
    store.destroy()
    say(f"Erased the notepad {store.name!r} ({size}). Saved chats are unchanged.")
