"""Tools whose schema comes from a function's signature and docstring."""

import functools
import inspect
import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, overload

from mechanician.connectors.portable import legal_name
from mechanician.errors import ToolError
from mechanician.messages import Json, JsonObject, ToolSpec
from mechanician.tools import signatures
from mechanician.tools.declared import Tool, parse_examples, validate

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Function = TypeVar("Function", bound=Callable[..., Any])
_MARK = "__mechanician_tool__"


@dataclass(frozen=True)
class _Options:
    read_only: bool = False
    confirm: bool = False
    examples: Json = ()
    timeout: float | None = None
    note: str | None = None


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    read_only: bool = ...,
    confirm: bool = ...,
    examples: Json = ...,
    timeout: float | None = ...,
    note: str | None = ...,
) -> Callable[[Function], Function]: ...
def tool(function: Function | None = None, /, **options: Any) -> Any:
    """Offer a method or function to the model.

    `read_only` says that it changes nothing, `confirm` asks the user before each call,
    `examples` pairs phrasings with arguments for small models, and `timeout` is in seconds.
    `note` says that it touches a note, and which of its arguments names that note.
    """

    def mark(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(mark(function.__func__))
        if inspect.ismethod(function) or inspect.isbuiltin(function):  # These take no attribute.
            function = functools.update_wrapper(functools.partial(function), function)
        setattr(function, _MARK, _Options(**options))
        return function

    return mark if function is None else mark(function)


def is_marked(member: object) -> bool:
    return isinstance(getattr(getattr(member, "__func__", member), _MARK, None), _Options)


def _options(function: Callable[..., Any], name: str) -> _Options:
    """A method without a mark of its own has that of the one it overrides."""
    lineage = type(getattr(function, "__self__", None)).__mro__
    marked = filter(is_marked, [function, *(getattr(each, name, None) for each in lineage)])
    return getattr(next(marked, None), _MARK, _Options())


def function_name(function: Callable[..., Any]) -> str:
    inner = function if hasattr(function, "__name__") else signatures.original(function)
    return str(getattr(inner, "__name__", type(inner).__name__))


def function_tool(
    function: Callable[..., Any], name: str | None = None, written: ToolSpec | None = None
) -> Tool:
    """`written` adds descriptions, and types for arguments that have no annotation."""
    return FunctionTool(function, name or function_name(function), written)


class FunctionTool(Tool):
    """Its `spec` is made on first use, because importing pydantic would delay the prompt."""

    def __init__(self, function: Callable[..., Any], name: str, written: ToolSpec | None) -> None:
        self.function = function
        self._name = legal_name(name)
        self._options = _options(function, name)
        self._examples = parse_examples(self._options.examples, name)
        self.written = written or ToolSpec(name, "", {})
        vars(self).update(run=self._run, timeout=self._options.timeout)  # `Tool` is frozen

    @property
    def name(self) -> str:
        return self._name

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return signatures.offered_parameters(self.function, self.name)

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema, written = self._model[1], self.written
        documented = {legal_name(p.arg_name.lstrip("\\*")): p.description for p in self._doc.params}
        for key, described in schema["properties"].items():
            described.update(self._written_types.get(key, {}))
            if text := _properties(written).get(key, {}).get("description") or documented.get(key):
                described["description"] = text
        return ToolSpec(
            self.name,
            written.description or (self._doc.description or "").strip(),
            schema,
            self._options.read_only or written.read_only,
            self._options.confirm or written.confirm,
            self._examples or written.examples,
            written.note if self._options.note is None else self._options.note,
        )

    @functools.cached_property
    def _doc(self) -> Any:
        from docstring_parser import parse

        is_partial = isinstance(self.function, functools.partial)
        source = signatures.original(self.function) if is_partial else self.function
        return parse(inspect.getdoc(source) or "")

    @functools.cached_property
    def _written_types(self) -> JsonObject:
        return {
            key: {word: value for word, value in described.items() if word != "default"}
            for key, described in _properties(self.written).items()
            if key in self.parameters
            and self.parameters[key].annotation is inspect.Parameter.empty
            and described.keys() - {"description", "default"}
        }

    @functools.cached_property
    def _model(self) -> tuple["type[BaseModel]", JsonObject]:
        documented = {each.arg_name: each.type_name for each in self._doc.params}
        typed = dict(self.parameters)
        for key, each in self.parameters.items():
            if each.annotation is each.empty:
                guess = signatures.guess_type(each, documented.get(each.name))
                typed[key] = each.replace(annotation=Any if key in self._written_types else guess)
        return signatures.arguments_model(self.name, typed)

    def _run(self, arguments: JsonObject) -> object:
        from pydantic import ValidationError
        from pydantic.fields import FieldInfo

        # Models often spell "leave it out" as null, which `limit: int = None` would refuse.
        unset = [key for key, each in self.parameters.items() if each.default is None]
        given = {k: v for k, v in arguments.items() if v is not None or k not in unset}
        if self._written_types:
            validate(given, {"properties": self._written_types})
        model = self._model[0]
        try:
            valid = model.model_validate_json(json.dumps(given))
        except ValidationError as error:
            raise ToolError(f"Invalid arguments: {validation_problems(error)}") from error
        values = {str(field.alias): getattr(valid, n) for n, field in model.model_fields.items()}
        result = self._call(
            {
                each.name: values[key]
                for key, each in self.parameters.items()
                if key in values and (key in given or isinstance(each.default, FieldInfo))
            }
        )
        return _gathered(result) if inspect.isasyncgen(result) else result

    def _call(self, values: dict[str, Any]) -> object:
        parameters = list(self.parameters.values())
        by_position = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL)
        if not any(each.kind in by_position and each.name in values for each in parameters):
            return self.function(**values)
        bound = inspect.Signature(parameters).bind_partial()
        bound.arguments.update(values)
        bound.apply_defaults()
        return self.function(*bound.args, **bound.kwargs)


async def _gathered(items: AsyncIterator[object]) -> list[object]:
    return [item async for item in items]


def _properties(spec: ToolSpec) -> JsonObject:
    return {k: v for k, v in spec.parameters.get("properties", {}).items() if isinstance(v, dict)}


def validation_problems(error: "ValidationError") -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()[:5]
    )
