"""`TAGAI`: a model, its tools and a notebook. Read this first, then `loop.py`."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from mechanician.cancelling import Cancellation, Cancelled
from mechanician.connectors import Connector, connect
from mechanician.errors import IncompleteAnswerError, InputError
from mechanician.events import Event, Finished, Notice, Receipt, Waiting
from mechanician.messages import JsonObject, Request, Usage
from mechanician.notebook import Alternate, Attachment, Cell, ChatSettings, Kind, Notebook, Status
from mechanician.prompts import PromptLibrary
from mechanician.tagai import choices
from mechanician.tagai.approval import Approvals, Approver
from mechanician.tagai.budget import Budget
from mechanician.tagai.code import PythonCells
from mechanician.tagai.memory import Memory
from mechanician.tagai.models import Models
from mechanician.tagai.structured import Shape
from mechanician.tagai.turns import Turns
from mechanician.text import one_line
from mechanician.tools.caller import current_caller
from mechanician.tools.toolbox import Offered, Toolbox, ToolSource

if TYPE_CHECKING:  # What only a turn needs is loaded at the first, or by `warm_up`.
    from mechanician.tagai.request import RequestBuilder

Model = TypeVar("Model")
Events = Generator[Event, None, None]


class TAGAI:
    """A tool-augmented generative AI. It prints nothing: `shell.run` gives it a terminal."""

    def __init__(
        self,
        ai_connector: Connector | None = None,
        tools: ToolSource | Iterable[ToolSource] | None = None,
        name: str = "Mechanician",
        ai_instructions: str | None = None,
        tool_instructions: Sequence[JsonObject] | None = None,
        *,
        notebook: Notebook | None = None,
        settings: ChatSettings | None = None,
        approve: Approver | None = None,
        allow: Iterable[str] = (),
        context_tokens: int | None = None,
        note_tokens: int | None = None,
        max_steps: int = 25,
    ) -> None:
        self.name = name
        self.ai_connector = ai_connector or connect()
        self.ai_instructions = ai_instructions or ""
        self.toolbox = Toolbox(tools, tool_instructions or ())
        self.memory: Memory = self.toolbox.memory
        self.notebook = notebook or Notebook()
        self.settings = settings or ChatSettings()  # the outermost level
        self.approvals = Approvals(approve, allow)
        self.context_tokens = context_tokens  # None for the model's own
        self.note_tokens = note_tokens  # None for a share of that
        self.max_steps = max_steps
        self.prompts = PromptLibrary()
        self.python = PythonCells(self.approvals)
        self.turns = Turns()
        self._models = Models()
        self.connector_for(ChatSettings())  # From now on, another AI's close leaves it open.

    @property
    def notebook(self) -> Notebook:
        return self._notebook

    @notebook.setter
    def notebook(self, notebook: Notebook) -> None:
        notebook.boundary = partial(self.memory.boundary, to_write=True)
        self._notebook = notebook

    # Sending

    def submit_prompt(self, text: str, *, attachments: Iterable[Attachment] = ()) -> str:
        """Run the whole loop and return the final text."""
        return final_text(self.stream(text, attachments=attachments))

    def stream(
        self,
        text: str,
        kind: Kind | str = Kind.CHAT,
        *,
        attachments: Iterable[Attachment] = (),
        notation: bool = False,
        schema: object = None,
        cancellation: Cancellation | None = None,
    ) -> Events:
        """Add a cell and answer it, yielding events. With `notation`, @, # and ! are live."""
        attachments = tuple(attachments)

        def add() -> Cell:
            if not (text.strip() or attachments):
                raise InputError("The message is empty. Give some text or an attachment.")
            return self.notebook.add(text, kind, attachments=attachments, notation=notation)

        shape = None if schema is None else Shape.of(schema)
        return self._turn(add, cancellation or self.turns.begin(), shape)

    async def asubmit_prompt(self, text: str, *, attachments: Iterable[Attachment] = ()) -> str:
        async with aclosing(self.astream(text, attachments=attachments)) as events:
            return final_text([event async for event in events])

    def astream(
        self, text: str, kind: Kind | str = Kind.CHAT, **options: Any
    ) -> AsyncGenerator[Event, None]:
        """`stream`, for `async for`. Cancelling or closing the reader cancels the turn."""
        from mechanician.tagai.asynchronous import from_thread

        cancellation = self.turns.begin()
        events = self.stream(text, kind, cancellation=cancellation, **options)
        return from_thread(events, cancellation)

    def evaluate(self, cell: Cell, *, schema: object = None) -> Events:
        """Answer or run a cell. What it showed before stays as an alternate."""
        shape = None if schema is None else Shape.of(schema)
        return self._turn(lambda: cell, self.turns.begin(), shape)

    def run_notebook(self, between: Callable[[], Iterable[Event]] = list) -> Events:
        """Evaluate the unanswered and stale cells from the top. Python cells need approval.

        `between` is called after each.
        """
        notebook, cancellation = self.notebook, self.turns.begin()
        boundary = self.memory.boundary()
        for index, cell in enumerate(notebook.cells):
            if cancellation.cancelled or not notebook.is_due(index):
                continue
            if closed := boundary.lacks(cell.current.notepads):
                yield Notice(f"Cell {index + 1} was left: it belongs to the notepad {closed[0]!r}.")
            elif cell.kind is Kind.PYTHON and not self.python.prepare(notebook, cell, cancellation):
                yield Notice(f"Cell {index + 1} was not run: Python code needs approval.")
            else:
                yield Notice(f"Cell {index + 1}: {one_line(cell.current.text, 70)}")
                yield from self._turn(partial(notebook.cell, index + 1), cancellation)
                yield from between()

    def cancel(self) -> None:
        """Stop what is being answered, and what waits to be. Any thread may call this."""
        self.turns.cancel_all()

    # Answers that leave the chat alone

    @overload
    def extract(self, model: type[Model], text: str) -> Model: ...
    @overload
    def extract(self, model: JsonObject, text: str) -> Any: ...
    def extract(self, model: object, text: str) -> Any:
        """A validated object, by a pydantic model or a JSON Schema."""
        shape = Shape.of(model)
        return shape.parse(self._apart(text, shape=shape))

    def apply_prompt(self, name: str, text: str, *arguments: str) -> str:
        """A function prompt's result for this text."""
        prompt = self.prompts.get(name, "function")
        settings = ChatSettings(model=prompt.model, temperature=prompt.temperature)
        return self._apart(prompt.render(*arguments, text=text), settings)

    # Changing the chat

    def undo(self) -> list[Receipt | Notice]:
        """Take back the cell that was added last, and the notes that its answer wrote."""
        undone = self.take_back()
        return self.sync_memory() if isinstance(undone, Cell) else [*undone]

    def take_back(self) -> Cell | list[Receipt]:
        """The first half of `undo`, for a caller that wants to know which cell went."""
        self.turns.require_idle()
        self.notebook.catch_up()
        return self.notebook.history.undo()

    def sync_memory(self) -> list[Receipt | Notice]:
        """Make the notes follow changes to the notebook. Every turn starts with this."""
        return self.memory.follow(self.notebook)

    # What applies to the next message

    def current_settings(self) -> ChatSettings:
        return self.notebook.settings_at(len(self.notebook.cells)).over(self.settings)

    def connector_for(self, settings: ChatSettings) -> Connector:
        return self._models.get(settings.model, self.ai_connector)

    def budget(self, connector: Connector) -> Budget:
        budget = self._models.budget(connector, self.context_tokens)
        return replace(budget, note_tokens=self.note_tokens)

    def instructions(self, settings: ChatSettings) -> str:
        return f"{self.ai_instructions}\n\n{choices.persona_text(settings, self.prompts)}".strip()

    def offered(self, settings: ChatSettings) -> dict[str, Offered]:
        return choices.chosen_tools(self.toolbox, settings)

    def preview(self) -> Request:
        """The request that the next message would join."""
        self.toolbox.finish_starting()
        cell = Cell(Kind.CHAT, [Alternate("…")])
        _, _, builder = self._prepare(self.notebook, len(self.notebook.cells), cell)
        return builder.build()

    # Starting and ending

    def warm_up(self) -> None:
        """Do slow set-up before the first message, from another thread if you like."""
        import_module("mechanician.tagai.loop")
        self.toolbox.warm_up()
        settings = self.current_settings()
        connector = self.connector_for(settings)
        connector.warm_up()
        specs = tuple(each.tool.spec for each in self.offered(settings).values())
        connector.prime(Request((), self.instructions(settings), tools=specs))
        import_module("jsonschema")  # The first call's arguments are checked with it.

    def close(self) -> None:
        """Cancel, then stop the kernel, and the tools and models that no other AI is using."""
        self.cancel()
        self.turns.wait_until_stopped()
        self.python.close()
        self.toolbox.close()
        self._models.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # One turn

    def _turn(
        self, get_cell: Callable[[], Cell], cancellation: Cancellation, shape: Shape | None = None
    ) -> Events:
        """The chat is free again before `Finished`, so that its reader can act on that."""
        if current_caller().chat_id == self.notebook.id and not current_caller().is_over:
            raise InputError(
                "A tool cannot send a message to the chat that is waiting for it. "
                "Use `extract`, `apply_prompt` or another TAGAI."
            )
        cell = None
        try:
            with self.turns.taken(cancellation):
                news = self.notebook.catch_up()
                cell = get_cell()
                if news:
                    yield Notice(news)
                finished = yield from self._evaluate(cell, cancellation, shape)
        except Cancelled as stop:
            finished = _stopped(cell, stop)
        yield finished

    def _evaluate(
        self, cell: Cell, cancellation: Cancellation, shape: Shape | None
    ) -> Generator[Event, None, Finished]:
        notebook = self.notebook
        if not cell.can_be_evaluated:
            raise InputError(f"A {cell.kind} cell has no answer. Choose a chat or Python cell.")
        if not (cell.current.text or cell.current.attachments):
            raise InputError("That cell has no question to answer. Edit it, or choose another.")
        if closed := self.memory.boundary().lacks(cell.current.notepads):
            raise InputError(f"That cell belongs to the notepad {closed[0]!r}. Open that first.")
        if cell.current.messages or cell.current.output:
            notebook.branch(cell)
        notebook.claim_with_context(cell)
        yield from self.sync_memory()
        if cell.kind is Kind.PYTHON:
            return (yield from self.python.run(notebook, cell, cancellation))
        return (yield from self._answer(notebook, cell, cancellation, shape))

    def _answer(
        self, notebook: Notebook, cell: Cell, cancellation: Cancellation, shape: Shape | None
    ) -> Generator[Event, None, Finished]:
        from mechanician.tagai.calls import CallRunner
        from mechanician.tagai.loop import Loop

        if self.toolbox.is_starting:
            yield Waiting("Starting tools")
        yield from map(Notice, self.toolbox.finish_starting(cancellation))
        index = notebook.index(cell)
        try:
            connector, tools, builder = self._prepare(notebook, index, cell, shape)
        except InputError:
            cell.current.status = Status.REJECTED
            notebook.changed(cell)
            raise
        cell.current.basis = notebook.basis(index)
        runner = CallRunner.for_cell(
            self.notebook, cell, builder, tools, self.approvals, cancellation
        )
        loop = Loop(notebook, cell, connector, builder, runner, cancellation, self.max_steps, shape)
        finished = yield from loop.run()
        if builder.overflowed:
            self._models.overflowed(connector, builder.budget)
        return finished

    def _prepare(
        self, notebook: Notebook, index: int, cell: Cell, shape: Shape | None = None
    ) -> tuple[Connector, dict[str, Offered], "RequestBuilder"]:
        from mechanician.tagai.request import RequestBuilder

        alternate, boundary = cell.current, self.memory.boundary()
        marked = ChatSettings()
        if alternate.notation:
            marked = choices.expand_notation(notebook, index, cell, self.prompts, boundary)
        settings = cell.settings.over(notebook.settings_at(index)).over(self.settings)
        if not marked.persona:
            settings = choices.with_personas_own(settings, self.prompts)
        settings = marked.over(settings)
        connector = self.connector_for(settings)
        alternate.persona, alternate.model = settings.persona or "", connector.spec
        tools, remark = choices.for_kind({} if shape else self.offered(settings), cell.kind)
        base = Request(
            (),
            f"{self.instructions(settings)}\n\n{remark}".strip(),
            self.toolbox.guidance(tools.values()),
            tools=tuple(each.tool.spec for each in tools.values()),
            temperature=settings.temperature,
            schema=shape.schema if shape else None,
        )
        budget = self.budget(connector)
        builder = RequestBuilder(notebook, index, cell, base, self.memory, boundary, budget)
        return connector, tools, builder

    def _apart(
        self, text: str, settings: ChatSettings | None = None, shape: Shape | None = None
    ) -> str:
        """Answer in a chat of its own that is not kept, and that can read notes but not write."""
        scratch = Notebook(settings=self.notebook.settings_at(len(self.notebook.cells)))
        cell = scratch.add(text, Kind.SIDE, settings=settings)

        def events() -> Iterator[Event]:
            try:
                yield (yield from self._answer(scratch, cell, self.turns.begin(), shape))
            except Cancelled as stop:
                yield _stopped(cell, stop)

        return final_text(events())


def _stopped(cell: Cell | None, stop: Cancelled) -> Finished:
    if cell is None:
        return Finished("", "incomplete", Usage(), str(stop))
    alternate = cell.current
    return Finished(alternate.answer or alternate.output, "incomplete", alternate.usage, str(stop))


def final_text(events: Iterable[Event]) -> str:
    [finished] = (event for event in events if isinstance(event, Finished))
    if finished.status != "complete":
        raise IncompleteAnswerError(
            f"The answer is incomplete: {finished.reason}. Ask again.", finished.text
        )
    return finished.text
