"""The one tool loop: ask the model, run its calls, and ask again until it has answered."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from mechanician import interrupts
from mechanician.cancelling import Cancellation, Cancelled
from mechanician.connectors import Connector
from mechanician.errors import (
    ContextOverflowError,
    ModelBusyError,
    ModelError,
    RequestRejectedError,
)
from mechanician.events import (
    Event,
    Finished,
    Notice,
    ReasoningDelta,
    Started,
    TextDelta,
    ToolStarted,
    Waiting,
)
from mechanician.messages import AssistantMessage, Message, Reply, ToolResult, Usage, UserMessage
from mechanician.notebook import Cell, Notebook, Status
from mechanician.notebook.digests import result_digest
from mechanician.tagai.calls import CallRunner, Outcome
from mechanician.tagai.request import RequestBuilder
from mechanician.tagai.structured import MAX_ATTEMPTS, Shape, json_in
from mechanician.text import well_formed

RETRY_SECONDS = (0.5, 1.0, 2.0)
MAX_RETRY_AFTER = 120
CHECKPOINT_SECONDS = 0.5
MAX_REPLY_CHARACTERS = 2_000_000  # reasoning included; about four times what any model may write
MAX_CALLS_IN_REPLY = 200

_REASONS = {
    "length": "the model reached its output limit",
    "filtered": "the provider withheld the rest",
    "dropped": "the connection ended early",
}


@dataclass
class Loop:
    """Answers one cell, saving it at every step."""

    notebook: Notebook
    cell: Cell
    connector: Connector
    builder: RequestBuilder
    runner: CallRunner
    cancellation: Cancellation
    max_steps: int
    shape: Shape | None = None

    def __post_init__(self) -> None:
        self._alternate = self.cell.current
        self._arrived: list[str] = []  # the text so far of a reply that is still coming

    def run(self) -> Generator[Event, None, Finished]:
        alternate = self._alternate
        alternate.status = Status.INTERRUPTED  # What a kill leaves behind.
        try:
            self._checkpoint()
            yield Started(self.cell.id, alternate.model, self.cell.label)
            reason = yield from (self._fill(self.shape) if self.shape else self._converse())
            alternate.status = Status.INCOMPLETE if reason else Status.COMPLETE
        except Exception as error:
            rejected = isinstance(error, RequestRejectedError)
            alternate.status = Status.REJECTED if rejected else Status.FAILED
            raise
        finally:
            with interrupts.held():
                self._keep(AssistantMessage("".join(self._arrived)))
                alternate.sent.result = result_digest(alternate)
                if self.cell in reversed(self.notebook.cells):  # It may have been undone meanwhile.
                    self._save()
        self._stop_if_replaced()
        texts = [m.text for m in alternate.messages if isinstance(m, AssistantMessage) and m.text]
        text = texts[-1] if texts else ""
        return Finished(text, "incomplete" if reason else "complete", alternate.usage, reason)

    def _converse(self) -> Generator[Event, None, str]:
        """Returns why the answer is incomplete, if it is."""
        for step in range(self.max_steps + 1):
            tools_off = step == self.max_steps
            if tools_off:
                yield Notice(f"Stopped after {step} rounds of tool calls; asking for an answer.")
            reply = yield from self._ask(tools_off=tools_off)
            message = reply.message
            if reply.ending != "complete" or (tools_off and message.calls):
                self._keep(AssistantMessage(message.text))
                if reply.ending != "complete":
                    return _REASONS[reply.ending]
                return "" if message.text.strip() else "the model kept calling tools"
            if len(message.calls) > MAX_CALLS_IN_REPLY:
                self._keep(AssistantMessage(message.text))
                return f"the model made over {MAX_CALLS_IN_REPLY} tool calls at once, so none ran"
            self._keep(message)
            if not message.calls:
                break
            self._checkpoint()
            yield from self._run_calls(message)
        return "" if message.text.strip() or self._acted() else "the model sent an empty reply"

    def _acted(self) -> bool:
        """A model that has done as it was asked may have nothing to add."""
        tools = self.runner.tools
        return any(
            isinstance(each, ToolResult)
            and not (each.is_error or tools[each.name].tool.spec.read_only)
            for each in self._alternate.messages[-1:]
        )

    def _run_calls(self, message: AssistantMessage) -> Iterator[Event]:
        self.runner.caller.seen = set(self.builder.seen())
        steps = self.runner.run(message.calls)
        unreported: list[Event] = []
        step = next(steps, None)
        while step:
            try:
                self._record(step, unreported)
                while unreported:
                    yield unreported.pop(0)
            except KeyboardInterrupt as interrupt:  # Finished calls still owe results and receipts.
                yield from unreported
                unreported.clear()
                step = steps.throw(interrupt)
            else:
                step = next(steps, None)
        self._stop_if_replaced()

    @interrupts.held()
    def _record(self, step: ToolStarted | Outcome, unreported: list[Event]) -> None:
        if isinstance(step, ToolStarted):
            unreported.append(step)
            return
        self._alternate.messages.append(step.finished.result)
        if step.receipts:
            self._alternate.receipts.setdefault(step.finished.call.id, []).extend(step.receipts)
        unreported += [step.finished, *step.receipts]
        self._save()

    def _fill(self, shape: Shape) -> Generator[Event, None, str]:
        """Ask until the JSON fits. Only the answer that does is shown and kept."""
        corrections: tuple[Message, ...] = ()
        for _ in range(MAX_ATTEMPTS):
            reply = yield from self._ask(extra=corrections)
            if reply.ending != "complete":
                return _REASONS[reply.ending]
            text = json_in(reply.message.text)
            try:
                shape.parse(text)
            except (ValueError, RecursionError) as error:
                problem = str(error)
                correction = f"That does not fit the schema: {problem}. Send only corrected JSON."
                corrections += (AssistantMessage(text or "(nothing)"), UserMessage(correction))
            else:
                self._keep(AssistantMessage(text))
                yield TextDelta(text)
                return ""
        raise ModelError(
            f"The model's JSON did not fit after {MAX_ATTEMPTS} tries: {problem}. "
            "Try again, or choose a stronger model."
        )

    def _ask(
        self, tools_off: bool = False, extra: tuple[Message, ...] = ()
    ) -> Generator[Event, None, Reply]:
        """One reply. Only the request is ever repeated, so no tool runs twice."""
        waits = list(RETRY_SECONDS)
        while True:
            request = self.builder.build()
            yield from self.builder.notices()
            request = replace(request, messages=request.messages + extra, tools_off=tools_off)
            try:
                self.cancellation.check()
                stream = partial(self.connector.stream, request)
                with closing(self.cancellation.relay(stream)) as events:
                    return (yield from self._read(events))
            except ContextOverflowError:
                if self._arrived or not self.builder.shrink():
                    raise
            except ModelBusyError as error:
                if self._arrived or not waits:
                    raise
                yield from _wait(error, waits.pop(0), self.cancellation)

    def _read(self, events: Iterator[Event | Reply]) -> Generator[Event, None, Reply]:
        checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        size = 0
        for event in events:
            if isinstance(event, Reply):
                self._count(event.usage)
                return event
            size += len(event.text) if isinstance(event, (TextDelta, ReasoningDelta)) else 0
            if size > MAX_REPLY_CHARACTERS:
                yield Notice(
                    f"Stopped reading a reply of over {MAX_REPLY_CHARACTERS:,} characters."
                )
                return Reply(AssistantMessage("".join(self._arrived)), "length")
            if isinstance(event, TextDelta):
                if self.shape or not event.text:
                    continue
                if not self._arrived and self._alternate.answer:
                    yield TextDelta("\n\n")
                self._arrived.append(event.text)
                if time.monotonic() > checkpoint:
                    self._checkpoint()
                    checkpoint = time.monotonic() + CHECKPOINT_SECONDS
            yield event
        return Reply(AssistantMessage("".join(self._arrived)), "dropped")

    def _count(self, usage: Usage) -> None:
        total = self._alternate.usage
        self._alternate.usage = Usage(
            total.input_tokens + usage.input_tokens,
            total.output_tokens + usage.output_tokens,
            total.cached_tokens + usage.cached_tokens,
        )

    @interrupts.held()
    def _keep(self, message: AssistantMessage) -> None:
        self._arrived.clear()
        if message.text or message.calls:
            self._alternate.messages.append(replace(message, text=well_formed(message.text)))

    def _checkpoint(self) -> None:
        self._save()
        self._stop_if_replaced()

    def _stop_if_replaced(self) -> None:
        """Saving puts the archive's version in place of one that may hold erased text."""
        if not any(each is self._alternate for each in self.cell.alternates):
            raise Cancelled("something was erased elsewhere while it was written")

    @interrupts.held()
    def _save(self) -> None:
        messages = self._alternate.messages
        if self._arrived:
            self._alternate.messages = [*messages, AssistantMessage("".join(self._arrived))]
        try:
            self.notebook.changed(self.cell)
        finally:
            self._alternate.messages = messages


def _wait(error: ModelBusyError, usual: float, cancellation: Cancellation) -> Iterator[Waiting]:
    seconds = usual if error.retry_after is None else max(error.retry_after, 0)
    if seconds > MAX_RETRY_AFTER:
        raise ModelError(f"{error} The provider asks for a wait of {seconds:.0f} s.") from error
    yield Waiting(f"Trying again in {seconds:.3g} s: {error}")
    cancellation.sleep(seconds)
