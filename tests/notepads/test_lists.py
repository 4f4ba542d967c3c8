"""Lists, the marks on facts, and renaming."""

import json
import random
import shutil
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pytest
import time_machine
from support.command import mechanician
from support.store_contract import answer, files_holding, values

from mechanician.errors import InputError
from mechanician.notepads import NotepadFileStore, open_notepad

TODAY = date.today()


def day(offset):
    return (TODAY + timedelta(offset)).isoformat()


@pytest.fixture
def store():
    with open_notepad() as store:
        yield store


def notes(*words):
    done = mechanician("notes", *words)
    return (done.stdout or done.stderr).strip()


def test_a_list_from_the_command_line():
    assert notes("add", "tasks", "pay rent", "--due", "tomorrow") == (
        f"added to tasks: pay rent (default, due {day(1)})"
    )
    notes("add", "tasks", "oil the gate", "call Sam")
    notes("set", "dentist", "Dr Took at 9", "--due", day(-2))
    assert [line.split()[1:] for line in notes("due").splitlines()] == [
        ["2", "days", "ago", "dentist:", "Dr", "Took", "at", "9"],
        ["tomorrow", "tasks:", "pay", "rent"],
    ]
    assert notes("done", "tasks", "gate", "Pay rent.").startswith(
        "ticked off in tasks: oil the gate, pay"
    )
    notes("done", "dentist")
    assert notes("due") == "Nothing is due." and notes("show", "tasks") == '["call Sam"]'
    assert "Choose from: 'call Sam'" in notes("done", "tasks", "weed")
    assert "not one clear day" in notes("add", "tasks", "x", "--due", "01/02/2030")
    assert notes("remove", "tasks", "sam") == "removed from tasks: call Sam (default)"
    assert notes("undo") == "added to tasks: call Sam (default)"
    assert "add oil the gate, call Sam" in notes("history", "tasks")


def test_history_marks_what_is_past():
    notes("set", "trip", "in Rome", "--until", day(-1))
    assert f"(until {day(-1)}, past, user)" in notes("history", "trip")


def test_an_unclear_item_changes_nothing(store):
    store.edit_note("tasks", add=["call Sam", "call Rosie"])
    with pytest.raises(InputError, match="Several items fit 'call'"):
        store.edit_note("tasks", add="weed", done="call")
    assert values(store) == {"tasks": ["call Sam", "call Rosie"]}


def test_the_same_words_are_one_item_today_and_another_line_on_another_day(store, tmp_path):
    record = {"name": "journal", "value": ["ran 5k"], "updated_at": day(-1)}
    (tmp_path / "old.jsonl").write_text(json.dumps(record))
    store.import_notes(tmp_path / "old.jsonl")
    assert store.edit_note("journal", add="ran 5k") and not store.edit_note("journal", add="Ran 5k")
    assert [each.added for each in store.get_note("journal").items] == [day(-1), day(0)]
    assert store.edit_note("journal", add="ran 5k", due=day(3))[0].action == "moved in"


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("milk, brown eggs", ["milk", "brown eggs"]),
        ("If it rains at dawn, stay in", ["If it rains at dawn, stay in"]),
    ],
)
def test_text_that_is_added_to_becomes_the_first_items(store, text, items):
    store.create_note("shopping", text)
    store.edit_note("shopping", add="rope")
    assert values(store) == {"shopping": [*items, "rope"]}
    store.undo()
    assert values(store) == {"shopping": text}


@pytest.mark.parametrize(
    ("item", "words"), [("vitamin D", "vitamin C"), ("heating on", "heating off")]
)
def test_every_word_that_names_an_item_counts(store, item, words):
    store.edit_note("list", add=item)
    with pytest.raises(InputError, match="has no item"):
        store.edit_note("list", remove=words)


@pytest.mark.parametrize("words", ["a week from friday", "3 days before 2030-03-10", "soon"])
def test_a_day_that_is_only_partly_understood_is_refused(store, words):
    with pytest.raises(InputError, match="not one clear day"):
        store.create_note("a", 1, due=words)


def test_a_list_that_is_ticked_holds_an_open_item_once_and_ends_when_done(store):
    store.create_note("tasks", ["a1", "b1"], due=day(1), until=day(-1))
    store.edit_note("tasks", done="a1", add="c1")
    assert not store.get_note("tasks").is_past
    with time_machine.travel(TODAY + timedelta(3)):
        assert store.edit_note("tasks", add="b1") == []
    store.edit_note("tasks", done=["b1", "c1"])
    assert store.due() == []


def test_a_renaming_is_undone_whole_and_its_old_name_forgets_nothing(store, home):
    store.create_note("pin", "zqx81")
    store.rename_note("pin", "card")
    assert "now called 'card'" in notes("forget", "pin", "-y")
    store.undo("card")
    assert values(store) == {"pin": "zqx81"}
    store.forget("pin")
    assert not files_holding(home, "zqx")


def test_a_piece_must_be_there_once(store):
    store.create_note("plan", {"from": "Bree", "to": "Bree", "days": 2})
    for old, new, cause in [
        ("Bree", "X", "2 times"),
        ("Moria", "X", "0 times"),
        ("2", "two", "JSON"),
    ]:
        with pytest.raises(InputError, match=cause):
            store.edit_note("plan", old=old, new=new)
    store.edit_note("plan", old="2", new="3")
    assert store.get_note("plan").value["days"] == 3


