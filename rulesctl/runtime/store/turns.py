"""The queue in which a process's threads wait to write."""

import threading
from collections import deque
from collections.abc import Callable


class Turns:
    """A semaphore that is first come, first served, and can tell whether a turn went straight to another thread."""

    def __init__(self, at_once: int) -> None:
        self._free, self._lock = at_once, threading.Lock()
        self._queue: deque[threading.Lock] = deque()

    def take(self, seconds: float, keep_waiting: Callable[[], bool], pass_on: Callable[[], None]) -> bool:
        """False if no turn came in time. `pass_on` gets rid of one that came just as the wait was interrupted."""
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            ticket = threading.Lock()
            ticket.acquire()
            self._queue.append(ticket)
        try:
            while not ticket.acquire(timeout=seconds):
                if not keep_waiting():
                    return not self._leave_queue(ticket)
        except BaseException:
            if not self._leave_queue(ticket):
                pass_on()
            raise
        return True

    def hand_over(self) -> bool:
        """Gives the caller's turn to the next thread, if one waits. Otherwise the caller keeps it."""
        with self._lock:
            if is_wanted := bool(self._queue):
                self._queue.popleft().release()
            return is_wanted

    def give_back(self) -> None:
        with self._lock:
            if self._queue:
                self._queue.popleft().release()
            else:
                self._free += 1

    def _leave_queue(self, ticket: threading.Lock) -> bool:
        """False if it is too late, because the ticket has been given a turn."""
        with self._lock:
            if is_queued := ticket in self._queue:
                self._queue.remove(ticket)
            return is_queued
