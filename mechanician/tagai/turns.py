"""One turn at a time on a chat, whatever threads ask for one; and cancelling them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakSet

from mechanician.cancelling import Cancellation
from mechanician.errors import InputError

STOP_SECONDS = 1  # for a cancelled turn to save what it has


@dataclass(frozen=True)
class _Holder:
    cancellation: Cancellation
    thread: threading.Thread


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: _Holder | None = None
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
        self._end_own()
        with cancellation.calling(self._wake), self._changed:
            self._changed.wait_for(lambda: cancellation.cancelled or not self._holder)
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
        self._end_own()
        with self._changed:
            if self._holder and self._holder.cancellation.cancelled:
                self._changed.wait_for(lambda: not self._holder, STOP_SECONDS)
            return not self._holder or self._holder.cancellation.cancelled

    def require_idle(self) -> None:
        # Waiting could hang an event loop that the turn itself is waiting for.
        if not self.wait_until_stopped():
            raise InputError("An answer is still being written. Wait for it, or call cancel().")

    def _end_own(self) -> None:
        """A turn that this thread left half read would never end while it waits."""
        with self._changed:
            holder = self._holder
            if not holder or holder.thread is not threading.current_thread():
                return
            self._holder = None
        holder.cancellation.cancel()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
