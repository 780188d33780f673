"""What an event means: what became of its step, and what each rule did there.

The trail's filters and its counts both go by these marks, so a number always equals the events behind it.
"""

from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from rulesctl.model.decisions import Outcome, RuleResult
from rulesctl.model.settings import Controls
from rulesctl.runtime.events import Event, Kind, to_json

StepResult = Literal["continued", "paused", "rejected", "stopped", "approved", "denied", "lapsed", "unchecked"]
RESULTS: tuple[StepResult, ...] = get_args(StepResult)
OUTCOMES_OF: dict[str, tuple[Outcome, ...]] = {
    "continued": ("continue",),
    "paused": ("pause",),
    "rejected": ("reject",),  # by a rule, as is `stopped`
    "stopped": ("stop",),
    "approved": ("continue",),
    "denied": ("reject", "stop"),  # by a person
    "lapsed": ("reject",),  # a pause timed out, or its approval could no longer be used
    "unchecked": ("reject", "stop"),  # halted, unreadable, or asked for after the job's end
}

Acting = Literal["pause", "reject", "stop", "warning", "filter"]
# `outranked`: another rule called for more. `idle`: a filter found nothing to change.
FIRED = (*get_args(Acting), "outranked", "idle")
SHADOWED = tuple(f"shadow-{each}" for each in get_args(Acting))
# The only other effect is `named`: a rule passed, a release changed it, or the step had been decided before.


class Mark(NamedTuple):
    """One way in which an event is counted. Each event has a mark with no rule, and one for each rule that it names."""

    kind: str
    outcome: str | None
    result: StepResult | None  # None where no step was decided, such as when a paused one is asked for again
    rule: str = ""
    effect: str = ""


class _Gist(msgspec.Struct, frozen=True):
    """The parts of any body that marks depend on. They are left as text, which most events have in common."""

    results: msgspec.Raw = msgspec.Raw(b"[]")
    controls: msgspec.Raw = msgspec.Raw(b"null")
    changes: msgspec.Raw = msgspec.Raw(b"[]")
    action: str = ""
    lapsed: bool = False


class _Change(msgspec.Struct):
    rule: str


_gist_of = msgspec.json.Decoder(_Gist).decode


def marks_of(event: Event) -> tuple[Mark, ...]:
    try:
        gist = _gist_of(event.body_json)
    except (msgspec.DecodeError, TypeError):  # a payload may hold NaN, and an event may be damaged
        record = event.as_record()
        gist = _gist_of(to_json({key: record[key] for key in _Gist.__struct_fields__ if key in record}))
    texts = bytes(gist.results), bytes(gist.controls), bytes(gist.changes)
    return _marks(event.kind, event.outcome, event.checkpoint is None, gist.action, gist.lapsed, *texts)


@lru_cache(4096)
def _marks(kind: Kind, outcome: Any, is_first: bool, action: str, lapsed: bool, *texts: bytes) -> tuple[Mark, ...]:
    try:
        results = msgspec.json.decode(texts[0], type=list[RuleResult])
        controls = msgspec.json.decode(texts[1], type=Controls | None) if kind == "checkpoint" else None
        changes = msgspec.json.decode(texts[2], type=list[_Change])
    except msgspec.DecodeError:
        return (Mark(kind, outcome, None),)
    effects = dict.fromkeys([*(each.rule for each in results), *(each.rule for each in changes)], "named")
    by_rules: dict[str, StepResult] = {
        "continue": "continued",
        "pause": "paused",
        "reject": "rejected",
        "stop": "stopped",
    }
    result: StepResult | None = "lapsed" if lapsed else None
    if kind == "checkpoint" and is_first:
        effects = _effects(results, outcome, controls)
        is_by_rules = outcome == "continue" or any(each.holds_up for each in results)
        result = by_rules.get(outcome) if is_by_rules else "unchecked"
    elif kind == "action" and outcome != "pause":
        result = "approved" if outcome == "continue" else "denied" if action == "deny" else by_rules.get(outcome)
    whole = Mark(kind, outcome, result)
    return whole, *(whole._replace(rule=rule, effect=effect) for rule, effect in effects.items())


def _effects(results: list[RuleResult], outcome: Outcome, controls: Controls | None) -> dict[str, str]:
    if controls is None:  # version 1 of the store did not record them, so take the nearest that explain the outcome
        choices = Controls(), Controls("reject"), Controls("pause"), Controls("reject", "stop", "stop")
        explaining = (each for each in choices if any(result.calls_for(each) == outcome for result in results))
        controls = next(explaining, Controls())
    return {result.rule: _effect(result, outcome, controls) for result in results}


def _effect(result: RuleResult, outcome: Outcome, controls: Controls) -> str:
    effect: str | None = result.would_call_for(controls)
    if effect == "continue":
        effect = {"filtered": "filter", "violation": "warning"}.get(result.verdict)
    elif effect != outcome and not result.shadow:
        effect = "outranked"
    if result.shadow:
        return f"shadow-{effect}" if effect else "named"
    return effect or ("idle" if result.fired else "named")
