"""The chat shell."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mechanician.tagai import TAGAI

__all__ = ["run"]


def run(ai: "TAGAI") -> None:
    """Chat with `ai` until the user leaves. The chat is saved as it happens."""
    from mechanician.conversation import Conversation
    from mechanician.notebook import Archive
    from mechanician.shell.repl import repl
    from mechanician.shell.screen import consent
    from mechanician.shell.state import Shell

    archive = ai.notebook.saver if isinstance(ai.notebook.saver, Archive) else Archive()
    repl(Shell(Conversation(ai, archive, agrees=consent)))
