"""What a function takes, as parameters, as a pydantic model and as a JSON Schema."""

import collections.abc
import functools
import inspect
import json
import os
import sys
import typing
from collections.abc import Callable, Mapping
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from mechanician.connectors.portable import legal_name
from mechanician.errors import InputError
from mechanician.messages import JsonObject

if TYPE_CHECKING:
    from pydantic import BaseModel

# Modules often import these only under `if TYPE_CHECKING:`.
_COMMON_NAMES = vars(typing) | vars(collections.abc) | {"Path": Path}
_PLAIN_TYPES = {kind.__name__: kind for kind in (str, int, float, bool, list, dict)}


def original(function: Callable[..., Any]) -> Any:
    """The function inside any decorators and partials."""
    function = inspect.unwrap(function)
    return original(function.func) if isinstance(function, functools.partial) else function


def home_module(function: Callable[..., Any]) -> Any:
    return sys.modules.get(getattr(original(function), "__module__", ""))


def offered_parameters(function: Callable[..., Any], name: str) -> dict[str, Parameter]:
    """Those that a model may give, by the name that it uses, with their annotations resolved."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} has no signature that Python can read. Wrap it in a function of your own."
        ) from error
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    return {
        legal_name(each.name): _resolved(each, function, name)
        for each in signature.parameters.values()
        if each.kind is not each.VAR_KEYWORD and each.name not in fixed
    }


def _resolved(parameter: Parameter, function: Callable[..., Any], name: str) -> Parameter:
    if parameter.annotation is parameter.empty or isinstance(parameter.annotation, type):
        return parameter
    inner = original(function)
    scope = getattr(inner, "__globals__", None) or getattr(home_module(inner), "__dict__", {})
    owner = getattr(function, "__self__", None)
    lineage = (owner if isinstance(owner, type) else type(owner)).__mro__
    nested = [{n: v for n, v in vars(each).items() if isinstance(v, type)} for each in lineage]
    names = collections.ChainMap(*nested, scope, _COMMON_NAMES)
    holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
    try:
        hints = typing.get_type_hints(holder, {}, names, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise InputError(
            f"Cannot read the type of {parameter.name} in {name}: {error}. "
            "Import or define it at the top of its module."
        ) from error
    return parameter.replace(annotation=hints["it"])


def guess_type(parameter: Parameter, documented: str | None) -> Any:
    """For a parameter with no annotation: the docstring's type, or else the default's."""
    from pydantic import WithJsonSchema

    if documented in _PLAIN_TYPES:
        return _PLAIN_TYPES[documented]
    if type(parameter.default) is int:  # `scale=1` does not rule out 1.5
        return Annotated[int | float, WithJsonSchema({"type": "number"})]
    return type(parameter.default) if type(parameter.default) in (str, float, bool) else Any


def arguments_model(
    name: str, parameters: Mapping[str, Parameter]
) -> tuple["type[BaseModel]", JsonObject]:
    """A model and its schema. They leave out optional arguments that JSON cannot carry."""
    from pydantic import PydanticUserError

    try:
        return _model(name, parameters)
    except PydanticUserError:
        return _model(name, {k: p for k, p in parameters.items() if _is_carried(name, k, p)})


def _is_carried(name: str, key: str, parameter: Parameter) -> bool:
    from pydantic import PydanticUserError

    try:
        _model(name, {key: parameter})
    except PydanticUserError as error:
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise InputError(
                f"JSON cannot carry the argument {key} of {name} ({error.message.split('. ')[0]}). "
                "Use plain types, dataclasses or pydantic models."
            ) from error
        return False
    return True


def _model(name: str, parameters: Mapping[str, Parameter]) -> tuple["type[BaseModel]", JsonObject]:
    from pydantic import ConfigDict, create_model

    # Numbered fields, because an argument may have a name that pydantic reserves.
    fields: dict[str, Any] = {f"field{n}": _field(*it) for n, it in enumerate(parameters.items())}
    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    schema = model.model_json_schema(schema_generator=_schema_generator())
    del schema["title"]
    for described in schema["properties"].values():
        if _is_unsendable(described.get("default")):
            del described["default"]
    return model, schema


def _field(key: str, parameter: Parameter) -> tuple[Any, Any]:
    from pydantic import Field

    kind, default = parameter.annotation, parameter.default
    if parameter.kind is parameter.VAR_POSITIONAL:
        kind, default = list[kind], []  # type: ignore[valid-type]
    named = Annotated[kind, Field(alias=key)]  # type: ignore[valid-type]
    return named, ... if default is parameter.empty else default


def _is_unsendable(default: object) -> bool:
    """`key=os.environ["KEY"]` must not reach a provider, and `math.inf` is not JSON."""
    try:
        json.dumps(default, allow_nan=False)
    except ValueError:
        return True
    return isinstance(default, str) and len(default) >= 8 and default in os.environ.values()


@functools.cache
def _schema_generator() -> Any:
    from pydantic.json_schema import GenerateJsonSchema

    class Untitled(GenerateJsonSchema):
        """Titles only repeat the names, and cost tokens in every request."""

        ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

        def field_title_should_be_set(self, schema: Any) -> bool:
            return False

    return Untitled
