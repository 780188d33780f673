"""The job's own account of its calls: what each change of a call's state does to facts and approvals.

A call has a row from the moment that it is let through until its end, if a fact or an approval depends on it. The store
is not told when a tool starts, so such a call counts as running, and as lost if its process dies.
"""

import os
from datetime import UTC, datetime

from rulesctl.engine.checker import Checker
from rulesctl.engine.keeping import unfinished
from rulesctl.engine.memory.totals import leaving_out, stop_running
from rulesctl.engine.step import Slot, Step
from rulesctl.runtime.calls.checkpoints import SPENT, Request
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.events import CallAbandoned, Event
from rulesctl.runtime.jobs.identity import stable_input
from rulesctl.runtime.store import calls, pauses
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.runtime.store.keys import input_key
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.tallies import delete_expired


class LedgerEntry:
    """One call in the job's ledger, for as long as its run is locked. It also locks the totals that the call shares."""

    _facts: StoredFacts | None = None  # most calls have no use for them

    def __init__(self, run: Run, checker: Checker, request: Request) -> None:
        self._run, self._checker, self._request = run, checker, request
        self._uses_facts = checker.uses_facts(request.tool)
        self.row = self._find() if self._uses_facts or request.permit or checker.may_pause(request.tool) else None
        self._shares = self.row.shares if self.row else ()
        if self._uses_facts or self.row:
            slots = checker.shared_slots(request.tool, request.input, request.context)
            self.facts.tallies.lock([*slots, *_slots(self.row)])

    @property
    def facts(self) -> StoredFacts:
        self._facts = self._facts or StoredFacts(self._run.connection, self._run.id)
        return self._facts

    def _key(self) -> str:
        return input_key(self._request.tool, stable_input(self._checker, self._request))

    def _find(self) -> calls.OpenCall | None:
        """The call's row: after the call, the one that let it through, and before it, that of
        a suspended call which it takes up.
        """
        connection, run, request = self._run.connection, self._run.id, self._request
        if request.permit == SPENT:
            return None
        if (
            request.permit
            and (row := calls.call_with_permit(connection, run, request.permit))
            and row.tool == request.tool
        ):
            return row
        if (request.phase == "before" and request.step_id is None) or not self._run.had_calls:
            return None
        if request.phase == "after":
            return calls.call_with_input(connection, run, self._key(), request.step_id, CallState.LET_THROUGH)
        return calls.call_of_step(connection, run, request.tool, request.step_id, CallState.SUSPENDED)

    def check(self) -> Step:
        """Checks the step against the job's past, leaving the call itself out of that past."""
        request = self._request
        pending = calls.PendingFacts(self._run.connection, self._run.id, self.row) if self._run.had_calls else None
        self._run.time = datetime.now(UTC)
        with leaving_out(self._shares if request.phase == "before" else (), self.facts):
            return self._checker.check(
                *request[:3], request.context, self.facts, pending, request.runs_as, self._run.time
            )

    def let_through(self, step: Step, event: Event, *, claimed: bool = False, counts: bool = True) -> str | None:
        """Notes that the call may run, and returns its permit if it needs a row.

        Unless it `counts`, it adds nothing to totals yet.
        """
        needs_row = claimed or self._checker.may_pause(step.tool, "after")  # so that each output gets its own pause
        if not (self._uses_facts or needs_row):
            return None
        if self.row:
            CallState(self.row.state).to(CallState.LET_THROUGH)
            calls.remove_call(self._run.connection, self.row)
            stop_running(self._shares, self.facts)
        shares = tuple(self._checker.keeper.remember(step, self.facts)) if counts else ()
        if new_pages := self.facts.tallies.new_pages:  # so the table grows only with what windows still reach
            delete_expired(self._run.connection, 4 * new_pages)
        pending = self._checker.keeper.pending(step)
        if not (shares or pending or needs_row):
            return None
        permit, checkpoint = os.urandom(16).hex(), event.checkpoint or event.id
        about = (step.tool, self._key(), self._request.step_id, CallState.LET_THROUGH)
        row = calls.OpenCall(permit, self._run.id, event.number, checkpoint, *about, claimed, shares)
        calls.add_call(self._run.connection, row, pending)
        return permit

    def finish(self, step: Step, *, may_be_a_repeat: bool = False) -> None:
        """Remembers a finished call. That happens once, however often its output is asked for."""
        if self.row is None:
            if self._uses_facts and self._request.permit != SPENT and not may_be_a_repeat:
                self._checker.keeper.remember(step, self.facts, failed=self._request.failed)
            return
        _move(self.row, CallState.FINISHED)
        pending = calls.remove_call(self._run.connection, self.row)
        stop_running(self._shares, self.facts)
        for key in self._checker.keeper.finish(step, self.facts, pending, failed=self._request.failed):
            calls.overtake(self._run.connection, self.row, key)

    def finish_late(self) -> None:
        """Finishes a call that returns after its job has ended. Other jobs may be waiting for its amount."""
        if self.row and any(share.is_running for share in self._shares):
            self.finish(self.check())

    def hand_over(self, event: Event, step: Step) -> str:
        """The permit for an approved output, with which a caller that never got it can give the approval back."""
        permit = os.urandom(16).hex()
        about = (step.tool, "", None, CallState.LET_THROUGH)
        row = calls.OpenCall(permit, self._run.id, event.number, str(event.checkpoint), *about, True, ())
        calls.add_call(self._run.connection, row, ())
        return permit


def abandon(run: Run, permit: str, state: CallState) -> None:
    """Withdraws, suspends or loses the call that has this permit.

    One that has been used or given back changes nothing.
    """
    connection, facts = run.connection, StoredFacts(run.connection, run.id)
    if run.erasure() or (row := calls.call_with_permit(connection, run.id, permit)) is None:
        return
    _move(row, state)
    facts.tallies.lock(_slots(row))
    if state is CallState.SUSPENDED:
        calls.set_call_state(connection, row, state)
    elif state is CallState.LOST:
        unfinished.lose(calls.remove_call(connection, row), row.shares, facts)
    else:
        calls.remove_call(connection, row)
        unfinished.withdraw(row.shares, facts)
        if row.claimed:
            pauses.reopen(connection, row.checkpoint)
    run.record(CallAbandoned(row.tool, state.value), checkpoint=row.checkpoint)


def _slots(row: calls.OpenCall | None) -> list[Slot]:
    return [share.slot for share in row.shares if share.slot] if row else []


def _move(row: calls.OpenCall, state: CallState) -> None:
    known = CallState(row.state)
    has_started = known is CallState.LET_THROUGH and state is not CallState.WITHDRAWN
    (known.to(CallState.RUNNING) if has_started else known).to(state)
