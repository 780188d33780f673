"""Running blocking work for the async twins."""

import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

P = ParamSpec("P")
R = TypeVar("R")

_CLEAN_UP_SECONDS = 5.0  # for which a cancellation is held up. The work goes on without its caller after that


@cache
def _pool(process: int) -> "Executor":
    """This process's thread pool.

    It is our own, because checkpoints that wait on the controller would fill the event loop's.
    """
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(64, "rulesctl")


async def off_loop(function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
    import asyncio

    return await asyncio.get_running_loop().run_in_executor(
        _pool(os.getpid()), copy_context().run, partial(function, *arguments, **keywords)
    )


async def uninterrupted(work: Callable[[], R], undo: Callable[[R], object] = lambda result: None) -> R:
    """Runs work to its end on a thread.

    If the caller is cancelled meanwhile, the work is undone before the cancellation goes on.
    """
    import asyncio

    pool = _pool(os.getpid())
    running = pool.submit(copy_context().run, work)  # the context holds the caller's trace
    try:
        return await asyncio.shield(asyncio.wrap_future(running))
    except asyncio.CancelledError:

        def clean_up() -> None:
            with suppress(Exception):
                undo(running.result())

        undone, deadline = asyncio.wrap_future(pool.submit(clean_up)), time.monotonic() + _CLEAN_UP_SECONDS
        while not undone.done() and (left := deadline - time.monotonic()) > 0:
            with suppress(asyncio.CancelledError):
                await asyncio.wait([undone], timeout=left)
        raise


def async_twin(function: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]:
    """The same function, run on a thread so that it never blocks the event loop."""

    @wraps(function)
    async def twin(*arguments: P.args, **keywords: P.kwargs) -> R:
        return await off_loop(function, *arguments, **keywords)

    return twin
