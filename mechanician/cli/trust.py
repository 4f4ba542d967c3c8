from pathlib import Path

import click

from mechanician.cli.terminal import require_consent, say, show_project, yes_option
from mechanician.settings import Project


@click.command("trust")
@yes_option
@click.option("--revoke", is_flag=True, help="Withdraw the approval.")
def command(yes: bool, revoke: bool) -> None:
    """Approve this folder's .env, mechanician.toml and instructions, until those files change."""
    for folder in dict.fromkeys([Project.around(Path.cwd()).folder, Path.cwd().resolve()]):
        project = Project(folder)
        if not revoke:
            show_project(project)
            require_consent("Trust this folder?", yes)
        project.set_trust(not revoke)
        say(f"{project.folder} is {'no longer ' if revoke else ''}trusted.")
