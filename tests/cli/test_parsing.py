"""What typer would do differently if it were left to itself."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support.command import mechanician
from support.terminal import Terminal

from mechanician.cli.root import COMMANDS, load
from mechanician.notepads import open_notepad

NOT_UTF8 = os.fsdecode(b"caf\xe9")


def modules_loaded_by(line):
    script = (
        "import sys\nfrom mechanician.cli import main\n"
        "try:\n    main()\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", script, *line.split()]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize(
    "line", ["-h", "notes -h", "-n a notes list", "notes set a b", "notes search a b", "chats list"]
)
def test_help_text_and_defaults_need_no_slow_library(line):
    assert not modules_loaded_by(line) & {"pydantic", "rich", "click"}


def test_help_lists_the_commands_without_loading_them():
    assert not modules_loaded_by("--help") & {f"mechanician.cli.{name}" for name in COMMANDS}
    listed = " ".join(mechanician("--help").stdout.split())
    assert all(f"{name} {summary}" in listed for name, summary in COMMANDS.items())
    assert all(load(name).help for name in COMMANDS)


def test_version():
    assert mechanician("--version").stdout == f"mechanician, version {version('mechanician')}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["notes"], "Commands:"),
        (["notez"], "Did you mean 'notes'"),
        (["what is this"], "write: mechanician ask 'QUESTION'"),
        (["notes", "set", "a"], "Usage: mechanician notes set [OPTIONS] NAME VALUE"),
        (["notes", "search"], "Missing argument 'WORDS'"),
        (["notes", "search", "a", "--limit", "0"], "Invalid value for '--limit'"),
        (["notes", "export", "--format", NOT_UTF8], "is not one of 'jsonl'"),
        (["notes", "import", "."], "is a directory"),
    ],
)
def test_a_mistake_in_usage_exits_with_2(arguments, message):
    done = mechanician(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_arguments_need_not_be_utf8(model):
    assert mechanician("notes", "set", "-n", NOT_UTF8, NOT_UTF8, NOT_UTF8).returncode == 0
    with open_notepad("caf\ufffd") as store:
        assert store.get_note("caf\ufffd")
    assert mechanician("ask", NOT_UTF8).stdout == "Fine.\n"
    if sys.platform == "linux":  # Other file systems refuse such a name.
        assert mechanician("notes", "export", "-n", NOT_UTF8, NOT_UTF8).returncode == 0
        assert Path(NOT_UTF8).exists()


@pytest.mark.parametrize("key", ["\x03", "\x04"], ids=["Ctrl-C", "Ctrl-D"])
def test_leaving_a_question_exits_with_130_on_a_new_line(key):
    with Terminal("notes", "delete", "--all", wait=False) as terminal:
        terminal.wait_for("[y/N]")
        terminal.type(key)
        terminal.wait_until(lambda: not terminal.read(), "the end")
        assert terminal.child.wait() == 130
        assert terminal.screen.cursor.x == 0
