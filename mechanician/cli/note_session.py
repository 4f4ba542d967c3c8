"""The notepad that a command works on."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from typer import Context

from mechanician.cli.declaring import given
from mechanician.cli.options import notepad_option
from mechanician.cli.terminal import (
    AsJson,
    Yes,
    current_settings,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.notepads import Note, NotepadStore, open_notepad
from mechanician.notepads.notes import normal_name
from mechanician.settings import Settings
from mechanician.text import one_line

Notepad = Annotated[
    tuple[str, ...], notepad_option("The notepad. [default: the first in the settings]")
]


def opened(
    context: Context, name: str, settings: Settings, store: str | None = None
) -> NotepadStore:
    """The notepad, read-only if the settings say so, and closed when the command ends."""
    read_only = normal_name(name) in map(normal_name, settings.read_only_notepads)
    return context.with_resource(open_notepad(name, read_only, store=store))


def existing(store: NotepadStore) -> NotepadStore:
    if not store.exists():
        raise InputError(f"There is no notepad {store.name!r}. See: mechanician notepads list")
    return store


class Session:
    """The notepad that a command works on, and how it asks and answers."""

    def __init__(
        self, context: Context, notepads: Notepad = (), as_json: AsJson = False, yes: Yes = False
    ) -> None:
        settings = current_settings()
        # An option counts before `notes`, after it, and after the subcommand.
        names = {name for each in given(context, "notepads") for name in each}
        if len(names) > 1:
            context.fail("This works on one notepad at a time. Give -n once.")
        self.context = context
        self.store = opened(context, next(iter(names or settings.notepads), "default"), settings)
        self.as_json = as_json
        self.yes = any(given(context, "yes"))

    def note(self, name: str) -> Note:
        if note := self.store.get_note(name):
            return note
        raise self.no_such(name)

    def no_such(self, name: str) -> InputError:
        return InputError(
            f"The notepad {self.store.name!r} has no note {one_line(name)!r}. "
            "See: mechanician notes list"
        )

    def report(self, receipts: list[Receipt], otherwise: str = "Nothing changed.") -> None:
        self.show(receipts, str, otherwise)

    def show(self, items: list[Any], line: Callable[[Any], str], otherwise: str) -> None:
        if self.as_json:
            say_json([asdict(item) for item in items])
        elif items:
            say("\n".join(map(line, items)))
        else:
            warn(otherwise)
