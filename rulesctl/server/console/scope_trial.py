"""One pasted step, put through all of a scope's deterministic rules."""

from typing import Any, NamedTuple

from rulesctl.engine.checker import decision_for
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import as_time
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error
from rulesctl.model.rulebook import names_of
from rulesctl.model.rules import Phase, Scope
from rulesctl.runtime.jobs.bundle import Bundle


class ScopeTrial(NamedTuple):
    decision: Decision
    filtered: Any  # None unless a filter changed the step


def try_scope(bundle: Bundle, scope: Scope, phase: Phase, step: Any) -> ScopeTrial:
    if not isinstance(step, dict) or not isinstance(step.get("tool"), str):
        raise Error('That is not a step.\nPaste one as JSON: {"tool": "…", "input": {…}}.')
    if phase == "after" and "output" not in step:
        raise Error('The checkpoint after a step needs its output.\nAdd "output" to it.')
    if step.get("earlier"):
        raise Error('This box tries one step alone.\nEach rule\'s own page has a box that takes "earlier" steps.')
    mission, job = names_of(scope)
    input, output = step.get("input", {}), step["output"] if phase == "after" else ABSENT
    now = None if step.get("time") is None else as_time(step["time"])
    checked = bundle.checker(mission, job).check(step["tool"], input, output, step.get("context"), now=now)
    decision = decision_for(checked, bundle.rulebook.policy.defaults)
    shown = {"input": decision.input} | ({"output": decision.output} if phase == "after" else {})
    filtered = any(result.verdict == "filtered" and not result.shadow for result in decision.results)
    return ScopeTrial(decision, shown if filtered else None)
