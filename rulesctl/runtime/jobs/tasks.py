"""A checkpoint as a task for a batch, which one thread commits and another concludes."""

import time
from collections.abc import Callable

from rulesctl.model.decisions import Decision
from rulesctl.model.errors import StoreError
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.jobs.base import BaseJob
from rulesctl.runtime.jobs.checkpoints import Decider
from rulesctl.runtime.store.batches import Task
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.telemetry import Measurement, report


class CheckpointTask(Task[object]):
    def __init__(
        self, job: BaseJob, decider: Decider, request: Request, attempt: Callable[[Run], object], began: float
    ) -> None:
        super().__init__(job.run_id, attempt)
        self._job, self._decider, self._request, self._began = job, decider, request, began

    def decision(self) -> Decision | None:
        """Once the task is done, what `check` would have given. None if the controller has yet to be asked."""
        try:
            if not isinstance(found := self.outcome(), Decision):
                return None
        except StoreError as error:
            self._report(error)
            raise
        self._report(decision := self._decider.announce(self._request, found))
        return decision

    def _report(self, answer: Decision | Exception) -> None:
        report(self._job, Measurement(self._request, answer, time.perf_counter() - self._began))
