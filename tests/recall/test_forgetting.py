import json

import pytest

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.errors import StoreError
from mechanician.messages import AssistantMessage, Reply, ToolResult
from mechanician.notebook import Attachment, Notebook
from mechanician.notebook.forgetting import forget
from mechanician.notebook.forgetting.mentions import Mentions
from mechanician.notepads import NotepadFileStore
from mechanician.tools.notepad import NotepadAITools


def talk(archive, stores, *turns):
    steps = [step for _, *replies in turns for step in replies]
    notebook = archive.keep(Notebook(notepads=[store.name for store in stores]))
    ai = TAGAI(ScriptedConnector(steps), NotepadAITools(stores), notebook=notebook)
    for question, *_ in turns:
        archive.add_input(question, notebook.id)
        ai.submit_prompt(question)
    return notebook


def save(name, value, **more):
    return tool_call("create_note", name=name, value=value, **more)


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
    archive.add_input("/forget door_code")
    assert archive.search(secret) and store.search_notes(secret)

    forgotten = forget(store, "door_code", lambda question: True, notebook)

    assert forgotten.scrubbed and forgotten.summary.startswith("Erased")
    assert [receipt.action for receipt in forgotten.receipts] == ["forgot"]
    assert archive.load(notebook.id).cells[0].alternates == notebook.cells[0].alternates
    assert not any(map(notebook.is_stale, range(3)))
    notebook.replace_cells([*notebook.cells])
    for message in notebook.cells[0].current.messages:
        for call in getattr(message, "calls", ()):
            assert json.loads(call.arguments) == {"name": "[forgotten]", "value": "[forgotten]"}
    for text in (secret, json.dumps(secret)[1:-1], "ombat99", "uagga", "7731", "door_code"):
        assert holders(text) == [], text


def test_declining_clears_the_calls_and_keeps_the_words(archive, store):
    notebook = talk(archive, [store], ("I like oolong", save("drink", "oolong"), "Saved."))
    questions = []
    forgotten = forget(store, "drink", lambda question: questions.append(question))
    assert "2 times" in questions[0] and "I like oolong" in questions[0]
    assert forgotten.summary == "Left 2 mentions in saved chats and the input history."
    alternate = archive.load(notebook.id).cells[0].current
    assert alternate.text == "I like oolong" and "oolong" not in repr(alternate.messages)
    assert store.history("drink") == []


@pytest.mark.parametrize("value", [1, True, "yes", "", None, "a"])
def test_a_common_value_is_cleared_only_from_its_own_calls(archive, store, value):
    said = "yes, 1 is a true answer"
    calls = [save("flag", value), save("other", value), tool_call("list_notes")]
    notebook = talk(archive, [store], (said, calls, said))
    forget(store, "flag", never, notebook)
    alternate = notebook.cells[0].current
    assert alternate.text == alternate.answer == said
    assert alternate.messages[0].calls[1] == calls[1]
    assert '"flag"' not in results(notebook) and f'"other": {json.dumps(value)}' in results(
        notebook
    )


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
    assert Mentions("note", [value]).erased(text) == erased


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
