"""A callable tool, and tools declared in JSON."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mechanician import files
from mechanician.errors import InputError, ToolError
from mechanician.messages import Json, JsonObject, ToolSpec
from mechanician.tools.patterns import Patterns

_BEFORE_ENTRY = re.compile(r"[\[,]\s*")


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[JsonObject], object]  # validates the arguments; may return an awaitable
    timeout: float | None = None  # seconds; None for its tool set's

    @property
    def name(self) -> str:
        """Always cheap, whereas a function's `spec` is worked out on first use."""
        return self.spec.name


def read_instructions(path: Path) -> list[JsonObject]:
    """A `tool_instructions.json`, with every entry checked."""
    instructions = files.read_json(path)
    if not isinstance(instructions, list):
        raise InputError(f"{path}, line 1: the file must hold a list of tools. Put [ ] around it.")
    for index, instruction in enumerate(instructions):
        try:
            parse_instruction(instruction, path)
        except InputError:
            parse_instruction(instruction, f"{path}, line {_line_of_entry(path, index)}")
    return instructions


def _line_of_entry(path: Path, index: int) -> int:
    text = files.read_text(path)
    start = end = 0
    for _ in range(index + 1):
        start = _BEFORE_ENTRY.search(text, end).end()  # type: ignore[union-attr]
        end = json.JSONDecoder().raw_decode(text, start)[1]
    return text.count("\n", 0, start) + 1


def parse_instruction(instruction: Json, source: object) -> ToolSpec:
    """One entry of `tool_instructions`."""
    match instruction:
        case {"function": {"name": str(name)} as function}:
            parameters = function.get("parameters") or {"type": "object", "properties": {}}
            examples = instruction.get("examples", [])
        case _:
            raise InputError(
                f'{source}: each tool must look like {{"type": "function", "function": '
                f'{{"name": ..., "description": ..., "parameters": ...}}}}.'
            )
    if not (
        isinstance(parameters, dict)
        and isinstance(parameters.get("properties", {}), dict)
        and isinstance(parameters.get("required", []), list | tuple)
    ):
        raise InputError(
            f'{source}: write the parameters of {name} as {{"type": "object", '
            f'"properties": {{...}}, "required": [...]}}.'
        )
    return ToolSpec(
        name,
        str(function.get("description") or ""),
        parameters,
        read_only=instruction.get("read_only") is True,
        # A misplaced "confirm" must not let a tool run unasked.
        confirm=bool(instruction.get("confirm") or function.get("confirm")),
        examples=parse_examples(examples, f"{source}: {name}"),
        note=str(instruction["note"]) if instruction.get("note") else None,
    )


def parse_examples(examples: Json, source: str) -> tuple[JsonObject, ...]:
    """Examples as a list of objects, or as a mapping from phrasing to arguments."""
    if isinstance(examples, dict):
        examples = [{"prompt": key, "arguments": value} for key, value in examples.items()]
    if not isinstance(examples, list | tuple) or not all(map(_is_example, examples)):
        raise InputError(
            f'{source}: write examples as [{{"prompt": "...", "arguments": {{...}}}}].'
        )
    return tuple({"arguments": {}} | example for example in examples)


def _is_example(example: Json) -> bool:
    return (
        isinstance(example, dict)
        and isinstance(example.get("prompt"), str)
        and isinstance(example.get("arguments", {}), dict)
    )


def as_instruction(spec: ToolSpec) -> JsonObject:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    extras = {"read_only": spec.read_only, "confirm": spec.confirm, "examples": [*spec.examples]}
    given = {k: v for k, v in extras.items() if v} | (
        {} if spec.note is None else {"note": spec.note}
    )
    return {"type": "function", "function": function} | given


def declared_tool(spec: ToolSpec, method: Callable[..., object]) -> Tool:
    def run(arguments: JsonObject) -> object:
        validate(arguments, spec.parameters)
        if takes_one_dict(spec, method):
            return method(arguments)
        # A method may take more than its schema offers; the model gets only what is offered.
        offered = spec.parameters.get("properties", {})
        unknown = [name for name in arguments if name not in offered]
        if unknown and not spec.parameters.get("additionalProperties"):
            raise ToolError(
                f"Invalid arguments: unknown {', '.join(unknown)}. "
                f"It takes: {', '.join(offered) or 'none'}."
            )
        return method(**arguments)

    return Tool(spec, run)


def takes_one_dict(spec: ToolSpec, method: Callable[..., object]) -> bool:
    match list(inspect.signature(method).parameters.values()):
        case [only] if only.kind not in (only.VAR_KEYWORD, only.KEYWORD_ONLY):
            return only.name not in spec.parameters.get("properties", {})
    return False


def validate(arguments: JsonObject, schema: JsonObject) -> None:
    if problems := schema_problems(arguments, schema):
        raise ToolError(f"Invalid arguments: {problems}")


def schema_problems(value: Json, schema: JsonObject) -> str:
    """The first few ways in which a value breaks a JSON Schema; empty if it fits."""
    from itertools import islice

    from referencing.exceptions import Unresolvable

    try:
        validator = Patterns(value).validator(_dialect(schema), schema)
        return "; ".join(
            f"{'.'.join(map(str, error.path))}: {error.message[:300]}".removeprefix(": ")
            for error in islice(validator.iter_errors(value), 5)
        )
    except TimeoutError as error:
        return str(error)
    except Unresolvable as error:
        raise InputError(
            f"The schema's $ref to {error.ref!r} leads nowhere. Define it in the same schema."
        ) from error


def schema_fault(schema: JsonObject) -> str:
    """Where and why this is not a JSON Schema; empty if it is one."""
    from jsonschema import SchemaError

    try:
        _dialect(schema).check_schema(schema)
    except SchemaError as error:
        return f"at {error.json_path}: {error.message[:300]}"
    except RecursionError:
        return "at $: it is nested too deeply"
    return ""


def _dialect(schema: JsonObject) -> Any:
    from jsonschema import Draft202012Validator, validators

    named = isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema if named else {}, Draft202012Validator)
