import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import fields
from functools import partial
from typing import Annotated

from mechanician import files
from mechanician.cli.declaring import new_app
from mechanician.cli.options import model_option
from mechanician.cli.terminal import current_settings, say
from mechanician.connectors import connect
from mechanician.connectors.providers import PROVIDERS
from mechanician.connectors.specs import default_spec
from mechanician.errors import MechanicianError, ModelError, StoreError
from mechanician.events import TextDelta
from mechanician.messages import Reply, Request, ToolSpec, UserMessage
from mechanician.notepads import open_notepad
from mechanician.secrets import is_secret_name
from mechanician.settings import Settings
from mechanician.text import count

# It lists a tool because some models answer plain requests and refuse those with tools.
_TRIAL = Request(
    (UserMessage("Reply with the word OK."),),
    tools=(ToolSpec("get_time", "Tell the time.", {"type": "object", "properties": {}}),),
)


Model = Annotated[str | None, model_option("Check this model instead.")]

app = new_app()


@app.command()
def command(model: Model = None) -> None:
    """Show the settings in effect and check the model and the store.

    The model is sent one short message. Nothing is downloaded.
    """
    settings = current_settings()
    if model:
        settings.model, settings.origins["model"] = model, "--model"
    _table("Settings", list(_setting_rows(settings)))
    _table("Variables", list(_variable_rows(settings)))
    folders = {"data": files.data_dir(), "config": files.config_dir(), "cache": files.cache_dir()}
    _table("Folders", [(name, str(path)) for name, path in folders.items()])
    say("Checks")
    passed = [
        _passes("store", partial(_check_notepad, name))
        for name in (*settings.notepads, *settings.read_only_notepads)
    ]
    passed += [_passes("data", _check_data), _passes("model", partial(_check_model, model))]
    sys.exit(0 if all(passed) else 1)


def _table(title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        width = max(len(name) for name, _ in rows)
        say("\n".join([title, *(f"  {name:{width}}  {text}" for name, text in rows), ""]))


def _setting_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    if not settings.model:
        settings.model, variable = default_spec()
        settings.origins["model"] = f"because {variable} is set" if variable else "no key is set"
    settings.store = settings.store or "file"
    for name in (each.name for each in fields(settings) if each.metadata):
        value = getattr(settings, name)
        if value or name in settings.origins:
            # A table may hold tokens, so only its names are shown.
            text = ", ".join(value) if isinstance(value, list | dict) else value
            shown = _without_secrets(text) if isinstance(text, str) else json.dumps(text)
            yield name, f"{shown}  ({settings.origins.get(name, 'default')})"


def _variable_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    keys = {name for provider in PROVIDERS.values() for name in provider.key_variables}
    others = {name for p in PROVIDERS.values() for name in (p.url_variable, p.model_variable)}
    for name, value in sorted(os.environ.items()):
        ours = name in keys | others or name.startswith(("MECHANICIAN_", "ARANGO_"))
        if ours and value and name not in ("MECHANICIAN_MODEL", "MECHANICIAN_STORE"):
            shown = "set, hidden" if is_secret_name(name) else _without_secrets(value)
            yield name, f"{shown}  ({settings.origins.get(name, 'environment')})"


def _without_secrets(text: str) -> str:
    """A URL may carry a password or a token."""
    return re.sub(r"(?<=//)\S*(?=@)|(?<=\?)\S+|^[^\s/]+:[^\s/]+(?=@)", "…", text)


def _passes(subject: str, check: Callable[[], str]) -> bool:
    try:
        say(f"  ok      {subject}: {check()}")
    except MechanicianError as error:
        say(f"  FAILED  {subject}: {error}")
        return False
    return True


def _check_notepad(name: str) -> str:
    with open_notepad(name, read_only=True) as notepad:
        return f"the notepad {notepad.name!r} has {count(len(notepad.list_notes()), 'note')}"


def _check_data() -> str:
    folder = files.data_dir()
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise StoreError(f"{existing} is not a folder you can write to. Set MECHANICIAN_HOME.")
    return "the folder can be written to"


def _check_model(spec: str | None) -> str:
    with closing(connect(spec)) as connector:
        if download := connector.pending_download():
            return f"{connector.spec} was not tried; its first use downloads {download}"
        connector.warm_up()
        start = time.monotonic()
        for event in connector.stream(_TRIAL):
            if isinstance(event, TextDelta | Reply):
                return (
                    f"{connector.spec} began to answer in {time.monotonic() - start:.1f} s; "
                    f"its context is taken as {connector.context_tokens:,} tokens"
                )
        raise ModelError(f"{connector.spec} gave no reply. Choose another model.")
