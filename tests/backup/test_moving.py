"""The commands, as a user has them."""

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from support.arango_server import PASSWORD, ArangoServer
from support.backups import contents, notes, run, write
from support.command import mechanician
from support.model_server import call
from support.terminal import Terminal

from mechanician.backup import file
from mechanician.backup.saving import save
from mechanician.errors import InputError
from mechanician.notebook import Archive
from mechanician.notepads import open_notepad


def unpacked(path):
    with zipfile.ZipFile(path) as backup:
        return {name: backup.read(name) for name in backup.namelist()}


def repack(path, changes):
    members = unpacked(path) | changes
    with zipfile.ZipFile(path, "w") as backup:
        for name, data in members.items():
            if data is not None:
                backup.writestr(name, data)


def with_manifest(path, **changes):
    return {file.MANIFEST: json.dumps(json.loads(unpacked(path)[file.MANIFEST]) | changes)}


def test_a_new_machine_goes_on_where_the_old_one_stopped(model, home, move):
    model.add(call("create_note", name="home", value="Hobbiton"), "Noted.")
    run("ask", "I live in Hobbiton, by the mill")
    model.add(call("create_note", name="home", value="Bree"), "Noted.")
    (home / "prompts").mkdir()
    (home / "prompts" / "Bard.md").write_text("Sing.")
    (home / "config.toml").write_text("# Mine\ntemperature = 0.5\n")
    (home / "trusted.json").write_text('{"version": 1, "folders": {}}')
    with Terminal() as terminal:
        terminal.enter("I moved to Bree")
        assert "1 notepad (1 note), 2 chats (2 cells), 1 prompt" in run("backup", "b.zip")
    history = run("notes", "history")
    assert Path("b.zip").stat().st_mode & 0o777 == 0o600

    new = move("elsewhere")
    assert "Restored 2 chats" in run("restore", "b.zip")
    assert {path.stat().st_mode & 0o077 for path in new.rglob("*")} == {0}
    assert not (new / "trusted.json").exists()
    assert (new / "config.toml").read_text() == "# Mine\ntemperature = 0.5\n"
    assert "Sing." in run("prompts", "show", "Bard")
    assert run("notes", "history") == history
    before = contents(new)
    assert run("restore", "b.zip") == "Nothing changed.\n"
    assert contents(new) == before

    model.add(call("search_chats", query="mill"), "Found.")
    with Terminal("-c") as terminal:
        terminal.type("\x1b[A")
        terminal.wait_for("> I moved to Bree")
        terminal.type("\x15")
        assert "restored home: Hobbiton" in terminal.enter("/undo")
        terminal.enter("Where was it?")
        assert "by the mill" in model.requests[-1].last["content"]


def test_a_notepad_without_notes_keeps_its_chats(model, move):
    run("ask", "Remember the mill")
    run("backup", "b.zip")
    move("elsewhere")
    run("ask", "-n", "other", "Hello")
    run("restore", "b.zip")
    run("ask", "-c", "And then?")
    assert "Remember the mill" in json.dumps(model.requests[-1]["messages"])


def test_a_merge_asks_and_says_how_to_take_the_backups_value(move):
    write(home="Bree", pony="Bill")
    run("backup", "b.zip")
    new = move("elsewhere")
    write(home="Rivendell", sword="Sting")
    before = contents(new)
    refused = mechanician("restore", "b.zip")
    assert refused.returncode == 1 and "Add -y" in refused.stderr and "home" in refused.stderr
    assert contents(new) == before
    said = run("restore", "b.zip", "-y")
    assert notes() == {"home": "Rivendell", "sword": "Sting", "pony": "Bill"}
    assert "Bree" in run("notes", "history", "home")
    run(*re.search("home: mechanician (.*)", said)[1].split())
    assert run("restore", "b.zip") == "Nothing changed.\n"
    assert notes()["home"] == "Bree"


def test_differing_prompts_and_settings_are_both_kept(home, move):
    for folder, word, warmth in ((home, "Sing.", 1), (move("elsewhere"), "Hum.", 2)):
        (folder / "prompts").mkdir(parents=True)
        (folder / "prompts" / ("Bard.md" if folder == home else "bard.md")).write_text(word)
        (folder / "config.toml").write_text(f"temperature = {warmth}\n")
    move("home")
    run("backup", "b.zip")
    new = move("elsewhere")
    shutil.copytree(new, move("asked"))
    with Terminal("restore", "b.zip", wait=False, columns=200) as terminal:
        for question, answer in (("config.toml differs", "y"), ("Bard", "n"), ("Merge it", "y")):
            terminal.wait_for(question)
            terminal.type(f"{answer}\r")
        terminal.wait_for("Kept your prompts/Bard.md")
    assert (move("asked") / "config.toml").read_text() == "temperature = 1\n"
    assert (move("asked") / "config-before-restore.toml").read_text() == "temperature = 2\n"

    move("elsewhere")
    assert mechanician("restore", "b.zip").returncode == 1
    run("restore", "b.zip", "-y")
    assert (new / "config.toml").read_text() == "temperature = 2\n"
    assert (new / "config-from-backup.toml").read_text() == "temperature = 1\n"
    assert "Hum." in run("prompts", "show", "bard")
    assert "Sing." in run("prompts", "show", "bard-from-backup")
    assert run("restore", "b.zip") == "Nothing changed.\n"


