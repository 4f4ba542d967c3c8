import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.terminal import agrees, at_terminal, warn
from mechanician.events import Finished
from mechanician.notebook import Kind, Notebook
from mechanician.notebook.file import NotebookFile
from mechanician.shell.screen import Screen
from mechanician.shell.state import confirm_download
from mechanician.shell.views import view_for
from mechanician.tagai import TAGAI
from mechanician.text import count, one_line


@click.command("run")
@chat_options
@click.argument("path", metavar="NOTEBOOK.md", type=click.Path(path_type=Path))
def command(options: ChatOptions, path: Path) -> None:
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
        cure = "Read its Python, then add -y to run it." if _code(notebook) else "Run it again."
        sys.exit(f"{count(len(left), 'cell')} left to do, from cell {left[0] + 1}. {cure}")


def _evaluate(ai: TAGAI, yes: bool) -> Iterator[Finished]:
    notebook, view = ai.notebook, view_for(Screen(sys.stdout), Screen(sys.stderr))
    if at_terminal():
        ai.approvals.ask = ai.approvals.ask or view.approve
    code = _code(notebook)
    approved = set(code) if yes or _approves(notebook, code) else set()
    if any(notebook.cells[index].kind is not Kind.PYTHON for index in _due(notebook)):
        confirm_download(ai, yes)
    for index, cell in enumerate(notebook.cells):
        if notebook.is_due(index) and (cell.kind is not Kind.PYTHON or index in approved):
            warn(f"[{index + 1}] {one_line(cell.current.text, 70)}")
            yield from view.show(ai.evaluate(cell))
        elif index in approved:
            warn(f"[{index + 1}] running again, for its variables")
            for _ in ai.kernel.run(cell.current.text):
                pass


def _due(notebook: Notebook) -> list[int]:
    return [index for index in range(len(notebook.cells)) if notebook.is_due(index)]


def _code(notebook: Notebook) -> list[int]:
    """The Python cells that are due, and those above, whose variables a new kernel lacks."""
    cells = enumerate(notebook.cells)
    python = [index for index, cell in cells if cell.kind is Kind.PYTHON and not cell.hidden]
    while python and not notebook.is_due(python[-1]):
        python.pop()
    return python


def _approves(notebook: Notebook, code: list[int]) -> bool:
    if not (code and at_terminal()):
        return False
    for index in code:
        warn(f"# Cell {index + 1}\n{notebook.cells[index].current.text}\n")
    return agrees(f"Run {count(len(code), 'Python cell')}?")
