import json
import subprocess
import sys
from datetime import date, datetime
from itertools import count
from types import SimpleNamespace

import pytest
from support.command import mechanician

from mechanician.errors import InputError
from mechanician.messages import AssistantMessage
from mechanician.notebook import Kind, Notebook
from mechanician.notebook.archive import search
from mechanician.notebook.cells import Attachment
from mechanician.recall.records import read_time


def chat(archive, *turns, notepads=("default",)):
    notebook = archive.keep(Notebook(notepads=list(notepads)))
    for question, answer in turns:
        cell = notebook.add(question)
        cell.current.messages.append(AssistantMessage(answer))
        notebook.changed(cell)
    return notebook


def message(id, content, role="user", chat="chat-1", **more):
    return {"chat": chat, "id": id, "role": role, "content": content, **more}


def found(archive, query, **options):
    return [hit.cell_id for hit in archive.search(query, **options)]


def test_searching_no_archive_creates_none(archive):
    assert archive.search("tea") == []
    assert not archive.path.exists()


def test_a_hit_says_where_it_is_and_quotes_the_matching_part(archive):
    essay = "Nothing here. " * 400 + "Feed the sourdough daily. " + "Nor here. " * 400
    notebook = chat(archive, ("Baking tips?", essay), ("Thanks", "Welcome"))
    [hit] = archive.search("sourdough")
    assert (hit.cell_id, hit.chat_id) == (notebook.cells[0].id, notebook.id)
    assert (hit.title, hit.speaker) == ("Baking tips?", "assistant")
    assert hit.created_at == notebook.cells[0].current.created_at
    assert "sourdough" in hit.excerpt and len(hit.excerpt) < 600


def test_one_long_cell_does_not_crowd_out_the_rest(archive):
    chat(archive, ("a", "Tea, tea and tea. " * 3000))
    chat(archive, ("Some tea and a good many other things besides", "b"))
    assert len(set(found(archive, "tea", limit=2))) == 2


def test_search_follows_what_is_showing(archive):
    notebook = chat(archive, ("apples", "red"), ("pears", "green"), ("plums", "blue"))
    apples, pears, plums = notebook.cells
    assert found(archive, "apples") == [apples.id]
    notebook.branch(apples, "quinces")
    notebook.hide(pears)
    notebook.delete(plums)
    notebook.add("cat secrets", Kind.SHELL)
    assert found(archive, "apples red pears plums secrets") == []
    assert found(archive, "quinces") == [apples.id]
    notebook.show(apples, 0)
    assert found(archive, "red") == [apples.id]


def test_a_model_finds_only_other_chats_of_its_notepads(archive):
    mine = chat(archive, ("tea one", ""), notepads=["me"])
    work = chat(archive, ("tea two", ""), notepads=["work", "team"])
    side = mine.add("tea three", Kind.SIDE)
    assert side.id in found(archive, "tea")
    assert found(archive, "tea", notepads=["me"]) == [mine.cells[0].id]
    assert found(archive, "tea", notepads=[]) == []
    assert found(archive, "tea", exclude_chat=mine.id) == [work.cells[0].id]
    work.notepads[:] = ["me"]
    later = work.add("tea four")
    assert found(archive, "tea", notepads=["me"], exclude_chat=mine.id) == [later.id]
    work.notepads.append("team")
    work.save()
    assert [each.id for each in archive.chats(notepad="team")] == [work.id]


def test_who_said_it_and_what_it_answers_count(archive, jsonl):
    archive.import_chats(
        jsonl(
            message("mine", "Lisbon is lovely", chat="a"),
            message("yours", "Lisbon is lovely", "assistant", chat="b"),
            message("named", "Lisbon is lovely", chat="c", name="Ada"),
            message("question", "What is your cat called?", "assistant", chat="d"),
            message("answer", "Tibbles", chat="d"),
        )
    )
    assert found(archive, "what did you say about Lisbon?")[0] == "yours"
    assert found(archive, "what did I say about Lisbon?")[-1] == "yours"
    assert found(archive, "what does Ada think of Lisbon?")[0] == "named"
    assert "answer" in found(archive, "cat")


def test_import_keeps_ids_names_and_times(archive, jsonl):
    current = chat(archive, ("today", ""))
    when = "2023-05-08T13:56:00+02:00"
    archive.import_chats(
        jsonl(
            message("D1:1", "Hi", name="Ada", created_at=when),
            message("D1:2", "Hello", "Assistant", name="Bot"),
        )
    )
    notebook = archive.load("chat-1")
    assert [
        (c.id, c.current.author, c.current.text, c.current.answer, c.current.created_at)
        for c in notebook.cells
    ] == [("D1:1", "Ada", "Hi", "", when), ("D1:2", "Bot", "", "Hello", when)]
    assert not any(map(notebook.is_due, (0, 1)))
    assert [each.id for each in archive.chats()] == [current.id, "chat-1"]


