"""The shell on a pseudo-terminal, against a model on a socket."""

import os
from pathlib import Path

import pytest
from support.command import mechanician
from support.model_server import Failure, Step, call
from support.terminal import Terminal

from mechanician.notebook import Archive, Status
from mechanician.notepads import open_notepad


def said(model, index=-1):
    """The user's words in a request's last message."""
    return model.requests[index].last["content"].split("</context>\n")[-1]


def saved_cells():
    archive = Archive()
    return archive.load(archive.chats()[0].id).cells


def test_a_note_lasts_from_one_run_to_the_next(model):
    model.add(call("create_note", name="home", value="Hobbiton"), "Noted.")
    with Terminal("-t", "weather", "--notepad", "mine") as terminal:
        assert "openai:test-model · notepad mine (0 notes)" in terminal.text
        assert "✎ noted home: Hobbiton (mine)" in terminal.enter("I live in Hobbiton")
        assert terminal.leave() == 0
    model.add(call("get_weather", location="Hobbiton", date="2027-01-02"), "Rain.")
    model.add(call("delete_note", note_name="home"), "Gone.", "I'll remember that.")
    with Terminal("-t", "weather", "--notepad", "mine") as terminal:
        assert '· get_weather location="Hobbiton"' in terminal.enter("will it rain?")
        assert "Hobbiton" in model.requests[-1]["messages"][0]["content"]
        assert "Bearing on this answer   home: Hobbiton" in terminal.enter("/why")
        assert "✎ deleted home" in terminal.enter("forget where I live")
        assert "/remember" in terminal.enter("I like ale")
    assert open_notepad("mine").count() == 0


def test_ctrl_c_keeps_the_partial_answer_and_the_shell(model):
    model.add(Step("one two three four five six seven eight ", ending="stall"))
    with Terminal() as terminal:
        terminal.type("count\r")
        terminal.wait_for("eight")
        terminal.type("\x03")
        terminal.wait_for("[interrupted]")
        terminal.wait_for_prompt()
        assert model.hung_up.wait(20)
        assert terminal.enter("go on") == "Fine."
    assert "eight" in model.requests[-1]["messages"][-2]["content"]
    assert saved_cells()[0].current.status is Status.INTERRUPTED


def test_ctrl_c_or_a_kill_during_a_tool_leaves_a_valid_chat_with_its_tools(model):
    Path("slow.py").write_text("import time\ndef dawdle():\n    'Wait.'\n    time.sleep(99)\n")
    model.add(call("dawdle"), call("dawdle"))
    with Terminal("-t", "slow.py") as terminal:
        terminal.type("first\r")
        terminal.wait_for(" dawdle")
        terminal.type("\x03")
        terminal.wait_for("[interrupted]")
        terminal.wait_for_prompt()
        terminal.type("second\r")
        terminal.wait_until(lambda: terminal.text.count(" dawdle") == 2, "the second call")
        terminal.kill()
    with Terminal("--continue") as terminal:
        assert "2> second" in terminal.text
        assert terminal.enter("third") == "Fine."
    results = [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]
    assert ["Interrupted" in each for each in results] == [True, True]
    assert model.requests[-1]["tools"][-1]["function"]["name"] == "dawdle"
    Path("slow.py").unlink()
    with Terminal("--continue") as terminal:
        assert "Going on without the tools" in terminal.text


def test_pasted_text_is_one_literal_message_even_from_history(model):
    with Terminal() as terminal:
        for text in [
            "a\n\nb",
            "npm i @acme/x @Yoda #Emojified",
            "/$ touch ran",
            "~",
            "' side",
            "\\/bye",
        ]:
            terminal.paste(text)
            terminal.enter()
            assert said(model) == text
            terminal.type("\x1b[A")
            terminal.enter()
            assert said(model) == text
        terminal.type("@Yoda ")
        terminal.paste("about #Emojified")
        assert terminal.enter().startswith("Yoda")
        assert said(model) == "about #Emojified"
        for text in ["'Tis late", "~/notes", "#include", "@property", "/etc/hosts is broken"]:
            terminal.enter(text)
            assert said(model) == text
        terminal.enter("one\\\rtwo\x1b\rthree")
        assert said(model) == "one\ntwo\nthree"
    assert len(model.requests) == 19 and not Path("ran").exists()


def test_each_line_of_a_long_reply_is_in_the_scrollback_once(model):
    lines = [f"line {number}." for number in range(200)]
    text = "\n".join([*lines[:100], "```python", *lines[100:], "```"])
    model.add(Step(text, delay=0.002))
    with Terminal(rows=20, columns=30) as terminal:
        terminal.enter("go")
        assert [line for line in terminal.lines if line.startswith("line ")] == lines


