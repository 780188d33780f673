"""One pasted step, decided as a new job would decide it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rulesctl.engine.checker import Checker, decision_for
from rulesctl.judges import judge
from rulesctl.language.reads import reads_past, shared_totals
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error
from rulesctl.model.rulebook import names_of, scope_name
from rulesctl.model.rules import Scope
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.operations.halts import refusal_by
from rulesctl.runtime.store.halts import Halt
from rulesctl.runtime.trials.pasted import Pasted


class JobTrial(NamedTuple):
    decision: Decision
    filtered: dict[str, Any] | None  # the step, if a filter changed it
    caveats: list[str]  # what was not tried, or might make a job's verdict differ


def try_job(bundle: LoadedRules, scope: Scope, pasted: Pasted, halts: Sequence[Halt]) -> JobTrial:
    """Decides the step under the policy's default controls. The controller is asked if a job would ask it."""
    rulebook, call, names = bundle.rulebook, pasted.call, names_of(scope)
    if any(given not in (None, name) for given, name in zip((call.mission, call.job), names, strict=True)):
        raise Error(f"The step names another mission or job than {scope_name(scope)}.\nChoose its own, or remove that.")
    checker, controls = bundle.checker(*names), rulebook.policy.defaults
    before, step = checker.check_after(pasted.earlier, call)
    decision = decision_for(step, controls)
    if decision.outcome != "stop" and (refusal := refusal_by(halts, step, names[0])):
        decision = refusal
    elif step.due and not decision.refuses:
        verdicts = judge(rulebook.controller, step.due, step.tool, step.shown(), step.conversation)
        decision = decision_for(step, controls, verdicts)
    caveats = list(_caveats(bundle, scope, checker, pasted))
    if before is not step and (first := decision_for(before, controls)).outcome != "continue":
        caveats.insert(0, f"The checkpoint before would already have given {first.outcome}: {first.reason}.")
    is_filtered = any(result.verdict == "filtered" and not result.shadow for result in decision.results)
    return JobTrial(decision, step.shown() if is_filtered else None, caveats)


def _caveats(bundle: LoadedRules, scope: Scope, checker: Checker, pasted: Pasted) -> Iterator[str]:
    rules = checker.rules_for(pasted.call.tool, pasted.phase)
    if not scope and bundle.rulebook.needs_mission:
        yield "No mission's rules were tried, and a job must name its mission."
    if pasted.has_output and pasted.phase == "before":
        yield "Its output was not tried. For that, choose the checkpoint after the step."
    elif not any(rule.tool or rule.tools or rule.speaker for rule in rules):
        yield "No rule names this step at this checkpoint. Check its name."
    if not pasted.earlier and any(rule.with_conversation or reads_past(rule.condition) for rule in rules):
        yield 'It was tried as the job\'s first step. Some rules read what came before: list that under "earlier".'
    if any(shared_totals(rule.condition) for rule in rules):
        yield "Other jobs' calls were not counted towards the totals that jobs share."
