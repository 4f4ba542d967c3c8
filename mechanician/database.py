"""SQLite as every store uses it: private, versioned, durable, and never overwritten."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mechanician.errors import StoreError

LOCK_SECONDS = 60

Change = Callable[[sqlite3.Connection], None]


class Database:
    """One file, shared safely by threads and processes."""

    def __init__(
        self, path: Path | None, version: int, create: Change, upgrade: Change | None = None
    ) -> None:
        """Without a path it is in memory. Without `upgrade`, older formats are read as they are."""
        self.path = path or Path(":memory:")
        self._lock = threading.RLock()
        with self._explained():
            # Closing any handle on a file drops this process's SQLite locks on it.
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(0o600)
            self._db = sqlite3.connect(
                self.path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA secure_delete = ON")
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
        with self._lock, self._explained():
            self._db.execute("VACUUM")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError(
                    f"{self.path} is in use, so erased text may remain in it. Try again."
                )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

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
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield self._db
                return
            with self._db:
                self._db.execute(begin)
                yield self._db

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
            raise StoreError(
                f"{self.path} is damaged ({error}) and was left as it is. "
                "Restore it from a backup, or move it away to start afresh."
            ) from error
