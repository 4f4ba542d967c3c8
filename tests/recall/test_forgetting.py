import json
from pathlib import Path
from unittest.mock import patch

import pytest
from support.chats import found, kept_ai
from support.command import mechanician
from support.model_server import call

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.errors import StoreError
from mechanician.events import TextDelta
from mechanician.messages import AssistantMessage, Reply, ToolResult
from mechanician.notebook import Archive, Attachment, Notebook
from mechanician.notebook.forgetting import forget
from mechanician.notebook.forgetting.mentions import Mentions
from mechanician.notepads import NotepadFileStore
from mechanician.tools.notepad import NotepadAITools


def talk(archive, stores, *turns):
    steps = [step for _, *replies in turns for step in replies]
    notebook = archive.keep(Notebook())
    ai = TAGAI(ScriptedConnector(steps), NotepadAITools(stores), notebook=notebook)
    for question, *_ in turns:
        archive.inputs.add(question, notebook.id, notebook.boundary().notepads)
        ai.submit_prompt(question)
    return notebook


def save(name, value, **more):
    return tool_call("create_note", name=name, value=value, **more)


NOTED = save("health", "respiratory condition")


def said(archive, notebook):
    return [(cell.current.text, cell.current.answer) for cell in archive.load(notebook.id).cells]


def never(question):
    raise AssertionError(question)


def results(notebook):
    messages = (each for cell in notebook.cells for each in cell.current.messages)
    return "\n".join(each.content for each in messages if isinstance(each, ToolResult))


@pytest.mark.parametrize("secret", ["zebra-7731", 'Zoë said "quagga"\nin Łódź', "北京的密码"])
def test_no_file_holds_any_version_afterwards(archive, store, holders, secret):
    thought = Reply(AssistantMessage("", (save("door_code", secret),), {"thinking": secret}))
    older = talk(archive, [store], ("It is wombat99", save("door_code", "wombat99"), "Saved."))
    notebook = talk(
        archive,
        [store],
        (f"Now it is {secret}", thought, f"{secret.upper()}, noted."),
        ("List them", [tool_call("list_notes"), tool_call("search_chats", query="wombat99")], "Ok"),
        ("And again", tool_call("get_note", note_name="door_code"), "Ok"),
    )
    notebook.add("See", attachments=[Attachment("a.txt", secret)])
    notebook.branch(notebook.cells[-1], "Another")
    older.title = "About wombat99"
    older.save()
    archive.inputs.add("/pin door_code", None, notebook.boundary().notepads)
    assert archive.search(secret) and store.search_notes(secret)

    forgotten = forget(store, "door_code", lambda question: True, notebook)

    assert forgotten.erased > 0 and forgotten.summary.startswith("Erased")
    assert [receipt.action for receipt in forgotten.receipts] == ["forgot"]
    assert archive.load(notebook.id).cells[0].alternates == notebook.cells[0].alternates
    assert not any(map(notebook.is_stale, range(3)))
    notebook.replace_cells([*notebook.cells])
    for message in notebook.cells[0].current.messages:
        for each in getattr(message, "calls", ()):
            assert json.loads(each.arguments) == {"name": "[forgotten]", "value": "[forgotten]"}
    for text in (secret, json.dumps(secret)[1:-1], "ombat99", "uagga", "a 7731", "door_code"):
        assert holders(text) == [], text


def test_declining_keeps_only_the_words_that_do_not_stem_from_the_note(archive, store):
    source = talk(archive, [store], ("I like oolong. Hello!", save("drink", "oolong"), "Saved."))
    other = talk(archive, [store], ("Is oolong green?", "No, oolong is not."))
    questions = []
    forgotten = forget(store, "drink", lambda question: questions.append(question))
    assert "3 times" in questions[0] and "Is oolong green?" in questions[0]
    assert "Left 3 mentions" in forgotten.summary and "in 1 cell" in forgotten.summary
    assert said(archive, source) == [("[forgotten] Hello!", "Saved.")]
    assert said(archive, other) == [("Is oolong green?", "No, oolong is not.")]
    assert "oolong" not in repr(archive.load(source.id).cells) and store.history("drink") == []


@pytest.mark.parametrize("value", [1, True, "yes", "", None, "a"])
def test_a_common_value_is_cleared_only_where_it_stems_from_the_note(archive, store, value):
    words = "yes, 1 is a true answer"
    calls = [save("flag", value), save("other", value), tool_call("list_notes")]
    notebook = talk(archive, [store], ("Raise the flag", calls, "Done."), (words, words))
    forget(store, "flag", never, notebook)
    assert said(archive, notebook)[1] == (words, words)
    assert notebook.cells[0].current.messages[0].calls[1] == calls[1]
    listed = results(notebook)
    assert '"flag"' not in listed and f'"other": {json.dumps(value)}' in listed


