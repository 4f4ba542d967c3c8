"""Turns the cells above one cell into a request that fits the budget."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from mechanician.errors import ContextOverflowError
from mechanician.events import Notice
from mechanician.messages import AssistantMessage, Message, Request, UserMessage
from mechanician.notebook import Cell, Notebook
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.cells import Sent
from mechanician.notebook.context import cell_messages, context_above, input_text, without_keys
from mechanician.notebook.digests import digest, result_digest
from mechanician.secrets import keys_in
from mechanician.tagai.budget import KEPT_AFTER_TRIM, Budget, costs, message_tokens, tools_text
from mechanician.tagai.memory import Memory
from mechanician.text import count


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
        memory: Memory,
        boundary: Boundary,
        budget: Budget,
    ) -> None:
        self.budget = budget
        self.overflowed = False
        self.left_out = 0  # cells trimmed since the previous turn
        self._notebook, self._index, self._cell = notebook, index, cell
        self._base, self._memory, self._boundary = base, memory, boundary
        self._notices: list[str] = []
        now = datetime.now().astimezone()
        self._sent = cell.current.sent = Sent(time=f"{now:%A %Y-%m-%d %H:%M %z}")
        self._choose_window()
        if keys_in(cell.current.text):
            self._notices.append(
                "That message holds a key. It is sent this once, and never recalled or sent again."
            )

    @property
    def holds_outside_content(self) -> bool:
        return any(cell.current.has_outside_content for cell in (*self._cells(), self._cell))

    def seen(self) -> frozenset[str]:
        """What the last request showed the model of its memory."""
        return self._recalled.seen([*self._cells(), self._cell])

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
        self._sent.tokens = size
        return request

    def shrink(self) -> bool:
        """The provider found the last request too large. False if nothing is left to trim."""
        if not self._window:
            return False
        size = self._sent.tokens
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
        candidates = self._within_boundary()
        for above in candidates:
            cell = self._notebook.cells[above]
            if previous is None and cell.current.sent.prefix:
                previous = above
                if self.budget.context <= cell.current.sent.context:
                    start = cell.current.sent.start
            self._window.append(above)
            tokens += _least_tokens(cell)
            if cell.id == start:
                break
            if tokens > self.budget.request:
                self.left_out = sum(1 for _ in candidates)
                break
        self._window.reverse()
        self._trimmed = start is not None or self.left_out > 0
        self._lay_out(previous is None or self._was_edited(previous))

    def _within_boundary(self) -> Iterator[int]:
        """The user is told at the first turn after cells that are held back."""
        for distance, above in enumerate(context_above(self._notebook, self._index)):
            closed = self._boundary.lacks(self._notebook.cells[above].current.notepads)
            if not closed:
                yield above
            elif distance == 0:
                self._notices.append(
                    f"Earlier cells belong to the notepad {closed[0]!r}, which is not open here, "
                    "so they are not sent. They stay in this chat."
                )

    def _was_edited(self, index: int) -> bool:
        """Whether a turn, or anything above it, differs from when it was answered."""
        alternate = self._notebook.cells[index].current
        is_as_written = alternate.sent.result in (None, result_digest(alternate))
        return self._notebook.is_stale(index) or not is_as_written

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
            self._lay_out(prefix_changed=True)
        return dropped > 0

    def _lay_out(self, prefix_changed: bool) -> None:
        """Fix everything that comes before this turn's own answer."""
        cells, base = self._cells(), self._base
        recalled = self._memory.recall(
            self._notebook, self._cell, cells, prefix_changed, self.budget.notes
        )
        self._recalled = recalled
        self._notices += [each for each in recalled.problems if each not in self._notices]
        self._instructions = "\n\n".join(filter(None, [base.instructions, *recalled.problems]))
        fixed = digest(
            self._cell.current.model, base.instructions, base.tool_guidance, tools_text(base.tools)
        )
        system = digest(fixed, *recalled.snapshot_marks, *recalled.problems)
        self._note_prefix(self._lay_out_history(system))
        if self._trimmed:
            self._sent.start = (cells or [self._cell])[0].id
            self._sent.context = self.budget.context

    def _lay_out_history(self, prefix: str) -> str:
        """`prefix` is a digest of the system prompt. Returns it with the history added.

        A model's signed reasoning is valid only after the very prefix that it was made for.
        """
        self._history: list[Message] = []
        self._costs: list[int] = []
        for cell in self._cells():
            cell = without_keys(cell)
            alternate = cell.current
            prefix = digest(prefix, input_text(cell))
            facts = self._recalled.with_message(alternate)
            messages = cell_messages(cell, facts, provider_data=alternate.sent.prefix == prefix)
            self._history += messages
            self._costs.append(message_tokens(messages))
            prefix = digest(prefix, alternate.id, result_digest(alternate))
        if self._history and not isinstance(self._history[0], UserMessage):
            self._history.insert(0, UserMessage("(The chat begins.)"))
        return prefix

    def _note_prefix(self, above: str) -> None:
        alternate = self._cell.current
        prefix = digest(above, input_text(self._cell))
        if self._sent.prefix not in ("", prefix):  # A trim in the middle of the turn.
            alternate.messages[:] = [
                replace(each, provider_data=None) if isinstance(each, AssistantMessage) else each
                for each in alternate.messages
            ]
        self._sent.prefix = prefix

    def _request(self) -> Request:
        facts = self._recalled.with_message(self._cell.current)
        return replace(
            self._base,
            messages=(*self._history, *cell_messages(self._cell, facts, provider_data=True)),
            instructions=self._instructions,
            notes=self._recalled.snapshot,
            current_facts=self._recalled.current,
            time=self._sent.time,
        )


def _least_tokens(cell: Cell) -> int:
    """A quick floor, which only has to stop the walk up a very long chat."""
    alternate = cell.current
    said = sum(len(getattr(message, "text", "")) for message in alternate.messages)
    return 4 + (len(alternate.prompt or alternate.text) + said) // 4