def test_writing_a_list_anew_keeps_its_dates_and_what_is_done(store):
    store.edit_note("tasks", add=["rent", "gate"], due=day(2))
    store.edit_note("tasks", done="gate")
    store.create_note("tasks", ["weed", "rents"])
    items = [(each.text, each.due, each.done) for each in store.get_note("tasks").items]
    assert items == [("gate", day(2), True), ("weed", None, False), ("rents", day(2), False)]


def test_a_new_value_stays_lasting_but_does_not_inherit_an_end(store):
    assert "lasting, until" in str(*store.create_note("home", "Rome", lasting=True, until=day(5)))
    assert store.create_note("home", "Rome") == []
    store.create_note("home", "Bree")
    assert (store.get_note("home").lasting, store.get_note("home").until) == (True, None)


def test_a_receipt_shows_what_changed_in_a_long_note(store):
    text = "The road goes ever on and on, down from the door where it began. " * 5
    store.create_note("song", text)
    [receipt] = store.create_note("song", text + "Now far ahead.")
    assert "Now far ahead" in str(receipt) and len(str(receipt)) < 120 and receipt.previous == text


def test_an_export_loses_nothing_of_a_list(store, tmp_path):
    store.edit_note("tasks", add=["rent", "gate"], due=day(2))
    store.edit_note("tasks", done="gate")
    store.create_note("allergy", "nuts", lasting=True, until=day(9))
    (tmp_path / "all.jsonl").write_text(store.export_notes())
    with open_notepad("copy") as copy:
        copy.import_notes(tmp_path / "all.jsonl")
        assert copy.export_notes() == store.export_notes()
        assert copy.import_notes(tmp_path / "all.jsonl") == []


def test_history_and_forgetting_follow_a_renamed_note(store, home):
    store.create_note("town", "Zqxford", lasting=True)
    store.create_note("town", "Bree")
    store.pin("town")
    assert notes("rename", "town", "home") == "renamed town: home (default)"
    store.create_note("town", "a new note")
    note = store.get_note("home")
    assert (note.value, note.pinned, note.lasting) == ("Bree", True, True)
    assert [each.value for each in store.earlier_values("home", 9)] == ["Zqxford"]
    assert store.deleted_versions() == {} and "another name" in notes("rename", "home", "town")
    store.forget("home")
    assert values(store) == {"town": "a new note"} and not files_holding(home, "Zqx")


def test_an_item_is_found_by_itself_and_leaves_no_trace(store, home):
    store.edit_note("journal", add=["saw a zqxagga", "baked bread"])
    assert [each.item.text for each in store.search("zqxagga")] == ["saw a zqxagga"]
    assert store.search_notes("bread")[0].value == ["saw a zqxagga", "baked bread"]
    store.forget("journal")
    assert not files_holding(home, "zqx")


def test_an_addition_takes_no_more_steps_in_a_long_list():
    def steps(size):
        with open_notepad(str(size)) as store:
            store.edit_note("list", add=[f"item {n}" for n in range(size)])
            counted = []
            store._replica._view._db.set_progress_handler(lambda: counted.append(1), 10)
            assert store.edit_note("list", add="new") and store.edit_note("list", done="item 3")
            assert store.last_writes("list") and store.outline("list")
            return len(counted)

    assert steps(3000) < steps(10) * 1.5


@pytest.mark.parametrize("seed", range(8))
def test_editing_in_place_gives_what_a_replay_of_the_log_does(store, seed):
    rng, edit = random.Random(seed), partial(store.edit_note, "l")
    words = ["milk", "Milk", "eggs", "rope", "rope ladder"]
    for step in range(40):
        source, some = answer(rng.choice("abcd")), rng.sample(words, rng.randint(1, 2))
        changes = [
            *[partial(edit, source, add=some, due=rng.choice([None, day(1)]))] * 4,
            partial(edit, source, done=some),
            partial(edit, source, remove=some[:1], add=some[1:]),
            partial(edit, source, old=some[0], new=some[-1]),
            partial(store.create_note, "l", rng.choice([some, some[0]]), source),
            partial(store.delete_note, "l", source),
            partial(store.withdraw, source.alternate_id),
            partial(store.restore, source.alternate_id),
            store.undo,
        ]
        with suppress(InputError):
            rng.choice(changes)()
        if step % 4 == 3 and store.exists():
            with open_notepad(f"copy{step}") as copy:
                store.copy_to(copy)  # It replays the log, and compares the two.
            indexed = {each.item for each in store.search("milk eggs rope", 99)} - {None}
            assert indexed == set(note.items if (note := store.get_note("l")) else ())


def test_an_array_of_text_in_format_1_is_a_list(tmp_path):
    samples = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "samples")
    with NotepadFileStore("lists", samples) as store:
        assert [each.text for each in store.get_note("shopping").items] == ["milk", "bread"]
        store.edit_note("shopping", done="milk", add="rope")
        assert store.search("bread")[0].item and values(store)["shopping"] == ["bread", "rope"]
