"""Puts a call to whoever approves calls, and remembers an "always"."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Literal, get_args

from mechanician.cancelling import Cancellation
from mechanician.errors import InputError, ToolError
from mechanician.messages import ToolCall
from mechanician.tools.awaiting import schedule

Decision = Literal["once", "always", "no"]
# Given the call and the reason for asking.
Approver = Callable[[ToolCall, str], Decision | Awaitable[Decision]]


class Approvals:
    def __init__(self, ask: Approver | None, allow: Iterable[str]) -> None:
        self.ask = ask
        self.allow = list(allow)
        self._always: set[tuple[str, str]] = set()

    def require(self, call: ToolCall, reason: str, cancellation: Cancellation) -> None:
        """Raise a `ToolError`, in words for the model, unless the call is approved."""
        if (call.name, reason) in self._always:
            return
        if self.ask is None:
            raise ToolError(
                f"Not run: {reason}, and nobody is there to ask. "
                "The user can approve it at a terminal or with --yes."
            )
        ask = partial(self.ask, call, reason)
        # A terminal is read in the main thread, where Ctrl-C ends the wait.
        in_main = threading.current_thread() is threading.main_thread()
        decision = _decided(ask() if in_main else cancellation.wait_for(ask), cancellation)
        cancellation.check()
        if decision not in get_args(Decision):
            raise InputError(
                f"The approver returned {decision!r}, so {call.name} was not run. "
                'Have it return "once", "always" or "no".'
            )
        if decision == "no":
            raise ToolError("Not run: the user declined. Do not try it another way.")
        if decision == "always":
            self._always.add((call.name, reason))


def _decided(answer: object, cancellation: Cancellation) -> object:
    if not inspect.isawaitable(answer):
        return answer
    future = schedule(answer)
    try:
        return cancellation.wait_for(future.result)
    finally:
        future.cancel()
