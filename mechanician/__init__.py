"""A chat shell and library with persistent notepads, self-explanatory tools and notebooks."""

from importlib import import_module

TYPE_CHECKING = False  # Spares the command line an import of typing.
if TYPE_CHECKING:
    from mechanician import shell
    from mechanician.tagai import TAGAI
    from mechanician.tools import AITools, tool

__all__ = ["TAGAI", "AITools", "shell", "tool"]

_HOMES = {"TAGAI": "tagai", "AITools": "tools", "tool": "tools"}


def __getattr__(name: str) -> object:
    """Import public names on first use, so that a command loads only what it needs."""
    if name == "shell":
        return import_module("mechanician.shell")
    if name in _HOMES:
        return getattr(import_module(f"mechanician.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'mechanician' has no attribute {name!r}")
