"""`TAGAI`: a model, its tools and a notebook."""

import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from importlib import import_module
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
from mechanician.text import one_line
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
        self._ran: set[str] = set()  # Python alternates whose variables are in the kernel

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

    def run_notebook(self) -> Events:
        """Evaluate the unanswered and stale cells from the top. Python cells need approval."""
        notebook = self.notebook
        code = [cell for cell in notebook.cells if cell.kind is Kind.PYTHON and not cell.hidden]
        for index, cell in enumerate(notebook.cells):
            if not notebook.is_due(index):
                continue
            if cell.kind is Kind.PYTHON:
                # A new kernel needs the variables of the finished cells above.
                above = code[: code.index(cell)]
                missing = [each for each in above if each.current.id not in self._ran]
                if not self._approves_code([*missing, cell]):
                    yield Notice(f"Cell {index + 1} was not run: Python code needs approval.")
                    continue
                for each in missing:
                    self._ran.add(each.current.id)
                    list(self.kernel.run(each.current.text))
            yield Notice(f"Cell {index + 1}: {one_line(cell.current.text, 70)}")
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
        self.toolbox.finish_starting()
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
        connector.prime(Request((), self.instructions(settings), tools=specs))
        import_module("jsonschema")  # The first call's arguments are checked with it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def may_run(self, cell: Cell) -> bool:
        """Python that has not run here may be from a file or a model, so it needs approval."""
        if cell.kind is not Kind.PYTHON or cell.current.id in self._ran:
            return True
        return self._approves_code([cell])

    def _approves_code(self, cells: list[Cell]) -> bool:
        code = "\n\n".join(cell.current.text for cell in cells)
        try:
            call = ToolCall(cells[-1].id, "python", json.dumps({"code": code}))
            self.approvals.require(call, "it is code from a notebook")
        except ToolError:
            return False
        return True

    def _run_python(self, cell: Cell) -> Iterator[Event]:
        alternate = cell.current
        alternate.status = Status.INTERRUPTED
        alternate.basis = self.notebook.basis(self.notebook.index(cell))
        self._ran.add(alternate.id)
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
