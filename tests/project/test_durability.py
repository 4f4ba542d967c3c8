"""A store is one whole file once its program ends, and a damaged index mends itself."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.arango_server import PASSWORD, ArangoServer
from support.command import mechanician
from support.model_server import call
from support.terminal import Terminal

from mechanician.database import Database
from mechanician.errors import StoreError
from mechanician.notebook import Archive, Notebook
from mechanician.notepads import NotepadFileStore, open_notepad
from mechanician_arangodb import ArangoClient
from mechanician_arangodb.notepad_store import ArangoNotepadStore

PAGE_BYTES = 4096


def side_files(home):
    return [path.name for path in home.rglob("*") if path.name.endswith(("-wal", "-shm"))]


def run_python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def fill(store, size, prefix="n"):
    for number in range(size):
        store.create_note(f"{prefix}{number}", f"lembas {number} " * 30)


def root_pages(path, pattern):
    query = "SELECT rootpage FROM sqlite_schema WHERE tbl_name GLOB ? AND rootpage"
    with closing(sqlite3.connect(path)) as db:
        return [page for (page,) in db.execute(query, [pattern])]


def zeroed(data, page):
    return data[: (page - 1) * PAGE_BYTES] + bytes(PAGE_BYTES) + data[page * PAGE_BYTES :]


def is_sound(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_the_shell_and_commands_leave_whole_files(model, home):
    model.add(call("create_note", name="home", value="Bree"))
    with Terminal() as terminal:
        assert "noted home" in terminal.enter("I live in Bree")
        assert terminal.leave() == 0
    assert not side_files(home)
    for command in (["ask", "Hello"], ["chats", "search", "Bree"], ["notes", "list"]):
        assert mechanician(*command).returncode == 0
        assert not side_files(home)


def test_a_program_that_never_closes_leaves_whole_files_and_may_write_as_it_exits(home):
    run_python("""
import atexit, gc
atexit.register(lambda: (store.create_note("late", 2), chat.add("Goodbye", "text")))
from mechanician.notebook import Archive, Notebook
from mechanician.notepads import open_notepad
store, chat = open_notepad(), Archive().keep(Notebook())
store.create_note("early", 1)
chat.add("Hello", "text")
gc.freeze()
""")
    assert not side_files(home)
    with open_notepad() as store, closing(Archive()) as archive:
        assert (store.count(), archive.chats()[0].cells) == (2, 2)


def test_the_file_of_an_open_notepad_holds_every_note(tmp_path):
    with open_notepad() as store:
        fill(store, 20)
        subprocess.run(["cp", store.path, tmp_path / "copy.sqlite"], check=True)
    with NotepadFileStore("copy", tmp_path) as copy:
        assert copy.count() == 20


@pytest.mark.parametrize("command", ["cp", "mv"])
@pytest.mark.parametrize(("saved", "current"), [(60, 5), (5, 60)])
def test_a_backup_can_be_put_over_an_open_notepad(command, saved, current, tmp_path):
    with NotepadFileStore("saved", tmp_path) as backup:
        fill(backup, saved, "saved")
    with open_notepad() as store:
        fill(store, current)
        subprocess.run([command, backup.path, store.path], check=True)
        store.create_note("afterwards", 1)
        assert len(store.list_notes()) == saved + 1
        assert store.search_notes("saved3")
    assert is_sound(store.path)


@pytest.mark.parametrize(("saved", "current"), [(60, 5), (5, 60)])
def test_a_second_program_loses_nothing_after_a_copy_over_an_open_notepad(saved, current, tmp_path):
    with NotepadFileStore("saved", tmp_path) as backup:
        fill(backup, saved, "saved")
    with open_notepad() as store:
        fill(store, current)
        subprocess.run(["cp", backup.path, store.path], check=True)
        # SQLite's shared memory still has the old size, so it may refuse a larger file.
        acknowledged = mechanician("notes", "set", "home", "Bree").returncode == 0
        assert len(store.list_notes()) == saved + acknowledged
    assert is_sound(store.path)


def test_a_backup_can_be_put_over_a_notepad_whose_program_was_killed(tmp_path):
    with NotepadFileStore("saved", tmp_path) as backup:
        fill(backup, 30)
    run_python("""
import os
from mechanician.notepads import open_notepad
store = open_notepad()
store.create_note("a", 1)
os._exit(0)
""")
    with open_notepad() as store:
        shutil.copy(backup.path, store.path)
        assert len(store.list_notes()) == 30


def test_a_notepads_damaged_index_is_rebuilt():
    with open_notepad() as store:
        fill(store, 40)
    sound = store.path.read_bytes()
    for page in root_pages(store.path, "recall_*"):
        store.path.write_bytes(zeroed(sound, page))
        with store:
            assert store.create_note("home", "Bree")
            assert [note.name for note in store.search_notes("bree")] == ["home"]
            assert store.forget("n7") and store.count() == 40
        assert is_sound(store.path) and b"lembas 7 " not in store.path.read_bytes()


def test_a_damaged_index_makes_no_remote_change_happen_twice(home):
    with ArangoServer() as server:
        client = ArangoClient(hosts=server.url)
        with ArangoNotepadStore("pad", client, "db", "pads", "root", PASSWORD) as store:
            fill(store, 3)
        [cache] = home.rglob("*.sqlite")
        cache.write_bytes(zeroed(cache.read_bytes(), root_pages(cache, "recall_entries")[0]))
        with store:
            assert [receipt.name for receipt in store.undo()] == ["n2"]
            assert store.count() == 2


def test_the_damaged_index_of_chats_is_rebuilt():
    with closing(Archive()) as archive:
        kept, deleted = archive.keep(Notebook()), archive.keep(Notebook())
        kept.add("The road to Bree", "text")
        deleted.add("The road to Mordor", "text")
        assert archive.search("road")
    sound = archive.path.read_bytes()
    for page in root_pages(archive.path, "recall_*"):
        for search_first in (True, False):
            archive.path.write_bytes(zeroed(sound, page))
            with closing(archive):
                assert not search_first or len(archive.search("road")) == 2
                archive.delete(deleted.id)
                assert [hit.chat_id for hit in archive.search("road")] == [kept.id]
            assert is_sound(archive.path) and b"ordor" not in archive.path.read_bytes()


def test_damage_in_the_log_is_reported_and_left_alone():
    with open_notepad() as store:
        fill(store, 40)
    sound = store.path.read_bytes()
    index = root_pages(store.path, "recall_state")[0]
    damaged = zeroed(sound, root_pages(store.path, "entries")[0])
    for data in (damaged, zeroed(damaged, index)):
        store.path.write_bytes(data)
        with store, pytest.raises(StoreError, match="damaged"):
            store.create_note("home", "Bree")
        assert store.path.read_bytes() == data


def test_syncs_reach_the_disk_on_macos(tmp_path):
    with closing(Database(tmp_path / "a.db", 1, lambda db: None)) as database:
        for pragma in ("fullfsync", "checkpoint_fullfsync"):
            assert database.connection.execute(f"PRAGMA {pragma}").fetchone() == (1,)