def test_import_again_adds_only_what_is_new_and_keeps_edits(archive, jsonl):
    first = [message("1", "one"), message("2", "two")]
    archive.import_chats(jsonl(*first))
    notebook = archive.load("chat-1")
    notebook.branch(notebook.cells[0], "edited")
    done = archive.import_chats(jsonl(*first, message("3", "three")), ["work"])
    assert (done.messages, done.known) == (1, 2)
    assert [c.current.text for c in archive.load("chat-1").cells] == ["edited", "two", "three"]
    assert found(archive, "two", notepads=["work"]) == ["2"]


def test_files_that_reuse_ids_stay_apart(archive, jsonl):
    for _ in range(2):
        for word in ("apples", "pears"):
            archive.import_chats(jsonl(message("1", "Hi"), message("2", word)))
    assert sorted((c.id, c.cells) for c in archive.chats()) == [("chat-1", 2), ("chat-1.2", 2)]
    assert [(h.chat_id, h.cell_id) for h in archive.search("pears")] == [("chat-1.2", "2")]
    archive.delete("chat-1")
    assert archive.import_chats(jsonl(message("1", "Hi"), message("2", "apples"))).messages == 2


@pytest.mark.parametrize(
    "line",
    [
        "{broken",
        "[]",
        "[" * 100_000,
        json.dumps(message("1", "same id, other words")),
        json.dumps(message("2", None)),
        json.dumps(message("2", "x", role="robot")),
        json.dumps(message(["2"], "x")),
        json.dumps(message("2", "x", created_at="01/02/2024")),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named_and_nothing_is_imported(archive, tmp_path, line):
    path = tmp_path / "bad.jsonl"
    path.write_text(f"{json.dumps(message('1', 'fine'))}\n\n{line}\n")
    with pytest.raises(InputError, match=r"bad\.jsonl, line 3"):
        archive.import_chats(path)
    assert archive.chats() == []


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-05-28t13:56:00z",
        "2023/05/28 13:56 UTC",
        "28.05.2023 13:56 +00:00",
        "May 28, 2023 1:56 PM GMT",
        1685282160,
        1685282160000,
    ],
)
def test_times_as_people_spell_them(spelling):
    assert read_time(spelling, "") == "2023-05-28T13:56:00+00:00"


def test_an_offset_keeps_its_sign_and_a_doubtful_time_is_refused():
    assert read_time("Sun May 28 2023 13:56:00 GMT+0200", "").endswith("+02:00")
    for doubtful in ("May 2023", "03/04/2023", "2023-05-28 13:56 XYZ", 45054, True, "1e999"):
        with pytest.raises(InputError, match="ambiguous or not a date"):
            read_time(doubtful, "")


def test_delete_leaves_no_text_but_leaves_notes(archive, store, holders):
    store.create_note("pet", "axolotl")
    doomed, kept = chat(archive, ("quagga?", "wombat")), chat(archive, ("tea", ""))
    archive.inputs.add("quagga?", None, ())
    archive.inputs.add("/text numbat", doomed.id, ())
    archive.inputs.add("tea", kept.id, ())
    assert found(archive, "wombat")
    assert "Add -y" in mechanician("chats", "delete", doomed.id).stderr
    assert "Notes are left alone" in mechanician("chats", "delete", doomed.id[:8], "-y").stdout
    assert archive.inputs.newest() == ["tea"]
    assert [each.id for each in archive.chats()] == [kept.id]
    assert store.get_note("pet")
    assert holders("uagga") == holders("ombat") == holders("umbat") == []


def test_the_commands(jsonl, tmp_path):
    path = jsonl(message("1", "Tea \x1b[2J?", name="Ada"), message("2", "Oolong", "assistant"))
    assert mechanician("chats", "import", path, "-n", "me").stdout == (
        "Imported 2 messages in 1 chat.\n"
    )
    assert "2 cells  Tea" in mechanician("chats", "list").stdout
    assert mechanician("chats", "show", "chat").stdout == "[1] Ada: Tea ␛[2J?\n\n[2] AI: Oolong\n"
    [hit] = json.loads(mechanician("chats", "search", "oolong", "-n", "me", "--json").stdout)
    assert (hit["chat_id"], hit["cell_id"]) == ("chat-1", "2")
    assert "Oolong" in mechanician("chats", "export", "chat-1").stdout
    mechanician("chats", "export", "chat-1", tmp_path / "out.ipynb")
    assert json.loads((tmp_path / "out.ipynb").read_text())["nbformat"] == 4
    missing = mechanician("chats", "show", "nope")
    assert missing.returncode and "No chat has the id" in missing.stderr


