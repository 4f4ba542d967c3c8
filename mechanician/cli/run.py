import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from mechanician.cli.declaring import new_app
from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.terminal import at_terminal, warn
from mechanician.events import Finished
from mechanician.notebook import Cell, Kind, Notebook
from mechanician.notebook.file import NotebookFile
from mechanician.shell.screen import Screen
from mechanician.shell.state import confirm_download
from mechanician.shell.views import view_for
from mechanician.tagai import TAGAI
from mechanician.text import count

app = new_app()


@app.command()
@chat_options
def command(options: ChatOptions, path: Annotated[Path, Argument(metavar="NOTEBOOK.md")]) -> None:
    """Answer a Markdown notebook's unanswered and stale cells, and write them into the file.

    Python cells run only after asking, or with -y. Exits non-zero if any cell is left to do.
    """
    file = NotebookFile(path)
    with open_chat(options, Notebook()).ai as ai:
        flags, usual = ai.notebook.settings, ai.ai_connector.spec
        notebook = file.load(lambda spec: spec == usual or options.approves_model(spec))
        own, notebook.settings = notebook.settings, flags.over(notebook.settings)
        ai.notebook = notebook
        if not _due(notebook):
            warn(f"Nothing to answer in {path}. To ask more, add a '## You' line and a question.")
            return

        def save() -> None:
            # Flags hold for this run only, so they stay out of the file.
            if not options.incognito and (notice := file.save(replace(notebook, settings=own))):
                warn(notice)

        done = 0
        try:
            for _ in _evaluate(ai, options.yes):
                done += 1
                save()
        finally:
            save()
    if done:
        where = "Incognito: nothing was saved." if options.incognito else f"Saved in {file.path}"
        warn(f"Evaluated {count(done, 'cell')}. {where}")
    if left := _due(notebook):
        python = any(cell.kind is Kind.PYTHON for cell in left)
        cure = "Read its Python, then add -y to run it." if python else "Run it again."
        first = notebook.index(left[0]) + 1
        sys.exit(f"{count(len(left), 'cell')} left to do, from cell {first}. {cure}")


def _evaluate(ai: TAGAI, yes: bool) -> Iterator[Finished]:
    view = view_for(Screen(sys.stdout), Screen(sys.stderr))
    if at_terminal():
        ai.approvals.ask = ai.approvals.ask or view.approve
    if any(cell.kind is not Kind.PYTHON for cell in _due(ai.notebook)):
        confirm_download(ai, yes)
    return view.show(ai.run_notebook())


def _due(notebook: Notebook) -> list[Cell]:
    return [cell for index, cell in enumerate(notebook.cells) if notebook.is_due(index)]
