"""Putting Ctrl-C off until a short piece of work is over.

Python raises KeyboardInterrupt between any two instructions: after a lock is taken and before its `try`, or after an
approval is claimed and before the caller has it.
"""

# The functions of `signal` only wrap these, and up to Python 3.12.1 that costs a tenth of a checkpoint's time.
import _signal as signal  # type: ignore[import-not-found]
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar

R = TypeVar("R")


def in_main_thread() -> bool:
    """Only there do signals' handlers run."""
    return threading.get_ident() == threading.main_thread().ident


class HeldInterrupt:
    """Holds the first Ctrl-C from now until `release`. A second one gets through at once, for work that hangs."""

    _active: "HeldInterrupt | None" = None

    def __init__(self) -> None:
        self._pressed = False
        if HeldInterrupt._active is None and in_main_thread():
            self._handler: Any = signal.getsignal(signal.SIGINT)
            if callable(self._handler):
                signal.signal(signal.SIGINT, self._press)
                HeldInterrupt._active = self

    def _press(self, number: int, frame: FrameType | None) -> None:
        if self._pressed:
            self.release()
        self._pressed = True

    def release(self) -> None:
        """Raises KeyboardInterrupt, or does whatever else the program's own handler does, if Ctrl-C was pressed."""
        if HeldInterrupt._active is self:
            HeldInterrupt._active = None
            signal.signal(signal.SIGINT, self._handler)
            if self._pressed:
                self._handler(signal.SIGINT, None)


def run_whole(work: Callable[[], R], undo: Callable[[R], object]) -> R:
    """Runs work to its end. If Ctrl-C is pressed meanwhile, the work is undone before KeyboardInterrupt goes on."""
    results, held = [], HeldInterrupt()
    try:
        try:
            results.append(work())
        finally:
            held.release()
        return results[0]
    except BaseException:
        with suppress(Exception):
            for result in results:
                undo(result)
        raise


def _in_child() -> None:
    """Ends any holding in a forked child, where the thread that held Ctrl-C does not live on."""
    if held := HeldInterrupt._active:
        held._pressed = False
        held.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
