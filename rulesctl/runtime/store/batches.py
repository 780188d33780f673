"""Group commit: checkpoints that wait for a turn to write share one thread, one transaction and one sync."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from rulesctl import limits
from rulesctl.model.errors import StoreError
from rulesctl.runtime.interrupts import HeldInterrupt, in_main_thread
from rulesctl.runtime.store.runs import Run, lock_free_runs
from rulesctl.runtime.store.transactions import Store, Transaction
from rulesctl.runtime.store.turns import Ticket

R = TypeVar("R")
_MOST_TASKS = 64
BATCH_SECONDS = 0.25  # after which a batch begins no more tasks. Slow ones, as on a distant store, go side by side


class Task(Generic[R]):
    """Work on one locked run. It is begun again if its transaction is rolled back, so it changes only the store."""

    result: R
    failure: str | None = None  # why the store could not confirm it
    is_done = False  # it has one of those two. A task that a batch leaves undone needs a transaction of its own

    def __init__(self, run_id: str, work: Callable[[Run], R]) -> None:
        self.run_id, self.work = run_id, work

    def outcome(self) -> R:
        if self.failure:
            raise StoreError(self.failure)
        return self.result


def on_run(store: Store, run_id: str, work: Callable[[Run], R], *, locks_more: bool = False) -> R:
    """Does the work with the run locked, perhaps on another thread, and returns once that is committed.

    Work that `locks_more` than its run may have to wait, so it joins others only where writers take turns anyway.
    The main thread joins nobody: what a signal's handler raises there would be taken for a task's failure, and lost.
    """
    may_join = (not locks_more or store.backend.writers == 1) and not in_main_thread()
    task = Task(run_id, work)
    held = HeldInterrupt()
    try:
        if store.take_turn(task if may_join else None):
            others: list[Ticket] = []
            try:
                if not (may_join and (others := store.turns.take_over(_MOST_TASKS))):
                    with Transaction(store, write=True, has_turn=True) as connection:
                        return work(Run(connection, run_id))
                do_together(store, [task, *(ticket.task for ticket in others)], has_turn=True)
            finally:
                store.turns.give_back(others)
        if task.is_done:
            return task.outcome()
        with store.write() as connection:
            return work(Run(connection, run_id))
    finally:
        held.release()


def do_together(store: Store, tasks: Sequence[Task[Any]], *, has_turn: bool = False) -> None:
    """Does the tasks in one transaction. It waits for no run's lock, and leaves the tasks of a locked run undone.

    If one raises, all are left undone, so that each meets only its own failure. They fail together only if the commit
    does, since it may yet have happened, or if one wait for the store has taken all the time that they had.
    """
    began, tried, is_committing = time.monotonic(), [], False
    try:
        with Transaction(store, write=True, has_turn=has_turn) as connection:
            free = lock_free_runs(connection, {task.run_id for task in tasks})
            full_at = time.monotonic() + BATCH_SECONDS
            for task in tasks:
                if (began := time.monotonic()) > full_at:
                    break
                if task.run_id in free:
                    task.result = task.work(Run(connection, task.run_id, row=free[task.run_id]))
                    free[task.run_id] = None  # its next task reads it afresh
                    tried.append(task)
            connection.flush()
            is_committing = True
    except BaseException as error:
        is_late = isinstance(error, StoreError) and time.monotonic() - began >= limits.STORE_SECONDS
        for task in tasks if is_late else tried if is_committing else ():
            task.failure, task.is_done = str(error) or "The store's commit was interrupted.", True
        if not isinstance(error, Exception):
            raise
    else:
        for task in tried:
            task.is_done = True
