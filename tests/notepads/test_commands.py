import json
import shlex
import subprocess
import sys

import pytest
from support.command import COMMAND, mechanician
from support.store_contract import files_holding, values
from typer.testing import CliRunner

from mechanician.cli.root import app
from mechanician.errors import InputError, StoreError
from mechanician.notepads import Source, open_notepad


def run(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def store():
    with open_notepad() as store:
        store.create_note("home", "Hobbiton")
        store.create_note("pet", "Bill", Source("model", "chat7", "a"))
        yield store


@pytest.fixture
def editor(tmp_path, monkeypatch):
    def editor(script):
        (tmp_path / "editor.sh").write_text(script)
        monkeypatch.setenv("EDITOR", f"sh {tmp_path / 'editor.sh'}")

    return editor


def replacing(*rules):
    options = " ".join(f"-e {shlex.quote(rule)}" for rule in rules)
    return f'text=$(sed {options} "$1"); printf "%s\\n" "$text" > "$1"\n'


def test_set_show_list_search_and_delete():
    assert run("notes list --json") == "[]\n"
    assert run("notes set age 33") == "noted age: 33 (default)\n"
    run("""notes set --parse tasks '{"pack": false}'""")
    run("notes pin age")
    assert run("notes list") == 'age (pinned): 33\ntasks: {"pack": false}\n'
    assert [note["value"] for note in json.loads(run("notes list --json"))] == [
        "33",
        {"pack": False},
    ]
    assert run("notes show age") == "33\n"
    assert run("notes search pack") == 'tasks: {"pack": false}\n'
    assert json.loads(run("notes delete age --json"))[0]["action"] == "deleted"
    for command in ("show", "delete", "pin", "unpin"):
        with pytest.raises(InputError, match="has no note 'age'"):
            run(f"notes {command} age")


def test_the_settings_choose_the_notepad_and_protect_others(home):
    run("notes -n team set a 1")
    (home / "config.toml").write_text('notepads = ["me", "team"]\nread_only_notepads = ["team"]')
    assert run("notes set b 2") == "noted b: 2 (me)\n"
    assert run("notes list -n team") == run("-n team notes list") == "a: 1\n"
    assert "Give -n once" in CliRunner().invoke(app, "-n me notes list -n team").output
    for line in ("notes set -n team a 2", "notes edit -n team", "notepads delete team -y"):
        with pytest.raises(StoreError, match="read-only"):
            run(line)


def test_history_says_who_and_where_and_undo_takes_its_ids(store):
    pet, home = run("notes history").splitlines()
    assert pet.endswith("set pet: Bill  (model in chat chat7)")
    assert run(f"notes undo --id {home.split()[0]}") == "removed home: Hobbiton (default)\n"
    assert run("notes history home").endswith("(user, undone)\n")
    assert json.loads(run("notes history pet --json"))[0]["source"]["chat_id"] == "chat7"


def test_what_is_drastic_needs_consent(store):
    for line in ("notes delete --all", "notes forget home", "notepads delete default"):
        with pytest.raises(InputError, match="Add -y"):
            run(line)
    assert run("notes delete --all -y") == "wiped: 2 notes (default)\n"
    run("notes undo")
    assert store.count() == 2


def test_forget_leaves_no_trace(store, home):
    assert "forgot home" in run("notes forget home -y")
    assert files_holding(home, "Hobbiton") == []


def test_notes_cannot_drive_the_terminal(store):
    store.create_note("a\x1b[2J", "\x1b]52;c;eA==\x07\x9b")
    for line in ("list", "history", "show a\x1b[2J", "list --json", "undo"):
        assert not set(run(f"notes {line}")) & set("\x1b\x07\x9b")


def test_edit_applies_the_difference_as_one_change(store, editor):
    editor(replacing("s/^## home/## home (pinned)/", "s/^## pet/## pony/"))
    assert run("notes edit").splitlines() == [
        "pinned home (default)",
        "deleted pet: Bill (default)",
        "noted pony: Bill (default)",
    ]
    assert not list(store.edits_directory.iterdir())
    store.undo()
    assert values(store) == {"home": "Hobbiton", "pet": "Bill"}


def test_edit_leaves_what_changed_meanwhile(store, editor, tmp_path):
    store.create_note("tea", "green")
    (tmp_path / "other.json").write_text('{"home": "Bree", "tea": "black", "new": 1}')
    meanwhile = f"{COMMAND} notes import {tmp_path / 'other.json'}\n"
    editor(meanwhile + replacing("s/Hobbiton/Crickhollow/", "s/Bill/Fatty/"))
    with pytest.raises(InputError, match="changed meanwhile"):
        run("notes edit")
    assert values(store) == {"home": "Bree", "pet": "Fatty", "tea": "black", "new": 1}
    assert files_holding(store.edits_directory, "Crickhollow")


def test_a_mistaken_edit_is_kept_and_can_be_finished(store, editor):
    editor(replacing("s/Hobbiton/Bree/", "s/^Bill/```json/"))
    with pytest.raises(InputError, match="line 11: close this code block"):
        run("notes edit")
    assert values(store) == {"home": "Hobbiton", "pet": "Bill"}
    [kept] = store.edits_directory.glob("*.md")
    with pytest.raises(InputError, match="not a kept edit of the notepad 'other'"):
        run(f"notes edit -n other {kept}")
    store.create_note("new", 1)
    editor(replacing("s/^```json/Bill/"))
    assert run(f"notes edit {kept}").startswith("updated home: Bree (default), was ")
    assert (store.count(), kept.exists()) == (3, False)


def test_export_pipes_into_import(store, tmp_path):
    done = mechanician("notes", "import", "-", "-n", "other", stdin=run("notes export"))
    assert done.stdout == "noted home: Hobbiton (other)\nnoted pet: Bill (other)\n"
    run(f"notes export {tmp_path / 'out.json'}")
    assert json.loads((tmp_path / "out.json").read_text()) == values(store)
    with pytest.raises(InputError, match="no notepad 'typo'"):
        run(f"notes export {tmp_path / 'out.json'} -n typo")


def test_notepads_are_copied_described_listed_and_deleted(store):
    assert "2 notes with history to 'Work'; verified" in run("notepads copy default Work")
    run("notepads describe Work 'The office'")
    (store.directory / "broken.sqlite").write_bytes(b"junk" * 99)
    work, broken, default = run("notepads list").splitlines()
    assert (work, default) == ("Work     2 notes  The office", "default  2 notes")
    assert "is damaged" in broken
    with pytest.raises(InputError, match="same notepad"):
        run("notepads copy Work --to file")
    run("notepads delete Work -y")
    assert [row["name"] for row in json.loads(run("notepads list --json"))] == ["broken", "default"]


def test_reading_notes_imports_nothing_heavy(store):
    arguments = [sys.executable, "-X", "importtime", COMMAND, "notes", "list"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"rich", "pydantic", "numpy", "chardet", "importlib.metadata", "asyncio"}


@pytest.mark.parametrize(
    ("editor", "message"),
    [
        ("false", r"false: Editing failed\. Check the EDITOR variable"),
        ("no-such-editor", "no-such-editor: Editing failed: .*No such file.* Check the EDITOR"),
        ("'unclosed", "Editing failed: No closing quotation. Check the EDITOR"),
    ],
)
def test_an_editor_that_fails_is_named_and_visual_comes_first(store, monkeypatch, editor, message):
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.setenv("VISUAL", editor)
    with pytest.raises(InputError, match=message):
        run("notes edit")
