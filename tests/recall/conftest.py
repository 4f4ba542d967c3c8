import json
from contextlib import closing

import pytest

from mechanician.notebook import Archive
from mechanician.notepads import NotepadFileStore


@pytest.fixture
def archive():
    with closing(Archive()) as archive:
        yield archive


@pytest.fixture
def store():
    with NotepadFileStore("default") as store:
        yield store


@pytest.fixture
def jsonl(tmp_path):
    def write(*records, name="chats.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(each) + "\n" for each in records))
        return path

    return write


@pytest.fixture
def holders(home):
    """The files under MECHANICIAN_HOME whose bytes hold a text, in any case."""

    def find(text):
        paths = (path for path in home.rglob("*") if path.is_file())
        return [path.name for path in paths if text.lower().encode() in path.read_bytes().lower()]

    return find
