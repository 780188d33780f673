"""Handling Ctrl-C. The package's first lines defer it.

One raised inside an import may be swallowed or disguised.

Where nothing holds it, as when a test calls the command line or the parent process ignores Ctrl-C, the handler is left
alone.
"""

import os
import signal
import sys
from typing import Any, NoReturn

from rulesctl import _held_interrupts, _hold_interrupt

STATUS = 130  # click's own 1 would read as a finding
_OURS = signal.getsignal(signal.SIGINT) is _hold_interrupt
_hook_has_event = False


def raise_from_now() -> None:
    """Makes Ctrl-C raise KeyboardInterrupt.

    Call it when a command starts its work, which has files and locks to put back.
    """
    if _OURS:
        sys.unraisablehook = _unraisable
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if _held_interrupts:
        raise KeyboardInterrupt


def exit_from_now() -> None:
    """Makes Ctrl-C exit at once. Call it when the work is over, and only Python's own shutdown is left."""
    if _OURS:
        signal.signal(signal.SIGINT, _exit)
    if _held_interrupts:
        _exit()


def caused(error: BaseException) -> bool:
    """Whether the error is Ctrl-C, or one that an import or a task group made of it."""
    if isinstance(error, BaseExceptionGroup) and error.subgroup(KeyboardInterrupt):
        return True
    return any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__, error.__context__))


def hold_for_hook() -> None:
    """Defers a first Ctrl-C until the hook has its event, since how it blocks depends on the event."""

    def handle(number: int, frame: object) -> None:
        if _hook_has_event or _held_interrupts:
            raise KeyboardInterrupt
        _hold_interrupt(number, frame)

    if _OURS:
        signal.signal(signal.SIGINT, handle)


def release_for_hook() -> bool:
    """Stops deferring Ctrl-C, from any thread. Returns whether one was pressed meanwhile."""
    global _hook_has_event
    _hook_has_event = True
    return bool(_held_interrupts)


def _unraisable(unraisable: Any) -> None:
    """Python prints and then drops a Ctrl-C that lands in a finalizer, and every import runs some."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        _exit()
    sys.__unraisablehook__(unraisable)


def _exit(*_: object) -> NoReturn:
    try:
        os.write(2, b"\nInterrupted.\n")
    finally:
        os._exit(STATUS)
