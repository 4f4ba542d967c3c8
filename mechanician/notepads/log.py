"""All that a back end provides. `NotepadStore` derives everything else from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from mechanician.messages import JsonObject


class Log(ABC):
    """One notepad's records, at positions 1, 2, 3 and so on.

    A record is a small JSON object with a random `"id"`, and is otherwise opaque: give it back
    as it came. Its numbers are small, because a note's value travels as JSON text.
    Every failure is a `StoreError`. The store makes one call at a time.
    """

    location: str  # Where the log is kept, without secrets. With the name, it keys the cache.

    @abstractmethod
    def read(self, start: int) -> Iterator[JsonObject]:
        """The records from position `start` up to the first free position.

        The store starts at the last record it knows, to notice a restored or replaced log.
        With nothing new, that should take one round trip.
        """

    @abstractmethod
    def append(self, after: int, records: Sequence[JsonObject]) -> bool:
        """Put the records at `after + 1` and on, never replacing one. True once all are durable.

        False if a record with another id holds one of those positions. Any of the records may
        be left behind by that or by a failure: a batch counts only when it is whole.
        """

    @abstractmethod
    def erase(self, blanks: Mapping[int, JsonObject]) -> None:
        """Durably replace the records at these positions with blanks that have the same ids."""

    @abstractmethod
    def notepad_names(self) -> list[str]:
        """Every notepad that has a record in the same place."""

    @abstractmethod
    def close(self) -> None:
        """Release any connection."""
