"""Mistakes in a tool set that would otherwise show only in the middle of a chat."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mechanician.connectors.portable import LEGAL_ARGUMENT, legal_name
from mechanician.errors import InputError
from mechanician.messages import ToolSpec
from mechanician.tools.base import AITools, declared_instructions, implementation
from mechanician.tools.declared import (
    Tool,
    parse_instruction,
    schema_fault,
    schema_problems,
    takes_one_dict,
)
from mechanician.tools.functions import FunctionTool


@dataclass(frozen=True)
class Finding:
    tool: str
    text: str
    is_error: bool = True  # otherwise advice


def check_tools(tool_sets: list[AITools]) -> list[Finding]:
    """Check sets that are loaded together, and so may share an instruction file."""
    tools = [(owner, tool) for owner in tool_sets for tool in owner.get_tools()]
    names = Counter(tool.name for _, tool in tools)
    findings = [
        Finding(name, "two tools have this name. Rename one.") for name in names if names[name] > 1
    ]
    if not names:
        findings.append(Finding("", "there are no tools. Mark a method with @tool."))
    for owner, tool in tools:
        try:
            findings += _tool_findings(owner, tool)
        except InputError as error:
            findings.append(Finding(tool.name, str(error)))
    for owner in tool_sets:
        owner.get_ai_instructions()
        findings += _entry_findings(owner, set(names))
    return list(dict.fromkeys(findings))


def _entry_findings(owner: AITools, offered: set[str]) -> Iterator[Finding]:
    names = [parse_instruction(each, "").name for each in declared_instructions(owner)]
    # A file that describes none of the tools on offer is probably meant for other code.
    is_own = owner.tool_instructions is not None or bool(offered.intersection(names))
    for name in names:
        if name != legal_name(name):
            yield Finding(name, f"providers refuse this name. Write {legal_name(name)}.")
        if legal_name(name) not in offered and not _is_a_neighbours(owner, name):
            yield Finding(name, "it has a schema but no method. Write one, or remove it.", is_own)


def _is_a_neighbours(owner: AITools, name: str) -> bool:
    """Whether it belongs to another class, or a function, of the same module."""
    module = sys.modules.get(type(owner).__module__)
    members = vars(module).values() if module else ()
    classes = [each for each in members if inspect.isclass(each) and issubclass(each, AITools)]
    own = not name.startswith("_") and not hasattr(AITools, name)
    return own and any(inspect.isroutine(getattr(each, name, None)) for each in [module, *classes])


def _tool_findings(owner: AITools, tool: Tool) -> list[Finding]:
    spec = tool.spec
    if fault := schema_fault(spec.parameters):
        return [Finding(tool.name, f"its parameters are not valid JSON Schema {fault}.")]
    errors = list(_schema_errors(spec))
    if isinstance(tool, FunctionTool):
        errors += [
            f"its instructions describe {name}, which it does not take. Remove that."
            for name in tool.written.parameters.get("properties", {})
            if name not in spec.parameters["properties"]
        ]
    elif method := implementation(owner, tool.name):
        errors += _argument_errors(spec, method)
    advice = [Finding(tool.name, text, is_error=False) for text in _advice(spec)]
    return [Finding(tool.name, text) for text in errors] + advice


def _schema_errors(spec: ToolSpec) -> Iterator[str]:
    schema = spec.parameters
    properties = schema.get("properties", {})
    if schema.get("type") != "object":
        yield 'providers refuse parameters without "type": "object". Add it.'
    for word in sorted(schema.keys() & {"oneOf", "anyOf", "allOf"}):
        yield f"some providers refuse {word} at the top of parameters. Move it into a property."
    for name in properties:
        if not LEGAL_ARGUMENT.fullmatch(name):
            yield f"some providers refuse the argument name {name!r}. Write {legal_name(name)}."
    for name in schema.get("required", []):
        if name not in properties:
            yield f"{name} is required but is not among the properties. Add it there."
    for example in spec.examples:
        if problems := schema_problems(example["arguments"], schema):
            yield f"the example {example['prompt']!r} does not fit the schema: {problems}."


def _argument_errors(spec: ToolSpec, method: Callable[..., object]) -> Iterator[str]:
    if takes_one_dict(spec, method):
        return
    properties = spec.parameters.get("properties", {})
    parameters = inspect.signature(method).parameters.values()
    by_keyword = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        for name in sorted(properties.keys() - by_keyword):
            yield f"the schema offers {name}, which the method does not take. Add or rename it."
    for each in parameters:
        if each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.name not in properties:
            yield f"the method needs {each.name}, which the schema lacks. Add or rename it."
        elif each.name not in spec.parameters.get("required", []):
            yield f"the method needs {each.name}. Make it required, or give it a default."


def _advice(spec: ToolSpec) -> Iterator[str]:
    if not spec.description.strip():
        yield "a model cannot tell what it is for. Add a docstring or a description."
    untyped = [
        name
        for name, described in spec.parameters.get("properties", {}).items()
        if not isinstance(described, dict) or described.keys() <= {"description", "default"}
    ]
    if untyped:
        yield f"no type for {', '.join(untyped)}. Annotate, or run: mechanician tools describe"
