"""The queue in which a process's threads wait to write."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any


class Ticket:
    """A waiting thread's place in the queue."""

    def __init__(self, task: Any) -> None:
        self.task, self.has_turn, self.is_waiting = task, False, True
        self.others: list[Ticket] | None = None  # of its batch, which it wakes once it has been woken
        self.asleep = threading.Lock()  # released to wake the thread
        self.asleep.acquire()


class Turns:
    """A semaphore that is first come, first served. A thread with a turn may take over the tasks of those that wait."""

    def __init__(self, at_once: int) -> None:
        self._free, self._lock = at_once, threading.Lock()
        self._queue: deque[Ticket] = deque()

    def take(self, seconds: float, keep_waiting: Callable[[], bool], task: object = None) -> bool:
        """True with a turn, and False once another thread has seen to the task. Raises TimeoutError after `seconds`."""
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._queue.append(ticket := Ticket(task))
        try:
            while not ticket.asleep.acquire(timeout=seconds):
                if not keep_waiting() and self._leave(ticket):
                    raise TimeoutError(f"it was busy for {seconds:g} s")
        except BaseException:
            if not self._leave(ticket) and ticket.has_turn:  # it came just as the wait was interrupted
                self.give_back()
            raise
        finally:
            with self._lock:
                ticket.is_waiting = False
            if ticket.others is not None:
                self.give_back(ticket.others)
        return ticket.has_turn

    def take_over(self, most: int) -> list[Ticket]:
        """Takes the first tickets that have a task out of the queue. The caller wakes them with `give_back`."""
        if not self._queue:
            return []
        with self._lock:
            taken = [ticket for ticket in self._queue if ticket.task][:most]
            for ticket in taken:
                self._queue.remove(ticket)
            return taken

    def give_back(self, taken_over: Sequence[Ticket] = ()) -> None:
        """Passes the turn on, once the threads that were taken over have woken.

        Each of those wakes the next. Woken all at once, or beside the next batch, they would fight for Python's lock
        at each statement, which costs a third more time.
        """
        with self._lock:
            if waiting := taken_over and [ticket for ticket in taken_over if ticket.is_waiting]:
                ticket, *ticket.others = waiting
            elif self._queue:
                ticket = self._queue.popleft()
                ticket.has_turn = True
            else:
                self._free += 1
                return
            ticket.asleep.release()

    def _leave(self, ticket: Ticket) -> bool:
        """False if it is too late, because the ticket has been given a turn or taken over."""
        with self._lock:
            if is_queued := ticket in self._queue:
                self._queue.remove(ticket)
            return is_queued
