"""A stored time is shown by the reader's clock, whatever offset it was written with."""

import json
import os
from pathlib import Path

import pytest
from support.command import mechanician
from support.model_server import call

from mechanician.text import local_day

EVENING_IN_UTC = "2024-05-08T20:30:00Z"


@pytest.fixture(autouse=True)
def fourteen_hours_ahead(home):
    os.environ["TZ"] = "<+14>-14"


def imported(kind, **record):
    Path("in.jsonl").write_text(json.dumps(record | {"created_at": EVENING_IN_UTC}))
    assert mechanician(kind, "import", "in.jsonl").returncode == 0


def test_a_note_has_the_local_day(model):
    imported("notes", name="pet", value="a zebra")
    shown = mechanician(stdin="/notes\nWhat is my pet?\n").stdout
    for text in (shown, json.dumps(model.requests[0]["messages"])):
        assert "2024-05-09" in text and "2024-05-08" not in text


def test_a_chat_has_the_local_day_and_minute(model):
    imported("chats", role="user", content="I saw a zebra")
    assert "2024-05-09 10:30" in mechanician("chats", "list").stdout
    assert "2024-05-09" in mechanician("chats", "search", "zebra").stdout
    model.add(call("search_chats", query="zebra"))
    mechanician("ask", "What did I see?")
    assert "2024-05-09" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("stored", ["", "last week", "0001-01-01T00:00:00+14:00"])
def test_a_time_that_cannot_be_converted_is_shown_as_it_is(stored):
    assert local_day(stored) == stored[:10]