def test_keys_and_forgotten_text_stay_out(home, move):
    write(code="mellon-4711", pony="Bill")
    with open_notepad() as store:
        store.forget("code")
    config = '[mcpServers.a]\ncommand = "a"\nenv = { API_KEY = "hunter22" }\n'
    (home / "config.toml").write_text(config)
    assert "config.toml: mcpServers.a.env.API_KEY" in run("backup", "b.zip")
    assert not re.search(b"hunter22|mellon", b"".join(unpacked("b.zip").values()))
    assert run("restore", "b.zip") == "Nothing changed.\n"
    assert (home / "config.toml").read_text() == config
    move("elsewhere")
    assert "Put your keys back" in run("restore", "b.zip")


def test_a_file_is_replaced_only_with_consent_and_by_a_whole_backup(home):
    write(pony="Bill")
    Path("b.zip").write_text("mine")
    assert "Add -y" in mechanician("backup", "b.zip").stderr
    assert "own files" in mechanician("backup", home / "notepads" / "default.sqlite", "-y").stderr
    assert "Cannot write" in mechanician("backup", "nowhere/b.zip").stderr
    (home / "notepads" / "broken.sqlite").write_text("junk" * 99)
    assert "damaged" in mechanician("backup", "b.zip", "-y").stderr
    assert contents(Path()) == {Path("b.zip"): b"mine"}


def test_a_backup_starts_over_if_something_is_erased_meanwhile(monkeypatch):
    write(code="mellon-4711")
    Archive().note_erasure(["earlier"])

    def forget_once(*_):
        with open_notepad() as store:
            if store.forget("code"):
                Archive().note_erasure(["default"])

    monkeypatch.setattr("mechanician.backup.saving._save_prompts", forget_once)
    save(Path("b.zip"))
    assert b"mellon" not in b"".join(unpacked("b.zip").values())


def flip_a_byte(path):
    repack(path, {})
    path.write_bytes(path.read_bytes().replace(b"Bill", b"Bull"))


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "not a Mechanician backup": lambda path: repack(path, {file.MANIFEST: None}),
    "Cannot read": Path.unlink,
    "newer": lambda path: repack(path, with_manifest(path, formats={"backup": 2})),
    "CRC": flip_a_byte,
    "damaged (chats.jsonl": lambda path: repack(path, {file.CHATS: '{"id": 1}\n'}),
    "damaged (inputs.jsonl": lambda path: repack(path, {file.INPUTS: None}),
    "damaged (notepads": lambda path: repack(path, {"notepads/1.json": "[" * 10**5}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_file_changes_nothing(message, move):
    write(pony="Bill")
    save(Path("b.zip"))
    DAMAGE[message](Path("b.zip"))
    new = move("elsewhere")
    done = mechanician("restore", "b.zip", "-y")
    assert done.returncode == 1 and message in done.stderr
    assert not new.exists()


def test_only_known_members_are_read(tmp_path, move):
    save(Path("b.zip"))
    strays = dict.fromkeys(["prompts/../../stray.md", "trusted.json", "../stray"], "x")
    repack("b.zip", strays | with_manifest("b.zip", members=list(strays)))
    new = move("elsewhere")
    assert run("restore", "b.zip") == "Nothing changed.\n"
    assert not [*tmp_path.rglob("stray*"), *new.glob("trusted.json")]


def test_the_limits_hold_both_ways(monkeypatch):
    write(long="lembas " * 1000)
    save(Path("b.zip"))
    monkeypatch.setattr(file, "MAX_OTHER_BYTES", 5000)
    for attempt in (file.BackupReader, save):
        with pytest.raises(InputError, match="limits"):
            attempt(Path("b.zip"))


def test_a_damaged_notepad_can_be_moved_away_and_restored(home):
    write(pony="Bill")
    run("backup", "b.zip")
    (path := home / "notepads" / "default.sqlite").write_text("junk" * 99)
    assert "Move it away, then restore" in mechanician("restore", "b.zip", "-y").stderr
    path.rename("junk")
    run("restore", "b.zip")
    assert notes() == {"pony": "Bill"}


def test_notepads_go_to_the_store_that_the_restored_settings_name(home, move):
    home.mkdir()
    (home / "config.toml").write_text('store = "arangodb"\n')
    with ArangoServer() as old, ArangoServer() as new:
        os.environ.update(ARANGO_HOST=old.url, ARANGO_PASSWORD=PASSWORD)
        run("notes", "set", "pony", "Bill")
        history = run("notes", "history")
        run("backup", "b.zip")
        os.environ["ARANGO_HOST"] = new.url
        assert not (move("elsewhere") / "notepads").exists()
        run("restore", "b.zip")
        assert run("notes", "history") == history
        assert run("restore", "b.zip") == "Nothing changed.\n"
    move("in files")
    os.environ["MECHANICIAN_STORE"] = "file"
    run("restore", "b.zip")
    assert notes() == {"pony": "Bill"}
