"""Tools whose schema comes from a function's signature and docstring."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, overload

from mechanician.errors import InputError, ToolError
from mechanician.messages import Json, JsonObject, ToolSpec
from mechanician.tools.declared import Tool, legal_name, parse_examples

if TYPE_CHECKING:
    from pydantic import ValidationError

Function = TypeVar("Function", bound=Callable[..., Any])
_MARK = "__mechanician_tool__"


@dataclass(frozen=True)
class _Options:
    read_only: bool = False
    confirm: bool = False
    examples: Json = ()
    timeout: float | None = None


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, read_only: bool = ..., confirm: bool = ..., examples: Json = ..., timeout: float | None = ...
) -> Callable[[Function], Function]: ...
def tool(function: Function | None = None, /, **options: Any) -> Any:
    """Offer a method or function to the model.

    `read_only` says that it changes nothing, `confirm` asks the user before each call,
    `examples` pairs phrasings with arguments for small models, and `timeout` is in seconds.
    """

    def mark(function: Function) -> Function:
        setattr(function, _MARK, _Options(**options))
        return function

    return mark if function is None else mark(function)


def is_marked(member: object) -> bool:
    return isinstance(getattr(getattr(member, "__func__", member), _MARK, None), _Options)


def function_tool(function: Callable[..., Any], name: str | None = None) -> Tool:
    from docstring_parser import parse
    from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model

    name = name or getattr(function, "__name__", type(function).__name__)
    options: _Options = getattr(function, _MARK, _Options())
    doc = parse(inspect.getdoc(function) or "")
    parameters = _parameters(function, name)
    # Numbered fields, because an argument may have a name that pydantic reserves.
    fields: dict[str, Any] = {
        f"field{number}": (
            Any if each.annotation is each.empty else each.annotation,
            Field(... if each.default is each.empty else each.default, alias=each.name),
        )
        for number, each in enumerate(parameters)
    }
    try:
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = _schema(model)
    except PydanticUserError as error:
        raise InputError(
            f"An argument of {name} has a type that JSON cannot carry. Use plain types, "
            f"dataclasses or pydantic models. ({error.message.split('. ')[0]})"
        ) from error
    for described in doc.params:
        if described.description and described.arg_name in schema["properties"]:
            schema["properties"][described.arg_name]["description"] = described.description

    def run(arguments: JsonObject) -> object:
        try:
            valid = model.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments: {validation_problems(error)}") from error
        values = {each.name: getattr(valid, f"field{n}") for n, each in enumerate(parameters)}
        positional = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return function(*positional, **{k: v for k, v in values.items() if k in arguments})

    examples = parse_examples(options.examples, name)
    description = (doc.description or "").strip()
    spec = ToolSpec(
        legal_name(name), description, schema, options.read_only, options.confirm, examples
    )
    return Tool(spec, run, options.timeout)


def validation_problems(error: "ValidationError") -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()[:5]
    )


def _parameters(function: Callable[..., Any], name: str) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, ValueError) as error:
        raise InputError(
            f"Cannot read the signature of {name}: {error}. "
            "Import its types at the top of its module, or wrap it in a function of your own."
        ) from error
    return [
        each
        for each in signature.parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _schema(model: Any) -> JsonObject:
    from pydantic.json_schema import GenerateJsonSchema

    class Untitled(GenerateJsonSchema):
        """Titles only repeat the names, and cost tokens in every request."""

        ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

        def field_title_should_be_set(self, schema: Any) -> bool:
            return False

    schema: JsonObject = model.model_json_schema(schema_generator=Untitled)
    del schema["title"]
    return schema
