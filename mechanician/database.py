"""SQLite as every store uses it: private, versioned, durable, and never overwritten."""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from mechanician.errors import StoreError

LOCK_SECONDS = 60
EXIT_SECONDS = 1  # for a background thread to end its transaction

Change = Callable[[sqlite3.Connection], None]


class DamagedError(StoreError):
    """SQLite cannot make sense of a file, or of a page in it."""


class Database:
    """One file, shared safely by threads and processes."""

    def __init__(
        self, path: Path | None, version: int, create: Change, upgrade: Change | None = None
    ) -> None:
        """Without a path it is in memory. Without `upgrade`, older formats are read as they are."""
        self.path = path or Path(":memory:")
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._exiting = False
        self._checkpointed_changes = 0
        with self._explained():
            # Closing any handle on a file drops this process's SQLite locks on it.
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(0o600)
            self._stamp = self._file_stamp()
            self.connection = self._connect()
            if path:
                _open_files.add(self)
            if self.version() == 0:
                self._prepare_new_file()
                self._convert(0, version, create)
            if upgrade and self.version() < version:
                self._convert(self.version(), version, upgrade)
            if self.version() > version:
                raise StoreError(
                    f"{path} was written by a newer Mechanician (format {self.version()}; "
                    f"this one reads {version}). It is untouched. Upgrade to open it."
                )

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A consistent view. It may be nested in another read or in a write."""
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the outermost block ends."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def scrub(self) -> None:
        """Leave no deleted text in the file or its write-ahead log."""
        with self._held():
            self.connection.execute("VACUUM")
            if self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError(
                    f"{self.path} is in use, so erased text may remain in it. Try again."
                )

    def checkpoint(self) -> None:
        """Move what was written into the file itself, unless that means waiting for anyone."""
        with self._lock, suppress(sqlite3.Error):  # It is already safe in the write-ahead log.
            db = self.connection
            if db.in_transaction or db.total_changes == self._checkpointed_changes:
                return
            db.execute("PRAGMA busy_timeout = 0")
            try:
                if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    self._checkpointed_changes = db.total_changes
            finally:
                db.execute(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            self._stamp = self._file_stamp()

    def changed_outside(self) -> bool:
        """Whether the file was written since the last checkpoint. SQLite would miss a `cp`."""
        return not self.in_transaction and self._file_stamp() != self._stamp

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside a block."""
        with self._lock, suppress(sqlite3.ProgrammingError):  # closed at exit
            return self.connection.in_transaction
        return False

    def close(self) -> None:
        with self._lock:
            _open_files.discard(self)
            self.connection.close()

    def version(self) -> int:
        return int(self.connection.execute("PRAGMA user_version").fetchone()[0])

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self.path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
        )
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere these do nothing.
        db.execute("PRAGMA fullfsync = ON")
        db.execute("PRAGMA checkpoint_fullfsync = ON")
        return db

    def _file_stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def _close_for_exit(self) -> None:
        # A forked child must leave its parent's connection alone.
        if self._process == os.getpid() and self._lock.acquire(timeout=EXIT_SECONDS):
            try:
                self._exiting = True
                self.connection.close()
            finally:
                self._lock.release()

    @contextmanager
    def _held(self) -> Iterator[None]:
        with self._lock, self._explained():
            if not self._exiting or self.in_transaction:
                yield
                return
            self.connection = self._connect()  # Another exit handler still has work to save.
            try:
                yield
            finally:
                self.connection.close()

    def _prepare_new_file(self) -> None:
        with self.read() as db:
            if self.version() == 0 and db.execute("SELECT 1 FROM sqlite_schema").fetchone():
                raise StoreError(f"{self.path} belongs to another program. Move it away.")
        self._switch_to_wal()

    def _convert(self, old: int, new: int, change: Change) -> None:
        """In one transaction, so that a kill leaves the old format whole."""
        with self.write() as db:
            if self.version() == old:  # Another process may have got there first.
                change(db)
                db.execute(f"PRAGMA user_version = {new}")

    def _switch_to_wal(self) -> None:
        # SQLite skips its busy handler here when two processes create one file at once.
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                self.connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._held():
            if self.connection.in_transaction:
                yield self.connection
                return
            with self.connection:
                self.connection.execute(begin)
                yield self.connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreError(
                f"Cannot use {self.path}: {error}. Nothing was changed. "
                "Check its disk space and permissions, and that no other program holds it."
            ) from error
        except sqlite3.DatabaseError as error:
            raise DamagedError(
                f"{self.path} is damaged ({error}) and was left as it is. "
                "Restore it from a backup, or move it away to start afresh."
            ) from error


_open_files: WeakSet[Database] = WeakSet()


@atexit.register
def _close_open_files() -> None:
    """The last connection to close folds the write-ahead log in, which leaves one whole file."""
    for database in list(_open_files):
        database._close_for_exit()
