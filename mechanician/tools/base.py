"""`AITools`: a set of tools that carries its own instructions."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mechanician import files
from mechanician.ambient import ambient
from mechanician.connectors.portable import legal_name
from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import JsonObject, ToolSpec
from mechanician.notepads import NotepadStore
from mechanician.tools.declared import (
    Tool,
    as_instruction,
    declared_tool,
    parse_instruction,
    read_instructions,
)
from mechanician.tools.functions import function_name, function_tool, is_marked
from mechanician.tools.signatures import home_module

_DIRECTORY, _AI_FILE, TOOL_FILE = "./instructions", "ai_instructions.md", "tool_instructions.json"


class AITools:
    """Subclass this, then mark methods with `@tool` or declare them in `tool_instructions`."""

    ai_instructions: str | None = None
    tool_instructions: list[JsonObject] | None = None
    instruction_set_directory: str | Path | None = _DIRECTORY
    ai_instruction_file_name: str | None = _AI_FILE
    tool_instruction_file_name: str | None = TOOL_FILE

    tool_timeout: float = 120  # seconds for one call
    tool_spec = ""  # the `--tools` value that loads this set, if any
    starts_slowly = False  # `get_tools` waits for something, so it is put off until needed
    reads_outside = True  # its results may hold words that are not the user's
    touches_notes = False  # Each of its tools does, even one that declares no `note`.

    # A set that has `get_turn_context` or `on_withdraw` joins each turn. Its record of the turn
    # is saved under this key, which subclasses inherit. Set one if its class may be renamed.
    record_key = ""
    follows_notebook = False  # It has `on_withdraw`, so undoing an answer undoes its calls.

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        cls.follows_notebook = cls.on_withdraw is not AITools.on_withdraw
        if cls.follows_notebook or cls.get_turn_context is not AITools.get_turn_context:
            cls.record_key = cls.record_key or cls.__name__

    def get_ai_instructions(self) -> str:
        if self.ai_instructions is not None:
            return self.ai_instructions
        path = next(self._instruction_files(self.ai_instruction_file_name or _AI_FILE), None)
        return files.read_text(path) if path else ""

    def get_tool_instructions(self) -> list[JsonObject]:
        """Those written as JSON, then those of the marked methods."""
        written = self._written_instructions()
        specs = self._parsed(written)
        marked = self._function_tools(specs)
        names = {tool.name for tool in marked}
        others = [each for each, spec in zip(written, specs, strict=True) if spec.name not in names]
        return others + [as_instruction(tool.spec) for tool in marked]

    def get_tools(self) -> list[Tool]:
        """All that a model may call. Override this for tools that are not methods."""
        specs = self._parsed(declared_instructions(self))
        marked = self._function_tools(specs)
        if _overrides_instructions(self):  # Then it has the last word on what is declared.
            marked = [tool for tool in marked if any(spec.name == tool.name for spec in specs)]
        names = {tool.name for tool in marked}
        methods = ((s, implementation(self, s.name)) for s in specs if s.name not in names)
        return [declared_tool(spec, method) for spec, method in methods if method] + marked

    def approval_reason(self, name: str, arguments: JsonObject) -> str | None:
        """Why this one call should be put to the user first, if it should."""
        return None

    def note_approval_reason(self, spec: ToolSpec, arguments: JsonObject) -> str | None:
        """The same, asked only about a call that changes notes."""
        return None

    def get_open_notepads(self) -> Sequence[NotepadStore]:
        """The notepads that what is said in the chat belongs to."""
        return ()

    def get_turn_context(self, turn: Turn) -> TurnContext | None:
        """Notes to show the model with a message."""
        return None

    def on_withdraw(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        """Take back what an answer did. After a crash this may be called twice."""
        return []

    def on_restore(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        """Put back what `on_withdraw` took."""
        return []

    def owns_record(self, record: JsonObject) -> bool:
        """Whether this set should follow a change that another chat left unfinished."""
        return False

    def warm_up_tools(self) -> None:
        """Begin slow set-up. The shell calls this in a background thread."""

    def close_tools(self) -> None:
        """Release whatever the tools hold."""

    def _written_instructions(self) -> list[JsonObject]:
        if self.tool_instructions is not None:
            return self.tool_instructions
        path = next(self._instruction_files(self.tool_instruction_file_name or TOOL_FILE), None)
        return read_instructions(path) if path else []

    def _parsed(self, instructions: list[JsonObject]) -> list[ToolSpec]:
        specs = [parse_instruction(each, type(self).__name__) for each in instructions]
        return [replace(spec, name=legal_name(spec.name)) for spec in specs]

    def _function_tools(self, specs: list[ToolSpec]) -> list[Tool]:
        written = {spec.name: spec for spec in specs}
        return [function_tool(f, n, written.get(legal_name(n))) for n, f in self._tool_functions()]

    def _tool_functions(self) -> list[tuple[str, Callable[..., object]]]:
        members = (each for cls in reversed(type(self).__mro__) for each in vars(cls).items())
        methods = {name: getattr(self, name) for name, each in members if is_marked(each)}
        return [(name, method) for name, method in methods.items() if callable(method)]

    def _home_modules(self) -> list[object]:
        # Subclasses find the files of the class that they extend.
        classes = (c for c in type(self).__mro__ if issubclass(c, AITools) and c is not AITools)
        return [sys.modules.get(each.__module__) for each in classes]

    def _instruction_files(self, name: str) -> Iterator[Path]:
        folders = home_folders(self) + ([Path.cwd()] if ambient().folder_trusted else [])
        # A dangling link is there but broken, so it is reported and not passed over.
        return filter(os.path.lexists, instruction_paths(self, folders, name))


def declared_instructions(tools: AITools) -> list[JsonObject]:
    """`get_tool_instructions` without the cost of the schemas that signatures give."""
    if _overrides_instructions(tools):
        return tools.get_tool_instructions()
    return tools._written_instructions()


def _overrides_instructions(tools: AITools) -> bool:
    method = getattr(tools.get_tool_instructions, "__func__", None)
    return method is not AITools.get_tool_instructions


def home_folders(tools: AITools) -> list[Path]:
    homes = dict.fromkeys(getattr(each, "__file__", None) for each in tools._home_modules())
    return [Path(home).parent for home in homes if home]


def instruction_paths(tools: AITools, folders: list[Path], name: str) -> list[Path]:
    """Where an instruction file would be, seen from each of these folders."""
    directory = Path(tools.instruction_set_directory or _DIRECTORY).expanduser()
    bases = [Path()] if directory.is_absolute() else folders
    return list(dict.fromkeys(base / directory / name for base in bases))


def implementation(tools: AITools, name: str) -> Callable[..., object] | None:
    """The method behind a declared name. What every `AITools` inherits is never one."""
    attribute = name if hasattr(tools, name) else name.replace("-", "_")
    if attribute.startswith("_") or hasattr(AITools, attribute):
        return None
    method = getattr(tools, attribute, None)
    return method if callable(method) and not inspect.isclass(method) else None


class FunctionTools(AITools):
    """Plain functions as a tool set. A `tool_instructions.json` may describe them."""

    ai_instructions = ""

    def __init__(
        self, /, *functions: Callable[..., object], **named: Callable[..., object]
    ) -> None:
        if odd := [each for each in functions if not callable(each) or inspect.isclass(each)]:
            raise InputError(f"{odd[0]!r} is not a tool. Give a function or an AITools instance.")
        self._functions = [(function_name(each), each) for each in functions] + [*named.items()]

    def _written_instructions(self) -> list[JsonObject]:
        names = {legal_name(name) for name, _ in self._functions}
        paths = list(self._instruction_files(self.tool_instruction_file_name or TOOL_FILE))
        # The nearest file comes last, so that its entries win.
        entries = (each for path in reversed(paths) for each in read_instructions(path))
        return [each for each in entries if each["function"]["name"] in names]

    def _tool_functions(self) -> list[tuple[str, Callable[..., object]]]:
        return self._functions

    def _home_modules(self) -> list[object]:
        return [home_module(function) for _, function in self._functions]
