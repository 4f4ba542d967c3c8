"""Turns the cells above one cell into a request that fits the budget."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from mechanician.errors import ContextOverflowError
from mechanician.events import Notice
from mechanician.messages import (
    AssistantMessage,
    Fact,
    Message,
    Request,
    Snapshot,
    UserMessage,
)
from mechanician.notebook import Cell, Kind, Notebook
from mechanician.notebook.context import cell_messages, context_above, input_text
from mechanician.notebook.notebook import digest, result_digest
from mechanician.tagai.budget import KEPT_AFTER_TRIM, Budget, costs, message_tokens, tools_text
from mechanician.text import count
from mechanician.tools import AITools
from mechanician.tools.turn import Turn, TurnContext


def record_key(tools: AITools) -> str:
    return type(tools).__name__


class RequestBuilder:
    """Builds each request of one turn, and notes on the cell's alternate how it did so.

    `cell` stands at `index`, or would if it were added there.
    """

    def __init__(
        self,
        notebook: Notebook,
        index: int,
        cell: Cell,
        base: Request,
        tool_sets: list[AITools],
        model: str,
        budget: Budget,
    ) -> None:
        self.budget = budget
        self.overflowed = False
        self.left_out = 0  # cells trimmed since the previous turn
        self._notebook, self._cell, self._base = notebook, cell, base
        self._index = index
        self._tool_sets = tool_sets
        self._fixed = digest(model, base.instructions, base.tool_guidance, tools_text(base.tools))
        self._notices: list[str] = []
        self._sent = cell.current.sent
        self._sent.clear()
        self._sent["time"] = f"{datetime.now().astimezone():%A %Y-%m-%d %H:%M %z}"
        self._choose_window()

    @property
    def reads_outside(self) -> bool:
        return any(cell.current.attachments for cell in (*self._cells(), self._cell))

    def build(self) -> Request:
        request = self._request()
        size = sum(costs(request, self.budget.lists_tools).values())
        if size > self.budget.request and self._trim(size):
            request = self._request()
            size = sum(costs(request, self.budget.lists_tools).values())
        # The estimate is rough, so the provider decides all but the plain cases.
        if size > 2 * self.budget.context:
            raise ContextOverflowError(
                f"This turn alone is about {size:,} tokens, and the model takes "
                f"{self.budget.context:,}. Send less, or choose a model with a larger context."
            )
        self._sent["tokens"] = size
        return request

    def shrink(self) -> bool:
        """The provider found the last request too large. False if nothing is left to trim."""
        if not self._window:
            return False
        size = self._sent["tokens"]
        self.budget = replace(self.budget, context=min(size, self.budget.request))
        self.overflowed = True
        return self._trim(size, keep_nearest=False)

    def notices(self) -> Iterator[Notice]:
        if self.left_out:
            yield Notice(
                f"The context is full: {count(self.left_out, 'old cell')} will no longer be sent. "
                "They stay in this chat."
            )
        yield from map(Notice, self._notices)
        self.left_out, self._notices = 0, []

    def _cells(self) -> list[Cell]:
        return [self._notebook.cells[index] for index in self._window]

    def _choose_window(self) -> None:
        """Start where the previous turn did, so that the request only grows."""
        self._window: list[int] = []
        previous, start, tokens = None, None, 0
        candidates = context_above(self._notebook, self._index)
        for above in candidates:
            cell = self._notebook.cells[above]
            if previous is None and "prefix" in cell.current.sent:
                previous = above
                if self.budget.context <= cell.current.sent.get("context", 0):
                    start = cell.current.sent["start"]
            self._window.append(above)
            tokens += _least_tokens(cell)
            if cell.id == start:
                break
            if tokens > self.budget.request:
                self.left_out = sum(1 for _ in candidates)
                break
        self._window.reverse()
        self._trimmed = start is not None or self.left_out > 0
        self._settle(previous is None or self._was_edited(previous))

    def _was_edited(self, index: int) -> bool:
        """Whether a turn, or anything above it, differs from when it was answered."""
        alternate = self._notebook.cells[index].current
        result = result_digest(alternate)
        return self._notebook.is_stale(index) or alternate.sent.get("result", result) != result

    def _trim(self, size: int, keep_nearest: bool = True) -> bool:
        dropped = 0
        for position, tokens in enumerate(self._costs):
            nearest = keep_nearest and position == len(self._costs) - 1
            if size <= self.budget.request * (1 if nearest else KEPT_AFTER_TRIM):
                break
            size -= tokens
            dropped += 1
        if dropped:
            del self._window[:dropped]
            self.left_out += dropped
            self._trimmed = True
            self._settle(prefix_changed=True)
        return dropped > 0

    def _settle(self, prefix_changed: bool) -> None:
        """Fix everything that comes before this turn's own answer."""
        cells = self._cells()
        self._contexts = self._gather(cells, prefix_changed)
        # Notes ride only from the turn that took the snapshot, so that turn marks the prefix.
        since = [next(iter(context.facts), "") for context in self._contexts]
        problems = [context.problem for context in self._contexts if context.problem]
        self._notices = problems
        self._instructions = "\n\n".join(filter(None, [self._base.instructions, *problems]))
        self._note_prefix(self._lay_out_history(digest(self._fixed, *since, *problems)))
        if self._trimmed:
            self._sent.update(start=(cells or [self._cell])[0].id, context=self.budget.context)

    def _lay_out_history(self, prefix: str) -> str:
        """Returns the digest of all that precedes this turn, given that of what precedes all."""
        self._history: list[Message] = []
        self._costs: list[int] = []
        for cell in self._cells():
            alternate = cell.current
            prefix = digest(prefix, input_text(cell))
            intact = alternate.sent.get("prefix") == prefix
            messages = cell_messages(cell, self._facts(cell), provider_data=intact)
            self._history += messages
            self._costs.append(message_tokens(messages))
            prefix = digest(prefix, alternate.id, result_digest(alternate))
        if self._history and not isinstance(self._history[0], UserMessage):
            self._history.insert(0, UserMessage("(The chat begins.)"))
        return prefix

    def _note_prefix(self, above: str) -> None:
        alternate = self._cell.current
        prefix = digest(above, input_text(self._cell))
        if self._sent.get("prefix", prefix) != prefix:  # A trim in the middle of the turn.
            alternate.messages[:] = [
                replace(each, provider_data=None) if isinstance(each, AssistantMessage) else each
                for each in alternate.messages
            ]
        self._sent["prefix"] = prefix

    def _gather(self, cells: list[Cell], prefix_changed: bool) -> list[TurnContext]:
        chats = [cell.current for cell in cells if cell.kind is Kind.CHAT]
        before = f"{chats[-1].text}\n{chats[-1].answer}" if chats else ""
        alternate = self._cell.current
        self._sent["after"] = next((each.id for each in chats[::-1] if "records" in each.sent), "")
        contexts = []
        for tools in self._tool_sets:
            if type(tools).get_turn_context is AITools.get_turn_context:
                if type(tools).on_withdraw is not AITools.on_withdraw:
                    self._sent.setdefault("records", {})[record_key(tools)] = {}
                continue
            key = record_key(tools)
            earlier = [
                (each.id, each.sent["records"][key])
                for each in chats
                if key in each.sent.get("records", ())
            ]
            text = alternate.prompt or alternate.text or input_text(self._cell)
            turn = Turn(alternate.id, text, before, earlier, prefix_changed, self.budget.notes)
            if context := tools.get_turn_context(turn):
                self._sent.setdefault("records", {})[key] = context.record
                contexts.append(context)
        return contexts

    def _facts(self, cell: Cell) -> tuple[Fact, ...]:
        key = cell.current.id
        return tuple(fact for context in self._contexts for fact in context.facts.get(key, ()))

    def _request(self) -> Request:
        snapshots = [context.snapshot for context in self._contexts if context.snapshot]
        notes = Snapshot(
            tuple(fact for snapshot in snapshots for fact in snapshot.facts),
            sum(snapshot.omitted for snapshot in snapshots),
            tuple(line for snapshot in snapshots for line in snapshot.notepads),
        )
        own = cell_messages(self._cell, self._facts(self._cell), provider_data=True)
        return replace(
            self._base,
            messages=(*self._history, *own),
            instructions=self._instructions,
            notes=notes if snapshots else None,
            current_facts=tuple(fact for each in self._contexts for fact in each.current),
            time=self._sent["time"],
        )


def _least_tokens(cell: Cell) -> int:
    """A quick floor, which only has to stop the walk up a very long chat."""
    alternate = cell.current
    said = sum(len(getattr(message, "text", "")) for message in alternate.messages)
    return 4 + (len(alternate.prompt or alternate.text) + said) // 4
