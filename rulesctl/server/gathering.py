"""Serving many requests with one call on a thread. To wake a thread for each takes longer than most of them do."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
R = TypeVar("R")
_MOST_ITEMS = 128
_PATIENCE_SECONDS = 0.05  # Calls side by side only slow each other down, unless they wait for a store that is far away.


class Gatherer(Generic[Item, R]):
    """Calls `work` with the items that are waiting, and hands out its results, one for each item.

    Items wait while a call is under way, but get a call beside it if that takes long. A call begins only after all of
    its items have arrived, so no result is older than its request.
    """

    def __init__(
        self, work: Callable[[list[Item]], Sequence[R]], on_a_thread: Callable[[Any], Awaitable[Any]], most_calls: int
    ) -> None:
        self._work, self._on_a_thread, self._most_calls = work, on_a_thread, most_calls
        self._waiting: list[tuple[Item, asyncio.Future[R]]] = []
        self._callers: set[asyncio.Task[Any] | None] = set()

    def result_for(self, item: Item) -> "asyncio.Future[R]":
        self._waiting.append((item, future := asyncio.get_running_loop().create_future()))
        if not self._callers:
            self._add_caller(future)
        elif len(self._waiting) == 1:
            self._be_patient()
        return future

    def _be_patient(self) -> None:
        asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._add_caller, self._waiting[0][1])

    def _add_caller(self, if_first: "asyncio.Future[R]") -> None:
        if self._waiting and self._waiting[0][1] is if_first and len(self._callers) < self._most_calls:
            self._callers.add(asyncio.create_task(self._call()))

    async def _call(self) -> None:
        try:
            while gathered := self._waiting[:_MOST_ITEMS]:
                del self._waiting[:_MOST_ITEMS]
                if self._waiting:
                    self._be_patient()
                await self._serve(gathered)
                if len(self._callers) > 1 and len(self._waiting) < _MOST_ITEMS:
                    break  # what is left is for another caller
        finally:
            self._callers.discard(asyncio.current_task())
            if self._waiting:
                self._be_patient()

    async def _serve(self, gathered: "list[tuple[Item, asyncio.Future[R]]]") -> None:
        try:
            results = await self._on_a_thread(partial(self._work, [item for item, _ in gathered]))
        except Exception as error:
            for _, future in gathered:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(gathered, results, strict=True):
                if not future.done():  # or else its request was cancelled
                    future.set_result(result)
