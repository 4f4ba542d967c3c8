"""What the modules of commands use to declare them."""

from collections.abc import Callable, Iterator
from functools import wraps
from inspect import Signature, signature
from typing import Any

from typer import Context, Typer

Command = Callable[..., None]


def new_app(help: str | None = None) -> Typer:
    """For one command, or a group of them. Help is plain, since rich is slow to load."""
    return Typer(help=help, no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def with_options(shared: Callable[..., object], function: Command) -> Command:
    """Adds the parameters of `shared` to a command, whose first argument is made from them.

    Typer reads only a command's own signature, so each would have to repeat them.
    """
    added = signature(shared).parameters
    _, *own = signature(function).parameters.values()

    @wraps(function)
    def command(**values: Any) -> None:
        first = shared(**{name: values.pop(name) for name in added})
        function(first, **values)

    # By keyword, a parameter without a default may follow one that has one.
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*added.values(), *own)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return command


def given(context: Context, option: str) -> Iterator[Any]:
    """An option's value after the subcommand, then at each earlier place that takes it."""
    level: Any = context
    while level:
        if value := level.params.get(option):
            yield value
        level = level.parent
