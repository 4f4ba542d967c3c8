"""Works out, for one cell, which model, persona and tools apply, and starts the loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from mechanician.connectors import Connector, connect
from mechanician.errors import InputError
from mechanician.events import Event, Notice, Waiting
from mechanician.messages import AssistantMessage, Request, ToolResult
from mechanician.notebook import Cell, ChatSettings, Kind, Notebook, Status
from mechanician.notebook.context import context_above, plain_text, transcript
from mechanician.prompts import PromptLibrary
from mechanician.tagai.approval import NOT_RUN, Approvals
from mechanician.tagai.budget import Budget
from mechanician.tagai.calls import CallRunner
from mechanician.tagai.loop import Loop
from mechanician.tagai.request import RequestBuilder
from mechanician.tagai.structured import Shape
from mechanician.tools.running import MAX_RESULT_CHARACTERS
from mechanician.tools.toolbox import Offered, Toolbox
from mechanician.tools.turn import Caller

if TYPE_CHECKING:
    from mechanician.notebook.kernel import Kernel

_SIDE_CHAT = "This is a side chat: you can read notes, but not write or delete them."


@dataclass(frozen=True)
class Prepared:
    connector: Connector
    tools: dict[str, Offered]
    builder: RequestBuilder


@dataclass(eq=False)
class Engine:
    ai_connector: Connector
    toolbox: Toolbox
    approvals: Approvals
    ai_instructions: str
    settings: ChatSettings  # the outermost level
    context_tokens: int | None  # None for the model's own
    max_steps: int

    def __post_init__(self) -> None:
        self.prompts = PromptLibrary()
        self._connectors: dict[str, Connector] = {}
        self._overflowed: dict[str, Budget] = {}  # smaller budgets, learned from providers

    @cached_property
    def kernel(self) -> "Kernel":
        from mechanician.notebook.kernel import Kernel

        return Kernel()

    def close(self) -> None:
        """Stop the kernel, tool servers and local models that this AI started."""
        if "kernel" in vars(self):
            self.kernel.close()
        self.toolbox.close()
        for connector in (self.ai_connector, *self._connectors.values()):
            connector.close()

    def settings_in(self, notebook: Notebook, index: int | None = None) -> ChatSettings:
        """What applies to a new cell at `index`, or at the end."""
        index = len(notebook.cells) if index is None else index
        return notebook.settings_at(index).over(self.settings)

    def connector_for(self, settings: ChatSettings) -> Connector:
        if not settings.model or settings.model == self.ai_connector.spec:
            return self.ai_connector
        if settings.model not in self._connectors:
            self._connectors[settings.model] = connect(settings.model)
        return self._connectors[settings.model]

    def budget(self, connector: Connector) -> Budget:
        budget = Budget(self.context_tokens or connector.context_tokens, connector.lists_tools)
        return min(budget, self._overflowed.get(connector.spec, budget), key=lambda b: b.context)

    def instructions(self, settings: ChatSettings) -> str:
        if not settings.persona:
            return self.ai_instructions
        name, *arguments = settings.persona.split("|")
        persona = self.prompts.get(name, "persona").render(*arguments)
        return f"{self.ai_instructions}\n\n{persona}".lstrip()

    def offered(self, settings: ChatSettings) -> dict[str, Offered]:
        if (patterns := settings.tools) is None:
            return dict(self.toolbox.tools)
        return {
            name: each
            for name, each in self.toolbox.tools.items()
            if each.owner.tool_spec in patterns or any(fnmatchcase(name, p) for p in patterns)
        }

    def answer(self, notebook: Notebook, cell: Cell, shape: Shape | None) -> Iterator[Event]:
        if self.toolbox.is_starting:
            yield Waiting("Starting tools")
        yield from map(Notice, self.toolbox.finish_starting())
        index = notebook.index(cell)
        try:
            prepared = self.prepare(notebook, index, cell, shape)
        except InputError:
            cell.current.status = Status.REJECTED
            notebook.changed(cell)
            raise
        connector, builder = prepared.connector, prepared.builder
        cell.current.basis = notebook.basis(index)
        runner = CallRunner(
            prepared.tools,
            self.approvals,
            Caller(notebook.id, cell.current.id, builder.reads_outside),
            _tools_that_ran(cell),
            min(MAX_RESULT_CHARACTERS, builder.budget.result_characters),
        )
        yield from Loop(notebook, cell, connector, builder, runner, self.max_steps, shape).run()
        if builder.overflowed:
            self._overflowed[connector.spec] = builder.budget

    def prepare(
        self, notebook: Notebook, index: int, cell: Cell, shape: Shape | None = None
    ) -> Prepared:
        settings = self._cell_settings(notebook, index, cell)
        connector = self.connector_for(settings)
        cell.current.persona, cell.current.model = settings.persona or "", connector.spec
        instructions = self.instructions(settings)
        tools = {} if shape else self.offered(settings)
        if cell.kind is not Kind.CHAT:
            writers = [
                n for n, t in tools.items() if t.follows_notebook and not t.tool.spec.read_only
            ]
            tools = {name: each for name, each in tools.items() if name not in writers}
            instructions += f"\n\n{_SIDE_CHAT}" if writers else ""
        base = Request(
            (),
            instructions.strip(),
            self.toolbox.guidance(tools.values()),
            tools=tuple(each.tool.spec for each in tools.values()),
            temperature=settings.temperature,
            schema=shape.schema if shape else None,
        )
        builder = RequestBuilder(
            notebook, index, cell, base, self.toolbox.sets, connector.spec, self.budget(connector)
        )
        return Prepared(connector, tools, builder)

    def _cell_settings(self, notebook: Notebook, index: int, cell: Cell) -> ChatSettings:
        settings = cell.settings.over(self.settings_in(notebook, index))
        marked = self._expand(notebook, index, cell) if cell.current.notation else ChatSettings()
        if settings.persona and not marked.persona:
            persona = self.prompts.get(settings.persona.split("|")[0], "persona")
            settings = settings.over(ChatSettings(temperature=persona.temperature))
            settings = replace(settings, model=settings.model or persona.model)
        return marked.over(settings)

    def _expand(self, notebook: Notebook, index: int, cell: Cell) -> ChatSettings:
        from mechanician.notebook.notation import expand

        def above() -> Iterator[Cell]:
            return (notebook.cells[each] for each in context_above(notebook, index))

        alternate = cell.current
        expansion = expand(
            alternate.text,
            self.prompts,
            previous=lambda: next(map(plain_text, above()), ""),
            block=lambda: "\n\n".join(reversed([*map(transcript, above())])),
        )
        alternate.prompt = None if expansion.prompt == alternate.text else expansion.prompt
        return ChatSettings(expansion.persona, expansion.model, expansion.temperature)


def _tools_that_ran(cell: Cell) -> set[str]:
    """A call that a kill left without a result may have run too."""
    ran = set()
    for messages in (alternate.messages for alternate in cell.alternates):
        results = (each for each in messages if isinstance(each, ToolResult))
        refused = {each.call_id for each in results if each.content.startswith(NOT_RUN)}
        calls = (c for each in messages if isinstance(each, AssistantMessage) for c in each.calls)
        ran |= {call.name for call in calls if call.id not in refused}
    return ran