def test_control_sequences_are_shown_harmlessly_and_no_color_is_kept(model):
    hostile = "\x1b]52;c;AAAA\x07\x1b[2J[/bold]"
    open_notepad().create_note(hostile, hostile)
    model.add(Step(f"**{hostile}**", calls=[call("get_note", note_name=hostile)]))
    os.environ["NO_COLOR"] = "1"
    with Terminal() as terminal:
        assert "[/bold]" in terminal.enter("go")
        for command in ("/notes", "/why", "/cells", "/context full"):
            assert "[/bold]" in terminal.enter(command)
    assert not any(
        code in terminal.raw for code in (b"\x1b]52", b"\x1b[2J", b"\x1b[32m", b"\x1b[2m")
    )


def test_a_server_fault_is_one_line_and_the_message_survives(model):
    model.add(*[Failure(500, headers={"Retry-After": "0"})] * 4, Step("Half", ending="drop"))
    with Terminal(columns=200) as terminal:
        assert "HTTP 500" in terminal.enter("precious")
        assert sum("HTTP 500" in line for line in terminal.lines) == 1
        assert "[incomplete" in terminal.enter("/again")
        assert terminal.enter("/again") == "2/2 Fine."
    assert said(model) == "precious"


def test_approval_cannot_be_given_by_keys_typed_earlier(model):
    open_notepad().create_note("a", 1)
    model.add(Step("Wiping them now.", calls=[call("delete_notepad")], delay=0.2), "No.")
    model.add(call("delete_notepad"))
    with Terminal() as terminal:
        terminal.type("wipe\r")
        terminal.wait_for("Wiping")
        terminal.type("y\r")
        terminal.wait_for("[N] no:")
        assert "declined" in terminal.enter("n")
        terminal.type("wipe\r")
        terminal.wait_until(lambda: " ".join(terminal.lines).count("[N] no:") == 2, "the question")
        assert "wiped: 1 note" in terminal.enter("y")
        assert "restored a: 1" in terminal.enter("/undo")


def test_completion_history_and_keys(model):
    open_notepad().create_note("home town", "Bree")
    with Terminal() as terminal:
        terminal.type("/pin ho")
        terminal.wait_for("/pin ho")
        terminal.type("\t")
        terminal.wait_for("/pin home town")
        assert "pinned home town" in terminal.enter()
        terminal.type("@Yo")
        terminal.wait_for("@Yoda")
        terminal.type("\x03")
        terminal.wait_for_prompt()
        assert "Did you mean /notes?" in terminal.enter("/notse")
        terminal.enter("a memorable question")
        terminal.enter("/again")
        terminal.type("\x1bp")
        terminal.wait_for("1/2")
    with Terminal() as terminal:
        terminal.type("\x12memorable")
        terminal.wait_for("a memorable question")


