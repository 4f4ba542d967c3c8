import json
from pathlib import Path

import pytest
from support.tool_files import by_name, entry, own_imports, write  # noqa: F401
from typer.testing import CliRunner

from mechanician import connectors
from mechanician.ambient import Ambient
from mechanician.cli.root import app
from mechanician.connectors.scripted import ScriptedConnector
from mechanician.errors import ToolError
from mechanician.tools.loading import load_tools

SHORTEN = {
    "description": "Shorten a text.",
    "required": ["placeholder"],
    "read_only": True,
    "arguments": {
        "text": {"type": "string", "description": "The text."},
        "width": {"type": "integer", "description": "The longest result."},
        "placeholder": {"type": "string", "description": "Made up."},
    },
}
PAD = {
    "description": "Pad.",
    "arguments": {
        "size": {"type": "string", "description": "How wide."},
        "fill": {"type": "list of strings", "description": "With what."},
    },
}


@pytest.fixture
def describe(monkeypatch):
    def run(answer, *arguments):
        model = ScriptedConnector([json.dumps(answer)] * 3)
        monkeypatch.setattr(connectors, "connect", lambda spec: model)
        result = CliRunner().invoke(app, ["tools", "describe", *arguments])
        result.requests = model.requests
        return result

    return run


def test_the_signature_decides_and_the_reviewed_file_is_used(describe):
    result = describe(SHORTEN, "textwrap:shorten")
    assert "def shorten(text, width" in result.requests[0].messages[0].text
    path = Path("instructions/tool_instructions.json")
    [written] = json.loads(path.read_text())
    assert written.keys() == {"type", "function"}
    assert written["function"]["parameters"]["required"] == ["text", "width"]
    assert written["function"]["parameters"]["properties"] == {
        "text": {"type": "string", "description": "The text."},
        "width": {"type": "integer", "description": "The longest result."},
    }

    assert "mechanician trust" in result.stdout
    with Ambient(folder_trusted=False).applied():
        assert "Collapse" in by_name(*load_tools("textwrap:shorten"))["shorten"].spec.description
    written["function"]["description"] = "Reviewed."
    written["function"]["parameters"]["properties"]["width"]["minimum"] = 5
    written["function"]["parameters"]["properties"]["placeholder"] = {"type": "string"}
    written["function"]["parameters"]["required"] = []
    write(path, [written])
    shorten = by_name(*load_tools("textwrap:shorten"))["shorten"]
    assert shorten.spec.description == "Reviewed."
    assert shorten.spec.parameters["required"] == [*shorten.spec.parameters["properties"]]
    assert shorten.run({"text": "one two three", "width": 9}) == "one [...]"
    with pytest.raises(ToolError, match="width: 2 is less than the minimum"):
        shorten.run({"text": "one", "width": 2})


def test_own_code_is_described_beside_it_and_annotations_win(describe, tmp_path):
    code = write(tmp_path / "far/t.py", "def pad(size: int, fill=None): return size")
    assert "trust" not in describe(PAD, f"{code}:pad").stdout
    assert by_name(*load_tools(str(code)))["pad"].spec.parameters == {
        "type": "object",
        "properties": {
            "size": {"type": "integer", "description": "How wide."},
            "fill": {
                "type": "array",
                "items": {"type": "string"},
                "default": None,
                "description": "With what.",
            },
        },
        "required": ["size"],
        "additionalProperties": False,
    }


def test_nothing_is_replaced_without_consent(describe):
    earlier = [entry("shorten") | {"confirm": True}, entry("other")]
    path = write("instructions/tool_instructions.json", earlier)
    refused = describe(SHORTEN, "textwrap:shorten")
    assert "Add -y" in str(refused.exception) and not refused.requests
    assert describe({"description": "No arguments."}, "textwrap:shorten", "-y").exception
    assert json.loads(path.read_text()) == earlier

    assert describe(SHORTEN, "textwrap:shorten", "-y").exit_code == 0
    shorten, other = json.loads(path.read_text())
    assert (shorten["function"]["description"], shorten["confirm"]) == ("Shorten a text.", True)
    assert other == earlier[1]


def test_a_broken_file_is_left_alone(describe):
    path = write("instructions/tool_instructions.json", "[oops")
    assert "line 1" in str(describe(SHORTEN, "textwrap:shorten", "-y").exception)
    assert path.read_text() == "[oops"
