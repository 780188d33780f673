"""How one version of a rule treats one step, according to the engine, and which of two treatments is stricter."""

from typing import Any, NamedTuple

from rulesctl.engine.json_text import json_in
from rulesctl.engine.step import Step
from rulesctl.language.paths import Wildcard
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import SIDE_OF, Rule
from rulesctl.model.settings import Controls, Policy

REFUSES = 3  # from this level up, nothing of the step goes on
_LEVELS = {"continue": 1, "pause": 2, "reject": REFUSES, "stop": 4}


def level_of(rule: Rule | RuleResult, controls: Controls) -> int:
    """How strict the rule's violation is in a job with these controls. A filter has no level."""
    if rule.severity is None:
        return 0
    violation = RuleResult("", "violation", "", rule.severity, rule.rejects, bool(rule.judged))
    return _LEVELS[violation.would_call_for(controls)]


def harder_to_approve(rule: Rule, other: Rule, policy: Policy) -> bool:
    """Whether both can pause a step, and the first then takes more people or leaves less time."""
    can_pause = all(
        each.severity == "approvalRequired" or (each.severity == "mustPass" and each.judged) for each in (rule, other)
    )
    return can_pause and policy.approval_for(rule).asks_more_than(policy.approval_for(other))


class Treatment(NamedTuple):
    result: RuleResult | None
    given: dict[Any, Any]  # each innermost value of the step, by its place
    kept: dict[Any, Any]  # the same, as filtered
    level: int

    @property
    def withheld(self) -> bool:
        return self.result is not None and self.result.verdict == "withheld"

    def _exposure(self, place: Any) -> int:
        return 0 if place not in self.kept else 2 if self.kept[place] == self.given[place] else 1

    def stricter_than(self, other: "Treatment") -> bool:
        if other.withheld or other.level >= REFUSES:
            return self.level > max(other.level, REFUSES)
        if self.withheld:
            # Withholding is what a filter falls back on. Removing the unreadable text whole gives no more away.
            return any(isinstance(value, str) and _may_be_broken(value) for value in other.kept.values())
        return self.level > other.level or any(self._shows_less(place, other) for place in self.given)

    def _shows_less(self, place: Any, other: "Treatment") -> bool:
        if not self._exposure(place) == other._exposure(place) == 1:
            return self._exposure(place) < other._exposure(place)
        # Both mask it. It shows less if the other leaves the same, and more of the text's start or end around that.
        given, ours, theirs = (str(each[place]) for each in (self.given, self.kept, other.kept))
        before, found, after = theirs.partition(ours) if ours else ("", "", "")
        return bool(found and before + after) and given.startswith(before) and given.endswith(after)

    def words(self, controls: Controls) -> str:
        if self.result is None:
            return "continue"
        if (outcome := self.result.calls_for(controls)) != "continue":
            return outcome
        if self.result.severity:
            return "warning"
        hidden = [
            f"{'.'.join(map(str, place))} {'masked' if place in self.kept else 'removed'}"
            for place in self.given
            if self._exposure(place) < 2
        ]
        return " and ".join(hidden) or "continue"


def _may_be_broken(text: str) -> bool:
    held = json_in(text)
    return held is not None and (held.broken or held.hides([Wildcard.KEY]))


def treatment(step: Step, controls: Controls) -> Treatment:
    """How a step was treated. It must have been checked against one rule at most."""
    side = SIDE_OF[step.phase]
    given, kept = (
        _innermost({root: getattr(step, prefix + root) for root in (side, "context")}, ())
        for prefix in ("", "filtered_")
    )
    result = step.results[0] if step.results else None
    return Treatment(result, given, kept, level_of(result, controls) if result else 0)


def _innermost(node: Any, place: tuple[Any, ...]) -> dict[Any, Any]:
    if not node or not isinstance(node, dict | list):
        return {place: node}
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return {inner: value for key, child in children for inner, value in _innermost(child, (*place, key)).items()}
