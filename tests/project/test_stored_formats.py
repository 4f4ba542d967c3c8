"""What each format stored keeps opening, and a newer format is refused untouched.

The samples of notepads and Markdown notebooks are tested beside their readers.
"""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.chats import found, kept_ai, values
from support.command import mechanician

from mechanician import TAGAI
from mechanician.connectors import ScriptedConnector
from mechanician.errors import InputError, StoreError
from mechanician.notebook import Archive, ChatSettings
from mechanician.notepads import open_notepad
from mechanician.settings import load_settings
from mechanician.tools.notepad import NotepadAITools

SAMPLES = Path(__file__).with_name("format_1")


def test_an_archive_opens_whole_and_goes_on():
    archive = Archive(shutil.copy(SAMPLES / "chats.db", "chats.db"))
    notebook = archive.load("sample")
    cells = notebook.cells
    assert (notebook.title, notebook.notepads, notebook.tools) == ("Sample", ["frodo"], ["weather"])
    assert [cell.kind for cell in cells] == ["chat", "file", "text", "chat", "block", "side"]
    assert cells[0].current.messages[0].calls[0].name == "create_note"
    assert cells[1].current.attachments[0].image.media_type == "image/png" and cells[2].hidden
    assert [each.answer for each in cells[3].alternates] == ["First.", "Second."]
    assert cells[3].label == "Yoda 2/2" and cells[3].current.messages[0].provider_data
    assert cells[4].settings == ChatSettings(persona="Skeptic", tools=("get_*",))
    assert cells[5].current.status == "incomplete"
    assert not any(map(notebook.is_stale, range(6)))
    assert archive.search("lantern")[0].cell_id == cells[3].id
    assert archive.inputs.newest() == ["I live in Bree"]

    notebook.delete(cells[4])
    ai = TAGAI(
        ScriptedConnector(["Fine."]), NotepadAITools(open_notepad("frodo")), notebook=notebook
    )
    assert ai.submit_prompt("And now?") == "Fine."
    assert len(ai.ai_connector.requests[0].messages) == 8


def test_a_chat_of_format_1_is_found_from_the_notepad_that_it_names(home):
    home.mkdir()
    shutil.copy(SAMPLES / "chats.db", home)
    assert "Bree" in found(kept_ai("frodo"), "Bree")
    assert "Bree" not in found(kept_ai("sam"), "Bree")


@pytest.mark.parametrize("statements", range(0, 40, 3))
def test_a_kill_during_the_migration_loses_nothing(statements):
    shutil.copy(SAMPLES / "chats.db", "chats.db")
    code = f"""
import itertools, os, sqlite3
from mechanician.notebook import Archive
counter, connect = itertools.count(), sqlite3.connect
def dying(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda _: next(counter) == {statements} and os._exit(9))
    return db
sqlite3.connect = dying
Archive("chats.db").load("sample")"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    whole = Archive(shutil.copy(SAMPLES / "chats.db", "whole.db")).load("sample")
    assert Archive("chats.db").load("sample").alternates == whole.alternates


@pytest.mark.parametrize("source", ["files", "backup"])
def test_format_2_opens_whole_and_goes_on(home, source):
    samples = SAMPLES.with_name("format_2")
    if source == "backup":
        assert mechanician("restore", samples / "backup.zip").returncode == 0
    else:
        (home / "notepads").mkdir(parents=True)
        shutil.copy(samples / "chats.db", home)
        shutil.copy(samples / "frodo.sqlite", home / "notepads")
    assert "I live in Bree" in found(kept_ai("frodo"), "Bree")
    assert Archive().inputs.newest() == ["I live in Bree"]
    ai = kept_ai("frodo", notebook=Archive().load("sample"))
    [[receipt]] = ai.notebook.cell(2).current.receipts.values()
    assert receipt.outside and not any(map(ai.notebook.is_stale, range(2)))
    ai.undo()
    assert values("frodo") == {"home": "Bree"}


def test_a_newer_archive_is_refused_untouched():
    path = Path(shutil.copy(SAMPLES / "chats.db", "chats.db"))
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="newer"):
        Archive(path).chats()
    assert path.read_bytes() == before


def test_the_list_of_trusted_folders(home):
    home.mkdir()
    record = (SAMPLES / "trusted.json").read_text().replace("FOLDER", str(Path.cwd()))
    Path("mechanician.toml").write_text('persona = "Yoda"\n')
    (home / "trusted.json").write_text(record)
    assert load_settings().persona == "Yoda"
    (home / "trusted.json").write_text(record.replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="newer"):
        load_settings(lambda project: True)
    assert '"version": 2' in (home / "trusted.json").read_text()
