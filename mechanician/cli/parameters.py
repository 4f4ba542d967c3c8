"""Typer's options and arguments, changed to start quickly and to be written as in the manual."""

from typing import Any

from typer import Typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption
from typer.main import get_command

# Typer passes a context of a private class, so the overrides here take it as Any.


def build(app: Typer) -> TyperCommand | TyperGroup:
    """The app as a command that can be run, with the parameters below in place of typer's."""
    command = get_command(app)
    assert isinstance(command, TyperCommand | TyperGroup)
    subcommands = command.commands.values() if isinstance(command, TyperGroup) else ()
    for each in (command, *subcommands):
        # Typer adds --help later. As a plain False, its default needs no checking either.
        each.context_settings["default_map"] = {"help": False}
        each.params = [
            _Option(parameter) if isinstance(parameter, TyperOption) else _Argument(parameter)
            for parameter in each.params
        ]
    return command


class _Option(TyperOption):
    def __init__(self, declared: object) -> None:
        vars(self).update(vars(declared))

    def process_value(self, ctx: Any, value: Any) -> Any:
        if _needs_checking(self, value):
            return super().process_value(ctx, value)
        return tuple(value) if self.multiple else value


class _Argument(TyperArgument):
    def __init__(self, declared: object) -> None:
        vars(self).update(vars(declared))
        self.metavar = self.metavar or self.name.upper()

    def process_value(self, ctx: Any, value: Any) -> Any:
        if _needs_checking(self, value):
            return super().process_value(ctx, value)
        return value

    def get_usage_pieces(self, ctx: Any) -> list[str]:
        name = self.display_name_raw
        if name.startswith("["):  # It is written out in full.
            return [name]
        usage = name if self.required else f"[{name}]"
        return [usage if self.nargs == 1 else f"{usage}..."]

    def get_help_record(self, ctx: Any) -> None:
        """A command's own help explains its arguments."""


def _needs_checking(parameter: TyperOption | TyperArgument, value: object) -> bool:
    """Typer checks values with pydantic, which takes longer to load than typer itself.

    Defaults and text have no need of it. So `pattern` and the like do not apply to text.
    """
    if value == parameter.default:
        return parameter.required
    return parameter.callback is not None or parameter.type_descriptor.item_type is not str
