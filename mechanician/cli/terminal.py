"""What commands share: safe output, questions, and loading the settings."""

import json
import os
import sys
import warnings
from typing import Annotated, Any

from typer import Option

from mechanician.errors import DecodingWarning, InputError
from mechanician.secrets import is_secret_name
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


def show_warnings_plainly() -> None:
    """Ours are for the user: one line, each time. Those of other code keep Python's form."""
    show_as_usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, DecodingWarning):
            warn(message)
        else:
            show_as_usual(message, category, *place, **more)

    warnings.simplefilter("always", DecodingWarning)
    warnings.showwarning = show


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def require_consent(question: str, yes: bool) -> None:
    if not (yes or agrees(question)):
        cure = "" if at_terminal() else f" Add -y to confirm: {question}"
        raise InputError(f"Nothing was changed.{cure}")


def current_settings() -> Settings:
    """The settings, put into effect for the rest of the command."""
    settings = load_settings(lambda project: at_terminal() and ask_to_trust(project))
    if settings.ignored:
        names = " and ".join(path.name for path in settings.ignored)
        folder = settings.ignored[0].parent
        # Going on would quietly use other notepads, or another model, than the last run did.
        if settings.trust_lapsed and not at_terminal():
            raise InputError(
                f"{names} in {folder} changed since you trusted the folder, so nothing was done. "
                "To approve the change: mechanician trust"
            )
        warn(f"Ignoring {names} in {folder}. To approve: mechanician trust")
    return in_effect(settings)


def in_effect(settings: Settings) -> Settings:
    """A trusted .env is for providers, tools and the programs that they start, too."""
    for name, value in settings.variables.items():
        try:
            os.environ[name] = value
        except ValueError as error:
            raise InputError(
                f"{settings.origins[name]}: cannot set {name!r} ({error}). "
                "Change it, or use a UTF-8 locale."
            ) from error
    settings.ambient().adopt()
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
        warn(f"  .env: {name}={'…' if is_secret_name(name) else json.dumps(value)}")
    for name, value in project.table().items():
        warn(f"  mechanician.toml: {name} = {json.dumps(value, default=str)}")
