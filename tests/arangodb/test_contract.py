"""The suite that the file store passes: on the stand-in, or on the server in ARANGO_TEST_URL."""

import os
from contextlib import closing
from uuid import uuid4

import pytest
from support.arango_server import PASSWORD, ArangoServer
from support.store_contract import StoreContract

from mechanician_arangodb import ArangoClient
from mechanician_arangodb.notepad_store import ArangoNotepadStore

# Read on import, because every test starts without ARANGO_ variables.
URL = os.environ.get("ARANGO_TEST_URL")
LOGIN = (os.environ.get("ARANGO_TEST_USERNAME"), os.environ.get("ARANGO_TEST_PASSWORD"))


@pytest.fixture(scope="module")
def place():
    """A server's URL, a login, and a database that the stores create and this drops."""
    database = f"mechanician_test_{uuid4().hex}"
    with ArangoServer() as stand_in:
        url, (user, password) = (URL, LOGIN) if URL else (stand_in.url, ("root", PASSWORD))
        yield url, database, user, password
        with closing(ArangoClient(url, request_timeout=60)) as client:
            login = (user or client.login[0] or "root", password or client.login[1])
            client.db("_system", *login).delete_database(database, ignore_missing=True)


class TestArangoNotepadStore(StoreContract):
    @pytest.fixture
    def new_store(self, place):
        url, database, user, password = place
        collection = f"notepads_{uuid4().hex}"
        with closing(ArangoClient(hosts=url)) as client:
            yield lambda name: ArangoNotepadStore(
                notepad_name=name,
                arango_client=client,
                database_name=database,
                notepad_collection_name=collection,
                db_username=user,
                db_password=password,
            )
