"""A call's life, from being asked for to its end."""

from enum import StrEnum

from rulesctl.model.errors import Conflict


class CallState(StrEnum):
    ASKED = "asked"
    PAUSED = "paused"  # it waits for a person
    REFUSED = "refused"
    LET_THROUGH = "let through"  # it has spent any approval, and counts towards totals
    WITHDRAWN = "withdrawn"  # its caller left before the tool started, and gave those back
    RUNNING = "running"
    SUSPENDED = "suspended"  # the tool has asked its framework to call it again later
    LOST = "lost"  # it was cut short, so what it did is unknown
    FINISHED = "finished"  # it returned or raised. Its output may still be paused

    @property
    def has_run(self) -> bool:
        return self in (CallState.RUNNING, CallState.SUSPENDED, CallState.LOST, CallState.FINISHED)

    def to(self, following: "CallState") -> "CallState":
        """Returns `following`, or raises Conflict if a call can't go there from this state."""
        if following not in _NEXT.get(self, ()):
            raise Conflict(f"A call that is {self} can't become {following}.")
        return following


_NEXT = {
    # A call goes straight to its end when it repeats one whose output is paused.
    CallState.ASKED: {CallState.PAUSED, CallState.REFUSED, CallState.LET_THROUGH, CallState.FINISHED},
    CallState.PAUSED: {CallState.PAUSED, CallState.REFUSED, CallState.LET_THROUGH},
    CallState.LET_THROUGH: {CallState.RUNNING, CallState.WITHDRAWN},
    CallState.WITHDRAWN: {CallState.ASKED},
    CallState.RUNNING: {CallState.FINISHED, CallState.SUSPENDED, CallState.LOST},
    CallState.SUSPENDED: {CallState.LET_THROUGH},
}
