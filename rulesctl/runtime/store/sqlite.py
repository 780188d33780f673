"""A SQLite file as the store."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from rulesctl import limits
from rulesctl.model.errors import StoreError
from rulesctl.runtime.store.backend import insertion
from rulesctl.runtime.store.schema import migrate

_QUICKLY_REWRITTEN = 32 * limits.MIB


class SqliteFile:
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    writers = 1
    closes_for_fork = True

    def __init__(self, path: Path, is_default: bool) -> None:
        self._path, self._is_default, self.name = path, is_default, str(path)
        self._notice = Path(f"{path}-rewrite")  # an empty file, touched again and again during a rewrite

    def connect(self, create: bool) -> "_Connection":
        if create or self._is_default:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        elif not self._path.exists():
            raise StoreError(f"There is no store at {self.name}.\nCheck the path; a job's start makes a new one.")
        connection = _Connection(self._path, self.is_being_rewritten)
        if self._is_default:
            migrate(connection, self.name, create=True)  # so that it needs no set-up, even to be read
        return connection

    def damage(self) -> str | None:
        """What SQLite's integrity check finds wrong.

        It uses a new connection, since an open one may have sound pages in its cache.
        """
        try:
            with closing(self.connect(create=False)) as connection:
                [(found,)] = connection.execute("PRAGMA integrity_check(1)").fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
                raise
            found = str(error)
        return None if found == "ok" else " ".join(found.replace("*** in database main ***", "").split())

    def is_being_rewritten(self) -> bool:
        """Or was, during the last wait. The notice of a process that has died or frozen soon grows old."""
        try:
            return abs(time.time() - self._notice.stat().st_mtime) < limits.STORE_SECONDS
        except OSError:
            return False

    @contextmanager
    def _announcing_rewrite(self) -> Iterator[None]:
        def keep_fresh() -> None:
            while not done.wait(limits.STORE_SECONDS / 10):
                with suppress(OSError):
                    self._notice.touch(0o600)

        self._notice.unlink(missing_ok=True)  # it may be another user's
        self._notice.touch(0o600)
        done = threading.Event()
        threading.Thread(target=keep_fresh, name="rulesctl-rewrite", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def scrub(self, whatever_it_takes: bool) -> None:
        """Deleting overwrites a row, but not a copy that was left when its page was split. Only a rewrite does that.

        A rewrite holds checkpoints up, so unless it is `whatever_it_takes`, only a small store gets one. Writers
        wait it out, however long it takes, instead of failing at their usual limit.
        """
        with closing(self.connect(create=False)) as connection, self._announcing_rewrite():
            pages, free, size = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            if whatever_it_takes or (pages - free) * size <= _QUICKLY_REWRITTEN:
                connection.execute("VACUUM")
            connection.execute("PRAGMA busy_timeout = 200")  # writers wait for as long as this does
            for _ in range(round(limits.STORE_SECONDS * 3)):
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                    return
                time.sleep(0.1)
        raise StoreError(
            f"The rows are deleted, but a reader keeps them in {self.name}-wal.\nClose it, and run this again."
        )


class _Connection:
    for_update = ""  # a write transaction holds the whole file
    unless_locked = ""
    types = {"bytes": "BLOB", "serial": "INTEGER PRIMARY KEY"}  # noqa: RUF012

    def __init__(self, path: Path, keep_waiting: Callable[[], bool]) -> None:
        self._path, self._keep_waiting = str(path), keep_waiting
        self._inode = path.stat().st_ino
        self._database = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            timeout=limits.STORE_SECONDS,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        self.execute: Any = self._database.execute
        self.defer: Any = self.execute
        self.execute("PRAGMA page_size = 1024")  # for a new file: each commit writes whole pages, and events are short
        self._use_write_ahead_log()
        self.execute("PRAGMA wal_autocheckpoint = 8000")
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA secure_delete = ON")
        self.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops at the disk's cache

    def _use_write_ahead_log(self) -> None:
        """Turns the write-ahead log on, with retries: SQLite does not wait here when several
        processes open a new file at once.
        """
        deadline = time.monotonic() + limits.STORE_SECONDS
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def begin(self, write: bool) -> None:
        while True:
            try:
                self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not self._keep_waiting():
                    raise

    def new_id(self, table: str) -> str:
        return "NULL"

    def insert(self, table: str, columns: str, row: Sequence[Any]) -> int:
        return self.execute(insertion(table, columns), row).lastrowid  # type: ignore[no-any-return]

    def flush(self) -> None:
        pass

    def end(self, commit: bool) -> None:
        self.execute("COMMIT" if commit else "ROLLBACK")

    def has_table(self, name: str) -> bool:
        return self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None

    def lock(self, locks: Sequence[tuple[int, bool]]) -> None:
        pass

    def lock_schema(self) -> None:
        pass

    def is_current(self) -> bool:
        """Whether the file is still the one that was opened. Writes to a deleted file would succeed, and be lost."""
        try:
            return os.stat(self._path).st_ino == self._inode  # noqa: PTH116 - runs at every checkpoint
        except OSError:
            return False

    def close(self) -> None:
        self._database.close()
