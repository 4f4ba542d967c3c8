"""Several tool sets as one: their names, their shared instructions, and calls to them."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from mechanician.ambient import Ambient, ambient
from mechanician.cancelling import Cancellation
from mechanician.connectors.portable import LEGAL_NAME
from mechanician.errors import InputError, MechanicianError, ToolClashError, ToolError
from mechanician.memory.chat import ChatMemory
from mechanician.messages import Effects, JsonObject, NoteRef, ToolCall, ToolResult
from mechanician.sharing import hold, release
from mechanician.tools.base import AITools, FunctionTools, implementation
from mechanician.tools.caller import Caller
from mechanician.tools.declared import Tool, declared_tool, parse_instruction
from mechanician.tools.running import RunningCall, parse_arguments

ToolSource = AITools | Callable[..., object]


@dataclass(frozen=True)
class Offered:
    tool: Tool
    owner: AITools
    ambient: Ambient

    @property
    def touches_notes(self) -> bool:
        return self.owner.touches_notes or self.tool.spec.note is not None

    @property
    def writes_notes(self) -> bool:
        return self.touches_notes and not self.tool.spec.read_only

    def arguments_of(self, call: ToolCall) -> JsonObject:
        """A tool for notes forgives the blanks that models put in optional arguments."""
        arguments, schema = parse_arguments(call), self.tool.spec.parameters
        if not self.touches_notes:
            return arguments
        required, kinds = schema.get("required", ()), schema.get("properties", {})
        return {
            key: [value]
            if isinstance(value, str) and kinds.get(key, {}).get("type") == "array"
            else value
            for key, value in arguments.items()
            if key in required or not (value is None or (value == "" and key != "new"))
        }

    def declared_notes(self, arguments: JsonObject) -> tuple[NoteRef, ...]:
        name = arguments.get(self.tool.spec.note or "")
        return (NoteRef(name if isinstance(name, str) else ""),) if self.touches_notes else ()

    def start(self, call: ToolCall, arguments: JsonObject, caller: Caller) -> RunningCall:
        timeout = self.tool.timeout or self.owner.tool_timeout
        declared = Effects(
            outside=self.owner.reads_outside,
            notes=self.declared_notes(arguments),
            wrote=self.writes_notes,
        )
        with self.ambient.applied():
            return RunningCall(call, lambda: self.tool.run(arguments), timeout, caller, declared)


class Toolbox:
    """Its tool sets always run in the `Ambient` that it was made in."""

    def __init__(
        self,
        sources: ToolSource | Iterable[ToolSource] | None = None,
        tool_instructions: Sequence[JsonObject] = (),
    ) -> None:
        if isinstance(sources, AITools) or callable(sources):
            sources = [sources]
        self.sets = [_as_set(source) for source in {id(s): s for s in sources or ()}.values()]
        self.ambient = ambient()
        self.memory = ChatMemory(self.sets, self.ambient)
        self.tool_instructions = tool_instructions
        self.tools: dict[str, Offered] = {}
        self._guidance: dict[int, str] = {}
        self._starting = list(self.sets)
        self._lock = threading.Lock()
        for each in self.sets:
            if not each.starts_slowly:
                self._add(each)
        for instruction in tool_instructions:
            self._declare(instruction)
        self._hold()

    @property
    def is_starting(self) -> bool:
        return any(each.starts_slowly for each in self._starting)

    def swap(self, old: Iterable[AITools], new: Iterable[AITools]) -> None:
        """Put sets in place of others, and read all their tools anew. A clash changes nothing."""
        leaving = {id(each): each for each in old}
        sets = [each for each in self.sets if id(each) not in leaving]
        place = next((n for n, each in enumerate(self.sets) if id(each) in leaving), len(sets))
        sets[place:place] = new
        with self.ambient.applied():
            fresh = Toolbox(sets, self.tool_instructions)
        self.sets[:] = fresh.sets
        self.tools, self._guidance, self._starting = fresh.tools, {}, fresh._starting
        self._hold()
        fresh._release(fresh.sets)
        self._release(leaving[key] for key in leaving.keys() - map(id, sets))

    def warm_up(self) -> None:
        with self.ambient.applied():
            for each in self.sets:
                each.warm_up_tools()

    def finish_starting(self, cancellation: Cancellation | None = None) -> list[str]:
        """Wait for slow sets, and make the schemas. Returns why any set is left out."""
        self._hold()  # It may be in use again after `close`.
        if cancellation and self.is_starting:
            return cancellation.wait_for(self.finish_starting)
        problems = []
        with self._lock, self.ambient.applied():
            while self._starting:
                problems += self._start(self._starting[0])
                del self._starting[0]
        return problems

    def guidance(self, offered: Iterable[Offered]) -> str:
        """The instructions of the sets in use, with shared text once."""
        switched_off = {id(each.owner) for each in self.tools.values()}
        switched_off -= {id(each.owner) for each in offered}
        texts = (text for key, text in self._guidance.items() if key not in switched_off)
        return "\n\n".join(filter(None, dict.fromkeys(texts)))

    def run(self, call: ToolCall, caller: Caller | None = None) -> ToolResult:
        """Run one call, with no approval. Whatever happens, there is a result."""
        try:
            offered = find(self.tools, call)
            arguments = offered.arguments_of(call)
        except ToolError as error:
            return ToolResult(call.id, call.name, str(error), is_error=True)
        return offered.start(call, arguments, caller or Caller()).result()

    def close(self) -> None:
        self._release(self.sets)

    def _hold(self) -> None:
        for each in self.sets:
            hold(each, self)

    def _release(self, sets: Iterable[AITools]) -> None:
        for each in sets:
            if release(each, self):
                each.close_tools()

    def _start(self, owner: AITools) -> list[str]:
        try:
            if owner.starts_slowly:
                self._add(owner)
            self._guidance[id(owner)] = owner.get_ai_instructions().strip()
            _ = [each.tool.spec for each in self.tools.values() if each.owner is owner]
        except MechanicianError as error:
            if not (owner.tool_spec or owner.starts_slowly):
                raise  # A program's own tools are its own to fix.
            self._guidance.pop(id(owner), None)
            self.tools = {n: each for n, each in self.tools.items() if each.owner is not owner}
            return [f"Going on without the tools {_label(owner)}. {error}"]
        return []

    def _add(self, owner: AITools) -> None:
        added: dict[str, Offered] = {}
        for tool in owner.get_tools():
            name = tool.name
            if not LEGAL_NAME.fullmatch(name):
                raise InputError(
                    f"{_label(owner)} has a tool named {name!r}, which providers refuse. "
                    "Use up to 64 ASCII letters, digits, _ and -."
                )
            if other := added.get(name) or self.tools.get(name):
                raise ToolClashError(
                    f"Two tools are named {name}: in {_label(other.owner)} and in "
                    f"{_label(owner)}. Rename one, leave one set out, or give an OpenAPI or MCP "
                    "set a prefix, as in openapi:URL,prefix=my_"
                )
            added[name] = Offered(tool, owner, self.ambient)
        self.tools |= added

    def _declare(self, instruction: JsonObject) -> None:
        spec = parse_instruction(instruction, "tool_instructions")
        if known := self.tools.get(spec.name):
            own = known.tool.spec
            spec = replace(spec, confirm=spec.confirm or own.confirm, note=spec.note or own.note)
            tool = Tool(spec, known.tool.run, known.tool.timeout)
            self.tools[spec.name] = replace(known, tool=tool)
            return
        for owner in self.sets:
            if method := implementation(owner, spec.name):
                self.tools[spec.name] = Offered(declared_tool(spec, method), owner, self.ambient)
                return
        raise InputError(
            f"tool_instructions declares {spec.name}, but no tool set has a method of that name."
        )


def find(tools: dict[str, Offered], call: ToolCall) -> Offered:
    if call.name not in tools:
        raise ToolError(f"There is no tool named {call.name!r}. Use: {', '.join(tools) or 'none'}.")
    return tools[call.name]


def _as_set(source: ToolSource) -> AITools:
    if isinstance(source, AITools):
        return source
    if isinstance(source, type) and issubclass(source, AITools):
        return source()
    if callable(source):
        return FunctionTools(source)
    raise InputError(f"{source!r} is not a tool. Pass AITools objects or functions.")


def _label(owner: AITools) -> str:
    return owner.tool_spec or type(owner).__name__
