import os
import socket

import pytest
from support.command import mechanician

from mechanician import files
from mechanician.recall import during_a_turn, models, patience, ranking

NOTES = {"diet": "I am vegetarian", "car": "Drives a Skoda", "editor": "Uses Neovim"}


@pytest.fixture
def filled(store):
    for name, value in NOTES.items():
        store.create_note(name, value)
    return store


def names(notes):
    return [note.name for note in notes]


def test_without_a_network_words_carry_on_quietly(filled):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        del os.environ["HF_HUB_OFFLINE"]
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = mechanician("notes", "search", "skoda")
    assert (done.stdout, done.stderr) == ("car: Drives a Skoda\n", "")


def test_a_damaged_model_is_dropped_and_words_carry_on(filled):
    folder = files.cache_dir() / "all-MiniLM-L6-v2"
    (folder / "onnx").mkdir(parents=True)
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / name).write_text("half a download")
    assert names(filled.search_notes("skoda")) == ["car"]
    assert not (folder / "tokenizer.json").exists()


@pytest.mark.live
def test_meaning_finds_a_note_that_shares_no_word(filled):
    assert names(filled.search_notes("what should I cook?")) == ["diet"]
    assert names(filled.recall("what should I cook?")) == ["diet"]
    assert filled.recall("How do black holes form?") == []
    filled.create_note("diet", "Plays the tuba")
    assert names(filled.search_notes("musical instrument")) == ["diet"]


@pytest.mark.live
def test_a_large_backlog_is_left_to_embed_which_reports_progress(filled, jsonl, monkeypatch):
    monkeypatch.setattr(patience, "TURN", patience.Patience(60, 50, 60, 0))
    monkeypatch.setattr(ranking, "NEAREST", 20)
    filled.import_notes(jsonl(*({"name": f"n{n}", "value": f"invoice {n}"} for n in range(97))))
    with during_a_turn():
        assert filled.search_notes("what should I cook?") == []
    steps = []
    filled.embed(lambda *step: steps.append(step))
    assert steps == [(64, 100), (100, 100)]
    assert names(filled.search_notes("what should I cook?", 1)) == ["diet"]


@pytest.mark.live
def test_an_exact_code_beats_near_misses(store, jsonl):
    orders = ({"name": f"note_{n}", "value": f"Order {n + 500} was shipped"} for n in range(60))
    store.import_notes(jsonl(*orders))
    for n in range(0, 60, 7):
        for query in (f"note_{n}", f"what happened to order {n + 500}?"):
            assert names(store.search_notes(query, 1)) == [f"note_{n}"]


@pytest.mark.live
def test_forgetting_erases_the_vector(filled, home):
    filled.embed()
    vectors = [each[:32] for each in models.load_model(None).stored("diet: I am vegetarian")]

    def stored():
        data = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
        return [vector in data for vector in vectors]

    assert all(stored())
    filled.forget("diet")
    assert not any(stored())


GERMAN = ["Ich esse kein Fleisch", "Ich fahre einen Skoda", "Meine Tochter ist sechs"]


def test_only_a_share_of_foreign_entries_asks_for_the_multilingual_model(filled, monkeypatch):
    asked = []
    monkeypatch.setattr(models, "load_model", lambda seconds, which: asked.append(which))
    for number, text in enumerate(GERMAN):
        assert models.MULTILINGUAL not in asked
        filled.create_note(f"n{number}", text)
        filled.search_notes("skoda")
    assert models.MULTILINGUAL in asked
    for number in range(20):
        filled.create_note(f"e{number}", "This is in English")
    asked.clear()
    filled.search_notes("skoda")
    assert asked == [models.ENGLISH]


def test_recall_from_chats_never_waits_for_a_download(archive, jsonl, monkeypatch):
    waits = []
    monkeypatch.setattr(models, "load_model", lambda seconds, which: waits.append(seconds))
    said = {"chat": "c", "id": "1", "role": "user", "content": "My tent leaks"}
    archive.import_chats(jsonl(said))
    assert archive.index.recall("Which tent?", "", 8, None) and waits == []
    assert archive.index.recall("Which tent?", "Hello", 8, None) and waits == [0]


@pytest.mark.live
def test_meaning_crosses_languages_once_the_notes_call_for_it(filled):
    filled.embed()
    for number, text in enumerate(GERMAN):
        filled.create_note(f"n{number}", text)
    filled.embed()
    assert names(filled.search_notes("Wie alt ist mein Kind?", 1)) == ["n2"]
    assert set(names(filled.search_notes("我吃素吗？", 2))) == {"diet", "n0"}
    assert filled.recall("Wie entstehen Vulkane?") == []
