import random
import re
from dataclasses import asdict
from pathlib import Path

import nbformat
import pytest
from support.notebooks import PIECES, random_notebook

from mechanician import files
from mechanician.errors import InputError
from mechanician.messages import AssistantMessage, ToolCall, ToolResult
from mechanician.notebook import ChatSettings, Kind, Notebook, Status
from mechanician.notebook.cells import Sent
from mechanician.notebook.file import NotebookFile
from mechanician.notebook.ipynb import to_ipynb
from mechanician.notebook.markdown import from_markdown, to_markdown

BY_HAND = """\
---
persona: Tutor|geography
tools: weather, get_*
---
# Café trip

## Text
We leave on Friday.

## you (temperature: 0.2, hidden)
What does this print?
```r
## Answer
```

## Assistant:
Nothing.

##\xa0New  block
Sums

## Python
```python
1 + 1
```
"""


def chat(*turns):
    notebook = Notebook()
    for question, answer in turns:
        notebook.edit_answer(notebook.add(question), answer)
    return notebook


def edited(notebook, old, new):
    text = to_markdown(notebook)
    assert old in text
    return from_markdown(text.replace(old, new))


def visible(text):
    return re.sub(r"<!--.*-->\n", "", text)


def test_any_notebook_comes_back_from_a_file_without_loss():
    for seed in range(200):
        notebook = random_notebook(random.Random(seed))
        text = files.decode(to_markdown(notebook).encode(), "file")
        assert asdict(from_markdown(text)) == asdict(notebook), seed
        assert "\x1b" not in text


def test_a_damaged_file_is_read_or_refused_by_line_and_then_round_trips():
    for seed in range(200):
        rng = random.Random(seed)
        lines = to_markdown(random_notebook(rng)).split("\n")
        at = rng.randrange(len(lines))
        line, cut = lines[at], rng.randrange(len(lines[at]) + 1)
        spliced = line[:cut] + rng.choice(PIECES) + line[cut:]
        lines[at : at + 1] = rng.choice([[], [line, line], [rng.choice(lines)], [spliced]])
        try:
            notebook = from_markdown("\n".join(lines), "file")
        except InputError as error:
            assert re.match(r"file, line \d+: ", str(error)), seed
        else:
            assert asdict(from_markdown(to_markdown(notebook))) == asdict(notebook), seed


def test_it_reads_well():
    notebook = chat(("Hi", "## Summary\n## You\n```sh\n## Python\ncut off"))
    notebook.title = "Greeting"
    assert visible(to_markdown(notebook)) == (
        "\n# Greeting\n\n## You\n\nHi\n\n## Answer\n\n"
        "## Summary\n\\## You\n```sh\n## Python\ncut off\n```\n"
    )


def test_plain_text_is_one_question():
    [cell] = from_markdown("\n# Plan\n\n## Goals\n@Yoda go?\n").cells
    assert (cell.kind, cell.current.text) == (Kind.CHAT, "# Plan\n\n## Goals\n@Yoda go?")
    assert cell.current.notation and cell.current.status is Status.NEW
    assert from_markdown(" \n").cells == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_written_by_hand(encoding):
    Path("n.md").write_bytes(BY_HAND.replace("\n", " \r\n").encode(encoding))
    notebook = NotebookFile("n.md").load()
    text, question, block, code = notebook.cells
    assert notebook.title == "Café trip"
    assert notebook.settings == ChatSettings("Tutor|geography", tools=("weather", "get_*"))
    assert (text.kind, block.current.text, code.current.text) == (Kind.TEXT, "Sums", "1 + 1")
    assert question.hidden and question.settings.temperature == 0.2
    assert question.current.answer == "Nothing." and question.current.status is Status.COMPLETE


def test_an_edited_question_makes_its_answer_stale_and_an_edited_answer_those_below():
    notebook = chat(("one?", "first\n"), ("two?", "second"))
    notebook.cells[0].current.prompt = "expanded"
    after = edited(notebook, "one?", "uno?")
    assert [after.is_stale(0), after.is_stale(1)] == [True, True]
    assert after.cells[0].current.prompt is None
    after = edited(notebook, "first", "primo")
    assert [after.is_stale(0), after.is_stale(1)] == [False, True]
    assert after.cells[0].current.answer == "primo"
    assert after.cells[0].current.id == notebook.cells[0].current.id


def test_deleting_an_answer_asks_again_and_withdraws_its_notes():
    notebook = chat(("one?", "first"))
    old = notebook.cells[0].current
    old.sent = Sent(records={"Tools": {}})
    notebook.replace_cells(edited(notebook, "first", "").cells)
    assert notebook.is_due(0) and not notebook.cells[0].current.messages
    assert [(each.alternate_id, each.restore) for each in notebook.pending] == [(old.id, False)]


def test_a_copied_cell_gets_fresh_ids():
    notebook = chat(("one?", "first"))
    notebook.branch(notebook.cells[0])
    text = to_markdown(notebook)
    first, second = from_markdown(text + text[text.index("## You") :]).cells
    assert first.id == notebook.cells[0].id != second.id
    assert len({each.id for cell in (first, second) for each in cell.alternates}) == 4


