"""One replayed job's past: what the job's ledger and store would hold, in this process alone."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from rulesctl.engine.facts.kept import KeptFacts, Pending
from rulesctl.engine.facts.tallies import KeptTallies
from rulesctl.engine.keeping import unfinished
from rulesctl.engine.keeping.keeper import Keeper
from rulesctl.engine.memory.totals import Share, stop_running
from rulesctl.engine.step import Step

_numbers = count(1)


class Running(NamedTuple):
    """A call that has been let through."""

    number: int = 0
    shares: Sequence[Share] = ()
    keys: Sequence[str] = ()  # of the facts that it may yet write


class Past:
    def __init__(self, tallies: KeptTallies) -> None:
        self.facts = KeptFacts(tallies)
        self._pending: dict[str, dict[int, Pending]] = defaultdict(dict)  # by key, then by call

    def __contains__(self, key: str) -> bool:
        """Whether a running call may yet write the fact."""
        return any(fact.keep != "overtaken" for fact in self._pending.get(key, {}).values())

    def under(self, prefix: str) -> list[str]:
        return [key for key in self._pending if key.startswith(prefix) and key in self]

    def let_through(self, keeper: Keeper, step: Step, *, may_overlap: bool) -> Running:
        number, shares = next(_numbers), keeper.remember(step, self.facts)
        pending = keeper.pending(step) if may_overlap else []
        for fact in pending:
            self._pending[fact.key].setdefault(number, fact)
        return Running(number, shares, list(dict.fromkeys(fact.key for fact in pending)))

    def close(self, call: Running) -> list[Pending]:
        """Marks the call as no longer running, and returns the facts that it was still to write."""
        stop_running(call.shares, self.facts)
        return self._remove(call)

    def finish(self, keeper: Keeper, call: Running, pending: list[Pending], step: Step, *, failed: bool) -> None:
        """Remembers the result of a call that has been closed."""
        for key in keeper.finish(step, self.facts, pending, failed=failed):
            older = self._pending.get(key, {})
            older.update({number: Pending(key, "overtaken") for number in older if number < call.number})

    def withdraw(self, call: Running) -> None:
        self._remove(call)
        unfinished.withdraw(call.shares, self.facts)

    def lose(self, call: Running) -> None:
        unfinished.lose(self._remove(call), call.shares, self.facts)

    def _remove(self, call: Running) -> list[Pending]:
        removed = [self._pending[key].pop(call.number) for key in call.keys]
        for key in call.keys:
            if not self._pending[key]:
                del self._pending[key]
        return removed
