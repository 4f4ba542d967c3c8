"""The chat shell."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mechanician.tagai import TAGAI

__all__ = ["run"]


def run(ai: "TAGAI") -> None:
    """Chat with `ai` until the user leaves. The chat is saved as it happens."""
    from mechanician.notebook import Archive
    from mechanician.shell.repl import repl
    from mechanician.shell.state import Shell

    repl(Shell(ai, Archive()))
