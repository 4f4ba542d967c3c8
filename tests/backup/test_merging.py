"""Restoring into a notepad that has a history of its own."""

import random
from pathlib import Path

import pytest
from support.backups import notes, restore, write

from mechanician.backup.merging import merge
from mechanician.backup.notepads import SavedNotepad
from mechanician.backup.saving import save
from mechanician.notepads import Source, open_notepad

BACKUP = Path("b.zip")


def test_a_notepad_that_has_moved_on_is_left_alone():
    write(home="Hobbiton", pony="Bill", code="mellon")
    save(BACKUP)
    write(home="Bree")
    with open_notepad() as store:
        store.delete_note("pony")
        store.forget("code")
        before = store.whole_log()
        restore(BACKUP)
        assert store.whole_log() == before


def test_each_sides_changes_stand_and_undo_still_follows_a_turn(move):
    write(home="Hobbiton", pony="Bill", cloak="grey", hat="none")
    save(BACKUP)
    move("laptop")
    restore(BACKUP)
    with open_notepad() as store:
        store.create_note("home", "Bree", Source("model", "chat", "there"))
        store.create_note("cloak", "green", Source("model", "chat", "there"))
        store.delete_note("hat")
    save(BACKUP)
    move("home")
    with open_notepad() as store:
        store.create_note("home", "Rivendell", Source("model", "chat", "here"))
        [changes] = restore(BACKUP).notepads
        assert notes() == {"home": "Rivendell", "pony": "Bill", "cloak": "green"}
        assert (changes.updated, changes.deleted) == (["cloak"], ["hat"])
        assert list(changes.merge.conflicts) == ["home"]
        assert store.withdraw("here") and store.withdraw("there")
        assert notes() == {"home": "Hobbiton", "pony": "Bill", "cloak": "grey"}


def test_a_wipe_in_the_backup_takes_only_its_own_notes(move):
    write(old=1, both=1)
    with open_notepad() as store:
        store.describe("Theirs")
        store.delete_notepad()
    write(new=1)
    save(BACKUP)
    move("laptop")
    write(mine=2, both=2)
    with open_notepad() as store:
        store.describe("Mine")
        restore(BACKUP)
        assert (notes(), store.description) == ({"mine": 2, "both": 2, "new": 1}, "Mine")


def test_later_versions_of_a_forgotten_note_stay_away_too(move):
    write(code="mellon-1")
    save(Path("first.zip"))
    write(code="mellon-2", pony="Bill")
    save(BACKUP)
    laptop = move("laptop")
    restore("first.zip")
    with open_notepad() as store:
        store.forget("code")
    for _ in range(2):
        restore(BACKUP)
        assert notes() == {"pony": "Bill"}
    assert b"mellon" not in (laptop / "notepads" / "default.sqlite").read_bytes()


def test_what_the_backup_has_forgotten_is_erased_here(home, move):
    write(code="mellon")
    save(BACKUP)
    move("laptop")
    restore(BACKUP)
    with open_notepad() as store:
        store.forget("code")
    save(BACKUP)
    move("home")
    assert restore(BACKUP).notepads[0].merge.forgotten_there == ["code"]
    assert b"mellon" not in (home / "notepads" / "default.sqlite").read_bytes()


def change_at_random(chance, store, steps):
    for _ in range(steps):
        name, roll = chance.choice("abcde"), chance.random()
        if roll < 0.6:
            store.create_note(name, chance.random())
        elif roll < 0.75:
            store.delete_note(name)
        elif roll < 0.85:
            store.pin(name)
        elif roll < 0.93:
            store.undo()
        else:
            store.delete_notepad()


def merge_into(store, saved, cut=None):
    store.extend_log(lambda log, _: merge(log, saved).entries[:cut])


@pytest.mark.parametrize("seed", [*range(30), 263, 276, 319, 335])
def test_two_machines_that_trade_backups_lose_no_new_value(seed):
    chance = random.Random(seed)
    with open_notepad("one") as one, open_notepad("other") as other:
        for _ in range(5):
            here, there = chance.sample([one, other], 2)
            change_at_random(chance, here, chance.randrange(6))
            change_at_random(chance, there, chance.randrange(6))
            only_here = [n for n in here.list_notes() if not there.has_entry(n.version)]
            only_there = [n for n in there.list_notes() if not here.has_entry(n.version)]
            saved = SavedNotepad.from_json(SavedNotepad.of(there).to_json())
            if seed % 2:  # A remote log keeps the part that arrived before a kill.
                merge_into(here, saved, cut=chance.randrange(8))
            merge_into(here, saved)
            now = notes(here.name)
            expected = {note.name: note.value for note in (*only_there, *only_here)}
            assert {name: now.get(name) for name in expected} == expected
            assert not merge(here.whole_log()[0], saved).entries
