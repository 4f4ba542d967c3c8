"""Which calls are put to the user before they run."""

from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from typing import Literal

from mechanician.errors import ToolError
from mechanician.messages import JsonObject, ToolCall
from mechanician.tools.toolbox import Offered

Decision = Literal["once", "always", "no"]
Approver = Callable[[ToolCall, str], Decision]  # given the call and the reason for asking

NOT_RUN = "Not run: "


class Approvals:
    def __init__(self, ask: Approver | None, allow: Iterable[str]) -> None:
        self.ask = ask
        self._allowed = list(allow)
        self._always: set[tuple[str, str]] = set()

    def require(self, call: ToolCall, reason: str) -> None:
        if (call.name, reason) in self._always:
            return
        if self.ask is None:
            raise ToolError(
                f"{NOT_RUN}{reason}, and nobody is there to ask. "
                "The user can approve it at a terminal or with --yes."
            )
        decision = self.ask(call, reason)
        if decision == "always":
            self._always.add((call.name, reason))
        elif decision != "once":
            raise ToolError(f"{NOT_RUN}the user declined. Do not try it another way.")

    def check(
        self, call: ToolCall, offered: Offered, arguments: JsonObject, ran_before: Collection[str]
    ) -> None:
        """Raise a `ToolError` unless the call may run."""
        spec = offered.tool.spec
        lasting = not (spec.read_only or offered.follows_notebook)
        if reason := offered.owner.approval_reason(call.name, arguments):
            self.require(call, reason)
        elif lasting and call.name in ran_before:
            self.require(call, "it ran for an earlier answer, and that cannot be withdrawn")
        elif spec.confirm and not any(fnmatchcase(call.name, name) for name in self._allowed):
            self.require(call, "this tool may change something")
