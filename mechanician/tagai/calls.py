"""Runs the calls of one reply: read-only ones side by side, results always in order."""

from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from mechanician import interrupts
from mechanician.errors import ToolError
from mechanician.events import Event, ToolFinished, ToolStarted
from mechanician.messages import ToolCall, ToolResult
from mechanician.notebook.context import INTERRUPTED
from mechanician.tagai.approval import Approvals
from mechanician.tools.running import RunningCall, parse_arguments
from mechanician.tools.toolbox import Offered, find
from mechanician.tools.turn import Caller

MAX_PARALLEL_CALLS = 8
GRACE_SECONDS = 0.3  # after Ctrl-C, for a write that is about to finish and owes a receipt


@dataclass
class CallRunner:
    tools: dict[str, Offered]
    approvals: Approvals
    caller: Caller
    ran_before: Collection[str]  # tools that earlier alternates of this cell called
    result_limit: int

    def run(self, calls: Sequence[ToolCall]) -> Generator[Event, None, None]:
        started: list[RunningCall | Event] = []  # and what finished calls have yet to report
        try:
            for call in calls:
                offered = self.tools.get(call.name)
                alone = not (offered and offered.tool.spec.read_only)
                if alone or len(started) == MAX_PARALLEL_CALLS:
                    yield from self._finish(started)
                yield ToolStarted(call)
                self._start(call, started)
                if alone:
                    yield from self._finish(started)
            yield from self._finish(started)
        except KeyboardInterrupt:
            for index, each in enumerate(started):
                if isinstance(each, RunningCall) and not each.wait(GRACE_SECONDS / len(started)):
                    each.cancel()
                    started[index] = _failed(each.call, INTERRUPTED)
            yield from self._finish(started)
            raise

    def _start(self, call: ToolCall, started: list[RunningCall | Event]) -> None:
        try:
            offered, arguments = find(self.tools, call), parse_arguments(call)
            self.approvals.check(call, offered, arguments, self.ran_before)
        except ToolError as error:
            started.append(_failed(call, str(error)))
            return
        with interrupts.held():
            started.append(offered.start(call, arguments, replace(self.caller, receipts=[])))

    def _finish(self, started: list[RunningCall | Event]) -> Iterator[Event]:
        while started:
            if isinstance(first := started[0], RunningCall):
                result = first.result(self.result_limit)
                self.caller.read_outside |= self.tools[result.name].owner.reads_outside
                started[:1] = [ToolFinished(first.call, result), *first.caller.receipts]
            else:
                del started[0]
                yield first


def _failed(call: ToolCall, message: str) -> ToolFinished:
    return ToolFinished(call, ToolResult(call.id, call.name, message, is_error=True))
