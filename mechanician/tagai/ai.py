"""`TAGAI`: a model, its tools and a notebook."""

import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar, overload

from mechanician.connectors import Connector, connect
from mechanician.errors import IncompleteAnswerError, InputError, ToolError
from mechanician.events import Event, Finished, Notice, Output, Receipt
from mechanician.messages import JsonObject, Request, ToolCall
from mechanician.notebook import Alternate, Attachment, Cell, ChatSettings, Kind, Notebook, Status
from mechanician.notebook.cells import ASKS_MODEL
from mechanician.tagai.approval import Approvals, Approver
from mechanician.tagai.engine import Engine
from mechanician.tagai.memory import follow_notebook
from mechanician.tagai.structured import Shape
from mechanician.tools.toolbox import Toolbox, ToolSource

Model = TypeVar("Model")
Events = Generator[Event, None, None]


class TAGAI(Engine):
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
        max_steps: int = 25,
    ) -> None:
        super().__init__(
            ai_connector or connect(),
            Toolbox(tools, tool_instructions or ()),
            Approvals(approve, allow),
            ai_instructions or "",
            settings or ChatSettings(),
            context_tokens,
            max_steps,
        )
        self.name = name
        self.notebook = notebook or Notebook()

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
    ) -> Events:
        """Add a cell and answer it, yielding events. With `notation`, @, # and ! are live."""
        shape = None if schema is None else Shape.of(schema)
        attachments = tuple(attachments)
        if not (text.strip() or attachments):
            raise InputError("The message is empty. Give some text or an attachment.")
        cell = self.notebook.add(text, kind, attachments=attachments, notation=notation)
        yield from self.evaluate(cell, shape)

    def evaluate(self, cell: Cell, shape: Shape | None = None) -> Events:
        """Answer or run a cell. What it showed before stays as an alternate."""
        if cell.kind not in ASKS_MODEL and cell.kind is not Kind.PYTHON:
            raise InputError(f"A {cell.kind} cell has no answer. Choose a chat or Python cell.")
        if not (cell.current.text or cell.current.attachments):
            raise InputError("That cell has no question to answer. Edit it, or choose another.")
        if cell.current.messages or cell.current.output:
            self.notebook.branch(cell)
        yield from self.sync_memory()
        if cell.kind is Kind.PYTHON:
            yield from self._run_python(cell)
        else:
            yield from self.answer(self.notebook, cell, shape)

    def run_notebook(self, indexes: Iterable[int] | None = None) -> Events:
        """Evaluate the unanswered and stale cells from the top. Python cells need approval."""
        for index in range(len(self.notebook.cells)) if indexes is None else indexes:
            cell = self.notebook.cells[index]
            if not self.notebook.is_due(index):
                continue
            if cell.kind is Kind.PYTHON:
                call = ToolCall(cell.id, "python", json.dumps({"code": cell.current.text}))
                try:
                    self.approvals.require(call, "it is code from a notebook")
                except ToolError:
                    yield Notice(f"Cell {index + 1} was not run: Python code needs approval.")
                    continue
            yield from self.evaluate(cell)

    @overload
    def extract(self, model: type[Model], text: str) -> Model: ...
    @overload
    def extract(self, model: JsonObject, text: str) -> Any: ...
    def extract(self, model: object, text: str) -> Any:
        """A validated object, by a pydantic model or a JSON Schema. The chat is left alone."""
        shape = Shape.of(model)
        return shape.parse(final_text(self.aside(text, shape)))

    def apply_prompt(self, name: str, text: str, *arguments: str) -> str:
        """A function prompt's result for this text. The chat is left alone."""
        prompt = self.prompts.get(name, "function")
        settings = ChatSettings(model=prompt.model, temperature=prompt.temperature)
        return final_text(self.aside(prompt.render(*arguments, text=text), settings=settings))

    def aside(
        self, text: str, shape: Shape | None = None, settings: ChatSettings | None = None
    ) -> Events:
        """Answer in a chat of its own that is not kept, and that can read notes but not write."""
        scratch = Notebook(settings=self.notebook.settings_at(len(self.notebook.cells)))
        yield from self.answer(scratch, scratch.add(text, Kind.SIDE, settings=settings), shape)

    def undo(self) -> list[Receipt | Notice]:
        """Take back the last cell, and the notes that its answer wrote."""
        if not self.notebook.cells:
            raise InputError("There is nothing to undo: the chat is empty.")
        self.notebook.delete(self.notebook.cells[-1])
        return self.sync_memory()

    def sync_memory(self) -> list[Receipt | Notice]:
        """Make the notes follow changes to the notebook. Every turn starts with this."""
        return follow_notebook(self.notebook, self.toolbox.sets)

    def preview(self) -> Request:
        """The request that the next message would join."""
        cell = Cell(Kind.CHAT, [Alternate("…")])
        return self.prepare(self.notebook, len(self.notebook.cells), cell).builder.build()

    def warm_up(self) -> None:
        """Do slow set-up before the first message, from another thread if you like."""
        for tool_set in self.toolbox.sets:
            tool_set.warm_up_tools()
        settings = self.settings_in(self.notebook)
        connector = self.connector_for(settings)
        connector.warm_up()
        tools = self.offered(settings).values()
        specs = tuple(each.tool.spec for each in tools)
        guidance = self.toolbox.guidance(tools)
        connector.prime(Request((), self.instructions(settings), guidance, tools=specs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _run_python(self, cell: Cell) -> Iterator[Event]:
        alternate = cell.current
        alternate.status = Status.INTERRUPTED
        alternate.basis = self.notebook.basis(self.notebook.index(cell))
        output = self.kernel.run(alternate.text)
        try:
            for text in output:
                alternate.output += text
                yield Output(text)
            # An exception is the code's result, and the model is shown it.
            alternate.status = Status.COMPLETE
        finally:
            output.close()
            self.notebook.changed(cell)
        yield Finished(alternate.output, "complete", alternate.usage)


def final_text(events: Iterable[Event]) -> str:
    [finished] = (event for event in events if isinstance(event, Finished))
    if finished.status != "complete":
        raise IncompleteAnswerError(
            f"The answer is incomplete: {finished.reason}. Ask again.", finished.text
        )
    return finished.text
