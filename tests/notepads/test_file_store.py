import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.store_contract import StoreContract, answer, check_replay, told, values

from mechanician.ambient import Ambient
from mechanician.errors import InputError, StoreError
from mechanician.notepads import NotepadFileStore, open_notepad


class TestFileStore(StoreContract):
    @pytest.fixture
    def new_store(self, tmp_path):
        return lambda name: NotepadFileStore(name, tmp_path / "notepads")


def in_children(program, *arguments):
    """Runs a function of this file in a fresh process, from which it is safe and quick to fork."""
    script = f"import runpy; runpy.run_path({__file__!r})[{program.__name__!r}](*{arguments!r})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def fork_writer(prefix, total, output=1):
    """Each acknowledged note's name goes to `output`."""
    if pid := os.fork():
        return pid
    store = open_notepad()
    for number in range(total):
        store.create_note(f"{prefix}-{number}", "lembas " * 20)
        os.write(output, f"{prefix}-{number}\n".encode())
    os._exit(0)


def race():
    for pid in [fork_writer(writer, 200) for writer in range(8)]:
        assert os.waitpid(pid, 0)[1] == 0


def kill_writers():
    chance = random.Random(0)
    for writer in range(100):
        acknowledged, output = os.pipe()
        pid = fork_writer(writer, 10**6, output)
        os.close(output)
        with os.fdopen(acknowledged) as names:
            first = names.readline()
            time.sleep(chance.random() / 200)
            os.kill(pid, signal.SIGKILL)
            assert os.waitpid(pid, 0)[1] == signal.SIGKILL
            print(first + names.read(), flush=True)


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
    store = open_notepad()
    with pytest.raises(StoreError, match="disk space"):
        for number in range(10**4):
            store.create_note(f"n{number}", "lembas " * 500)
            print(f"n{number}")
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    store.create_note("afterwards", 1)


def test_eight_processes_keep_all_their_notes():
    acknowledged = in_children(race)
    with open_notepad() as store:
        assert set(values(store)) == set(acknowledged)
        assert store.count() == len(store.history()) == 1600


def test_a_hundred_kills_lose_no_acknowledged_note():
    acknowledged = in_children(kill_writers)
    with open_notepad() as store, closing(sqlite3.connect(store.path)) as db:
        assert len(acknowledged) >= 100
        assert set(acknowledged) <= set(values(store))
        assert store.count() == len(store.history()) == len(store.list_notes())
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_loses_no_acknowledged_note():
    acknowledged = in_children(fill_disk)
    with open_notepad() as store:
        assert acknowledged
        assert list(values(store)) == [*acknowledged, "afterwards"]


@pytest.mark.parametrize("seed", range(10, 13))
def test_long_random_histories_equal_their_replay(seed):
    with open_notepad() as one, open_notepad() as other:
        check_replay(random.Random(seed), [one, other], steps=150)


def test_a_turn_takes_no_more_steps_in_a_large_notepad(tmp_path):
    def steps(size):
        (tmp_path / "seed.json").write_text(json.dumps(dict.fromkeys(map(str, range(size)), 0)))
        with open_notepad(str(size)) as store:
            store.import_notes(tmp_path / "seed.json")
            counted, head = [], store.head()
            store._replica._view._db.set_progress_handler(lambda: counted.append(1), 10)
            for name in ("new", "7", "7"):
                store.create_note(name, 1, answer("a"))
            assert store.delete_note("8") and not store.delete_note("absent")
            assert store.pin("9") and store.withdraw("a") and store.restore("a") and store.undo("8")
            assert store.exists() and store.count()
            assert store.changes_since(head, 20) and not store.description
            assert store.get_versions([next(store.in_view_order()).version]) and store.history("7")
            return len(counted)

    assert steps(3000) < steps(150) * 1.3


