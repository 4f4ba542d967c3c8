"""`AITools`: a set of tools that carries its own instructions."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from mechanician import files, settings
from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.messages import JsonObject
from mechanician.tools.declared import Tool, as_instruction, declared_tool, parse_instruction
from mechanician.tools.functions import function_tool, is_marked
from mechanician.tools.turn import Turn, TurnContext


class AITools:
    """Subclass this, then mark methods with `@tool` or declare them in `tool_instructions`."""

    ai_instructions: str | None = None
    tool_instructions: list[JsonObject] | None = None
    instruction_set_directory: str | Path = "./instructions"
    ai_instruction_file_name = "ai_instructions.md"
    tool_instruction_file_name = "tool_instructions.json"

    tool_timeout: float = 120  # seconds for one call
    tool_spec = ""  # the `--tools` value that loads this set, if any
    starts_slowly = False  # `get_tools` waits for something, so it is put off until needed
    reads_outside = True  # its results may hold words that are not the user's

    def get_ai_instructions(self) -> str:
        if self.ai_instructions is not None:
            return self.ai_instructions
        path = self._instruction_file(self.ai_instruction_file_name)
        return files.read_text(path) if path else ""

    def get_tool_instructions(self) -> list[JsonObject]:
        if self.tool_instructions is not None:
            return self.tool_instructions
        if path := self._instruction_file(self.tool_instruction_file_name):
            instructions = files.read_json(path)
            if not isinstance(instructions, list):
                raise InputError(f"{path}, line 1: the file must hold a list of tools.")
            for instruction in instructions:
                parse_instruction(instruction, path)
            return instructions
        return [as_instruction(tool.spec) for tool in self._marked_tools()]

    def get_tools(self) -> list[Tool]:
        """All that a model may call. Override this for tools that are not methods."""
        tools = {tool.spec.name: tool for tool in self._marked_tools()}
        for instruction in self.get_tool_instructions():
            spec = parse_instruction(instruction, type(self).__name__)
            if spec.name not in tools and (method := implementation(self, spec.name)):
                tools[spec.name] = declared_tool(spec, method)
        return list(tools.values())

    def approval_reason(self, name: str, arguments: JsonObject) -> str | None:
        """Why this one call should be put to the user first, if it should."""
        return None

    def get_turn_context(self, turn: Turn) -> TurnContext | None:
        """Notes to show the model with a message."""
        return None

    def on_withdraw(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        """Take back what an answer did. After a crash this may be called twice."""
        return []

    def on_restore(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        """Put back what `on_withdraw` took."""
        return []

    def warm_up_tools(self) -> None:
        """Begin slow set-up. The shell calls this in a background thread."""

    def close_tools(self) -> None:
        """Release whatever the tools hold."""

    def _marked_tools(self) -> list[Tool]:
        if "_marked" not in vars(self):
            members = {n: m for cls in reversed(type(self).__mro__) for n, m in vars(cls).items()}
            names = [name for name, member in members.items() if is_marked(member)]
            self._marked = [function_tool(getattr(self, name), name) for name in names]
        return self._marked

    def _instruction_file(self, name: str) -> Path | None:
        # Subclasses find the files of the class that they extend.
        own_classes = (c for c in type(self).__mro__ if issubclass(c, AITools) and c is not AITools)
        homes = (getattr(sys.modules.get(c.__module__), "__file__", None) for c in own_classes)
        folders = [Path(home).parent for home in homes if home]
        if settings.working_folder_trusted:
            folders.append(Path.cwd())
        directory = Path(self.instruction_set_directory).expanduser()
        if directory.is_absolute():
            folders = [directory]
        paths = (folder / directory / name for folder in folders)
        return next((path for path in paths if path.is_file()), None)


def implementation(tools: AITools, name: str) -> Callable[..., object] | None:
    """The method behind a declared name. What every `AITools` inherits is never one."""
    if name.startswith("_") or hasattr(AITools, name):
        return None
    method = getattr(tools, name, None) or getattr(tools, name.replace("-", "_"), None)
    return method if callable(method) and not inspect.isclass(method) else None


class FunctionTools(AITools):
    """Plain functions as a tool set."""

    ai_instructions = ""

    def __init__(
        self, /, *functions: Callable[..., object], **named: Callable[..., object]
    ) -> None:
        self._marked = [function_tool(function) for function in functions]
        self._marked += [function_tool(function, name) for name, function in named.items()]
        self.tool_instructions = [as_instruction(tool.spec) for tool in self._marked]
