"""What becomes of a job's facts when a call that was let through never finishes. Jobs and replays both use it."""

from collections.abc import Iterable, Sequence

from rulesctl.engine.facts.kept import Pending, remember_truth
from rulesctl.engine.facts.tallies import UNKNOWN_AMOUNT
from rulesctl.engine.memory.totals import Share, stop_running, take_back
from rulesctl.engine.step import Facts


def withdraw(shares: Sequence[Share], facts: Facts) -> None:
    """The call never started, so it counts for nothing."""
    for share in shares:
        take_back(share, facts)


def lose(pending: Iterable[Pending], shares: Sequence[Share], facts: Facts) -> None:
    """The call may have run, so all that it was to write is unknown."""
    for fact in pending:
        remember_truth(fact, None, facts)
    stop_running(shares, facts, UNKNOWN_AMOUNT)
