"""The values that Tab offers. Each completer only reads, and imports only when it is called."""

import re
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from typer import Context

from mechanician.cli.declaring import given

if TYPE_CHECKING:
    from mechanician.notepads import NotepadStore
    from mechanician.settings import Settings

RECENT_CHATS = 50

# A model may have named a note or a chat, and typer's scripts let the shell expand the names.
_SPECIAL_TO_A_SHELL = re.compile(r"[^\w .,:@%+=/-]")


def notepads() -> list[str]:
    settings = _settings()
    store = _local_notepad("default", settings)
    stored = store.notepad_names() if store else []
    return _plain([*stored, *settings.notepads, *settings.read_only_notepads])


def notes(context: Context) -> list[str]:
    settings = _settings()
    names = next(given(context, "notepads"), settings.notepads)
    store = _local_notepad(names[0], settings)
    if store is None:
        return []
    with store:
        return _plain(note.name for note in store.list_notes())


def stores() -> list[str]:
    from importlib.metadata import entry_points

    return _plain(["file", *entry_points(group="mechanician.stores").names])


def chats(incomplete: str) -> list[tuple[str, str]]:
    """Ids with their titles, which every shell but bash shows."""
    from mechanician.notebook import Archive

    _settings()
    with closing(Archive()) as archive:
        titles = {chat.id: chat.name for chat in archive.chats()}
    ids = [id for id in _plain(titles) if id.startswith(incomplete)]
    return [(id, _SPECIAL_TO_A_SHELL.sub("", titles[id])[:60]) for id in ids[:RECENT_CHATS]]


def personas() -> list[str]:
    from mechanician.prompts import PromptLibrary

    _settings()
    return _plain(PromptLibrary().names("persona"))


def prompts() -> list[str]:
    from mechanician.prompts import PromptLibrary

    return _plain(PromptLibrary().names())


def own_prompts() -> list[str]:
    from mechanician.prompts import PromptLibrary

    return _plain(path.stem for path in PromptLibrary().folder.glob("[!.]*.md"))


def tools() -> list[str]:
    """When none of these fits, the shell offers files."""
    from mechanician.tools.loading import BUILT_IN, installed_tools
    from mechanician.tools.mcp import configured_servers

    settings = _settings()
    servers = [f"mcp:{name}" for name in configured_servers(settings)]
    services = [f"openapi:{name}" for name in settings.openapi]
    return _plain([*BUILT_IN, *installed_tools(), *servers, *services, "openapi:"])


def models() -> list[str]:
    from importlib.metadata import entry_points

    from mechanician.connectors.providers import PROVIDERS
    from mechanician.connectors.specs import ENTRY_POINT_GROUP

    prefixes = [*PROVIDERS, "react", *entry_points(group=ENTRY_POINT_GROUP).names]
    return _plain(["local", *(f"{prefix}:" for prefix in prefixes)])


def _settings() -> "Settings":
    """Without asking to trust the folder. They may also move the data, or choose a store."""
    from mechanician.cli.terminal import in_effect
    from mechanician.settings import load_settings

    return in_effect(load_settings())


def _local_notepad(name: str, settings: "Settings") -> "NotepadStore | None":
    """None if notepads are on a server: reading it could keep Tab waiting, and fills a cache."""
    from mechanician.notepads import NotepadFileStore

    if (settings.store or "file").strip().lower() != "file":
        return None
    return NotepadFileStore(name, read_only=True)


def _plain(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not _SPECIAL_TO_A_SHELL.search(name)]
