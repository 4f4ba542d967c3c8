"""Runs the calls of one reply: read-only ones side by side, results always in order."""

from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass

from mechanician import interrupts
from mechanician.cancelling import Cancellation, Cancelled
from mechanician.errors import ToolError
from mechanician.events import Receipt, ToolFinished, ToolStarted
from mechanician.messages import Effects, ToolCall, ToolResult
from mechanician.notebook import Archive, Cell, Notebook
from mechanician.notebook.context import INTERRUPTED
from mechanician.tagai.approval import Approvals
from mechanician.tagai.request import RequestBuilder
from mechanician.tools.approval import reason_to_ask
from mechanician.tools.caller import Caller
from mechanician.tools.running import MAX_RESULT_CHARACTERS, RunningCall
from mechanician.tools.toolbox import Offered, find

MAX_PARALLEL_CALLS = 8
GRACE_SECONDS = 0.3  # after a stop, for a write that is about to finish and owes a receipt


@dataclass(frozen=True)
class Outcome:
    finished: ToolFinished
    receipts: list[Receipt]


@dataclass
class CallRunner:
    tools: dict[str, Offered]
    approvals: Approvals
    caller: Caller
    ran_before: Collection[str]  # tools that earlier alternates of this cell called
    result_limit: int
    cancellation: Cancellation

    @classmethod
    def for_cell(
        cls,
        chat: Notebook,
        cell: Cell,
        builder: RequestBuilder,
        tools: dict[str, Offered],
        approvals: Approvals,
        cancellation: Cancellation,
    ) -> "CallRunner":
        alternate = cell.current
        caller = Caller(
            chat.id,
            alternate.id,
            read_outside=builder.holds_outside_content,
            users_words="" if alternate.outside else alternate.text,
            archive=chat.saver if isinstance(chat.saver, Archive) else None,
        )
        limit = min(MAX_RESULT_CHARACTERS, builder.budget.result_characters)
        return cls(tools, approvals, caller, _tools_that_ran(cell), limit, cancellation)

    def run(self, calls: Sequence[ToolCall]) -> Generator[ToolStarted | Outcome, None, None]:
        started: list[RunningCall | Outcome] = []
        try:
            for call in calls:
                offered = self.tools.get(call.name)
                alone = not (offered and offered.tool.spec.read_only)
                if alone or len(started) == MAX_PARALLEL_CALLS:
                    yield from self._finish(started)
                yield ToolStarted(call)
                self.cancellation.check()
                self._start(call, started)
                if alone:
                    yield from self._finish(started)
            yield from self._finish(started)
        except (KeyboardInterrupt, Cancelled):
            for index, each in enumerate(started):
                if isinstance(each, RunningCall) and not each.wait(GRACE_SECONDS / len(started)):
                    started[index] = Outcome(ToolFinished(each.call, each.abandon(INTERRUPTED)), [])
            yield from self._finish(started)
            raise

    def _start(self, call: ToolCall, started: list[RunningCall | Outcome]) -> None:
        offered, arguments = None, {}
        try:
            offered = find(self.tools, call)
            arguments = offered.arguments_of(call)
            allow = self.approvals.allow
            if reason := reason_to_ask(offered, arguments, self.caller, allow, self.ran_before):
                self.approvals.require(call, reason, self.cancellation)
        except ToolError as error:
            notes = offered.declared_notes(arguments) if offered else ()
            result = ToolResult(call.id, call.name, str(error), True, Effects(False, notes=notes))
            started.append(Outcome(ToolFinished(call, result), []))
            return
        with interrupts.held():
            started.append(offered.start(call, arguments, self.caller.for_one_call()))

    def _finish(self, started: list[RunningCall | Outcome]) -> Iterator[Outcome]:
        while started:
            if isinstance(first := started[0], RunningCall):
                result = first.result(self.result_limit, self.cancellation)
                self.caller.read_outside |= result.effects.outside
                receipts = first.caller.receipts
                started[0] = Outcome(ToolFinished(first.call, result, bool(receipts)), receipts)
            else:
                del started[0]
                yield first


def _tools_that_ran(cell: Cell) -> set[str]:
    """A call that a kill left without a result may have run too."""
    ran = set()
    for alternate in cell.alternates:
        refused = {each.call_id for each in alternate.results if not each.effects.ran}
        ran |= {call.name for call in alternate.calls if call.id not in refused}
    return ran
