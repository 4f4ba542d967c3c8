"""Answers that must be JSON of a given shape."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mechanician.errors import InputError
from mechanician.fences import code_blocks
from mechanician.messages import JsonObject
from mechanician.tools.declared import schema_fault, schema_problems
from mechanician.tools.functions import validation_problems

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class Shape:
    schema: JsonObject
    adapter: "TypeAdapter[Any] | None" = None

    @classmethod
    def of(cls, model: Any) -> "Shape":
        """From a JSON Schema, or from any type that pydantic can validate."""
        if not isinstance(model, dict):
            from pydantic import TypeAdapter

            adapter: TypeAdapter[Any] = TypeAdapter(model)
            return cls(adapter.json_schema(), adapter)
        if fault := schema_fault(model):
            raise InputError(f"The schema is not valid {fault}. Fix it there.")
        return cls(model)

    def parse(self, text: str) -> Any:
        """The validated value. Raises a ValueError that says what is wrong."""
        if self.adapter is None:
            value = json.loads(text, parse_constant=_refuse)
            if problems := schema_problems(value, self.schema):
                raise ValueError(problems)
            return value
        from pydantic import ValidationError

        try:
            return self.adapter.validate_json(text)
        except ValidationError as error:
            raise ValueError(validation_problems(error)) from error


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def json_in(reply: str) -> str:
    """The reply without the code fence that models like to add."""
    block = next(code_blocks(reply), None)
    return (block.code if block and block.closed else reply).strip()
