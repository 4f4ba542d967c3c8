"""A notepad's log as documents with the keys `<hash of its name>-<position>`.

A cluster promises only that one document is written whole and that a key is unique. That is
enough: whoever inserts a position's key owns it, and no key is ever removed.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

from mechanician.errors import StoreError
from mechanician.messages import JsonObject
from mechanician.notepads import Action, Entry, Log
from mechanician_arangodb.collection import Collection, MissingError, NoAnswerError

FORMAT = 1
FIRST_PAGE_DOCUMENTS = 16
MAX_REQUEST_DOCUMENTS = 1000
MAX_REQUEST_BYTES = 4_000_000
WRITE_SECONDS = 15  # for a server that answers reads, but has yet to take a write

_CATALOGUE = ""  # No notepad has this name. Its log lists the others, which spares a scan.


class ArangoLog(Log):
    def __init__(self, collection: Collection, notepad_name: str) -> None:
        self.location = collection.location
        self._collection = collection
        self._name = notepad_name
        self._prefix = sha256(notepad_name.encode()).hexdigest()[:32]
        self._gaps = False  # whether the last read saw documents beyond its end

    def read(self, start: int) -> Iterator[JsonObject]:
        size = FIRST_PAGE_DOCUMENTS
        while True:
            page = self._get(range(start, start + size))
            run = [each for each in itertools.takewhile(bool, page) if each]
            yield from (document["record"] for document in run)
            start += len(run)
            if len(run) < size:
                return self._check_end(start, page[len(run) :])
            fitting = MAX_REQUEST_BYTES * size // sum(map(_size, run))
            size = max(1, min(size * 8, fitting, MAX_REQUEST_DOCUMENTS))

    def append(self, after: int, records: Sequence[JsonObject]) -> bool:
        if after == 0 and self._name != _CATALOGUE:
            self._enrol()
        if self._gaps:
            self._fill_gaps(after)
            return False
        documents = (self._document(*each, after) for each in enumerate(records, after + 1))
        try:
            # The first goes alone, so that the loser of a race leaves nothing behind.
            claim = list(itertools.islice(documents, 1))
            return all(map(self._insert, itertools.chain([claim], _chunks(documents))))
        except MissingError:
            self._collection.create()
            return False

    def erase(self, blanks: Mapping[int, JsonObject]) -> None:
        for chunk in _chunks(self._document(at, blank, at - 1) for at, blank in blanks.items()):
            for _ in self._attempts():
                if not (chunk := self._collection.replace(chunk)):
                    break
                self._get([1])  # A server that is down is reported now.

    def notepad_names(self) -> list[str]:
        return [record["id"] for record in ArangoLog(self._collection, _CATALOGUE).read(1)]

    def close(self) -> None:
        """The client is left open, because other notepads may share it."""

    def _enrol(self) -> None:
        catalogue = ArangoLog(self._collection, _CATALOGUE)
        for _ in self._attempts():
            names = self.notepad_names()
            if self._name in names or catalogue.append(len(names), [{"id": self._name}]):
                return

    def _insert(self, documents: list[JsonObject]) -> bool:
        """Whatever became of a request, the ids found under its keys say who won them."""
        for _ in self._attempts():
            if not (unsure := self._collection.insert(documents)):
                break
            try:
                found = self._get([each["position"] for each in unsure])
            except StoreError as error:
                raise NoAnswerError(f"{error} The change may or may not be saved.") from error
            pairs = list(zip(unsure, found, strict=True))
            if any(held and held["record"]["id"] != ours["record"]["id"] for ours, held in pairs):
                return False
            if not (documents := [ours for ours, held in pairs if not held]):
                break
        return True

    def _fill_gaps(self, after: int) -> None:
        """Bring into view what a dead writer left on some shards, so that it can be erased."""
        self._gaps = False
        page = self._get(range(after + 1, after + 1 + MAX_REQUEST_DOCUMENTS))
        while page and not page[-1]:
            page.pop()
        free = [at for at, document in enumerate(page, after + 1) if not document]
        if free:
            self._insert([self._document(at, Entry(Action.ERASED).record(), after) for at in free])

    def _check_end(self, end: int, beyond: list[JsonObject | None]) -> None:
        self._gaps = any(beyond)
        # Shards are read at different moments, so a gap counts only if it is seen twice.
        if any(each and each["after"] >= end for each in beyond) and not self._get([end])[0]:
            raise StoreError(
                f"The document {self._key(end)} is missing from {self.location}, though later "
                "ones are there. Restore the collection from a backup."
            )

    def _attempts(self) -> Iterator[None]:
        deadline, pause = time.monotonic() + WRITE_SECONDS, 0.01
        while time.monotonic() < deadline:
            yield
            time.sleep(pause)
            pause = min(pause * 2, 0.25)
        raise NoAnswerError(
            f"ArangoDB at {self.location} has not confirmed a write in {WRITE_SECONDS} seconds. "
            "Check the server's health. The change may or may not be saved."
        )

    def _get(self, positions: Iterable[int]) -> list[JsonObject | None]:
        documents = self._collection.get([self._key(each) for each in positions])
        for document in filter(None, documents):
            match document:
                case {"format": int(version)} if version > FORMAT:
                    raise StoreError(
                        f"{self.location} was written by a newer Mechanician. Upgrade to open it."
                    )
                case {"after": int(), "record": {"id": str()}}:
                    continue
            raise StoreError(
                f"The document {document.get('_key')} in {self.location} is damaged. "
                "Restore the collection from a backup."
            )
        return documents

    def _document(self, position: int, record: JsonObject, after: int) -> JsonObject:
        """`after` is a position that the writer saw taken, like all before it."""
        return {
            "_key": self._key(position),
            "format": FORMAT,
            "notepad": self._name,
            "position": position,
            "after": after,
            "record": record,
        }

    def _key(self, position: int) -> str:
        return f"{self._prefix}-{position}"


def _chunks(documents: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    chunk: list[JsonObject] = []
    size = 0
    for document in documents:
        chunk.append(document)
        size += _size(document)
        if len(chunk) == MAX_REQUEST_DOCUMENTS or size >= MAX_REQUEST_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _size(document: JsonObject) -> int:
    return len(ascii(document))
