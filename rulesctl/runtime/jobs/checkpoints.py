"""Deciding a job's checkpoints: check, judge, match against approvals and record, as one step under the run's lock."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.engine.checker import decision_for
from rulesctl.engine.filters.overlap import may_change
from rulesctl.engine.step import Step
from rulesctl.judges import judge
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.reads import is_timeless, reads_past
from rulesctl.model.decisions import Decision, Outcome, RuleResult
from rulesctl.model.errors import PayloadError
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.jobs import identity
from rulesctl.runtime.jobs.ledger import LedgerEntry
from rulesctl.runtime.jobs.recording import Recorder, answer_once_ended
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.operations.halts import refusal_by
from rulesctl.runtime.store import Store, pauses
from rulesctl.runtime.store.batches import on_run
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.runtime.store.halts import halts_in_force
from rulesctl.runtime.store.jobs import Terms
from rulesctl.runtime.store.pauses import Pause
from rulesctl.runtime.store.runs import Run

# What the controller said of steps that were asked about ahead, so that it is not asked twice. By run and step.
_judged_ahead: dict[tuple[str, str], dict[str, RuleResult]] = {}
_MOST_JUDGED_AHEAD = 1000


class _Judged(NamedTuple):
    conversation: object  # that the verdicts were given on
    verdicts: dict[str, RuleResult]


_NOTHING_HEARD = _Judged(None, {})


class Decider:
    def __init__(self, store: Store, run_id: str, bundle: LoadedRules, terms: Terms) -> None:
        self._store, self._run_id, self._controls = store, run_id, terms.controls
        self._rulebook, self._checker = bundle.rulebook, bundle.checker(*terms.names, terms.evals)
        self._recorder = Recorder(bundle, self._checker.rules, run_id, terms.controls)

    def check(self, request: Request, *, ahead: bool = False) -> Decision:
        """The decision, once its event is committed. If asked `ahead`, only a pause is recorded or takes effect."""
        request.check_names()
        try:
            decision = self._decide(request, ahead)
        except PayloadError as error:
            if not ahead:
                self.refuse(request, str(error))
            raise
        return self.announce(request, decision)

    def first_attempt(self, request: Request) -> Callable[[Run], object] | None:
        """What `check` does first with the run locked, unless it needs more than that lock. Raises PayloadError.

        If that gives a Decision, it has been recorded, and goes to `announce` once it is committed.
        """
        request.check_names()
        attempt = partial(self._attempt, request, False, early := self._early(request), _NOTHING_HEARD)
        is_simple = not early.due if early else not self._checker.shared_totals(request.tool)
        return attempt if is_simple else None

    def announce(self, request: Request, decision: Decision) -> Decision:
        """The committed decision as its caller gets it. Its warnings are logged."""
        if decision.fired and decision.checkpoint_id:
            self._recorder.log_warnings(decision)
        return replace(decision, pending=request.repeated()) if decision.outcome == "pause" else decision

    def refuse(self, request: Request, note: str) -> Decision:
        """Rejects a step that can't be checked."""
        request.check_names()
        with self._store.write() as connection:
            run = Run(connection, self._run_id)
            if request.output is not ABSENT and run.state == "running":
                # The call has run, so what depends on it is unknown from here on.
                step, facts = self._unread(request), StoredFacts(connection, run.id)
                facts.tallies.lock(self._checker.shared_slots(step.tool, step.input, step.context))
                self._checker.keeper.remember(replace(step, now=datetime.now(UTC)), facts, failed=True)
            return self._recorder.record(run, request, Decision("reject", [], None, note=note))[0]

    def _unread(self, request: Request) -> Step:
        """A finished call as a step whose output is unknown, and whose input is too if that can't be read."""
        if request.input is not None:  # None is what a host gives for a step that it could not read
            with suppress(PayloadError):
                return self._checker.check(request.tool, request.input, UNREADABLE, request.context)
        return self._checker.check(request.tool, UNREADABLE, UNREADABLE, UNREADABLE)

    def _early(self, request: Request) -> Step | None:
        """The checked step, if its tool needs no facts, so that it can be evaluated before the lock is taken."""
        if self._checker.uses_facts(request.tool):
            return None
        return self._checker.check(*request[:3], request.context, None, None, request.runs_as)

    def _decide(self, request: Request, ahead: bool) -> Decision:
        early, heard = self._early(request), _NOTHING_HEARD
        shares = early is None and bool(self._checker.shared_totals(request.tool))
        while True:
            attempt = partial(self._attempt, request, ahead, early, heard)
            if isinstance(found := on_run(self._store, self._run_id, attempt, locks_more=shares), Decision):
                return found
            # No lock is held while the controller thinks, so everything is looked at again afterwards.
            step, verdicts = found
            unasked = [rule for rule in step.due if rule.id not in verdicts]
            given = judge(self._rulebook.controller, unasked, step.tool, step.shown(), step.conversation)
            heard = _Judged(step.conversation, verdicts | {each.rule: each for each in given})

    def _attempt(
        self, request: Request, ahead: bool, early: Step | None, heard: _Judged, run: Run
    ) -> Decision | tuple[Step, dict[str, RuleResult]]:
        """The decision or, if the controller must be asked first, the step and the verdicts that it has so far."""
        checker = self._checker
        if run.state != "running":
            ended = answer_once_ended(run)
            if request.phase == "after" and early is None and not (ahead or run.erasure()):
                with suppress(PayloadError):
                    LedgerEntry(run, checker, request).finish_late()
            return ended if ahead else self._recorder.record(run, request, ended)[0]
        entry = LedgerEntry(run, checker, request)
        step = early or entry.check()
        if (halted := _halted(run, step)) and decision_for(step, self._controls).outcome != "stop":
            pause = self._open_pause(run, request, step, is_settled=early is not None)
            return halted if ahead else self._refuse_halted(run, request, halted, step, pause)
        is_new_output = entry.row is not None and step.phase == "after"
        if not is_new_output and (pause := self._open_pause(run, request, step, is_settled=early is not None)):
            if ahead and not pause.waits:
                return _decision_on(pause, step)
            return self._take_up(run, entry, request, step, pause)
        if not (step.due or ahead):
            return self._conclude(run, entry, request, step, decision_for(step, self._controls))
        # Verdicts lapse if someone spoke while the controller was thinking.
        verdicts = heard.verdicts if step.conversation == heard.conversation else {}
        if step.due and _judged_ahead and not verdicts:
            verdicts = _judged_ahead.pop((run.id, identity.as_judged(checker, request, step)), {})
        is_judged = all(rule.id in verdicts for rule in step.due)
        decision = decision_for(step, self._controls, [verdicts[each.id] for each in step.due] if is_judged else None)
        if not (is_judged or decision.refuses):
            return step, verdicts
        if not ahead or decision.outcome == "pause":
            return self._conclude(run, entry, request, step, decision)
        if len(_judged_ahead) >= _MOST_JUDGED_AHEAD:
            _judged_ahead.clear()
        if verdicts:
            _judged_ahead[run.id, identity.as_judged(checker, request, step)] = verdicts
        return decision

    def _refuse_halted(self, run: Run, request: Request, halted: Decision, step: Step, pause: Pause | None) -> Decision:
        """Refuses a halted call. Any approval of it is spent, so that nothing runs unseen when the halt is lifted."""
        if pause is None or pause.waits:
            return self._recorder.record(run, request, halted, step)[0]
        pauses.close(run.connection, pause)
        return self._recorder.record(run, request, halted, follows=pause.id, lapsed=pause.state != "denied")[0]

    def _open_pause(self, run: Run, request: Request, step: Step, is_settled: bool) -> Pause | None:
        """The open checkpoint of this very step, if it shows every rule that could hold the step up now."""
        # A step that passes, and whose result no earlier step can have changed, has never paused.
        if not run.had_open_pauses or (not (at_stake := self._at_stake(step)) and is_settled):
            return None
        found = pauses.open_pauses_of_step(run.connection, run.id, identity.fingerprint(self._checker, request, step))
        covering = (pause for pause in found if at_stake <= {result.rule for result in pause.results})
        return min(covering, key=lambda pause: pause.waits, default=None)

    def _at_stake(self, step: Step) -> set[str]:
        names = {result.rule for result in step.results if result.holds_up}
        names |= {rule.id for rule in step.due if rule.severity != "warning" and rule.status != "shadow"}
        if names and identity.sees_itself(self._checker, step):
            return {name for name in names if not reads_past(self._checker.rules[name].condition)}
        return names

    def _conclude(self, run: Run, entry: LedgerEntry, request: Request, step: Step, decision: Decision) -> Decision:
        call = entry.row.checkpoint if entry.row and step.phase == "after" else None
        decision, event = self._recorder.record(run, request, self._recorder.annotated(decision, step), step, call=call)
        if step.phase == "after":
            entry.finish(step)
        elif decision.outcome == "continue" and (permit := entry.let_through(step, event)):
            return replace(decision, permit=permit)
        if decision.outcome != "continue" and run.had_open_pauses:
            pauses.note_overtaken(run.connection, event, identity.fingerprint(self._checker, request, step))
        if decision.outcome == "pause":
            causes = [self._checker.rules[result.rule] for result in decision.results if result.holds_up]
            approval = self._rulebook.policy.approval_for(*causes)
            pauses.add_pause(run.connection, event, identity.pause_keys(self._checker, request, step), approval)
        elif decision.outcome == "stop":
            run.end("stopped", decision.reason)
        return decision

    def _take_up(self, run: Run, entry: LedgerEntry, request: Request, step: Step, pause: Pause) -> Decision:
        """Answers a step that has an open pause.

        The first request to get here after a person has acted claims their decision.
        """
        if step.phase == "after":
            # While the pause waits, a request with no step id may be a second call that had no checkpoint before.
            entry.finish(step, may_be_a_repeat=request.step_id is not None or not pause.waits)
            if identity.sees_itself(self._checker, step):
                decided = pauses.paused_step(run.connection, pause)[1]["output"]
                step = step if step.shown()["output"] == decided else replace(step, filtered_output=decided)
        answer, lapsed = _decision_on(pause, step), pause.state == "expired"
        decision, event = self._recorder.record(run, request, answer, follows=pause.id, lapsed=lapsed)
        if pause.waits:
            return decision
        pauses.close(run.connection, pause)
        if decision.refuses:
            return decision
        if step.phase == "after":
            return replace(decision, permit=entry.hand_over(event, step))
        return replace(decision, permit=entry.let_through(step, event, claimed=True))

    def poll(self, checkpoint_id: str, request: Request | None) -> Decision | None:
        """The decision on a pause, or None while it waits for a person.

        Without the request, the stored step stands in for it.
        """
        with self._store.read() as connection:
            pause = pauses.pause_of_run(connection, self._run_id, checkpoint_id)
        if pause.waits:
            return None
        if request is not None and not pause.is_refused:
            return self.check(request)
        with self._store.write() as connection:
            run = Run(connection, self._run_id)
            return self._take_up_stored(run, pauses.pause_of_run(connection, run.id, checkpoint_id))

    def _take_up_stored(self, run: Run, pause: Pause) -> Decision:
        paused, shown = pauses.paused_step(run.connection, pause)
        call = (pause.tool, shown["input"], shown.get("output", ABSENT), paused.step_id, shown.get("context"))
        request = Request(*call, paused.failed, speaker=SPEAKER_OF.get(pause.tool)).repeated()
        if run.state != "running":
            return self._recorder.record(run, request, answer_once_ended(run), follows=pause.id)[0]
        entry = LedgerEntry(run, self._checker, request)
        step = replace(entry.check(), filtered_input=request.input, filtered_output=shown.get("output"))
        if halted := _halted(run, step):
            return self._refuse_halted(run, request, halted, step, pause)
        if pause.phase == "before" and self._lost_to_filters(pause):
            step = replace(step, input=UNREADABLE, memo={})  # so it counts as a call that can't be read
        # Of all that was decided, only what rests on facts or the time can have changed since.
        new = self._at_stake(step) - {result.rule for result in pause.results}
        overtaken = not all(is_timeless(self._checker.rules[name].condition) for name in new)
        if pause.open and (pause.is_refused or not overtaken):
            return self._take_up(run, entry, request, step, pause)
        pauses.close(run.connection, pause)
        spent = (
            "The job's earlier steps or the time have changed the answer since the approval."
            if pause.open
            else "The approval has been used."
        )
        note = pause.note if pause.is_refused else f"{spent} Ask for the step again."
        refusal = Decision("reject", pause.fired, step.filtered_input, None, pause.results, note=note)
        return self._recorder.record(run, request, refusal, follows=pause.id, lapsed=pause.open)[0]

    def _lost_to_filters(self, pause: Pause) -> bool:
        """Whether the stored step lacks something by which the job would remember the call."""
        edits = [
            edit
            for each in pause.results
            if each.verdict == "filtered"
            for edit in self._checker.rules[each.rule].edits
        ]
        return any(
            may_change(edit, field) for field in self._checker.keeper.fields_before(pause.tool) for edit in edits
        )


def _halted(run: Run, step: Step) -> Decision | None:
    if step.phase != "before" or not run.had_halts:
        return None
    return refusal_by(halts_in_force(run.connection), step, run.mission)


def _decision_on(pause: Pause, step: Step) -> Decision:
    outcomes: dict[str, Outcome] = {"paused": "pause", "approved": "continue"}
    output = step.filtered_output if pause.state == "approved" else None
    return Decision(
        outcomes.get(pause.state, "reject"), pause.fired, step.filtered_input, output, pause.results, note=pause.note
    )
