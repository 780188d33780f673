"""Procedures that are written once, and run both with and without an event loop.

A procedure is a generator. It yields each thing that may block, and gets back its result or its exception.
"""

import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from rulesctl.runtime.interrupts import run_whole
from rulesctl.runtime.threads import uninterrupted

R = TypeVar("R")


class Work(NamedTuple):
    """Blocking work. It runs to its end, and is undone if its caller is cancelled or interrupted meanwhile."""

    run: Callable[[], Any]
    undo: Callable[[Any], object] = lambda result: None


class Invoke(NamedTuple):
    """A call of the tool. Under an event loop, it returns an awaitable."""

    run: Callable[[], Any]


class Nap(NamedTuple):
    seconds: float

    def run(self) -> None:
        time.sleep(self.seconds)


Procedure = Generator[Work | Invoke | Nap, Any, R]


def drive(procedure: Procedure[R]) -> R:
    resume, value = procedure.send, None
    while not isinstance(task := _advance(resume, value), StopIteration):
        try:
            resume, value = procedure.send, run_whole(*task) if isinstance(task, Work) else task.run()
        except BaseException as error:
            resume, value = procedure.throw, error
    return task.value  # type: ignore[no-any-return]


async def drive_async(procedure: Procedure[R]) -> R:
    resume, value = procedure.send, None
    while not isinstance(task := _advance(resume, value), StopIteration):
        try:
            resume, value = procedure.send, await _awaitable(task)
        except GeneratorExit:  # the coroutine is being discarded, and can await nothing more
            raise
        except BaseException as error:
            resume, value = procedure.throw, error
    return task.value  # type: ignore[no-any-return]


def _awaitable(task: Work | Invoke | Nap) -> Any:
    import asyncio

    if isinstance(task, Nap):
        return asyncio.sleep(task.seconds)
    return uninterrupted(*task) if isinstance(task, Work) else task.run()


def _advance(resume: Callable[[Any], Any], value: Any) -> Any:
    try:
        return resume(value)
    except StopIteration as end:
        return end
