import json
import re
from datetime import date, timedelta

import pytest
from support.command import mechanician

from mechanician.connectors.local.models import prepare_model

pytestmark = pytest.mark.live

OPTIONS = ("--notepad", "my_notepad", "--tools", "weather")


@pytest.fixture(autouse=True)
def downloaded():
    list(prepare_model())


def chat(*lines):
    done = mechanician(*OPTIONS, stdin="\n".join(lines), timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def notes():
    listed = mechanician("notes", "list", "--json", "--notepad", "my_notepad").stdout
    return [note["value"] for note in json.loads(listed)]


def asked_weather(output, place, day):
    return re.search(rf"get_weather.*{place}.*{day}", output)


def test_a_note_is_written_used_in_a_later_chat_and_forgotten():
    assert re.search("noted .*Hobbiton", chat("I live in Hobbiton", "/bye"))
    assert notes() == ["Hobbiton"]
    output = chat("does it look like it's going to rain?", "forget where I live")
    assert asked_weather(output, "Hobbiton", date.today()), output
    assert notes() == []


def test_a_note_is_corrected_and_used_within_one_chat():
    output = chat("I live in Hobbiton", "I moved to Bree", "will it rain tomorrow?", "Good night")
    assert asked_weather(output, "Bree", date.today() + timedelta(1)), output
    assert notes() == ["Bree"]