def test_versions_can_be_chosen_and_deleted():
    notebook = chat(("zero?", "nil"), ("one?", "first"))
    notebook.branch(notebook.cells[1], "two?")
    text = to_markdown(notebook)
    chosen = text.replace(", showing", "").replace("version: 1", "version 1, showing")
    assert from_markdown(chosen).cells[1].current.text == "one?"
    start, end = text.index("## You (version: 1"), text.index("## You (version: 2")
    cells = from_markdown(text[:start] + text[end:]).cells
    assert [[each.text for each in cell.alternates] for cell in cells] == [["zero?"], ["two?"]]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("---\nmodel: x\nbase_url: y\n---\nHi", "line 3: unknown setting"),
        ("---\nmodel: x\n---\n\n## You (hiden)", "line 5: cannot read"),
        ("## You (temperature: hot)", "line 1: temperature"),
        ("## You (hidden: no)", "line 1: hidden takes no value"),
        ("Hi\n```\ncode\n## You", "line 2: this code block never ends"),
        ("## Python\n```\n1\n```\nWhy?", "line 1: '## Python' takes one"),
        ("\n## Answer\nx", "line 2: this belongs to no cell"),
        ("## Text\nx\n## Answer\ny", "line 3: this answers no question"),
        ("## File\nsecrets.txt", "line 1: a notebook reads no other file"),
        ("## New block\nTitle\n\nWhy?", "line 1: a block has only a title"),
        ("## You\n<!-- mechanician {oops} -->", "line 2: this comment is damaged"),
        ('## You\n<!-- mechanician {"id": 1} -->', "line 1: the comment here is damaged"),
        ('<!-- mechanician {"version": 3} -->', "line 1: a newer Mechanician"),
    ],
)
def test_a_mistake_names_its_line(text, problem):
    with pytest.raises(InputError, match=f"^n.md, {problem}"):
        from_markdown(text, "n.md")


def test_a_saved_file_hides_no_note_and_loads_no_tool():
    notebook = chat(("Where do I live?", ""))
    notebook.tools = ["tools.py"]
    notebook.cells[0].current.messages = [
        AssistantMessage("", (ToolCall("1", "get_note", "{}"),), {"thinking": "PIN 4711"}),
        ToolResult("1", "get_note", "Hobbiton"),
    ]
    NotebookFile("n.md").save(notebook)
    text = Path("n.md").read_text()
    assert "PIN" not in text and "tools.py" not in text
    assert text.count("Hobbiton") == visible(text).count("Hobbiton") == 1
    Path("n.md").write_text(to_markdown(notebook))
    opened = NotebookFile("n.md").load()
    assert opened.tools == [] and "PIN" not in repr(opened)


def test_only_markdown_is_opened():
    Path("script.py").write_text("print(1)")
    with pytest.raises(InputError, match="not a Markdown notebook"):
        NotebookFile("script.py").load()


@pytest.mark.parametrize("text", ["---\nmodel: local:a/b\n---\nHi", "## You (model: local:a/b)"])
def test_a_files_model_needs_approval(text):
    Path("n.md").write_text(text)
    with pytest.raises(InputError, match="asks for the model 'local:a/b'"):
        NotebookFile("n.md").load()
    assert NotebookFile("n.md").load(lambda spec: spec == "local:a/b").cells


def test_saving_writes_only_changes_and_keeps_line_ends():
    Path("n.md").write_bytes(b"Hi\r\n")
    file = NotebookFile("n.md")
    notebook = file.load()
    assert file.save(notebook) is None and Path("n.md").read_bytes() == b"Hi\r\n"
    notebook.add("More")
    file.save(notebook)
    assert b"\r\nMore\r\n" in Path("n.md").read_bytes()
    assert asdict(NotebookFile("n.md").load()) == asdict(notebook)


def test_a_change_on_disk_is_never_overwritten():
    Path("n.md").write_text("Hi")
    Path("n.conflict-1.md").write_text("older")
    file = NotebookFile("n.md")
    notebook = file.load()
    Path("n.md").write_text("Ho")
    notebook.add("Mine")
    assert "n.conflict-2.md" in file.save(notebook)
    notebook.add("Later")
    assert file.save(notebook) is None
    assert [Path(name).read_text() for name in ("n.md", "n.conflict-1.md")] == ["Ho", "older"]
    assert len(NotebookFile("n.conflict-2.md").load().cells) == 3


@pytest.mark.filterwarnings("error")
def test_jupyter_export_is_valid():
    for seed in range(60):
        text = to_ipynb(random_notebook(random.Random(seed)))
        nbformat.validate(nbformat.reads(text.encode().decode(), as_version=4))


def test_jupyter_export_runs_only_python_cells_and_omits_hidden_ones():
    notebook = chat(("Hi", "Hello"), ("secret", "secret"))
    notebook.hide(notebook.cells[1])
    notebook.add("rm x", Kind.SHELL)
    notebook.add("1 + 1", Kind.PYTHON).current.output = "2\n"
    *prose, code = nbformat.reads(to_ipynb(notebook), as_version=4).cells
    assert [each.source for each in prose[:2]] == ["**You**\n\nHi", "**Answer**\n\nHello"]
    assert [each.cell_type for each in prose] == ["markdown"] * 3
    assert (code.cell_type, code.source, code.outputs[0].text) == ("code", "1 + 1", "2\n")


def test_a_file_of_format_version_1_still_opens_with_nothing_stale():
    notebook = NotebookFile(Path(__file__).with_name("samples") / "version-1.md").load()
    assert [len(cell.alternates) for cell in notebook.cells] == [1, 1, 1, 1, 2, 2]
    assert notebook.cells[1].current.output == "3.5\n"
    assert notebook.cells[4].alternates[0].messages[0].calls[0].name == "create_note"
    assert not any(map(notebook.is_due, range(6)))


def test_the_sample_of_version_2_still_opens():
    text = (Path(__file__).with_name("samples") / "version-2.md").read_text()
    first, second = (cell.current for cell in from_markdown(text).cells)
    assert (first.answer, first.notepads[0].name) == ("Noted.", "frodo")
    assert first.results[0].effects.wrote and second.has_outside_content
