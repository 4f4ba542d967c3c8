"""Keeps a view level with its log, and puts each change into both."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from mechanician.ambient import ambient
from mechanician.database import DamagedError
from mechanician.errors import StoreError
from mechanician.notepads.entries import Action, Entry
from mechanician.notepads.log import Log
from mechanician.notepads.state import Change
from mechanician.notepads.view import View

RETRY_SECONDS = 60
BATCH_PATIENCE_SECONDS = 3  # After this long without a new entry, a batch is taken as abandoned.

T = TypeVar("T")
Plan = Callable[[View], list[Entry]]  # the entries to append, given the notepad as it stands
Outcome = tuple[list[Entry], list[Change]]


class Replica:
    """Without a log, the view's own entries are the log, and one transaction writes both."""

    def __init__(self, path: Path, log: Log | None = None) -> None:
        self.path = path
        self.log = log
        self.in_memory = False  # It is to touch no file.
        self._made_incognito = ambient().incognito  # A tool's own threads have no ambient.
        self._lock = threading.RLock()
        self._view: View | None = None
        self._inode = 0
        self._readers = 0
        self._own_batch: str | None = None
        self._open_batch = ("", 0.0)  # the last entry of another's batch, and when it was seen

    @property
    def incognito(self) -> bool:
        """Then the notepad is as if it did not exist."""
        return self._made_incognito or ambient().incognito

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._lock:
            self._current()
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1

    def read(self, query: Callable[[View], T], missing: T) -> T:
        """The query's result on one consistent state, or `missing` if there is no notepad."""

        def consistent(view: View) -> T:
            with view.database.read():
                return query(view)

        return self.use(consistent, missing)

    def peek(self, query: Callable[[View], T], missing: T) -> T:
        """Like `read`, without asking a remote log for news."""
        with self._lock:
            if not (self.path.exists() and (view := self._open())):
                return missing
            with view.database.read():
                return query(view)

    def use(self, work: Callable[[View], T], missing: T) -> T:
        """Like `read`, for work that runs its own transactions."""
        with self._lock:
            view = self._current()
            if not view:
                return missing
            result = view.index.mending(lambda: work(view))
            self._checkpoint(view)
            return result

    def write(self, plan: Plan, *, create: bool = False) -> Outcome:
        """Append what the plan returns. It is asked again if another writer gets in first."""
        deadline = time.monotonic() + RETRY_SECONDS
        with self._lock:
            view = self._open(create)
            if not view:
                return [], []
            while (outcome := self._attempt(view, plan)) is None:
                if time.monotonic() > deadline:
                    raise StoreError("Other writers keep the notepad busy. Try again.")
                time.sleep(os.urandom(1)[0] / 5000)  # so that rivals fall out of step
            self._tidy(view)
            self._checkpoint(view)
            return outcome

    def finish_erasing(self, view: View) -> None:
        """Pass this to `use`. It leaves no forgotten text in the log or in the view's file."""
        if self.log:
            with view.database.read():
                _erase(view, self.log, _last_change(view))
        view.scrub()

    def close(self) -> None:
        with self._lock:
            if self._view and not self.in_memory:
                self._view.database.close()
                self._view = None

    def remove_files(self) -> None:
        with self._lock:
            self.close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _current(self) -> View | None:
        if self._readers and not (self._view and self._replaced()):
            return self._view if self.log else self._open()
        view = self._open()
        if view and self.log:
            view.index.mending(partial(self._catch_up, view, self.log))
            self._tidy(view)
        return view

    def _open(self, create: bool = False) -> View | None:
        if self.incognito:
            return None
        if self.in_memory:
            self._view = self._view or View(None)
            return self._view
        if self._view and self._replaced():
            self.close()
        if not self._view and (
            create or self.path.exists() or (self.log and next(self.log.read(1), None))
        ):
            self._view = self._new_view()
            self._inode = self.path.stat().st_ino
        return self._view

    def _new_view(self) -> View:
        try:
            return View(self.path)
        except DamagedError:
            if not self.log:
                raise
            self.remove_files()  # It is damaged, but only a cache.
            return View(self.path)

    def _replaced(self) -> bool:
        """Writes to a file that was deleted, replaced or overwritten while open would be lost."""
        if self._view and not self.log and self._view.database.changed_outside():
            return True
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def _attempt(self, view: View, plan: Plan) -> Outcome | None:
        sent: list[Entry] = []

        def attempt() -> Outcome | None:
            with view.database.write():
                if self.log and sent:  # Only the index failed, so they must not go twice.
                    return sent, self._catch_up(view, self.log)
                if self.log:
                    self._catch_up(view, self.log)
                    if self._batch_under_way(view):
                        return None
                entries = plan(view)
                if self.log and entries:
                    if not self._append(view, self.log, entries):
                        return None
                    sent.extend(entries)
                return entries, view.apply(entries)

        return view.index.mending(attempt)

    def _append(self, view: View, log: Log, entries: list[Entry]) -> bool:
        # A forget is announced and then carried out, and nothing follows it until that is done.
        _erase(view, log, [*_last_change(view), *entries[:-1]])
        if entries[0].action is Action.DESTROY:  # It leaves no ids by which to erase afterwards.
            _blank(view, log, view.entries("action != 'destroy'"))
        self._own_batch = entries[-1].batch
        return log.append(view.end()[0], [entry.record() for entry in entries])

    def _batch_under_way(self, view: View) -> bool:
        """Cutting into another writer's batch would make it start over, perhaps without end."""
        last = view.entry("TRUE")
        if not last or last.batch in (None, self._own_batch) or last.closes:
            return False
        if self._open_batch[0] != last.id:
            self._open_batch = (last.id, time.monotonic())
        return time.monotonic() - self._open_batch[1] < BATCH_PATIENCE_SECONDS

    def _catch_up(self, view: View, log: Log) -> list[Change]:
        with view.database.write():
            position, last_id = view.end()
            records = log.read(max(position, 1))
            if position and next(records, {}).get("id") != last_id:
                view.clear()  # The log was restored from a backup, or replaced.
                records = log.read(1)
            return view.apply(map(Entry.from_record, records))

    def _checkpoint(self, view: View) -> None:
        """So that the notepad's file can be copied, or copied over, while it is open."""
        if not self.log:
            view.database.checkpoint()

    def _tidy(self, view: View) -> None:
        with suppress(StoreError):  # The view remembers the debt, and `forget` reports it.
            view.index.mending(view.scrub)


def _last_change(view: View) -> list[Entry]:
    return list(view.entries("whole AND action != 'erased' ORDER BY position DESC LIMIT 1"))


def _erase(view: View, log: Log, entries: list[Entry]) -> None:
    """Carry out any forgets among the entries. Doing so twice is harmless."""
    ids = (id for entry in entries if entry.action is Action.FORGET for id in entry.targets)
    _blank(view, log, (entry for id in ids if (entry := view.entry("id = ?", id))))


def _blank(view: View, log: Log, doomed: Iterable[Entry]) -> None:
    blanks = {
        position: entry.blank().record()
        for entry in doomed
        for (position,) in view.rows("SELECT position FROM entries WHERE id = ?", entry.id)
    }
    if blanks:
        log.erase(blanks)
