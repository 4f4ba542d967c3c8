import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.terminal import agrees, at_terminal, warn
from mechanician.events import Notice
from mechanician.messages import ToolCall
from mechanician.notebook import Kind, Notebook
from mechanician.notebook.file import NotebookFile
from mechanician.shell.screen import Screen
from mechanician.shell.state import confirm_download
from mechanician.shell.views import View, view_for
from mechanician.tagai import TAGAI, Decision
from mechanician.text import count


@click.command("run")
@chat_options
@click.argument("path", metavar="NOTEBOOK.md", type=click.Path(path_type=Path))
def command(options: ChatOptions, path: Path) -> None:
    """Answer a Markdown notebook's unanswered and stale cells, and write them into the file.

    Python cells run only after asking, or with -y. Exits non-zero if any cell is left to do.
    """
    file = NotebookFile(path)
    with open_chat(options, Notebook()).ai as ai:
        flags = ai.notebook.settings
        ai.notebook = notebook = file.load(lambda spec: approves_model(options, spec))
        own, notebook.settings = notebook.settings, flags.over(notebook.settings)
        if not _due(notebook):
            warn(f"Nothing to answer in {path}. To ask more, add a '## You' line and a question.")
            return
        if any(notebook.cell(number).kind is not Kind.PYTHON for number in _due(notebook)):
            confirm_download(ai, options.yes)

        def save() -> None:
            # Flags hold for this run only, so they stay out of the file.
            if not options.incognito and (notice := file.save(replace(notebook, settings=own))):
                warn(notice)

        view = view_for(Screen(sys.stdout), Screen(sys.stderr))
        if at_terminal() and not ai.approvals.ask:
            ai.approvals.ask = lambda call, reason: _approve(ai, view, call, reason)
        done = 0
        try:
            for _ in view.show(ai.run_notebook()):
                done += 1
                save()
        finally:
            save()
    where = "Incognito: nothing was saved." if options.incognito else f"See {file.path}"
    warn(f"Evaluated {count(done, 'cell')}. {where}")
    if left := _due(notebook):
        python = any(notebook.cell(number).kind is Kind.PYTHON for number in left)
        cure = "Read its Python cells, then add -y to run them." if python else "Run it again."
        sys.exit(f"{count(len(left), 'cell')} left to do, from cell {left[0]}. {cure}")


def approves_model(options: ChatOptions, spec: str) -> bool:
    """Whether a model that a notebook file names may be used."""
    if options.yes or spec in (options.model, os.environ.get("MECHANICIAN_MODEL")):
        return True
    return agrees(f"This file asks for the model {spec!r}, which would see your notes. Allow it?")


def _due(notebook: Notebook) -> list[int]:
    return [index + 1 for index in range(len(notebook.cells)) if notebook.is_due(index)]


def _approve(ai: TAGAI, view: View, call: ToolCall, reason: str) -> Decision:
    """Shows a Python cell as code, and not as the JSON of a call."""
    for cell in ai.notebook.cells:
        if cell.id == call.id:
            view.handle(Notice(cell.current.text))
            call = replace(call, arguments="")
    return view.approve(call, reason)
