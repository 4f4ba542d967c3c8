"""The store that `MECHANICIAN_STORE=arangodb` selects."""

import os
from typing import Self

from arango.client import ArangoClient as DriverClient

from mechanician.errors import InputError
from mechanician.notepads import NotepadStore
from mechanician.notepads.notes import checked_notepad_name
from mechanician.text import one_line
from mechanician_arangodb.client import TIMEOUT_SECONDS, ArangoClient
from mechanician_arangodb.collection import Collection
from mechanician_arangodb.log import ArangoLog

DATABASE = "mechanician"
COLLECTION = "notepads"
MAX_TIMEOUT_SECONDS = 3600


class ArangoNotepadStore(NotepadStore):
    """The database and the collection are created by the first write, if the user may."""

    def __init__(
        self,
        notepad_name: str,
        arango_client: DriverClient,
        database_name: str | None = None,
        notepad_collection_name: str | None = None,
        db_username: str | None = None,
        db_password: str | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        user, password = getattr(arango_client, "login", ("", ""))
        user, password = db_username or user or "root", db_password or password
        database, collection = database_name or DATABASE, notepad_collection_name or COLLECTION
        self._place = (arango_client, database, collection, user, password)
        log = ArangoLog(Collection(*self._place), checked_notepad_name(notepad_name))
        super().__init__(notepad_name, log, read_only=read_only)

    @classmethod
    def from_environment(cls, notepad_name: str) -> Self:
        return cls(
            notepad_name,
            ArangoClient(_variable("ARANGO_HOST"), request_timeout=_timeout()),
            _variable("ARANGO_DATABASE"),
            db_username=_variable("ARANGO_USERNAME"),
            db_password=os.environ.get("ARANGO_PASSWORD"),
        )

    def sibling(self, notepad_name: str) -> Self:
        return type(self)(notepad_name, *self._place)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _timeout() -> float:
    text = _variable("ARANGO_TIMEOUT") or str(TIMEOUT_SECONDS)
    if text.replace(".", "", 1).isdecimal() and 0 < float(text) <= MAX_TIMEOUT_SECONDS:
        return float(text)
    raise InputError(
        f"ARANGO_TIMEOUT is {one_line(text)!r}. Give it in seconds, up to {MAX_TIMEOUT_SECONDS}."
    )
