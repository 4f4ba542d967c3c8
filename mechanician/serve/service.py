"""What is served, and on what terms, whatever the protocol."""

import re
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from fnmatch import fnmatchcase

from mechanician.errors import InputError, ToolError
from mechanician.events import Receipt
from mechanician.messages import ToolCall, ToolResult
from mechanician.tools.approval import reason_to_ask
from mechanician.tools.caller import Caller
from mechanician.tools.toolbox import Toolbox, find

# Serving a notepad must not hand over its saved chats as well.
_PRIVATE_TOOLS = ("search_chats", "read_chat")
_ABOUT_THE_TERMINAL = r"(?m)^You are in a terminal.*\n+"  # A client has a screen of its own.
_NOTES_HINT = (
    "No notes are placed in your context here. Call list_notes or search_notes to read them "
    "before you answer anything that may depend on what the user has said before."
)


class Service:
    """Nobody is there to approve a call, so only the names in `allow` count as approved."""

    def __init__(
        self, toolbox: Toolbox, allow: Sequence[str], show: Callable[[Receipt], None]
    ) -> None:
        if problems := toolbox.finish_starting():
            raise InputError(" ".join(problems))
        self._allowed = {name for pattern in allow for name in _matching(toolbox.tools, pattern)}
        self.withheld = [
            name
            for name, each in toolbox.tools.items()
            if (each.tool.spec.confirm or name in _PRIVATE_TOOLS) and name not in self._allowed
        ]
        self._tools = {n: each for n, each in toolbox.tools.items() if n not in self.withheld}
        if not self._tools:
            raise InputError(
                "There is nothing to serve. Name the tools that need approval with --allow: "
                f"{', '.join(self.withheld) or 'there are none'}."
            )
        self.specs = [each.tool.spec for each in self._tools.values()]
        hint = _NOTES_HINT if {"list_notes", "search_notes"} <= self._tools.keys() else ""
        guidance = re.sub(_ABOUT_THE_TERMINAL, "", toolbox.guidance(self._tools.values()))
        self.instructions = f"{guidance}\n\n{hint}".strip()
        self._show = show
        self._writing = threading.Lock()
        self._seen: set[str] = set()  # the versions of notes that have been served

    def call(self, name: str, arguments: str) -> ToolResult:
        """`arguments` is JSON text. Whatever happens, there is a result."""
        call = ToolCall("served", name, arguments)
        try:
            offered = find(self._tools, call)
            parsed = offered.arguments_of(call)
            if name not in self._allowed and (why := reason_to_ask(offered, parsed, Caller())):
                raise ToolError(
                    f"Not run: {why}, and nobody is there to ask. "
                    f"The user can approve such calls by serving with --allow {name}."
                )
        except ToolError as error:
            return ToolResult(call.id, name, str(error), is_error=True)
        # As in a chat, a tool that changes things never runs beside another that does.
        with nullcontext() if offered.tool.spec.read_only else self._writing:
            result = offered.start(call, parsed, caller := Caller(seen=self._seen)).result()
        self._seen.update(each.version for each in result.effects.notes)
        for receipt in caller.receipts:
            self._show(receipt)
        return result


def _matching(names: Collection[str], pattern: str) -> list[str]:
    if found := [name for name in names if fnmatchcase(name, pattern)]:
        return found
    raise InputError(f"--allow {pattern} names no tool. Use one of: {', '.join(names)}.")
