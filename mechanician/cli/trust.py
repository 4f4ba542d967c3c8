from pathlib import Path
from typing import Annotated

from typer import Option

from mechanician.cli.declaring import new_app
from mechanician.cli.terminal import Yes, require_consent, say, show_project
from mechanician.settings import Project

app = new_app()


@app.command()
def command(
    yes: Yes = False,
    revoke: Annotated[bool, Option("--revoke", help="Withdraw the approval.")] = False,
) -> None:
    """Approve this folder's .env, mechanician.toml and instructions, until those files change."""
    for folder in dict.fromkeys([Project.around(Path.cwd()).folder, Path.cwd().resolve()]):
        project = Project(folder)
        if not revoke:
            show_project(project)
            require_consent("Trust this folder?", yes)
        project.set_trust(not revoke)
        say(f"{project.folder} is {'no longer ' if revoke else ''}trusted.")
