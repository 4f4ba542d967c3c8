"""A user's tool files, written for one test."""

import json
import sys
import textwrap
from pathlib import Path

import pytest


def write(path, content):
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content, indent=1)
    path.write_text(text, "utf-8")
    return path


def entry(name, /, *required, **optional):
    """One entry of tool_instructions. Required arguments are strings."""
    properties = {each: {"type": "string"} for each in required} | optional
    parameters = {"type": "object", "properties": properties, "required": [*required]}
    function = {"name": name, "description": f"About {name}.", "parameters": parameters}
    return {"type": "function", "function": function}


def by_name(*tool_sets):
    return {tool.name: tool for each in tool_sets for tool in each.get_tools()}


@pytest.fixture(autouse=True)
def own_imports(tmp_path, monkeypatch):
    """Import this into a test module, so that its tests leave no module or path behind."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
