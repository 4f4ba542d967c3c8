"""A model's draft of a function's types and descriptions, for a person to review."""

import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from mechanician import files
from mechanician.ambient import ambient
from mechanician.errors import InputError
from mechanician.fences import fenced
from mechanician.messages import JsonObject, ToolSpec
from mechanician.tools.base import TOOL_FILE, AITools, home_folders, instruction_paths
from mechanician.tools.declared import as_instruction, read_instructions
from mechanician.tools.functions import FunctionTool
from mechanician.tools.importing import is_users_file
from mechanician.tools.signatures import original

MAX_SOURCE_CHARACTERS = 6_000

_TYPES: dict[str, JsonObject] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean", "object")},
    "list of strings": {"type": "array", "items": {"type": "string"}},
    "list of numbers": {"type": "array", "items": {"type": "number"}},
    "list": {"type": "array", "items": {}},
    "any": {},
}


class Described(BaseModel):
    description: str = Field(description="What the argument means, in one short sentence.")


class Typed(Described):
    type: Literal[tuple(_TYPES)]  # type: ignore[valid-type]


def draft_instruction(tool: FunctionTool, extract: Callable[..., Any]) -> JsonObject:
    """The model fills in a form that has the signature's arguments, and no others."""
    schema = FunctionTool(tool.function, tool.name, None).spec.parameters
    properties = schema["properties"]
    fields: dict[str, Any] = {
        f"field{number}": (Typed if _is_untyped(tool, key) else Described, Field(alias=key))
        for number, key in enumerate(properties)
    }
    form = create_model(
        "FunctionDescription",
        description=(str, Field(description="What the function does, in one or two sentences.")),
        arguments=(create_model("Arguments", **fields), ...),
    )
    answer = extract(form, _prompt(tool)).model_dump(by_alias=True)
    for key, drafted in answer["arguments"].items():
        if "type" in drafted:
            properties[key] = dict(_TYPES[drafted["type"]])
        properties[key]["description"] = drafted["description"].strip()
    return as_instruction(ToolSpec(tool.name, answer["description"].strip(), schema))


def _is_untyped(tool: FunctionTool, key: str) -> bool:
    each = tool.parameters[key]
    return each.annotation is each.empty and each.kind is not each.VAR_POSITIONAL


def _prompt(tool: FunctionTool) -> str:
    try:
        source = inspect.getsource(original(tool.function))
    except (OSError, TypeError):  # written in C, or a callable object
        source = f"{tool.name}{inspect.signature(tool.function)}\n{inspect.getdoc(tool.function)}"
    return (
        f"{fenced(source[:MAX_SOURCE_CHARACTERS].rstrip(), 'python')}\n\n"
        f"Describe the Python function {tool.name}, and each of its arguments "
        f"({', '.join(tool.parameters) or 'it has none'}), for someone who will call it with JSON."
    )


def destination(owner: AITools) -> Path:
    """The file that loading will read: beside the user's own code, else in the working folder."""
    if owner.tool_instructions is not None:
        raise InputError(
            f"{type(owner).__name__} sets tool_instructions, so it would never read the file. "
            "Edit that attribute, or remove it."
        )
    folders = [*editable_folders(owner), Path.cwd()]
    paths = instruction_paths(owner, folders, owner.tool_instruction_file_name or TOOL_FILE)
    # A new file must not hide one that is in use.
    in_use = (path for path in paths if path.exists() and ambient().folder_trusted)
    return next(in_use, paths[0])


def editable_folders(owner: AITools) -> list[Path]:
    return [folder for folder in home_folders(owner) if is_users_file(f"{folder}{os.sep}")]


def saved_instructions(path: Path) -> list[JsonObject]:
    return read_instructions(path) if os.path.lexists(path) else []


def save_instruction(path: Path, instruction: JsonObject) -> None:
    """Add or update one entry. Its approval and examples, and the other entries, stay."""
    name, entries = instruction["function"]["name"], saved_instructions(path)
    earlier = [each for each in entries if each["function"]["name"] == name]
    for each in earlier:
        each.update(instruction)
    entries += [] if earlier else [instruction]
    files.write_text(path, json.dumps(entries, indent=2, ensure_ascii=False) + "\n")
