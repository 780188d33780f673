"""Transactions on a pool of connections that threads share."""

import os
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import TypeVar

from rulesctl import limits
from rulesctl.model.errors import StoreError
from rulesctl.runtime.interrupts import HeldInterrupt
from rulesctl.runtime.store import forks
from rulesctl.runtime.store.backend import Backend, Connection
from rulesctl.runtime.store.schema import migrate
from rulesctl.runtime.store.turns import Turns

_T = TypeVar("_T")
_BATCH_SECONDS = 0.02  # after which no more threads join a batch


class Store:
    """A database and its pool of connections. It is safe to share between threads, and across a fork."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._inherited: list[list[Connection]] = []
        self._reset()

    def _reset(self) -> None:
        self._idle: list[Connection] = []
        # Threads queue here in turn, which is fairer and quicker than the database's own retries.
        self._turns = Turns(self.backend.writers)
        self._open: _Batch | None = None  # it goes with the turn, and whoever has that must see to its end
        if self.backend.closes_for_fork:
            forks.close_before_fork(self)
        self._process = os.getpid()  # last, so that no other thread of a child takes its parent's connections

    def read(self) -> "Transaction":
        return Transaction(self, write=False, create=False)

    def write(self, *, create: bool = False) -> "Transaction":
        """A transaction that may write. Its commit is synced to disk, so it survives a power cut."""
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

    def _take_turn(self) -> None:
        if not self._turns.take(limits.STORE_SECONDS, self.backend.is_being_rewritten, self._pass_turn):
            raise self._busy()

    def _pass_turn(self) -> None:
        """Hands the open batch to the next writer, or else commits it."""
        batch = self._open
        if batch and batch.failure is None and time.monotonic() < batch.full_at and self._turns.hand_over():
            return
        self._open = None
        try:
            if batch:
                batch.end(commit=True)
        finally:
            self._turns.give_back()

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
            except BaseException:
                connection.close()
                raise
            connection.close()  # the file was replaced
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

    def _busy(self) -> StoreError:
        return self._failure(f"it was busy for {limits.STORE_SECONDS:g} s")

    def _failure(self, cause: object) -> StoreError:
        return StoreError(f"The store {self.backend.name} can't be used: {' '.join(str(cause).split())}")


class _Batch:
    """One transaction of the database. On SQLite the work of several threads may be in it, and share its sync."""

    def __init__(self, store: Store, write: bool, create: bool) -> None:
        if store.backend.closes_for_fork:
            forks.hold_off(self)
        try:
            self.connection = store._begin(write, create)
        except BaseException:
            forks.release(self)
            raise
        self._store, self.full_at = store, time.monotonic() + _BATCH_SECONDS
        self.failure: BaseException | None = None  # why it can't be committed
        self.waiting: list[threading.Lock] = []  # each is released once it has ended

    def end(self, commit: bool) -> None:
        try:
            if self.failure is None:
                self.connection.end(commit)
                self._store._idle.append(self.connection)
        except BaseException as failure:
            self.failure = failure
            if not isinstance(failure, self._store.backend.errors):
                raise
        finally:
            try:
                if self.failure is not None:
                    self.connection.close()
            finally:
                forks.release(self)
                for each in self.waiting:
                    each.release()


class Transaction:
    """Commits on a clean exit. Whatever the database raises comes out as StoreError. Ctrl-C waits for its end.

    Where only one thread may write at a time, this is a group commit. A thread that is done while another waits hands
    it the open batch, and returns only when that has been committed. Each thread that joins works within a savepoint,
    so that its failure takes back its own work alone.
    """

    def __init__(self, store: Store, write: bool, create: bool) -> None:
        self._store, self._write, self._create = store, write, create

    def __enter__(self) -> Connection:
        store = self._store
        if store._process != os.getpid():
            store._after_fork()
        self._interrupt = HeldInterrupt()
        try:
            if self._write:
                store._take_turn()
            self._batch = self._join_or_begin()
        except BaseException as error:
            self._interrupt.release()
            if isinstance(error, store.backend.errors):
                raise store._failure(error) from None
            raise
        return self._batch.connection

    def _join_or_begin(self) -> _Batch:
        store = self._store
        batch = store._open if self._write else None
        self._has_joined = batch is not None
        try:
            if batch is None:
                return _Batch(store, self._write, self._create)
            batch.connection.execute("SAVEPOINT joined")
            return batch
        except BaseException as error:
            if batch is not None:
                batch.failure = error
            if self._write:
                store._pass_turn()
            raise

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        store, batch = self._store, self._batch
        try:
            if self._write and store.backend.writers == 1 and (error is None or self._has_joined):
                self._commit_together(error)
            else:
                self._end_alone(error)
        finally:
            self._interrupt.release()
        if isinstance(error, store.backend.errors):
            raise store._failure(error) from None
        if error is None and batch.failure is not None:
            raise store._failure(str(batch.failure) or "the commit was interrupted") from None

    def _end_alone(self, error: BaseException | None) -> None:
        store, batch = self._store, self._batch
        # An interruption may have come in the middle of a statement.
        if isinstance(error, store.backend.errors) or not isinstance(error, Exception | None):
            batch.failure = error
        try:
            batch.end(commit=error is None)
        finally:
            if self._write:
                store._turns.give_back()

    def _commit_together(self, error: BaseException | None) -> None:
        store, batch, ended = self._store, self._batch, threading.Lock()
        try:
            ended.acquire()
            batch.waiting.append(ended)
            store._open = batch
            if self._has_joined:
                if error is not None:
                    batch.connection.execute("ROLLBACK TO joined")
                batch.connection.execute("RELEASE joined")
        except BaseException as failure:  # as when a full disk has made SQLite give the whole transaction up
            batch.failure = error if isinstance(error, store.backend.errors) else failure
            if not isinstance(failure, store.backend.errors):
                raise
        finally:
            store._pass_turn()
        while error is None and not ended.acquire(timeout=limits.STORE_SECONDS):
            if not store.backend.is_being_rewritten():
                raise store._busy()