def test_recall_on_locomo_by_words_alone(archive, shared):
    """LoCoMo is by Maharana and others (ACL 2024); see benchmarks/recall.py."""
    folder = shared / "locomo" / "30"
    archive.import_chats(folder / "chats.jsonl")
    questions = list(map(json.loads, (folder / "questions.jsonl").read_text().splitlines()))
    shares = [
        len(set(q["evidence"]) & set(found(archive, q["question"]))) / len(q["evidence"])
        for q in questions
    ]
    assert sum(shares) / len(shares) > 0.78


def recalled(archive, message, before="", among=None, **options):
    return [hit.excerpt for hit in archive.index.recall(message, before, 8, among, **options)]


@pytest.mark.parametrize(
    "now", [date(2023, 5, 17), datetime(2023, 5, 17, 12), "2023-05-17T12:00:00+00:00"]
)
def test_now_anchors_last_week(archive, jsonl, now):
    days = ["2023-04-01", "2023-05-10", "2023-05-16"]
    archive.import_chats(jsonl(*(message(d, "I went hiking", chat=d, created_at=d) for d in days)))
    assert found(archive, "hiking last week", now=now)[0] == "2023-05-10"


def test_the_users_words_come_before_answers_unless_an_answer_is_asked_for(archive):
    chat(archive, ("I moved to Lisbon in the spring", "Good luck."))
    chat(archive, ("Where is it sunny?", "Try Lisbon. " * 60))
    assert archive.search("Can you suggest a walk in Lisbon?")[0].speaker == "user"
    assert archive.search("You suggested Lisbon, but why?")[0].speaker == "assistant"


def test_recall_gives_only_what_the_user_said(archive):
    notebook = chat(archive, ("My tent leaks", "Seal the tent."), ("Any tips?", "Buy a tent."))
    notebook.add("See this", attachments=(Attachment("a.txt", "tent poles"),))
    notebook.add("a piped tent", outside=True)
    notebook.add("tent = 1", Kind.PYTHON)
    notebook.add("a tent aside", Kind.SIDE)
    assert recalled(archive, "Which tent should I take?") == ["My tent leaks"]
    [hit] = archive.search("poles")
    assert hit.speaker == "user"


def test_recall_leaves_out_small_talk_repeats_and_secrets(archive):
    key = "sk-" + "a1B2" * 10
    chat(archive, *[("My tent leaks", "")] * 2, ("Which tent?", ""), (f"My router: {key}", ""))
    assert recalled(archive, "thanks!", "My tent leaks") == []
    assert recalled(archive, "Who is Plato?") == []
    assert recalled(archive, "Which tent?") == ["My tent leaks"]
    assert recalled(archive, "and how old is it?", "The tent") != []
    [router] = recalled(archive, "Reset the router")
    assert key not in router


def test_recall_keeps_to_the_boundary_and_looks_past_withheld_cells(archive):
    chat(archive, ("My tent is for work", ""), notepads=["work"])
    chat(archive, ("My old tent has leaked since the storm", ""))
    current = chat(archive, *((f"tent {n}", "") for n in range(100)))
    archive.index.catch_up()
    assert recalled(
        archive,
        "Which tent?",
        among=lambda notepads: notepads[0].name == "default",
        is_withheld=lambda cell, chat_id: chat_id == current.id,
    ) == ["My old tent has leaked since the storm"]


def test_recall_indexes_the_newest_and_trusts_no_outdated_entry(archive, monkeypatch):
    old = chat(archive, ("My tent leaks", ""))
    archive.index.catch_up()
    old.hide(old.cells[0])
    chat(archive, ("My tent is red", ""), *((f"filler {n}", "") for n in range(40)))
    chat(archive, ("My tent is new", ""))
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=count(0, 0.006).__next__))
    assert recalled(archive, "Which tent?") == ["My tent is new"]
    assert len(found(archive, "tent")) == 2


def test_recall_loads_nothing_heavy_for_small_talk_or_with_nothing_to_recall(archive):
    chat(archive, ("My tent leaks", ""))
    code = """
import sys
from mechanician.notebook import Archive
Archive().index.recall("thanks", "", 8, None)
Archive().index.recall("Which tent?", "", 8, None, lambda cell, chat_id: True)
print({"numpy", "onnxruntime", "huggingface_hub"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
