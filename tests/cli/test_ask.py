import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import COMMAND, mechanician
from support.model_server import Failure, Step, call

from mechanician.notepads import open_notepad


def test_only_the_answer_is_on_stdout(model):
    Path("noisy.py").write_text(
        "print('loading')\ndef noisy():\n    'Print.'\n    print('noise')\n"
    )
    model.add(Step(calls=[call("create_note", name="a", value=1), call("noisy")]), "**Done.**")
    done = mechanician("-t", "noisy.py", "ask", "-n", "mine", "go")
    assert (done.returncode, done.stdout) == (0, "**Done.**\n")
    assert "✎ noted a: 1 (mine)" in done.stderr and "noise" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_piped_input_is_attached_and_has_no_notation(model, encoding):
    mechanician("ask", "!Proofread", stdin="“café” @Yoda\r\n".encode(encoding))
    system, message = model.requests[0]["messages"]
    assert "“café” @Yoda\n" in message["content"] and "Yoda" not in system["content"]
    assert "!Proofread" not in message["content"]


def test_a_silent_pipe_is_mentioned(model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "ask", "hi"], **pipes) as process:
        assert b"Waiting for piped input" in process.stderr.readline()
        assert process.communicate()[0] == b"Fine.\n"


def test_a_closed_pipe_is_no_error(model):
    model.add(Step("line\n" * 300, delay=0.002))
    done = subprocess.run(f"{COMMAND} ask hi </dev/null | head -1", shell=True, capture_output=True)
    assert (done.stdout, done.stderr) == (b"line\n", b"")


@pytest.mark.parametrize(
    "step", [Step("Half", ending="length"), Step("Half", ending="none"), Failure(401)]
)
def test_anything_but_a_whole_answer_exits_non_zero(model, step):
    model.add(step)
    done = mechanician("ask", "hi")
    assert done.returncode == 1 and done.stderr
    assert done.stdout == ("Half\n" if isinstance(step, Step) else "")


def test_json_events_and_approval_without_a_terminal(model):
    open_notepad().create_note("a", 1)
    model.add(call("delete_notepad"), "No.", call("delete_notepad"), "Yes.")
    refused, approved = (
        [
            json.loads(line)
            for line in mechanician("ask", "--json", *flags, "wipe").stdout.splitlines()
        ]
        for flags in ([], ["--yes"])
    )
    assert "--yes" in refused[2]["result"]["content"]
    kinds = ["started", "tool_started", "tool_finished", "receipt", "text_delta", "finished"]
    assert [event["type"] for event in approved] == kinds
    assert open_notepad().count() == 0


def test_a_schema_an_image_and_a_continued_chat(model):
    Path("schema.json").write_text('{"type": "object", "required": ["word"]}')
    Path("dot.PNG").write_bytes(b"\x89PNG\r\n\x1a\n")
    mechanician("ask", "-n", "mine", "--file", "dot.PNG", "first")
    model.add("{}", '{"word": "tea"}')
    done = mechanician("ask", "-n", "mine", "-c", "--schema", "schema.json", "second")
    assert json.loads(done.stdout) == {"word": "tea"}
    assert b"data:image/png;base64," in model.requests[-1].raw
    assert b"'word' is a required property" in model.requests[-1].raw


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "The message is empty"),
        (["-p", "Yodda", "hi"], "Did you mean Yoda?"),
        (["-t", "wether", "hi"], "No tools are called"),
        (["-m", "gpt", "hi"], "Unknown model"),
        (["--resume", "zzz", "hi"], "No chat has the id"),
        (["--file", "missing.txt", "hi"], "Cannot read missing.txt"),
        (["--file", sys.executable, "hi"], "is not text"),
    ],
)
def test_mistakes_are_named(model, arguments, cause):
    done = mechanician("ask", *arguments)
    assert done.returncode == 1 and cause in done.stderr and model.requests == []


def test_incognito_covers_a_tool_sets_own_notepad(model, home):
    Path("diary.py").write_text(
        "from mechanician.notepads import open_notepad\n"
        "def write():\n    'Write.'\n    open_notepad('diary').create_note('a', 1)\n"
    )
    model.add(call("write"))
    assert "failed" in mechanician("ask", "--incognito", "-t", "diary.py", "go").stderr
    assert not home.exists()


def test_the_prompt_appears_without_any_heavy_import(model):
    heavy = "{'openai', 'pydantic', 'rich', 'chardet', 'jsonschema', 'numpy', 'ruamel', 'pygments'}"
    script = f"""
import sys
from mechanician.cli import main
import mechanician.shell.prompt
sys.argv[1:] = ['-t', 'weather']
try:
    main()
finally:
    print({heavy} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert done.stdout == "set()\n"
