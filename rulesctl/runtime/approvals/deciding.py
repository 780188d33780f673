"""Approving, denying and re-evaluating a paused checkpoint."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.facts.conversation import latest_messages
from rulesctl.judges import judge, lacks_key
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import is_timeless
from rulesctl.model.decisions import Outcome, RuleResult, decide
from rulesctl.model.errors import Conflict, Error, NotPermitted
from rulesctl.model.rulebook import Rulebook
from rulesctl.runtime.audit.chains import Links
from rulesctl.runtime.events import DONE, Acted, Action
from rulesctl.runtime.people import Person, as_reason
from rulesctl.runtime.store import Connection, Store
from rulesctl.runtime.store.calls import PendingFacts
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.runtime.store.jobs import StoredJob, job_of
from rulesctl.runtime.store.pauses import (
    Pause,
    Waiting,
    deadline_of,
    find_pause,
    paused_step,
    save_decision,
    waiting_pauses,
)
from rulesctl.runtime.store.releases import access_for, stored_rulebook
from rulesctl.runtime.store.runs import Run
from rulesctl.runtime.store.trail import find_event

ALTERED = "The record of this step has been altered, so what it shows may not be what would run."


def waiting(store: Store) -> list[Waiting]:
    """Every checkpoint that waits for a person, oldest first."""
    with store.read() as connection:
        return waiting_pauses(connection)


def act(store: Store, id: str, action: Action, person: Person, reason: str, *, keep_going: bool = False) -> Outcome:
    """Records the action, and gives what now becomes of the step. With `keep_going`, a denial spares the job."""
    reason = as_reason(reason)
    with store.read() as connection:
        seen = find_pause(connection, id)
        job, event = _authorise(connection, seen, action, person), find_event(connection, id)
    if action != "deny" and Links(store).is_altered(event):
        raise NotPermitted(f"{ALTERED}\nDeny it, and run `rulesctl audit verify`.")
    results = _judged_again(store, job, seen, reason) if action == "reevaluate" else seen.results
    with store.write() as connection:
        run, pause = Run(connection, seen.run), find_pause(connection, id)
        _authorise(connection, pause, action, person)
        if pause.results != seen.results:
            raise Conflict(f"Someone re-evaluated the checkpoint {id} meanwhile.\nLook at it again.")
        outcome: Outcome = "continue" if action == "approve" else "reject" if keep_going else "stop"
        if action == "reevaluate":
            outcome = decide(results, job.terms.controls, None, None).outcome
        if outcome == "continue" and (action == "approve" or pause.people > 1):
            # A re-evaluation can be swayed by its reason, so one that clears counts as only that person's approval.
            pause = _approved_by(pause, person)
            outcome = "pause" if len(pause.approvers) < pause.people else outcome
        if action == "reevaluate" and (outcome != "pause" or any(result.holds_up for result in results)):
            pause = _with_results(connection, job, pause, results)
        state: Any = {"continue": "approved", "pause": "paused"}.get(outcome, "denied")
        note = f"{DONE[action]} by {person.email}: {reason}"
        save_decision(connection, pause._replace(state=state, note=note))
        acted = Acted(action, person.email, reason, pause.tool, pause.phase, job.digest, tuple(results))
        run.record(acted, outcome=outcome, checkpoint=id)
        if outcome == "stop":
            run.end("stopped", note)
    return outcome


def _approved_by(pause: Pause, person: Person) -> Pause:
    if person.email.lower() in pause.approvers:
        raise Conflict(f"You have approved this step already.\nIt takes {pause.people} different people.")
    return pause._replace(approvers=(*pause.approvers, person.email.lower()))


def _with_results(connection: Connection, job: StoredJob, pause: Pause, results: Sequence[RuleResult]) -> Pause:
    """The pause with new results.

    A new cause brings its rule's terms and clears earlier approvals, since nobody has seen it.
    """
    judged = pause._replace(results=tuple(results))
    if not (new := {cause.rule for cause in judged.causes} - {cause.rule for cause in pause.causes}):
        return judged
    rulebook = stored_rulebook(connection, job.digest)
    approval = rulebook.policy.approval_for(*(rule for rule in rulebook.rules if rule.id in new))
    deadlines = pause.deadline, deadline_of(find_event(connection, pause.id).time, approval)
    deadline = min(filter(None, deadlines), default=None)
    return judged._replace(people=max(pause.people, approval.people), approvers=(), deadline=deadline)


def _authorise(connection: Connection, pause: Pause, action: Action, person: Person) -> StoredJob:
    job = job_of(connection, pause.run)
    person.require([access_for(connection, job)], job.terms.scope, "decide checkpoints")
    if not pause.waits:
        raise Conflict(f"The checkpoint {pause.id} is no longer paused. {pause.note or 'Its job has ended.'}")
    if action not in pause.actions:
        rule = next(cause.rule for cause in pause.causes if cause.severity == "mustPass")
        raise NotPermitted(
            f"Nobody can approve this step: the must-pass rule `{rule}` has not passed.\nDeny or re-evaluate it."
        )
    return job


def _judged_again(store: Store, job: StoredJob, pause: Pause, reason: str) -> Sequence[RuleResult]:
    with store.read() as connection:
        rulebook, shown = stored_rulebook(connection, job.digest), paused_step(connection, pause)[1]
        checker = Checker(rules_in_force(rulebook, job.terms.scope, evals=job.terms.evals))
        results = {result.rule: result for result in _still_standing(connection, checker, job, pause, shown)}
        conversation = latest_messages(StoredFacts(connection, job.run))
    rules = [checker.rules[name] for name, result in results.items() if result.judged]
    if rules:
        _require_controller(rulebook)
        context = {**shown.get("context", {}), "reasonForReevaluation": reason}
        for verdict in judge(rulebook.controller, rules, pause.tool, shown | {"context": context}, conversation):
            old = results[verdict.rule]
            results[verdict.rule] = replace(verdict, revision=old.revision, paths=old.paths)
    return list(results.values())


def _still_standing(
    connection: Connection, checker: Checker, job: StoredJob, pause: Pause, shown: dict[str, Any]
) -> list[RuleResult]:
    """The pause's results, less deterministic ones that facts or the time have since cleared.

    The claim checks those again.
    """
    if pause.phase == "after":
        return list(pause.results)
    past = StoredFacts(connection, job.run), PendingFacts(connection, job.run)
    step = checker.check(pause.tool, shown["input"], ABSENT, shown.get("context"), *past, now=datetime.now(UTC))
    firing = {result.rule for result in decision_for(step, job.terms.controls).results}
    unfiltered = not any(result.verdict == "filtered" for result in pause.results)
    return [
        result
        for result in pause.results
        if result.rule in firing or not (unfiltered and not is_timeless(checker.rules[result.rule].condition))
    ]


def _require_controller(rulebook: Rulebook) -> None:
    if lacks_key(rulebook.controller):
        raise Error(
            f"Re-evaluating asks the controller, which is not configured here.\nSet {rulebook.controller.key_env}."
        )
