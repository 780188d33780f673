"""Transactions on a pool of connections that threads share."""

import os
import threading
from collections.abc import Callable
from types import TracebackType
from typing import TypeVar

from rulesctl import limits
from rulesctl.model.errors import StoreError
from rulesctl.runtime.interrupts import HeldInterrupt
from rulesctl.runtime.store import forks
from rulesctl.runtime.store.backend import Backend, Connection
from rulesctl.runtime.store.schema import migrate

_T = TypeVar("_T")


class Store:
    """Safe to share between threads, and across a fork."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._inherited: list[list[Connection]] = []
        self._reset()

    def _reset(self) -> None:
        self._idle: list[Connection] = []
        # Threads queue here in turn, which is fairer and quicker than the database's own retries.
        self._writers = threading.Lock() if self.backend.writers == 1 else threading.Semaphore(self.backend.writers)
        if self.backend.closes_for_fork:
            forks.close_before_fork(self)
        self._process = os.getpid()  # last, so that no other thread of a child takes its parent's connections

    def read(self) -> "Transaction":
        return Transaction(self, write=False, create=False)

    def write(self, *, create: bool = False) -> "Transaction":
        """The commit is synced to disk, so it survives a power cut."""
        return Transaction(self, write=True, create=create)

    def ping(self) -> None:
        """Raises StoreError unless the store answers."""
        with self.read() as connection:
            connection.execute("SELECT version FROM rulesctl_schema").fetchall()

    def damage(self) -> str | None:
        """What is wrong with the database's files, if its own check finds anything."""
        return self._on_files(self.backend.damage)

    def scrub(self, *, whatever_it_takes: bool) -> None:
        """Clears what deleted rows have left in the database's files, as far as those are ours."""
        self._on_files(lambda: self.backend.scrub(whatever_it_takes))

    def _on_files(self, work: Callable[[], _T]) -> _T:
        forks.hold_off(work)
        try:
            return work()
        except self.backend.errors as error:
            raise self._failure(error) from None
        finally:
            forks.release(work)

    def close(self) -> None:
        """Closes idle connections. The store stays usable."""
        while self._process == os.getpid():
            try:
                self._idle.pop().close()
            except IndexError:
                return

    def _after_fork(self) -> None:
        if self._idle and self.backend.closes_for_fork:
            raise self._failure(forks.INHERITED)
        self._inherited.append(self._idle)  # closing the parent's connections would harm the parent
        self._reset()

    def _begin(self, write: bool, create: bool) -> Connection:
        try:
            connection = self._idle.pop()
        except IndexError:
            pass
        else:
            try:
                if connection.is_current():
                    connection.begin(write)
                    return connection
            except BaseException as error:
                if not isinstance(error, self.backend.errors) or connection.is_current():
                    connection.close()
                    raise
            connection.close()  # the server has restarted, or the file was replaced
        if self.backend.closes_for_fork and forks.inherited_a_connection():
            raise self._failure(forks.INHERITED)
        connection = self.backend.connect(create)
        try:
            migrate(connection, self.backend.name, create)
            connection.begin(write)
        except BaseException:
            connection.close()
            raise
        return connection

    def _failure(self, cause: object) -> StoreError:
        return StoreError(f"The store {self.backend.name} can't be used: {' '.join(str(cause).split())}")


class Transaction:
    """Commits on a clean exit. Whatever the database raises comes out as StoreError. Ctrl-C waits for its end."""

    def __init__(self, store: Store, write: bool, create: bool) -> None:
        self._store, self._write, self._create = store, write, create
        self._turn: threading.Lock | threading.Semaphore | None = None

    def __enter__(self) -> Connection:
        store = self._store
        if store._process != os.getpid():
            store._after_fork()
        self._interrupt, writers = HeldInterrupt(), store._writers
        try:
            if self._write:
                if not writers.acquire(timeout=limits.STORE_SECONDS):
                    raise store._failure(f"it was busy for {limits.STORE_SECONDS:g} s")
                self._turn = writers
            if store.backend.closes_for_fork:
                forks.hold_off(self)
            self._connection = store._begin(self._write, self._create)
        except BaseException as error:
            self._release()
            if isinstance(error, store.backend.errors):
                raise store._failure(error) from None
            raise
        return self._connection

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        store, connection = self._store, self._connection
        try:
            if isinstance(error, store.backend.errors):
                raise error
            if not isinstance(error, Exception | None):  # it may have come in the middle of a statement
                connection.close()
                return
            connection.end(commit=error is None)
            store._idle.append(connection)
        except BaseException as failure:
            connection.close()
            if isinstance(failure, store.backend.errors):
                raise store._failure(failure) from None
            raise
        finally:
            self._release()

    def _release(self) -> None:
        forks.release(self)
        if self._turn:
            self._turn.release()
        self._interrupt.release()
