import json
import random
from dataclasses import replace

import pytest
from support.store_contract import ODD_VALUES, told, values

from mechanician.errors import InputError
from mechanician.notepads import Source, open_notepad

PIECES = ["\n", "\n", " ", "## ", "# ", "```", "````", "~~~", "json", "text", '"', "(pinned)"]
PIECES += ["a", "1", "\r", "\t", "\\", "\u2028", "\x85", "\x1b", "\ufeff", "é", "<!--", "-->"]


@pytest.fixture
def store():
    with open_notepad() as store:
        yield store


@pytest.fixture
def load(store, tmp_path):
    def load(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return store.import_notes(tmp_path / name)

    return load


def test_json_lines_lose_nothing(store, load):
    with open_notepad("origin") as origin:
        origin.describe("Mine")
        origin.create_note("home", "Hobbiton")
        origin.create_note("home", "Bree", Source("model", "chat", "a", outside=True))
        origin.pin("home")
        load("out.jsonl", text := origin.export_notes())
        assert [replace(note, version="") for note in store.list_notes()] == [
            replace(note, version="") for note in origin.list_notes()
        ]
    assert (store.export_notes(), store.description) == (text, "Mine")
    assert {entry.source.author for entry in store.history()} == {"import"}
    assert store.withdraw("a") == load("out.jsonl", text) == []


@pytest.mark.parametrize(
    ("format", "file"), [("jsonl", "x"), ("json", "x.JSON"), ("markdown", "x.md")]
)
def test_any_name_and_value_survive_every_format(store, load, format, file):
    chance = random.Random(1)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(9)))

    notes = {text().strip() or "n": chance.choice([text(), text(), [text()]]) for _ in range(600)}
    notes |= {f"odd{number}": value for number, value in enumerate(ODD_VALUES)}
    load("seed.json", json.dumps(notes))
    exported = store.export_notes(format)
    store.destroy()
    load(file, exported)
    assert json.dumps(values(store)) == json.dumps(notes)


def test_the_minimal_form_keeps_its_dates_and_they_order_the_view(store, load):
    store.create_note("today", 0)
    lines = [
        '{"name": "late", "value": 1, "created_at": "2023-05-08T23:00:00-05:00"}',
        "",
        '{"Name": "early", "VALUE": 2, "created_at": "2023-05-09T01:00:00+00:00", "source": "x"}',
    ]
    load("notes.jsonl", "\r\n".join(lines).encode("utf-16"))
    assert [note.name for note in store.in_view_order()] == ["today", "late", "early"]
    note = store.get_note("late")
    assert note.created_at == note.updated_at == "2023-05-08T23:00:00-05:00"


def test_markdown_written_by_hand(store, load):
    text = "# Mine\n## home (Pinned)\nBag End\n\n### Rooms\n##  code \nRun:\n```sh\n## all\n```\n"
    assert told(load("x.md", text)) == [("noted", "home"), ("pinned", "home"), ("noted", "code")]
    assert values(store) == {"home": "Bag End\n\n### Rooms", "code": "Run:\n```sh\n## all\n```"}


GOOD = '{"name": "a", "value": 1}\n'


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("x.jsonl", GOOD + '{"name": "b", "val', "line 2"),
        ("x.jsonl", GOOD + '{"name": "b"}', 'line 2: "value" is missing'),
        ("x.jsonl", GOOD + '{"name": "", "value": 1}', "line 2: Give the note a name"),
        ("x.jsonl", GOOD + '{"name": "b", "value": NaN}', "line 2: .* must be JSON"),
        ("x.jsonl", GOOD + '{"name": "b", "value": 1, "pinned": "no"}', 'line 2: "pinned"'),
        ("x.jsonl", GOOD + '{"name": "b", "value": 1, "created_at": "1/2/24"}', "line 2: .*ambig"),
        ("x.jsonl", GOOD + '{"name": "a ", "value": 2}', "line 2: 'a' has another .* line 1"),
        ("x.jsonl", GOOD + '{"format": 2}', "line 2 was written by a newer"),
        ("x.json", '{"a": 1,\n"b": }', "line 2"),
        ("x.json", '{"a": 1, "": 2}', "'': Give the note a name"),
        ("x.json", "[1]", "holds no notes"),
        ("x.json", "[" * 10**5, "nested too deeply"),
        ("x.md", "# Title\n\n- a: 1\n", 'line 3: put a "## name" heading'),
        ("x.md", "## a\n1\n## b\n\n```json\n{\n,}\n```\n", "line 7"),
        ("x.md", "## a\n```\n## b\n", "line 2: close this code block"),
        ("x.md", "<!-- Mechanician notes, format 2. -->\n", "newer"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_placed_and_nothing_is_imported(store, load, file, content, message):
    with pytest.raises(InputError, match=message):
        load(file, content)
    assert not store.exists()
