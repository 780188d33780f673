"""Work in child processes, which inherit all that has been read and send back only their results.

Forking is the only start that is quick and does not run the caller's script again.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, TypeVar

from rulesctl.model.errors import Error

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Result = TypeVar("_Result")
_MOST_CHILDREN = 4  # the parent can't take results from more any faster


@contextmanager
def in_children(tasks: Sequence[Callable[[], _Result]]) -> Iterator[Iterator[_Result]]:
    """Starts the tasks, and gives their results in order. Taking a result raises what its task raised.

    Where forking is unsafe or no use, each task runs here, when its result is taken.
    """
    if not (count := min(_children(), len(tasks))):
        yield (task() for task in tasks)
        return
    with ExitStack() as children:
        pipes = [children.enter_context(_child(tasks[first::count])) for first in range(count)]
        yield map(_receive, islice(cycle(pipes), len(tasks)))


def _children() -> int:
    """How many children may be started. It is 0 in a process with threads, where forking is unsafe."""
    if sys.platform != "linux" or threading.active_count() > 1 or (cores := len(os.sched_getaffinity(0))) < 2:
        return 0
    from multiprocessing import current_process

    return 0 if current_process().daemon else min(cores, _MOST_CHILDREN)  # a daemon may have no children


@contextmanager
def _child(tasks: Sequence[Callable[[], _Result]]) -> Iterator["Connection"]:
    from multiprocessing import get_context

    context = get_context("fork")
    ours, theirs = context.Pipe()

    def work() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches children too, and each would print a traceback
        ours.close()  # so that it stops sending if its parent is killed
        with suppress(ConnectionError):
            for task in tasks:
                theirs.send(_outcome(task))

    child = context.Process(target=work)
    with ours:
        with theirs:
            child.start()
        try:
            yield ours
        finally:
            child.kill()
            child.join()


def _outcome(task: Callable[[], _Result]) -> _Result | Exception:
    try:
        return task()
    except Exception as error:
        return error


def _receive(pipe: "Connection") -> Any:
    try:
        outcome = pipe.recv()
    except (EOFError, OSError):
        raise Error("A child process ended before its work did.\nCheck that there is memory enough.") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
