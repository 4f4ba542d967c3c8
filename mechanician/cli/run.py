import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from mechanician.cli.declaring import new_app
from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.terminal import at_terminal, warn
from mechanician.conversation import Conversation
from mechanician.errors import InputError
from mechanician.notebook import Kind
from mechanician.shell.screen import Screen
from mechanician.shell.views import view_for
from mechanician.text import count

app = new_app()


@app.command()
@chat_options
def command(options: ChatOptions, path: Annotated[Path, Argument(metavar="NOTEBOOK.md")]) -> None:
    """Answer a Markdown notebook's unanswered and stale cells, and write them into the file.

    Python cells run only after asking, or with -y. Exits non-zero if any cell is left to do.
    """
    if not path.expanduser().exists():
        raise InputError(f"There is no file {path}. To start one: mechanician {path}")
    with open_chat(options, path, flags_are_kept=False) as chat:
        if not chat.due():
            if chat.notebook.saver:  # Its cells may have been edited, and its notes follow.
                _evaluate(chat)
            warn(f"Nothing to answer in {path}. To ask more, add a '## You' line and a question.")
            return
        done = _evaluate(chat)
    if done:
        where = f"Saved in {chat.file.path}" if chat.file else "Incognito: nothing was saved."
        warn(f"Evaluated {count(done, 'cell')}. {where}")
    if left := chat.due():
        python = any(cell.kind is Kind.PYTHON for cell in left)
        cure = "Read its Python, then add -y to run it." if python else "Run it again."
        first = chat.notebook.index(left[0]) + 1
        sys.exit(f"{count(len(left), 'cell')} left to do, from cell {first}. {cure}")


def _evaluate(chat: Conversation) -> int:
    """Returns how many cells were evaluated."""
    view = view_for(Screen(sys.stdout), Screen(sys.stderr))
    if at_terminal():
        chat.ai.approvals.ask = chat.ai.approvals.ask or view.approve
    view.report(chat.start())
    try:
        return sum(1 for _ in view.show(chat.update()))
    finally:
        view.report(chat.save_file())
