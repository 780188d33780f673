"""Doing the work of many jobs' requests. Under load they are gathered, and share a thread and a transaction."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from rulesctl.model.errors import StoreError
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.batches import BATCH_SECONDS, Task, do_together, on_run
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.threads import off_loop
from rulesctl.server.gathering import Gatherer

R = TypeVar("R")
Made = TypeVar("Made", bound=Task[Any])
_FEW = 2  # requests under way. Up to that, each is answered soonest by itself


class Batching:
    def __init__(self, store: Store) -> None:
        self._store, self._under_way = store, 0
        self._gatherer = Gatherer(self._do_all, off_loop, most_calls=8)

    async def do(
        self, new_task: Callable[[], Made | None] | None, conclude: Callable[[Made], R | None], alone: Callable[[], R]
    ) -> R:
        """What `conclude` makes of the task once a batch has done it, or else what `alone` gives on a thread."""
        self._under_way += 1
        try:
            task: Any = await self._gatherer.result_for(new_task) if new_task and self._under_way > _FEW else None
            answer = conclude(task) if task and task.is_done else None
            return await off_loop(alone) if answer is None else answer
        finally:
            self._under_way -= 1

    async def on_run(self, run_id: str, new_work: Callable[[], Callable[[Run], R]]) -> R:
        """What the work gives, with its run locked. `new_work` is called on a thread too."""
        return await self.do(
            lambda: Task(run_id, new_work()), Task.outcome, lambda: on_run(self._store, run_id, new_work())
        )

    def _do_all(self, makers: list[Callable[[], Task[Any] | None]]) -> list[Task[Any] | None]:
        tasks: list[Task[Any] | None] = [None] * len(makers)
        full_at = time.monotonic() + BATCH_SECONDS
        for at, new_task in enumerate(makers):
            if time.monotonic() > full_at:
                break
            try:
                tasks[at] = new_task()
            except StoreError:
                break  # each of the rest might wait as long
            except Exception:
                continue  # it meets that again when it is done alone
        if any(tasks):
            do_together(self._store, [task for task in tasks if task])
        return tasks
