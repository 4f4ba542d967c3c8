"""Restoring into an archive that has some of the chats."""

from contextlib import closing
from pathlib import Path

import pytest
from support.backups import notes, restore, run, write
from support.command import mechanician

from mechanician.backup.chat_merging import ChatChanges, ChatMerge
from mechanician.backup.saving import save
from mechanician.notebook import Archive, Notebook
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notepads import open_notepad

BACKUP = Path("b.zip")


@pytest.fixture
def archive():
    with closing(Archive()) as archive:
        yield archive


def chat_of(archive, *texts, notepad="default"):
    chat = archive.keep(Notebook(notepads=[notepad]))
    for text in texts:
        chat.add(text, "text")
        archive.inputs.add(text, chat.id, [OpenNotepad(notepad)])
    return chat


def texts(chat):
    with closing(Archive()) as archive:
        cells = archive.load(chat.id).cells
    return [f"({cell.current.text})" if cell.hidden else cell.current.text for cell in cells]


def test_undone_cells_and_deleted_chats_come_back_only_by_consent(archive):
    chat, deleted = chat_of(archive, "one", "two", "three"), chat_of(archive, "gone")
    save(BACKUP)
    chat.delete(chat.cells[1])
    chat.add("four", "text")
    archive.delete(deleted.id)
    assert "1 chat deleted here and 1 cell undone" in mechanician("restore", BACKUP).stderr
    assert restore(BACKUP, bring_back=False).chats == ChatChanges()
    assert "Brought back" in run("restore", BACKUP, "-y")
    assert (texts(chat), texts(deleted)) == (["one", "(two)", "three", "four"], ["gone"])
    assert restore(BACKUP).chats == ChatChanges()
    assert chat.catch_up() == "This chat was changed elsewhere."
    assert archive.chats()[0].id == chat.id


def test_a_chat_that_went_on_elsewhere_gains_its_later_cells(archive, move):
    chat = chat_of(archive, "one")
    save(Path("first.zip"))
    chat.add("two", "text")
    archive.inputs.add("two", chat.id, [])
    save(BACKUP)
    move("laptop")
    restore("first.zip")
    assert restore(BACKUP).chats == ChatChanges(later_cells=1, lines=1)
    assert texts(chat) == ["one", "two"]


def test_a_forgotten_notes_text_comes_back_in_no_chat(archive):
    write(door="speak mellon")
    chat = chat_of(archive, "At the door, speak mellon", "Again: speak mellon")
    deleted = chat_of(archive, "Speak mellon, I said", "The weather")
    deleted.title = "Speak mellon"
    deleted.save()
    unrelated = chat_of(archive, "speak mellon", notepad="work")
    save(BACKUP)
    chat.delete(chat.cells[1])
    chat.cells[0].current.text = "At the door, [forgotten]"
    chat.changed(chat.cells[0])
    archive.inputs.edit(lambda text, *_: "")
    archive.delete(deleted.id, unrelated.id)
    with open_notepad() as store:
        store.forget("door")
    changes = restore(BACKUP).chats
    assert (changes.forgotten_cells, changes.differing_cells) == (2, 1)
    assert (texts(chat), texts(deleted)) == (["At the door, [forgotten]"], ["The weather"])
    assert (notes(), archive.load(deleted.id).title) == ({}, "")
    assert texts(unrelated) == ["speak mellon"]
    assert archive.inputs.newest() == ["speak mellon", "The weather"]


def test_a_restore_that_was_cut_short_can_be_finished(archive, move, monkeypatch):
    write(pony="Bill")
    chat = chat_of(archive, "one", "two")
    save(BACKUP)
    move("laptop")

    def interrupt(merge, lines):
        if merge.writes:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(ChatMerge, "_add_lines", interrupt)
        restore(BACKUP)
    assert restore(BACKUP).chats == ChatChanges(new_chats=1, new_cells=2, lines=2)
    assert (notes(), texts(chat)) == ({"pony": "Bill"}, ["one", "two"])


def test_an_import_is_still_known_after_a_move(archive, move):
    line = '{"chat": "a", "role": "user", "content": "Hello", "time": "2020-01-01T10:00:00Z"}'
    Path("chats.jsonl").write_text(line)
    assert archive.import_chats("chats.jsonl").messages == 1
    save(BACKUP)
    move("laptop")
    restore(BACKUP)
    with closing(Archive()) as moved:
        assert moved.import_chats("chats.jsonl").messages == 0
        assert moved.chats() == archive.chats()