def test_samples_of_format_1_still_open(tmp_path):
    samples = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "samples")
    expected = {"home": "Bree", "tasks": {"pack": False}}
    with NotepadFileStore("frodo", samples) as store:
        assert (values(store), store.description) == (expected, "The journey")
        assert [note.name for note in store.search_notes("bree")] == ["home"]
        assert {e.source.alternate_id for e in store.history() if e.state == "withdrawn"} == {"b"}
        assert str(*store.withdraw("a")) == "restored home: Hobbiton (frodo)"
    for name in ("export.jsonl", "export.md"):
        with open_notepad(name) as store:
            store.import_notes(samples / name)
            assert (values(store), store.get_note("home").pinned) == (expected, True)


def test_files_are_private(home):
    with open_notepad() as store:
        store.create_note("a", 1)
        assert {path.stat().st_mode & 0o077 for path in home.rglob("*")} == {0}


@pytest.mark.parametrize("damage", ["rubbish", "cut", "newer"])
def test_a_damaged_or_newer_file_is_reported_and_untouched(damage):
    with open_notepad() as store:
        store.create_note("a", 1)
    if damage == "newer":
        with closing(sqlite3.connect(store.path)) as db:
            db.execute("PRAGMA user_version = 3")
    else:
        store.path.write_bytes(store.path.read_bytes()[:5000] if damage == "cut" else b"junk" * 99)
    before = store.path.read_bytes()
    for call in (store.list_notes, lambda: store.create_note("b", 2), store.destroy):
        with pytest.raises(StoreError, match="newer" if damage == "newer" else "damaged"):
            call()
    assert store.path.read_bytes() == before


def test_a_write_after_the_folder_was_deleted_is_not_lost():
    with open_notepad() as store:
        store.create_note("a", 1)
        shutil.rmtree(store.directory)
        store.create_note("b", 2)
        with open_notepad() as other:
            assert values(other) == {"b": 2}


def test_the_earlier_librarys_file_is_imported_once_and_untouched(tmp_path):
    legacy = tmp_path / "frodo.json"
    legacy.write_text(text := json.dumps({"home": "Hobbiton", "âge": 33}))
    with NotepadFileStore("frodo", tmp_path) as store:
        assert values(store) == {"home": "Hobbiton", "âge": 33}
        assert told(store.forget("âge")) == [("forgot", "âge"), ("kept", "âge")]
    with NotepadFileStore("frodo", tmp_path) as store:
        assert values(store) == {"home": "Hobbiton"}
        store.destroy()
    for name in ("frodo", "./frodo", f"../{tmp_path.name}/frodo"):
        with NotepadFileStore(name, tmp_path) as store:
            assert not store.exists()
    assert legacy.read_text() == text


def test_a_broken_earlier_file_is_reported_and_no_notepad_hides_it(tmp_path):
    (tmp_path / "frodo.json").write_text('{"home":\n"Hobb')
    with pytest.raises(InputError, match=r"frodo\.json, line 2"):
        NotepadFileStore("frodo", tmp_path)
    assert not list(tmp_path.glob("*.sqlite"))


def test_an_unknown_store_is_named(monkeypatch):
    monkeypatch.setenv("MECHANICIAN_STORE", "arango")
    with pytest.raises(InputError, match="Use one of: file, arangodb"):
        open_notepad()


def test_incognito_hides_every_notepad_and_touches_no_file():
    with open_notepad("tasks") as store:
        store.create_note("rent", 1)
    (store.directory / "earlier.json").write_text('{"a": 1}')
    before = {path: path.read_bytes() for path in store.directory.iterdir()}
    for name in ("tasks", "earlier", "new"):
        with Ambient(incognito=True).applied(), NotepadFileStore(name) as hidden:
            assert hidden.list_notes() == hidden.search_notes("rent") == hidden.withdraw("x") == []
            with pytest.raises(StoreError, match="incognito"):
                hidden.create_note("secret", 1)
    assert {path: path.read_bytes() for path in store.directory.iterdir()} == before
    with store:
        assert values(store) == {"rent": 1}