@pytest.mark.parametrize(
    ("turns", "left"),
    [
        ([("I have asthma", NOTED, "Sorry about your lungs.")], ["[forgotten]"]),
        ([("I have asthma", "Shall I note it?"), ("Yes please", NOTED, "Ok")], ["[forgotten]"] * 2),
        (
            [("I live in Bree. I have asthma.", [save("home", "Bree"), NOTED], "Asthma, noted.")],
            ["I live in Bree. [forgotten]"],
        ),
        (
            [("I have asthma", NOTED, "Ok"), ("A sport?", "Swim. It suits your asthma.")],
            ["[forgotten]", "A sport?"],
        ),
    ],
    ids=["one message", "the message before", "beside another fact", "a later answer"],
)
def test_the_words_that_a_note_came_from_go_whatever_the_wording(
    archive, store, holders, turns, left
):
    notebook = talk(archive, [store], *turns)
    search = tool_call("search_chats", query="asthma")
    searcher = talk(archive, [store], ("What did I tell you?", search, "You have asthma."))
    assert "asthma" in results(searcher)
    forget(store, "health", never)
    assert [text for text, _ in said(archive, notebook)] == left
    assert holders("asthma") == holders("respiratory") == holders("lungs") == []


def test_only_what_stems_from_the_note_goes_and_only_in_its_notepad(archive, store):
    profile = {"language": "Python", "city": "London", "port": 8080}
    unrelated = ("Sort a list in Python, on port 8080", "In Python, use sorted.")
    talk(archive, [store], ("I use Python in London, port 8080", save("profile", profile), "Ok"))
    mine = talk(archive, [store], unrelated, ("A walk?", "Try a park. London has many."))
    with NotepadFileStore("default", "elsewhere") as namesake:
        theirs = talk(archive, [namesake], ("I like London", save("profile", "London"), "London!"))
    before = archive.load(theirs.id).cells[0].alternates
    forgotten = forget(store, "profile", lambda question: True)
    assert said(archive, mine)[0] == unrelated and "Try a park." in said(archive, mine)[1][1]
    assert "London" not in found(kept_ai(store), "park London")
    assert archive.load(theirs.id).cells[0].alternates == before
    assert forgotten.erased == 0 and "Left" in forgotten.summary


@pytest.mark.parametrize("erase", [True, False], ids=["forgotten", "deleted"])
@pytest.mark.parametrize(
    ("said_first", "name", "value", "later", "word"),
    [
        (
            [],
            "health",
            "Has type 2 diabetes; takes metformin",
            "As you have diabetes, no.",
            "diabetes",
        ),
        ([], "is_pregnant", True, "As you are pregnant, rest.", "pregnant"),
        ([], "doctor", "Sees Dr Okafor on Mondays at nine", "Keep an hour for Okafor.", "Okafor"),
        ([], "健康", "用户患有哮喘", "因为你有哮喘，请游泳。", "哮喘"),
        (["I have epilepsy", "Nice day"], "health", "epilepsy", "Fine.", "epilepsy"),
        (["My salary is 84,000 pounds"], "salary", "£84000 a year", "Fine.", "84,000"),
    ],
)
def test_a_fact_is_not_found_again(
    archive, store, holders, erase, said_first, name, value, later, word
):
    talk(
        archive,
        [store],
        *((each, "Ok.") for each in said_first),
        ("Go ahead", save(name, value), "Ok."),
    )
    talk(archive, [store], ("Any advice?", later))
    forget(store, name, never) if erase else store.delete_note(name)
    assert not (erase and holders(word))
    assert word not in found(kept_ai(store), word)


def test_a_long_message_and_unrelated_code_keep_what_is_not_the_fact(archive, store):
    plan = "Here is the plan. We ship in March. Marketing gets 40k. Legal reviews it. "
    source = talk(
        archive,
        [store],
        (plan + "Keep your answers short.", save("style", "concise answers"), "Ok"),
    )
    store.create_note("language", "Python")
    code = ("Serve this folder", "Run this:\npython -m http.server\nIt needs Python 3.7.")
    other = talk(archive, [store], code)
    for name in ("style", "language"):
        forget(store, name, lambda question: False)
    assert said(archive, source) == [(plan + "[forgotten]", "Ok")] and said(archive, other) == [
        code
    ]


def test_an_archive_of_its_own_can_be_named(store):
    mine = Archive("mine.db")
    notebook = talk(mine, [store], ("I have asthma", NOTED, "Ok"))
    forget(store, "health", never, archive=mine)
    assert said(mine, notebook) == [("[forgotten]", "[forgotten]")]


def test_other_matches_are_offered_one_at_a_time(archive, store):
    store.create_note("cities", ["Leeds", "Cork"])
    notebook = talk(archive, [store], ("Trains to Leeds?", "Hourly."), ("A cork board?", "No."))
    forget(store, "cities", never, one_by_one=lambda question: "board" not in question)
    assert [text for text, _ in said(archive, notebook)] == [
        "Trains to [forgotten]?",
        "A cork board?",
    ]


