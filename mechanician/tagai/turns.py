"""One turn at a time on a chat, whatever threads ask for one; and cancelling them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakSet

from mechanician.cancelling import Cancellation
from mechanician.errors import InputError

STOP_SECONDS = 1  # for a cancelled turn to save what it has
LOOK_SECONDS = 0.5  # between looks at whether the holder's thread has ended


class _Holder(NamedTuple):
    cancellation: Cancellation
    thread: threading.Thread


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: _Holder | None = None
        self._waiting: list[_Holder] = []
        self._under_way: WeakSet[Cancellation] = WeakSet()

    def begin(self) -> Cancellation:
        """For new work, which `cancel_all` will reach."""
        with self._changed:
            self._under_way.add(cancellation := Cancellation())
        return cancellation

    def cancel_all(self) -> None:
        with self._changed:
            under_way = list(self._under_way)
        for cancellation in under_way:
            cancellation.cancel()

    @contextmanager
    def taken(self, cancellation: Cancellation) -> Iterator[None]:
        """Wait for the chat to be free. Raises `Cancelled` if that comes first."""
        mine = _Holder(cancellation, threading.current_thread())
        self._end_abandoned()
        with cancellation.calling(self._wake), self._changed:
            if self._holder and self._holder.thread is mine.thread:  # Waiting might never end.
                raise InputError(
                    "An answer that this thread began is still being read. Finish or close it."
                )
            self._waiting.append(mine)
            try:
                while not cancellation.cancelled and (self._holder or self._waiting[0] is not mine):
                    self._changed.wait(LOOK_SECONDS)
                    self._end_abandoned()
            finally:
                self._waiting.remove(mine)
                self._changed.notify_all()
            cancellation.check()
            self._holder = mine
        try:
            yield
        finally:
            with self._changed:
                if self._holder is mine:
                    self._holder = None
                self._changed.notify_all()

    def wait_until_stopped(self) -> bool:
        """Whether no turn is running, once a cancelled one has had time to end."""
        self._end_abandoned()
        with self._changed:
            if self._holder and self._holder.cancellation.cancelled:
                self._changed.wait_for(lambda: not self._holder, STOP_SECONDS)
            return not self._holder or self._holder.cancellation.cancelled

    def require_idle(self) -> None:
        # Waiting could hang an event loop that the turn itself is waiting for.
        if not self.wait_until_stopped():
            raise InputError("An answer is still being written. Wait for it, or call cancel().")

    def _end_abandoned(self) -> None:
        """A turn would never end if the main thread left it half read, or its thread is gone."""
        with self._changed:
            if not (holder := self._holder):
                return
            is_own = holder.thread is threading.current_thread() is threading.main_thread()
            if holder.thread.is_alive() and not is_own:
                return
            self._holder = None
        holder.cancellation.cancel()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
