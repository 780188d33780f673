"""Waiting for a person to decide a paused checkpoint."""

import math
import time
from collections.abc import Callable
from functools import partial

from rulesctl.model.decisions import Decision
from rulesctl.model.errors import StoreError
from rulesctl.model.logs import one_line
from rulesctl.runtime.calls.checkpoints import Checkpoints
from rulesctl.runtime.calls.procedures import Nap, Procedure, Work

_FIRST_NAP = 0.02  # short, for a person who has already acted
_LONGEST_NAP = 0.5
_LONGEST_NAP_IN_AN_OUTAGE = 5.0


def deadline_in(timeout: float | None) -> float:
    return time.monotonic() + (math.inf if timeout is None else timeout)


def claiming(job: Checkpoints, ask: Callable[[], Decision | None]) -> Work:
    """Work that may let a call through. If its caller is cancelled first, the permission is given back."""
    return Work(ask, lambda decision: job.withdraw(decision) if decision else None)


def wait(job: Checkpoints, decision: Decision, deadline: float) -> Procedure[Decision]:
    """The decision once a person has acted, or the same pause at the deadline. It outlasts an outage of the store."""
    nap, begun, outage = _FIRST_NAP, False, False
    while decision.outcome == "pause":
        try:
            if decided := (yield claiming(job, partial(job.poll, decision))):
                return decided  # type: ignore[no-any-return]
            outage = False
        except StoreError as error:
            if not outage:
                _log("Still waiting at the checkpoint %s. %s", decision.checkpoint_id, one_line(error))
            outage = True
        if (left := deadline - time.monotonic()) <= 0:
            break
        if not begun:
            begun, id = True, decision.checkpoint_id
            how = f"Decide it in the console, or with `rulesctl approvals approve {id} --reason …` or `deny`."
            _log("The run %s waits for a person: %s. %s", job.run_id, one_line(decision.reason).rstrip("."), how)
        yield Nap(min(nap, left))
        nap = min(nap * 1.5, _LONGEST_NAP_IN_AN_OUTAGE if outage else _LONGEST_NAP)
    return decision


def _log(*message: object) -> None:
    import logging

    logging.getLogger("rulesctl").warning(*message)
