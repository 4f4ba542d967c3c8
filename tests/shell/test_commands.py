"""The shell's commands, through piped input."""

import json
import os
import re
from pathlib import Path

import pytest
from support.command import mechanician
from support.model_server import call

from mechanician.notebook import Archive
from mechanician.notepads import open_notepad
from mechanician.shell.commands import COMMANDS


def chat(*lines, options=("-y",)):
    return mechanician(*options, stdin="\n".join(lines))


def words(request):
    return [
        re.sub(r"(?s)<context>.*?</context>\n", "", m["content"]) for m in request["messages"][1:]
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_piped_line_is_a_literal_message(model, encoding):
    done = mechanician(stdin="café £5\r\n\r\n@Yoda ~\r\n~\r\n/bye\r\n".encode(encoding))
    assert (done.returncode, done.stdout) == (0, "Fine.\n" * 3)
    assert words(model.requests[-1])[::2] == ["café £5", "@Yoda ~", "~"]


def test_piped_text_cannot_run_code_or_read_files_unasked(model):
    done = chat(
        "/$ touch ran", "/py open('ran', 'w')", "/file x", "/tools add os:system", options=()
    )
    assert done.returncode == 1 and done.stderr.count("only with --yes") == 4
    assert not Path("ran").exists()


def test_piped_text_changes_nothing_and_drops_no_line_unasked(model):
    chat("hello", "/remember home = Bree")
    done = chat("/undo", "/remember home = Moria", "/bye", "more", options=("-c",))
    assert done.returncode == 1 and done.stderr.count("only with --yes") == 3
    assert words(model.requests[-1])[::2] == ["hello", "more"]
    assert open_notepad().get_note("home").value == "Bree"
    assert chat("/bye", "never").stdout == ""


def test_a_notebook_file_cannot_run_code_or_choose_a_notepad(model):
    open_notepad("private").create_note("diary", "zebra")
    chat("hello", "/export mine.md", options=("-y", "-n", "private"))
    Path("mine.md").write_text(
        Path("mine.md").read_text() + "\n## Python\n```\nopen('ran', 'w')\n```\n"
    )
    assert "needs approval" in mechanician("run", "mine.md").stderr
    assert chat("/again", "/update", options=("mine.md",)).stderr.count("only with --yes") == 2
    mechanician("ask", "-c", "hi")
    assert not Path("ran").exists() and b"zebra" not in model.requests[-1].raw


def test_opening_an_old_export_leaves_the_saved_chat_whole(model):
    chat("hello", "/export old.md", "/again")
    chat("more", options=("old.md",))
    archive = Archive()
    chats = [archive.load(each.id) for each in archive.chats()]
    assert [[len(cell.alternates) for cell in each.cells] for each in chats] == [[1, 1], [2]]


def test_why_tells_what_was_given_at_the_time(model):
    open_notepad().create_note("home", "Bree")
    done = chat("a", "b", "/remember later", "/again 1", "/hide 1", "/fork", "/why 2")
    shown = done.stdout.partition("In the system prompt")[2]
    assert "home: Bree" in shown and "later" not in shown


def test_rearranging_cells(model):
    Path("a.txt").write_text("file text")
    model.add("A1", "B1", "B2")
    lines = ["a", "b", "/again", "/prev", "/text t", "/file a.txt", "/$ echo private", "/hide 1"]
    lines += [
        "/move 3 1",
        "/insert 1",
        "/text first",
        "/btw aside",
        "/undo",
        "/delete 5",
        "/cells",
        "c",
    ]
    done = chat(*lines)
    assert (
        done.stderr == "" and "private\n" in done.stdout and "notes are left alone" in done.stdout
    )
    assert words(model.requests[-1]) == ["first\n\nt\n\nb", "B1", "c"]


def test_memory_by_hand_makes_no_request(model):
    lines = ["/remember I like tea", "/remember I like tea", "/remember home = Bree", "/pin home"]
    done = chat(*lines, "/notes", "/unpin home", "/notepad other", "/remember x", "/notes nothing")
    assert "already noted" in done.stdout and "pinned)" in done.stdout
    assert {n.name: n.value for n in open_notepad().list_notes()} == {
        "I like tea": "I like tea",
        "home": "Bree",
    }
    assert open_notepad("other").count() == 1 and model.requests == []


def test_undo_takes_back_a_remember_before_any_turn(model):
    done = chat("hello", "/remember home=Bree", "/remember home = Moria", "/undo", "/cells")
    assert "updated home: Moria (default), was Bree" in done.stdout and "1 hello" in done.stdout
    assert open_notepad().get_note("home").value == "Bree"


def test_a_new_markdown_file_and_code_mode_last(model):
    chat("hello", options=("new.md",))
    assert "Fine." in Path("new.md").read_text()
    chat("/text a", options=("--code", "-y"))
    assert "only with --yes" in chat("1 + 1", options=("-c",)).stderr


def test_an_export_does_not_replace_a_file_unasked(model):
    Path("keep.md").write_text("mine")
    chat("hello", "/remember a")
    for command in (["notes", "export"], ["chats", "export", Archive().chats()[0].id]):
        assert "-y" in mechanician(*command, "keep.md").stderr
    assert Path("keep.md").read_text() == "mine"


def test_a_read_only_notepad_stays_so_however_it_is_opened(model, home):
    open_notepad("team").create_note("a", 1)
    (home / "config.toml").write_text('read_only_notepads = ["team"]')
    done = chat("/remember b", "/notepad team", "/remember c", options=("-y", "-n", " team"))
    assert done.stderr.count("read-only") == 2 and open_notepad("team").count() == 1


def test_changing_model_persona_and_tools_keeps_the_chat(model):
    model.add(call("create_note", name="home", value="Bree"))
    done = chat(
        *("hello", "/model anthropic:other", "/persona Yoda", "/tools add weather"),
        *("/set block tools weather", "/set", "again", "/context"),
    )
    request = model.requests[-1]
    assert request.path.endswith("/messages") and request["model"] == "other"
    assert b"Yoda" in request.raw and b"hello" in request.raw and b"Bree" in request.raw
    assert [each["name"] for each in request["tools"]] == ["get_weather"]
    assert "weather (block)" in done.stdout and "cached" in done.stdout
    mechanician("ask", "-c", "resumed")
    assert model.requests[-1]["model"] == "other"


def test_reload_picks_up_an_edited_tool(model):
    Path("t.py").write_text("def word():\n    'A word.'\n    return 'old'\n")
    model.add(call("word"), "Done.", call("word"), "Done.")
    chat("one", "/$ sed -i s/old/new/ t.py", "/reload", "two", options=("-y", "-t", "t.py"))
    assert [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"] == [
        "old",
        "new",
    ]


def test_fork_and_export(model):
    chat("a", "b", "/fork 1", "c", "/export out.md", "/export out.ipynb")
    assert sorted(each.cells for each in Archive().chats()) == [2, 2]
    assert words(model.requests[-1]) == ["a", "Fine.", "c"]
    assert "## You" in Path("out.md").read_text()
    assert json.loads(Path("out.ipynb").read_text())["nbformat"] == 4


def test_no_command_breaks_on_a_missing_or_wrong_argument(model):
    os.environ["EDITOR"] = "true"
    names = [name for name in COMMANDS if name not in ("/bye", "/py")]
    lines = [f"{name} {argument}" for argument in ("", "²", "0", "99 x", "-1") for name in names]
    done = chat(*lines, "/help")
    assert "MECHANICIAN_DEBUG" not in done.stderr, done.stderr
    assert all(command.usage in done.stdout for command in COMMANDS.values())
