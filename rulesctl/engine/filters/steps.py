"""Putting the filters that fired to work on a step."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from rulesctl.engine.facts.kept import Forgotten
from rulesctl.engine.filters.edits import Unfilterable, apply_edits, edited
from rulesctl.engine.payloads import admit, convert, visible
from rulesctl.engine.plan import Plan
from rulesctl.engine.records import with_originals
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import parse_path
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import SIDE_OF, Edit, Rule


def filter_input_again(step: Step, plan: Plan) -> None:
    """Filters the input again after the call.

    Facts, time and context may have changed, so where in doubt a filter applies.
    """
    earlier = replace(step, phase="before", output=None, facts=Forgotten(), now=None, memo={})
    doubtful = [
        rule for rule, paths in plan.context_readers if any(select(path, earlier) == [ABSENT] for path in paths)
    ]
    filter_step(earlier, [*plan.run(earlier, plan.candidates(earlier)), *doubtful])
    step.filtered_input, step.filtered_context = earlier.filtered_input, earlier.filtered_context


def check_as_run(step: Step, plan: Plan, input: Any) -> None:
    """Adds the rules that fire only on the input that the tool gets, so that no filter lets a call past one."""
    as_run = step.as_run = replace(step, input=admit(input), results=(), due=(), memo={})
    guards = plan.input_guards
    guards.run(as_run, guards.candidates(as_run))
    known = {result.rule for result in step.results} | {rule.id for rule in step.due}
    added = [
        replace(result, detail=", ".join(filter(None, [result.detail, "as the call runs once it is filtered"])))
        for result in as_run.results
        if result.rule not in known
    ]
    step.results = sorted([*step.results, *added], key=lambda result: result.rule)
    step.due = [*step.due, *(rule for rule in as_run.due if rule.id not in known)]
    step.conversation = as_run.conversation


def filter_step(step: Step, filters: Sequence[Rule]) -> None:
    """Applies the filters, apart from shadows, and gives each its verdict."""
    checked = SIDE_OF[step.phase]
    used: set[Edit] = set()
    stuck: dict[str, str] = {}
    for side in (checked, "context"):
        edits = [(rule, own) for rule in filters if (own := _edits_of(rule.edits, side))]
        if not edits:
            continue
        payload = getattr(step, side) if side == checked else admit(step.filtered_context)
        applied = [edit for rule, own in edits if rule.status != "shadow" for edit in own]
        filtered = _filter_output(step, applied, used) if side == "output" else _attempt(payload, applied, used)
        if filtered is ABSENT:
            active = {rule.id: own for rule, own in edits if rule.status != "shadow"}
            alone = [name for name, own in active.items() if _attempt(payload, own, used) is ABSENT]
            stuck |= dict.fromkeys(alone or active, side)
            filtered = None
        for rule, own in edits:
            if rule.status == "shadow":
                stuck |= {rule.id: side} if _attempt(getattr(step, side), own, used) is ABSENT else {}
            elif side == "context" and step.phase == "after":  # it has been through the filters once already
                _attempt(step.context, own, used)
        if filtered is payload:
            continue
        if payload is not getattr(step, f"filtered_{side}"):  # it was converted, so it may hold records
            if side == "output":
                step.remaining_output, filtered = filtered, visible(filtered)
            else:
                filtered = with_originals(filtered)
        setattr(step, f"filtered_{side}", filtered)
    idle = {rule.id for rule in filters if used.isdisjoint(rule.edits)}
    if idle or stuck:
        step.results = [_as_applied(result, stuck.get(result.rule), result.rule in idle) for result in step.results]


@lru_cache(maxsize=4096)
def _edits_of(edits: tuple[Edit, ...], side: str) -> list[Edit]:
    roots = (side,) if side == "context" else (side, "payload")
    return [edit for edit in edits if parse_path(edit.field).side in roots]


@lru_cache(maxsize=4096)
def _as_applied(result: RuleResult, stuck_on: str | None, idle: bool) -> RuleResult:
    if stuck_on:
        detail = f"the {stuck_on} holds broken JSON text, which the filter can't look into"
        return replace(result, verdict="withheld", detail=detail)
    return replace(result, verdict="pass", detail="it found nothing to remove or mask") if idle else result


def _filter_output(step: Step, edits: list[Edit], used: set[Edit]) -> Any:
    """Filters the step's output.

    An output can be large, so a text is not parsed again, nor what a removal leaves copied. Each saves a third.
    """
    output = step.output
    try:
        filtered = (
            edited(output, edits, used, step.json_in(output) if type(output) is str else None) if edits else output
        )
    except Unfilterable:
        return ABSENT
    return (
        convert(filtered)
        if filtered is not output and any(edit.pattern for edit in edits if edit in used)
        else filtered
    )


def _attempt(payload: Any, edits: list[Edit], used: set[Edit]) -> Any:
    try:
        return apply_edits(payload, edits, used) if edits else payload
    except Unfilterable:
        return ABSENT
