from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mechanician.shell.state import Shell


@dataclass(frozen=True)
class Command:
    usage: str  # such as "/move N M"; an argument in brackets is optional
    run: Callable[[Shell, str], None]  # its docstring is the help
    choices: Callable[[Shell], Iterable[str]] | None = None  # for completion

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def help(self) -> str:
        return self.run.__doc__ or ""

    @property
    def needs_argument(self) -> bool:
        return " " in self.usage and not self.usage.split()[1].startswith("[")
