"""The two bounds on any exchange with a server: how long it takes, and how much it brings.

A socket's own time-out starts again at each read and covers no name look-up, so a reply that drips would outlast it.
An exchange therefore runs in a thread, which is left behind if need be.
"""

import io
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Result = TypeVar("Result")
THREAD = "rulesctl-exchange"


class Deadline:
    """A time limit that runs from when it is made. Once it has passed, its methods raise `late()`."""

    def __init__(self, seconds: float, late: Callable[[], Exception] = TimeoutError) -> None:
        self._end, self._late = time.monotonic() + seconds, late

    def left(self) -> float:
        if (left := self._end - time.monotonic()) <= 0:
            raise self._late()
        return min(left, threading.TIMEOUT_MAX)

    def start(self, exchange: Callable[[], Result]) -> Callable[[], Result]:
        """Begins the exchange, and gives a function that waits for its result."""
        results: list[Result] = []
        errors: list[BaseException] = []

        def work() -> None:
            try:
                self.left()
                results.append(exchange())
            except BaseException as error:
                errors.append(error)

        def result() -> Result:
            while not (results or errors):
                thread.join(self.left())
            if errors:
                raise errors[0]
            return results[0]

        thread = threading.Thread(target=work, name=THREAD, daemon=True)
        thread.start()
        return result

    def run(self, exchange: Callable[[], Result]) -> Result:
        return self.start(exchange)()

    def collect(self, chunks: Iterable[Any], most: int) -> bytes:
        """The chunks joined. It stops one byte past `most`, so the caller can tell a body that is too large."""
        body = io.BytesIO()
        for chunk in chunks:
            self.left()
            body.write(memoryview(chunk)[: most + 1 - body.tell()])
            if body.tell() > most:
                break
        return body.getvalue()
