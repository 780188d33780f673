"""Transactions on a pool of connections that threads share."""

import os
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


class Store:
    """A database and its pool of connections. It is safe to share between threads, and across a fork."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._inherited: list[list[Connection]] = []
        self._reset()

    def _reset(self) -> None:
        self._idle: list[Connection] = []
        # Threads queue here in turn, which is fairer and quicker than the database's own retries.
        self.turns = Turns(self.backend.writers)
        if self.backend.closes_for_fork:
            forks.close_before_fork(self)
        self._process = os.getpid()  # last, so that no other thread of a child takes its parent's connections

    def read(self) -> "Transaction":
        return Transaction(self, write=False)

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

    def take_turn(self, task: object = None) -> bool:
        """Waits for a turn to write. False if the thread that had one has seen to the task meanwhile."""
        if self._process != os.getpid():
            self._after_fork()
        try:
            return self.turns.take(limits.STORE_SECONDS, self.backend.is_being_rewritten, task)
        except TimeoutError as error:
            raise self._failure(error) from None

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

    def _failure(self, cause: object) -> StoreError:
        return StoreError(f"The store {self.backend.name} can't be used: {' '.join(str(cause).split())}")


class Transaction:
    """Commits on a clean exit. Whatever the database raises comes out as StoreError. Ctrl-C waits for its end.

    A caller that `has_turn` holds Ctrl-C already, and gives the turn back itself.
    """

    def __init__(self, store: Store, write: bool, create: bool = False, has_turn: bool = False) -> None:
        self._store, self._write, self._create, self._has_turn = store, write, create, has_turn
        self._took_turn = False

    def __enter__(self) -> Connection:
        store = self._store
        self._interrupt = None if self._has_turn else HeldInterrupt()
        try:
            if self._write:
                self._took_turn = not self._has_turn and store.take_turn()
            elif store._process != os.getpid():
                store._after_fork()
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
        store, connection, is_sound = self._store, self._connection, False
        try:
            # An interruption may have come in the middle of a statement.
            if error is None or (isinstance(error, Exception) and not isinstance(error, store.backend.errors)):
                connection.end(commit=error is None)
                store._idle.append(connection)
                is_sound = True
        except store.backend.errors as failure:
            error = error or failure
        finally:
            try:
                if not is_sound:
                    connection.close()
            finally:
                self._release()
        if error is not None and isinstance(error, store.backend.errors):
            raise store._failure(error) from None

    def _release(self) -> None:
        forks.release(self)
        if self._took_turn:
            self._store.turns.give_back()
        if self._interrupt:
            self._interrupt.release()
