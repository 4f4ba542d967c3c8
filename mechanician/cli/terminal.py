"""What commands share: safe output, questions, and loading the settings."""

import json
import sys
from typing import Annotated

from typer import Option

from mechanician.errors import InputError
from mechanician.settings import Project, Settings, load_settings
from mechanician.shell.screen import agrees as agrees
from mechanician.shell.screen import at_terminal as at_terminal
from mechanician.text import printable

Yes = Annotated[bool, Option("-y", "--yes", help="Do not ask first.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def say(text: object = "") -> None:
    print(printable(str(text)))


def warn(text: object) -> None:
    print(printable(str(text)), file=sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def require_consent(question: str, yes: bool) -> None:
    if not (yes or agrees(question)):
        cure = "" if at_terminal() else f" Add -y to confirm: {question}"
        raise InputError(f"Nothing was changed.{cure}")


def current_settings() -> Settings:
    settings = load_settings(lambda project: at_terminal() and ask_to_trust(project))
    if settings.ignored:
        names = " and ".join(path.name for path in settings.ignored)
        warn(f"Ignoring {names} in {settings.ignored[0].parent}. To approve: mechanician trust")
    return settings


def ask_to_trust(project: Project) -> bool:
    try:
        show_project(project)
    except InputError as error:  # A stranger's broken file is no reason not to start.
        warn(error)
        return False
    return agrees("These can redirect your API keys and start programs. Trust them?")


def show_project(project: Project) -> None:
    """What the files would do, without their secrets."""
    warn(f"Settings in {project.folder}:")
    for name, value in project.variables().items():
        secret = any(word in name.upper() for word in ("KEY", "TOKEN", "SECRET", "PASS"))
        warn(f"  .env: {name}={'…' if secret else json.dumps(value)}")
    for name, value in project.table().items():
        warn(f"  mechanician.toml: {name} = {json.dumps(value, default=str)}")