def test_an_answer_that_looked_the_note_up_goes_whole(archive, store):
    store.create_note("health", "respiratory condition")
    look = tool_call("get_note", note_name="health")
    notebook = talk(archive, [store], ("Can I run?", look, "Mind your lungs."))
    forget(store, "health", never)
    assert said(archive, notebook) == [("Can I run?", "[forgotten]")]


@pytest.mark.parametrize("step", ["store.forget", "archive.scrub"])
def test_forgetting_that_was_cut_short_can_be_finished(archive, store, holders, step):
    notebook = talk(archive, [store], ("My code is zq81x. Nice day.", save("code", "zq81x"), "Ok"))
    owner, method = step.split(".")
    cut = patch.object(
        store if owner == "store" else Archive, method, side_effect=KeyboardInterrupt
    )
    with cut, pytest.raises(KeyboardInterrupt):
        forget(store, "code", never)
    assert mechanician("notes", "forget", "code", "-y").returncode == 0
    assert holders("zq81x") == [] and said(archive, notebook)[0][0] == "[forgotten] Nice day."
    assert mechanician("notes", "forget", "code", "-y").returncode == 1


def test_an_answer_that_is_being_written_does_not_bring_the_note_back(archive, store, holders):
    store.create_note("code", "zq81x")
    ai = TAGAI(ScriptedConnector(["It is zq81x, as noted."]), NotepadAITools(store))
    archive.keep(ai.notebook)
    for event in ai.stream("My code?"):
        if event == TextDelta("zq81x, "):
            mechanician("notes", "forget", "code", "-y")
    assert event.status == "incomplete" and "erased" in event.reason
    assert holders("zq81x") == [] and "zq81x" not in repr(ai.notebook.cells)


def test_a_file_that_holds_the_note_is_named_and_cleaned_when_next_opened(model):
    model.add(call("create_note", name="code", value="zq81x"), "Saved.")
    mechanician("mine.md", stdin="My code is zq81x")
    assert "mine.md" in mechanician("notes", "forget", "code", "-y").stdout
    mechanician("mine.md", stdin="Hello")
    assert "zq81x" not in Path("mine.md").read_text() and b"zq81x" not in model.requests[-1].raw


def test_any_text_can_be_forgotten(model, holders):
    mechanician(stdin="I owe Lobelia three spoons")
    mechanician("notes", "set", "debts", "Lobelia")
    done = mechanician("-y", stdin="/forget lobelia\n/forget nothing like it")
    assert "Erased 1 mention" in done.stdout and "kept debts" in done.stdout
    assert "no chat has those words" in done.stderr and "chats.db" not in str(holders("obelia"))


def test_history_shows_the_words_that_a_note_came_from(archive, store):
    talk(archive, [store], ("Hello there. I live in Bree.", save("home", "Bree"), "Ok"))
    assert "from: “I live in Bree.”" in mechanician("notes", "history", "home").stdout


def test_a_note_of_the_same_name_in_another_notepad_stays(archive, store):
    with NotepadFileStore("work") as work:
        calls = [save("city", "Leeds"), save("city", "Cork", notepad="work")]
        both = talk(archive, [store, work], ("a", [*calls, tool_call("list_notes")], "Ok"))
        alone = talk(archive, [work], ("b", tool_call("get_note", note_name="city"), "Ok"))
    forget(store, "city", never)
    for notebook in (archive.load(both.id), archive.load(alone.id)):
        assert '"city": "Cork"' in results(notebook) and "Leeds" not in repr(notebook.cells)
    assert "Cork" in archive.load(both.id).cells[0].current.messages[0].calls[1].arguments


@pytest.mark.parametrize(
    ("value", "text", "erased"),
    [
        ("tea", "Tea, steam and a teapot", "[forgotten], steam and a teapot"),
        ("green tea.", "GREEN\n tea!", "[forgotten]!"),
        ("The PIN is 4711.", "pin: 4711, not 47110", "pin: [forgotten], not 47110"),
        ({"mail": ["a@b.example"]}, '"x\\na@b.example"', '"x\\n[forgotten]"'),
        ("Moved in 2019", "It was 2019", "It was 2019"),
    ],
)
def test_what_counts_as_a_mention(value, text, erased):
    mentions = Mentions()
    mentions.add_value(value)
    assert mentions.erased(text) == erased


def test_a_chat_that_is_not_saved_is_cleaned_and_no_archive_appears(archive, store):
    store.create_note("drink", "oolong")
    notebook = Notebook()
    notebook.add("oolong please")
    assert forget(store, "drink", lambda question: True, notebook).mentions == 1
    assert notebook.cells[0].current.text == "[forgotten] please"
    assert not archive.path.exists()


def test_nothing_changes_for_an_unknown_note_or_a_read_only_notepad(archive, store):
    notebook = talk(archive, [store], ("Hi", save("drink", "oolong"), "Saved."))
    assert forget(store, "food", never).receipts == []
    store.read_only = True
    with pytest.raises(StoreError, match="read-only"):
        forget(store, "drink", never)
    assert "oolong" in repr(archive.load(notebook.id).cells)
