import os
from contextlib import ExitStack

import pytest
from support.arango_server import PASSWORD, ArangoServer

from mechanician_arangodb import ArangoClient
from mechanician_arangodb.notepad_store import ArangoNotepadStore


@pytest.fixture
def server():
    with ArangoServer() as server:
        yield server


@pytest.fixture
def machine(server, tmp_path):
    """Opens a notepad on the stand-in, with the cache of the numbered machine."""

    def open_store(number=0, name="pad", client=None, user="root", password=PASSWORD):
        os.environ["MECHANICIAN_HOME"] = str(tmp_path / f"machine{number}")
        client = client or ArangoClient(hosts=server.url)
        stack.callback(client.close)
        return stack.enter_context(ArangoNotepadStore(name, client, "db", "pads", user, password))

    with ExitStack() as stack:
        yield open_store
