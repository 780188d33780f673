"""Holding back what a tool sends to the model with `ctx.enqueue`, so that it is checked with the tool's result."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai._enqueue import PendingMessage, PendingMessageQueue
from pydantic_ai._run_context import set_current_run_context

from rulesctl.model.errors import Error


class HeldMessages(PendingMessageQueue):
    """A queue that holds a tool's messages back.

    All else in the run's queue, such as capabilities to load, is shared.
    """

    __slots__ = ("_guard", "_is_open")

    def __init__(self, queue: Any) -> None:
        self.__dict__ = vars(queue if isinstance(queue, PendingMessageQueue) else PendingMessageQueue())
        self._guard, self._is_open = threading.Lock(), True

    def append(self, pending: PendingMessage) -> None:
        with self._guard:
            if not self._is_open:
                raise Error(
                    "Rules check what a tool enqueues with its result, so it can enqueue only while it runs.\n"
                    "Check the content with `job.after`, and send it with the run's own `enqueue`."
                )
            list.append(self, pending)

    def append_in_call_order(self, pending: PendingMessage, call_order: tuple[int, int]) -> None:
        self.append(pending)

    def close(self) -> None:
        with self._guard:
            self._is_open = False


@contextmanager
def holding_messages(ctx: RunContext[Any]) -> Iterator[tuple[RunContext[Any], HeldMessages]]:
    """The context for the tool, and what it has enqueued."""
    held = HeldMessages(ctx.pending_messages)
    inner = ctx if ctx.pending_messages is None else replace(ctx, pending_messages=held)
    try:
        with set_current_run_context(inner):
            yield inner, held
    finally:
        held.close()
