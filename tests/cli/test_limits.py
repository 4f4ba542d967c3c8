"""Input that is too large, too deep or endless is refused in one clear line."""

import json
from itertools import repeat
from pathlib import Path

import pytest
from support.command import mechanician
from support.model_server import Raw, Step, call

from mechanician import TAGAI, files
from mechanician.cli.terminal import in_effect
from mechanician.connectors import ScriptedConnector
from mechanician.errors import IncompleteAnswerError, InputError, ModelError
from mechanician.notebook.attachments import read_attachment
from mechanician.notepads import open_notepad
from mechanician.settings import load_settings
from mechanician.tagai.loop import MAX_CALLS_IN_REPLY, MAX_REPLY_CHARACTERS
from mechanician.tagai.structured import json_in


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_an_endless_reply_is_stopped_and_its_start_is_kept(model, field):
    model.add(Raw(repeat({"choices": [{"delta": {field: "word " * 2000}}]})))
    with TAGAI() as ai, pytest.raises(IncompleteAnswerError) as raised:
        ai.submit_prompt("Go on and on.")
    assert len(raised.value.text) == MAX_REPLY_CHARACTERS * (field == "content")


def test_a_flood_of_calls_runs_none(model):
    calls = [call("create_note", name=f"n{n}", value=n) for n in range(MAX_CALLS_IN_REPLY + 1)]
    model.add(Step(calls=calls))
    done = mechanician("ask", "Note it all.")
    assert done.returncode == 1 and "so none ran" in done.stderr
    assert open_notepad("default").count() == 0


def test_a_piped_line_that_is_too_long_is_not_split_into_messages(model):
    done = mechanician(stdin=b"a" * files.MAX_FILE_BYTES + b"/remember this\n")
    assert done.returncode == 1 and "over 20 MB" in done.stderr
    assert not model.requests and open_notepad("default").count() == 0


BACKTRACKING = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "items": {"$ref": "#"},
    "pattern": "^(a+)+$",
}


@pytest.mark.parametrize(
    ("schema", "answer", "error", "words"),
    [
        (json.loads('{"not":' * 400 + "{}" + "}" * 400), "1", InputError, "nested too deeply"),
        ({"$schema": 5}, "1", InputError, "not of type 'string'"),
        ({"$ref": "other.json"}, "1", InputError, "'other.json' leads nowhere"),
        ({"type": "number"}, "NaN", ModelError, "NaN is not JSON"),
        (BACKTRACKING, f'["{"a" * 99}!"]', ModelError, "does not match"),
        ({"pattern": "^(?!a)"}, '"a"', ModelError, "does not match"),
    ],
    ids=["deep", "dialect", "reference", "nan", "backtracking", "look-ahead"],
)
def test_a_hard_schema_is_explained(schema, answer, error, words):
    with pytest.raises(error, match=words):
        TAGAI(ScriptedConnector([answer] * 3)).extract(schema, "Anything.")


def test_a_pattern_may_match_anywhere():
    assert TAGAI(ScriptedConnector(['"a12"'])).extract({"pattern": r"\d\d"}, "Go.") == "a12"


def test_fences_that_never_close_are_read_once():
    assert json_in("Here:\n```json\n[1]\n``` \nDone.") == "[1]"
    assert json_in("```a\n" * 200_000).startswith("```a")


DOUBLING = "A0=xx\n" + "".join(f"A{n + 1}=${{A{n}}}${{A{n}}}\n" for n in range(24))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".env", f"MECHANICIAN_X=1\n{DOUBLING}", "line 20: the values pass"),
        (".env", "MECHANICIAN_X=1\n'a=b'=1", "cannot set 'a=b'"),
        ("mechanician.toml", "a." * 2000 + "a = 1", "line 1: over 200 dots"),
        ("mechanician.toml", "temperature = " + "9" * 5000, "not valid TOML"),
    ],
    ids=["doubling", "name", "dots", "digits"],
)
def test_hard_settings_are_explained(name, text, words):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=words):
        in_effect(load_settings(lambda project: True))


def test_a_number_too_long_for_python_is_explained():
    Path("big.json").write_text("9" * 5000)
    with pytest.raises(InputError, match="too many digits"):
        files.read_json(Path("big.json"))


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_file_is_read_without_a_warning(data, caplog):
    assert files.decode(data, "empty.txt") == "" and not caplog.records


def test_an_image_is_known_by_its_bytes():
    Path("photo.png").write_bytes(b"\xff\xd8\xff\xe0")
    assert read_attachment("photo.png").image.media_type == "image/jpeg"
    Path("photo.png").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="not a PNG"):
        read_attachment("photo.png")
