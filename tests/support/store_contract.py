"""What every notepad store must do.

Subclass `StoreContract` and give it a fixture `new_store`: a function from a notepad's name to a
store, always in the same place, whatever `MECHANICIAN_HOME` is.
"""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from mechanician.errors import InputError, StoreError
from mechanician.notepads import NotepadFileStore, Source
from mechanician.notepads.notes import MAX_NAME_CHARACTERS, MAX_VALUE_BYTES, MAX_VALUE_DEPTH

ODD_VALUES = [0, False, "", None, [], {}, 1.0, 2**70, -0.1, "a\0b\r\n", {"z": 1, "a": [True]}, "😀"]


def answer(alternate):
    return Source("model", "chat", alternate)


def values(store):
    return {note.name: note.value for note in store.list_notes()}


def told(receipts):
    return [(receipt.action, receipt.name) for receipt in receipts]


def files_holding(folder, word):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if word.lower().encode() in path.read_bytes().lower()]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


class StoreContract:
    @pytest.fixture
    def open_store(self, new_store, tmp_path, monkeypatch):
        """Stores on different machines share the notepad and nothing else."""
        opened = []

        def open_store(name="pad", machine=0):
            with monkeypatch.context() as patch:
                patch.setenv("MECHANICIAN_HOME", str(tmp_path / f"machine{machine}"))
                opened.append(new_store(name))
            return opened[-1]

        yield open_store
        for store in opened:
            store.close()

    @pytest.fixture
    def store(self, open_store):
        return open_store()

    @pytest.fixture
    def other(self, open_store):
        return open_store(machine=1)

    def test_a_missing_notepad_reads_as_empty_and_is_not_created(self, store, tmp_path):
        assert (store.list_notes(), store.count(), store.get_note("x")) == ([], 0, None)
        assert (store.head(), store.history(), store.description) == ("", [], "")
        assert store.search_notes("x") == store.recall("x") == list(store.in_view_order()) == []
        assert store.delete_note("x") == store.delete_notepad() == store.undo() == []
        assert store.withdraw("a") == store.forget("x") == store.pin("x") == []
        assert not store.exists()
        assert not list(tmp_path.rglob("*.sqlite"))

    def test_a_note_is_written_corrected_and_deleted(self, store, other):
        assert str(*store.create_note("tea", "likes")) == "noted tea: likes (pad)"
        first = other.get_note("tea")
        assert told(other.create_note("tea", "dislikes", answer("a"))) == [("updated", "tea")]
        note = store.get_note("tea")
        assert (note.value, note.source) == ("dislikes", answer("a"))
        assert note.created_at == first.created_at < note.updated_at
        assert told(store.delete_note("tea")) == [("deleted", "tea")]
        assert (other.get_note("tea"), other.count()) == (None, 0)
        assert [entry.value for entry in other.history("tea")] == [None, "dislikes", "likes"]
        assert other.get_versions([first.version, "unknown"]) == {first.version: first}

    def test_any_json_is_kept_exactly(self, store, other):
        for number, value in enumerate(ODD_VALUES):
            store.create_note(f"n{number}", value)
        assert json.dumps([note.value for note in other.list_notes()]) == json.dumps(ODD_VALUES)

    def test_the_same_value_again_is_no_change(self, store):
        store.create_note("n", {"a": 1, "b": 2})
        head = store.head()
        assert store.create_note("n", {"b": 2, "a": 1}, answer("a")) == []
        assert store.head() == head
        assert told(store.create_note("n", {"a": True, "b": 2})) == [("updated", "n")]

    def test_names_are_exact_after_trimming_and_nfc(self, store, other):
        names = ["C++", "C#", "c#", "café", "a/b%41", "住所", "it's", "a\nb"]
        for name in names:
            store.create_note(f" {name}\n", name)
        assert values(other) == {name: name for name in names}
        assert other.get_note("cafe\u0301 ").value == "café"

    def test_what_is_past_the_limits_is_refused(self, store):
        loop = []
        loop.append(loop)
        too_much = ["x" * MAX_VALUE_BYTES, nested(MAX_VALUE_DEPTH + 1), loop, float("nan"), {1}]
        cases = [("n", value) for value in too_much]
        for name, value in [*cases, (" ", 1), ("x" * (MAX_NAME_CHARACTERS + 1), 1), (7, 1)]:
            with pytest.raises(InputError):
                store.create_note(name, value)
        assert not store.exists()
        assert store.create_note("x" * MAX_NAME_CHARACTERS, nested(MAX_VALUE_DEPTH))

    def test_odd_notepad_names_are_notepads_of_their_own(self, store, tmp_path):
        names = ["../x", "a/b", "a%2fb", "CON", "con", "Work", "work", ".", "笔记", "É" * 40]
        for name in names:
            with store.sibling(name) as sibling:
                sibling.create_note("name", name)
        for name in names:
            with store.sibling(name) as sibling:
                assert values(sibling) == {"name": name}
        assert store.notepad_names() == sorted(names)
        files = list(tmp_path.rglob("*.sqlite"))
        assert len({path.parent for path in files}) == 1
        assert len({path.name.lower() for path in files}) == len(names)

    def test_pinned_notes_come_first_then_the_newest(self, store, other):
        for name in "abc":
            store.create_note(name, 1)
        assert told(store.pin("a")) == [("pinned", "a")]
        assert store.pin("a") == []
        store.create_note("b", 2)
        assert [note.name for note in other.in_view_order()] == ["a", "b", "c"]
        store.create_note("a", 2, answer("a"))
        assert other.get_note("a").pinned
        assert told(other.unpin("a")) == [("unpinned", "a")]

    def test_undo_goes_back_step_by_step_through_a_wipe(self, store, other):
        store.create_note("a", 1)
        store.create_note("a", 2)
        store.pin("a")
        before = store.list_notes()
        assert str(*store.delete_notepad()) == "wiped: 1 note (pad)"
        assert (other.count(), other.search_notes("a 2")) == (0, [])
        other.undo()
        assert store.list_notes() == before
        assert told(store.undo()) == [("unpinned", "a")]
        assert told(store.undo()) == [("restored", "a")]
        assert told(store.undo()) == [("removed", "a")]
        assert store.undo() == []

    def test_undo_takes_a_name_or_an_id_and_can_itself_be_undone(self, store):
        for name in "abc":
            store.create_note(name, 1)
        store.undo("a")
        store.undo(entry_id=store.get_note("b").version[:8])
        assert values(store) == {"c": 1}
        assert store.history("b")[0].state == "undone"
        store.undo(entry_id=store.head())
        assert values(store) == {"b": 1, "c": 1}
        with pytest.raises(InputError, match="No change has the id"):
            store.undo(entry_id="nonsense")
        with pytest.raises(InputError, match="name"):
            store.undo("")

    def test_two_writers_edits_both_stand_and_each_can_be_withdrawn(self, store, other):
        store.create_note("plan", "Walk to Bree on Monday")
        store.edit_note("shopping", answer("a"), add=["milk", "eggs"])
        other.edit_note("shopping", answer("b"), add="rope", done="MILK")
        store.edit_note("plan", answer("a"), old="Walk", new="Ride")
        other.edit_note("plan", answer("b"), old="Monday", new="Friday")
        assert values(store) == {"shopping": ["eggs", "rope"], "plan": "Ride to Bree on Friday"}
        assert told(store.withdraw("a")) == [("removed from", "shopping"), ("restored", "plan")]
        assert values(other) == {"shopping": ["rope"], "plan": "Walk to Bree on Friday"}
        other.restore("a")
        items = store.get_note("shopping").items
        assert [(each.text, each.done) for each in items] == [
            ("milk", True),
            ("eggs", False),
            ("rope", False),
        ]

    def test_notes_follow_an_answer(self, store, other):
        store.create_note("home", "Hobbiton")
        store.create_note("home", "Bree", answer("a"))
        store.create_note("pet", "Bill", answer("a"))
        assert told(store.withdraw("a")) == [("restored", "home"), ("removed", "pet")]
        assert values(other) == {"home": "Hobbiton"}
        head = store.head()
        assert store.withdraw("a") == store.withdraw("silent") == store.restore("silent") == []
        assert store.head() == head
        assert told(other.restore("a")) == [("restored", "home"), ("restored", "pet")]
        assert store.restore("a") == []
        assert [note.name for note in store.search_notes("Bree")] == ["home"]

    def test_a_later_edit_stands_and_the_receipt_says_so(self, store, other):
        store.create_note("home", "Bree", answer("a"))
        store.create_note("pet", "Bill", answer("a"))
        other.create_note("home", "Rivendell")
        other.delete_note("pet")
        for follow in (store.withdraw, store.restore):
            assert told(follow("a")) == [("kept", "home"), ("kept", "pet")]
            assert values(store) == {"home": "Rivendell"}

    def test_a_repeated_write_outlives_the_first_but_not_its_undo(self, store):
        store.create_note("home", "Bree", answer("a"))
        note, head = store.get_note("home"), store.head()
        assert store.create_note("home", "Bree", answer("b")) == []
        assert (store.get_note("home"), store.changes_since(head, 5)) == (note, [])
        store.withdraw("a")
        assert store.get_note("home").source == answer("b")
        store.restore("a")
        assert told(store.undo()) == [("removed", "home")]

    def test_changes_since_a_head(self, store, other):
        store.create_note("a", 1)
        head = store.head()
        other.create_note("b", 2)
        other.delete_note("a")
        changes = store.changes_since(head, 2)
        assert [(each.action, each.name) for each in changes] == [("set", "b"), ("delete", "a")]
        assert len(store.changes_since("", 3)) == 3
        assert store.changes_since(head, 1) is store.changes_since("unknown", 9) is None

    def test_a_description_is_shared_and_outlives_a_wipe(self, store, other):
        assert str(*store.describe("Work only")) == "described: Work only (pad)"
        assert store.describe("Work only") == []
        store.create_note("a", 1)
        store.delete_notepad()
        assert other.description == "Work only"

    def test_a_read_only_notepad_refuses_changes(self, store):
        store.create_note("a", 1, answer("a"))
        store.read_only = True
        for change in (store.delete_notepad, store.undo, store.destroy, lambda: store.forget("a")):
            with pytest.raises(StoreError, match="read-only"):
                change()
        assert told(store.withdraw("a")) == [("kept", "")]
        assert values(store) == {"a": 1}

    def test_forgetting_leaves_no_trace_on_any_machine(self, store, open_store, other, tmp_path):
        store.create_note("keep", "lembas")
        store.create_note("zqxname", "zqxfirst " * 2000, answer("a"))
        version = store.get_note("zqxname").version
        store.create_note("zqxname", {"zqxsecond": 1})
        store.pin("zqxname")
        assert other.search_notes("zqxsecond")
        store.withdraw("a")
        store.delete_notepad()
        store.undo()
        assert files_holding(tmp_path, "zqx")
        assert told(store.forget("zqxname")) == [("forgot", "zqxname")]
        for each in (store, other, open_store(machine=2)):
            assert (values(each), each.count()) == ({"keep": "lembas"}, 1)
            assert (each.history("zqxname"), each.get_versions([version])) == ([], {})
            assert [note.name for note in each.search_notes("lembas")] == ["keep"]
        assert files_holding(tmp_path, "zqx") == []
        assert store.restore("a") == []

    def test_a_destroyed_notepad_is_gone_and_its_name_is_free(self, store, other, tmp_path):
        store.create_note("zqxname", "zqxvalue")
        assert other.count() == 1
        store.destroy()
        assert not other.exists()
        assert files_holding(tmp_path, "zqx") == []
        other.create_note("new", 1)
        assert [entry.name for entry in store.history()] == ["new"]

    def test_an_import_is_one_change(self, store, other, tmp_path):
        path = tmp_path / "many.json"
        path.write_text(json.dumps({f"n{number}": number for number in range(350)}))
        assert str(*store.import_notes(path)) == "noted: 350 notes (pad)"
        assert other.import_notes(path) == []
        assert [note.value for note in other.in_view_order()] == list(range(350))[::-1]
        assert len(list(islice(other.in_view_order(), 3))) == 3
        assert str(*other.undo()) == "removed: 350 notes (pad)"
        assert store.count() == 0

    def test_a_copy_keeps_its_history_there_and_back(self, store, other, tmp_path):
        with NotepadFileStore("a", tmp_path) as origin, NotepadFileStore("b", tmp_path) as back:
            origin.describe("Mine")
            origin.create_note("home", "Hobbiton")
            origin.create_note("zqxname", "zqxvalue")
            origin.copy_to(store)
            origin.create_note("home", "Bree", answer("a"))
            origin.forget("zqxname")
            origin.copy_to(store)
            other.copy_to(back)
            assert (back.history(), back.description) == (origin.history(), "Mine")
            assert store.count() == 1
            assert files_holding(tmp_path, "zqx") == []
            assert told(store.withdraw("a")) == [("restored", "home")]
            origin.create_note("pet", "Bill")
            with pytest.raises(InputError, match="history of its own"):
                origin.copy_to(store)
            store.destroy()
            origin.copy_to(store)
            assert other.list_notes() == origin.list_notes()

    def test_concurrent_writers_lose_and_double_nothing(self, open_store):
        stores = [open_store(machine=number // 2) for number in range(4)]

        def write(writer):
            for number in range(8):
                assert stores[writer % 4].create_note(f"{writer}-{number}", number)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(write, range(8)))
        assert [(each.count(), len(each.history())) for each in stores] == [(64, 64)] * 4

    @pytest.mark.parametrize("seed", range(3))
    def test_the_notepad_equals_a_replay_of_what_counts(self, open_store, store, other, seed):
        check_replay(random.Random(seed), [store, other], steps=70)
        assert open_store(machine=2).list_notes() == store.list_notes()


def check_replay(chance, stores, steps):
    """Random changes by two writers, against a plain list of everything that was asked for."""
    writes = []  # each: name (None for a wipe), value (None for a delete), alternate, flags
    for step in range(steps):
        store, before = chance.choice(stores), replay(writes)
        alternate = chance.choice([None, "a", "b", "c"])
        source = answer(alternate) if alternate else Source()
        kind = chance.choices(["set", "delete", "wipe", "follow", "undo"], [8, 2, 1, 6, 2])[0]
        name, value = chance.choice("xyz"), chance.choice([0, 1, step + 2])
        if kind == "follow":
            out, alternate = chance.random() < 0.5, alternate or "a"
            receipts = (store.withdraw if out else store.restore)(alternate)
            for write in writes:
                write["withdrawn"] = out if write["alternate"] == alternate else write["withdrawn"]
        elif kind == "undo":
            receipts = store.undo()
            undone = {entry.id for entry in store.history() if entry.state == "undone"}
            for write in writes:
                write["undone"] = write["id"] in undone
        else:
            head = store.head()
            if kind == "set":
                receipts = store.create_note(name, value, source)
            elif kind == "delete":
                receipts, value = store.delete_note(name, source), None
            else:
                receipts, name, value = store.delete_notepad(source), None, None
            # A write that was not logged must never matter, unless an undo takes its cause away.
            write = {"name": name, "value": value, "alternate": alternate, "withdrawn": False}
            writes.append(write | {"undone": False, "id": store.head() != head and store.head()})
        if kind == "undo":
            writes = [write for write in writes if write["id"]]
        after = replay(writes)
        assert values(chance.choice(stores)) == after, (step, kind)
        assert store.count() == len(after)
        changed = {name for name in "xyz" if before.get(name) != after.get(name)}
        reported = {each.name for each in receipts if each.action not in ("kept", "took back")}
        assert reported == ({""} if changed and kind == "wipe" else changed), (step, kind)


def replay(writes):
    notes = {}
    for write in writes:
        if write["withdrawn"] or write["undone"]:
            continue
        if write["name"] is None:
            notes.clear()
        elif write["value"] is None:
            notes.pop(write["name"], None)
        else:
            notes[write["name"]] = write["value"]
    return notes
