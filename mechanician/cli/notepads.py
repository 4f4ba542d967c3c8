from typing import Annotated

from typer import Argument, Context, Option

from mechanician.cli import completers
from mechanician.cli.declaring import new_app
from mechanician.cli.note_session import existing, opened
from mechanician.cli.terminal import (
    AsJson,
    Yes,
    current_settings,
    require_consent,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError, MechanicianError
from mechanician.messages import JsonObject
from mechanician.notepads import NotepadStore, open_notepad
from mechanician.text import count, one_line

NotepadName = Annotated[str, Argument(autocompletion=completers.notepads)]
Origin = Annotated[
    str | None,
    Option(
        "--from",
        metavar="STORE",
        autocompletion=completers.stores,
        help="[default: the store in use]",
    ),
]
Destination = Annotated[
    str | None,
    Option(
        "--to", metavar="STORE", autocompletion=completers.stores, help="Such as file or arangodb."
    ),
]

app = new_app("List, describe, copy and delete notepads.")


@app.command("list")
def list_notepads(context: Context, as_json: AsJson = False) -> None:
    """List the notepads, with their sizes and descriptions."""
    current_settings()
    anchor = context.with_resource(open_notepad(read_only=True))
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
        with anchor.read_only_sibling(name) as store, store.reading():
            row = {"name": name, "notes": store.count(), "description": store.description}
            return row if store.exists() else None
    except MechanicianError as error:  # One damaged notepad must not hide the others.
        return {"name": name, "error": str(error)}


@app.command("describe")
def describe(
    context: Context, name: NotepadName, text: Annotated[str | None, Argument()] = None
) -> None:
    """Show or set the description that tells the model what belongs in a notepad."""
    store = opened(context, name, current_settings())
    if text is None:
        say(existing(store).description)
    else:
        say("\n".join(map(str, store.describe(text))) or "Nothing changed.")


@app.command("copy")
def copy(
    context: Context,
    name: NotepadName,
    new: Annotated[str | None, Argument()] = None,
    origin: Origin = None,
    destination: Destination = None,
) -> None:
    """Copy a notepad with its history, to a new name or another store, and verify the copy."""
    settings = current_settings()
    source = opened(context, name, settings, origin)
    target = opened(context, name if new is None else new, settings, destination)
    if (type(source), source.name) == (type(target), target.name):
        raise InputError("That is the same notepad. Give a new name, or two stores: --from, --to.")
    existing(source).copy_to(target)
    place = f" in the {destination} store" if destination else ""
    say(f"Copied {count(target.count(), 'note')} with history to {target.name!r}{place}; verified.")


@app.command("delete")
def delete(context: Context, name: NotepadName, yes: Yes = False) -> None:
    """Erase a notepad and its history for good. (`notes delete --all` can be undone.)"""
    from mechanician.cli.chats import archive
    from mechanician.notebook.forgetting.deleted import disown_chats

    store = opened(context, name, current_settings())
    if not store.head():  # One that has had chats, and never a note, has only its identity.
        existing(store)
    store.require_writable()
    size = count(store.count(), "note")
    require_consent(f"Erase {store.name!r}, with its {size} and history, for good?", yes)
    disown_chats(store, archive(context))
    store.destroy()
    say(
        f"Erased the notepad {store.name!r} ({size}). Its chats stay saved, but no model is given "
        f"them again. To erase them, find them with `mechanician chats list -n {store.name}` "
        "and use `mechanician chats delete`."
    )