def test_incognito_reads_and_writes_nothing(model, home):
    with open_notepad() as store:
        store.create_note("home", "Bree")
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    with Terminal("--incognito") as terminal:
        terminal.enter("hello")
        assert "No notepad is open" in terminal.enter("/remember x")
        terminal.leave()
    assert b"Bree" not in model.requests[0].raw and "tools" not in model.requests[0]
    assert before == {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def test_editing_a_question_an_answer_and_with_a_mistake(model):
    def edit(command, script):
        Path("edit.sed").write_text(script)
        return terminal.enter(command)

    os.environ.update(EDITOR="sed -i -f edit.sed", TMPDIR=str(Path.cwd()))
    for place in ("Bree", "Moria"):
        model.add(call("create_note", name="home", value=place), f"{place} it is.")
    with Terminal() as terminal:
        terminal.enter("I live in Bree")
        shown = edit("/edit 1", "s/^I live in Bree/I live in Moria/")
        assert "removed home: Bree" in shown and "noted home: Moria" in shown
        terminal.enter("Second")
        assert "Stale now: 2" in edit("/edit", "s/^Moria it is/A dark place/")
        assert open_notepad().get_note("home").value == "Moria"
        terminal.enter("/update")
        assert model.requests[-1]["messages"][-2]["content"] == "A dark place."

        Path("edit.sed").write_text("s/^Second/Third/; 1i ---\\ntemperature: hot\\n---")
        terminal.type("/edit\r")
        terminal.wait_for("Edit again?")
        assert "Your edit is kept" in terminal.enter("n")
        edit("/edit", "1,3d")
        assert "restored home: Bree" in terminal.enter("/prev 1")
    assert saved_cells()[1].current.text == "Third"
    assert not list(Path().glob("mechanician-*"))


def test_code_mode(model):
    model.add("Try:\n```python\nprint(double(21))\n```")
    with Terminal("--code") as terminal:
        terminal.enter("def double(x):\rreturn 2 * x\r")
        assert terminal.enter("double(2)") == "4"
        assert "42" not in terminal.enter("' how do I get the answer?")
        assert terminal.enter("/run") == "42"
        terminal.enter("'' unrelated")
        terminal.leave()
    assert b"double(2)\\n```\\nOutput:\\n```\\n4" in model.requests[0].raw
    assert len(model.requests[1]["messages"]) == 2


def test_improve_compares_two_wordings_and_changes_nothing_else(model):
    open_notepad().create_note("style", "short pls")
    model.add(
        '{"wording": "Answer in one sentence.", "question": "What is tea?"}', "Long.", "Brief."
    )
    with Terminal("-t", "weather") as terminal:
        terminal.type("/improve style\r")
        terminal.wait_for("type another:")
        terminal.type("\r")
        terminal.wait_for("Keep which?")
        assert any(line.split() == ["Long.", "Brief."] for line in terminal.lines)
        assert "updated style: Answer in one sentence." in terminal.enter("n")
    old, new = model.requests[1:]
    assert b"short pls" in old.raw and b"short pls" not in new.raw and b"one sentence" in new.raw
    assert [each["function"]["name"] for each in new["tools"]] == ["get_weather"]


def test_forget_leaves_no_trace_in_any_file_or_in_the_history(model, home):
    model.add(call("create_note", name="locker", value="zq81-vault"), "Saved.")
    with Terminal() as terminal:
        terminal.enter("my locker code is zq81-vault")
        terminal.enter("/text zq81-vault again")
        terminal.type("/forget locker\r")
        terminal.wait_for("[y/N]")
        assert "forgot locker" in terminal.enter("y")
        assert not any(b"zq81" in p.read_bytes() for p in home.rglob("*") if p.is_file())
        terminal.raw = b""
        terminal.type("\x1b[A")
        terminal.enter(" again")
        assert b"zq81" not in terminal.raw + model.requests[-1].raw


def test_an_open_shell_takes_on_what_is_done_to_its_chat_elsewhere(model):
    model.add(call("create_note", name="locker", value="zq81-vault"), "Saved.")
    with Terminal() as terminal:
        terminal.enter("my locker code is zq81-vault")
        mechanician("notes", "forget", "locker", "-y")
        mechanician("ask", "-c", "from a script")
        assert "changed elsewhere" in terminal.enter("next")
        assert b"zq81" not in model.requests[-1].raw and b"a script" in model.requests[-1].raw
        assert terminal.enter("more") == "Fine."
        mechanician("chats", "delete", Archive().chats()[0].id, "-y")
        assert "deleted elsewhere" in terminal.enter("last")
    assert [cell.current.text for cell in saved_cells()] == ["last"]


def test_a_markdown_notebook_opens_and_is_written_back(model):
    Path("trip.md").write_text("Where to?\n")
    with Terminal("trip.md") as terminal:
        assert "[unanswered]" in terminal.text
        terminal.enter("/update")
        terminal.enter("And then?")
    assert Path("trip.md").read_text().count("Fine.") == 2


def test_the_chat_picker_resumes_a_chat_with_its_notepad(model):
    with Terminal("-n", "work") as terminal:
        terminal.enter("about ponies")
        terminal.enter("/new")
        terminal.enter("/notepad home")
        terminal.enter("about mushrooms")
        terminal.type("/chats\r")
        terminal.wait_for("Open which?")
        shown = terminal.enter("2")
        assert "notepad work" in shown
        terminal.wait_for("1> about ponies")


@pytest.mark.parametrize(
    ("keys", "sent"),
    [
        ("hellp\x7fo\r", "hello"),
        ("lost\x03hi\r", "hi"),
        ("\x1b[200~/bye\rnow\x1b[201~\r", "/bye\nnow"),
    ],
)
def test_keys_that_are_typed_while_the_editor_loads_count_as_usual(model, keys, sent):
    with Terminal(wait=False) as terminal:
        terminal.wait_until(lambda: b"> " in terminal.raw, "the first prompt")
        terminal.type(keys)
        terminal.wait_for("Fine.")
        assert "^" not in terminal.text
    assert [each.last["content"].partition("</context>\n")[2] for each in model.requests] == [sent]
