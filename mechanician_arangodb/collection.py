"""One collection: five documented requests, with every failure put in a user's words.

The requests go through python-arango's connection, because its `get_many` reports a shard that
is down as a document that is not there.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from arango.client import ArangoClient as DriverClient
from arango.request import Request
from arango.response import Response

from mechanician.errors import StoreError
from mechanician.messages import JsonObject
from mechanician.text import one_line
from mechanician_arangodb.client import without_login

RESEND_SECONDS = 0.5

# ArangoDB's error numbers.
_CONFLICT, _NO_DOCUMENT, _NO_COLLECTION, _DUPLICATE_NAME = 1200, 1202, 1203, 1207
_KEY_TAKEN, _NO_DATABASE = 1210, 1228
_CLUSTER_ERRORS = range(1400, 1500)
_PASSING_STATUSES = (408, 429, 502, 503, 504)


class NoAnswerError(StoreError):
    """The request may have been carried out or not."""


class MissingError(StoreError):
    """The database or the collection does not exist."""


class Collection:
    def __init__(
        self, client: DriverClient, database: str, name: str, user: str, password: str
    ) -> None:
        self._client, self._database, self._name, self._user = client, database, name, user
        self._login = (_as_latin1(user), _as_latin1(password))
        self._documents = f"/_api/document/{quote(name, safe='')}"
        self._reading, self._writing, self._creating = (
            f"{verb} the collection {name!r} in {database!r}"
            for verb in ("read", "write to", "create")
        )
        self._hosts = ",".join(map(without_login, client.hosts))
        self.location = f"{self._hosts}/{database}/{name}"

    def get(self, keys: Sequence[str]) -> list[JsonObject | None]:
        """The document or None for each key."""
        try:
            results = self._bulk("put", keys, {"onlyget": "true"}, self._reading)
        except MissingError:
            return [None] * len(keys)
        for result in results:
            if result.get("errorNum") not in (None, _NO_DOCUMENT):
                raise self._failure(self._reading, result)
        return [None if "errorNum" in result else result for result in results]

    def insert(self, documents: Sequence[JsonObject]) -> list[JsonObject]:
        """Store documents durably under free keys. Returns those that may not be stored."""
        return self._write("post", documents)

    def replace(self, documents: Sequence[JsonObject]) -> list[JsonObject]:
        """Like `insert`, for keys that are taken."""
        return self._write("put", documents)

    def create(self) -> None:
        """Start creating what is missing. A cluster may finish after this returns."""
        with suppress(NoAnswerError, MissingError):
            try:
                self._create_collection()
            except MissingError:
                action = f"create the database {self._database!r}"
                self._send("post", "/_api/database", {"name": self._database}, action, "_system")
                self._create_collection()

    def _create_collection(self) -> None:
        self._send("post", "/_api/collection", {"name": self._name}, self._creating)

    def _write(self, method: str, documents: Sequence[JsonObject]) -> list[JsonObject]:
        try:
            results = self._bulk(method, documents, {"waitForSync": "true"}, self._writing)
        except NoAnswerError:
            return list(documents)
        for result in results:
            if result.get("errorNum") not in (None, _CONFLICT, _KEY_TAKEN, *_CLUSTER_ERRORS):
                raise self._failure(self._writing, result)
        return [
            each for each, result in zip(documents, results, strict=True) if "errorNum" in result
        ]

    def _bulk(
        self, method: str, items: Sequence[object], options: dict[str, str], action: str
    ) -> list[JsonObject]:
        results = self._send(method, self._documents, items, action, options=options)
        if not isinstance(results, list) or [*map(type, results)] != [dict] * len(items):
            raise self._stranger()
        return results

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        action: str,
        database: str | None = None,
        options: Any = None,
    ) -> Any:
        reply = self._exchange(Request(method, path, params=options, data=body), database)
        if reply.is_success or reply.error_code == _DUPLICATE_NAME:
            return reply.body
        if reply.status_code == 401 and not database:
            raise StoreError(
                f"ArangoDB at {self._hosts} refused the user {self._user!r}: the password is "
                f"wrong, or the user has no access to the database {self._database!r}. "
                "Check ARANGO_USERNAME, ARANGO_PASSWORD and ARANGO_DATABASE."
            )
        if reply.status_code in (401, 403) and reply.error_code in (None, 11, 403):
            raise StoreError(
                f"The ArangoDB user {self._user!r} may not {action}. "
                "Ask an administrator to do it or to grant the right."
            )
        if not reply.error_code:
            raise self._stranger()
        kinds = {_NO_COLLECTION: MissingError, _NO_DATABASE: MissingError, _CONFLICT: NoAnswerError}
        raise self._failure(action, reply.body, kinds.get(reply.error_code, StoreError))

    def _exchange(self, request: Request, database: str | None) -> Response:
        """Every request here is safe to repeat, so a quick failure is tried again."""
        name = quote(database or self._database, safe="")
        connection = self._client.db(name, *self._login).conn
        deadline, pause = time.monotonic() + RESEND_SECONDS, 0.01
        while True:
            with suppress(OSError):  # Its text may hold a URL with a password.
                reply = connection.send_request(request)
                if reply.status_code not in _PASSING_STATUSES:
                    return reply
            if time.monotonic() + pause > deadline:
                raise NoAnswerError(
                    f"ArangoDB at {self._hosts} is not answering. "
                    "Check that it is running and that ARANGO_HOST is right."
                )
            time.sleep(pause)
            pause *= 2

    def _failure(
        self, action: str, result: JsonObject, kind: type[StoreError] = StoreError
    ) -> StoreError:
        cause = one_line(f"error {result.get('errorNum')}, {result.get('errorMessage')}", 200)
        return kind(
            f"ArangoDB at {self._hosts} could not {action} ({cause}). "
            "Check the server's health and the user's rights."
        )

    def _stranger(self) -> StoreError:
        return StoreError(f"{self._hosts} does not answer as ArangoDB does. Check ARANGO_HOST.")


def _as_latin1(text: str) -> str:
    """requests sends a login as Latin-1, and the server compares it as UTF-8."""
    return text.encode(errors="surrogateescape").decode("latin-1")
