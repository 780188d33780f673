"""How well the controller judges one rule, on steps whose right verdict is known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rulesctl.engine.checker import Checker, rules_in_force
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.judges import judge, lacks_key
from rulesctl.judges.questions import verdict_on
from rulesctl.model.calls import Call
from rulesctl.model.decisions import RuleResult
from rulesctl.model.errors import Error, PayloadError
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Judged, Rating, Rule, YesNo

_GRID = [step / 20 for step in range(21)]
_KINDS = {
    ("pass", True): "miss",
    ("pass", False): "right",
    ("violation", True): "right",
    ("violation", False): "falseAlarm",
}


class Sample(NamedTuple):
    line: int
    violation: bool  # the label
    result: RuleResult | None  # None: the rule does not apply, so a job would not ask and the step would pass

    @property
    def kind(self) -> str:
        """How the verdict compares with the label: right, miss, falseAlarm, uncertain or failed."""
        verdict = self.result.verdict if self.result else "pass"
        return _KINDS.get((verdict, self.violation), verdict)


class Score(Struct, frozen=True, rename="camel"):
    thresholds: dict[str, float]  # by their keys in the rule's file
    right: int
    misses: int
    false_alarms: int
    uncertain: int
    failed: int


def judged_rule(rulebook: Rulebook, rule_id: str) -> Rule:
    """The judged rule with this id, linked and made active whatever its status."""
    rule = rulebook.find_rule(rule_id)
    if not rule.judged:
        raise Error(f"`{rule_id}` is not a judged rule.\nCheck it with `rulesctl test` or `rulesctl eval`.")
    return rulebook.linker().link(replace(rule, status="active"))


def require_labels(calls: Sequence[Call]) -> None:
    for call in calls:
        if call.violation is not None and not isinstance(call.violation, bool):
            raise Error(f"Line {call.line}: `violation` must be true or false.")
    if all(call.violation is None for call in calls):
        raise Error('No step has a label.\nAdd "violation": true or false to each call that is to be judged.')


def judge_labelled(rulebook: Rulebook, rule: Rule, calls: Iterable[Call]) -> Iterator[Sample]:
    """Judges each labelled call at the rule's last checkpoint, as filtered.

    A call with no label is only an earlier step.
    """
    if lacks_key(rulebook.controller):
        raise Error(f"The controller is not configured.\nSet {rulebook.controller.key_env}.")
    checker = Checker([*(each for each in rules_in_force(rulebook, rule.scope) if each.edits), rule])
    facts: dict[str, KeptFacts] = defaultdict(KeptFacts)
    for call in calls:
        try:
            steps = checker.check_recorded(call, None if call.run is None else facts[call.run])
        except PayloadError as error:
            raise PayloadError(f"Line {call.line}: {error}") from None
        if call.violation is not None:
            step = next((each for each in steps[::-1] if each and each.due), None)
            result = judge(rulebook.controller, [rule], step.tool, step.shown(), step.conversation)[0] if step else None
            yield Sample(call.line, call.violation, result)


def score(rule: Rule, samples: Sequence[Sample]) -> Score:
    """Counts the samples' verdicts at this rule's thresholds, which need not be those that they were judged at."""
    assert rule.judged is not None
    kinds = Counter(each._replace(result=_again(rule, each.result)).kind for each in samples)
    counts = (kinds[kind] for kind in ("right", "miss", "falseAlarm", "uncertain", "failed"))
    return Score(_thresholds(rule.judged), *counts)


def better_scores(rule: Rule, samples: Sequence[Sample]) -> list[Score]:
    """Up to two scores with better thresholds: the most right verdicts with no more errors of
    either kind, and the fewest misses.
    """
    assert rule.judged is not None
    now = score(rule, samples)
    others = [score(replace(rule, judged=each), samples) for each in _variants(rule.judged)]
    # Of equals, `min` takes the first: the one nearest to the rule's own.
    others.sort(key=lambda each: sum(abs(value - now.thresholds[key]) for key, value in each.thresholds.items()))
    no_worse = [each for each in others if each.misses <= now.misses and each.false_alarms <= now.false_alarms]
    best = min([now, *no_worse], key=lambda each: (-each.right, each.misses, each.false_alarms))
    safest = min(others, key=lambda each: (each.misses, -each.right, each.false_alarms))
    return [best] * (best != now) + [safest] * (safest.misses < best.misses)


def _thresholds(judged: Judged) -> dict[str, float]:
    if isinstance(judged, YesNo):
        return {"passAtOrBelow": judged.pass_at_or_below, "violationAtOrAbove": judged.violation_at_or_above}
    return {"minConfidence": judged.min_confidence}


def _variants(judged: Judged) -> list[Judged]:
    if isinstance(judged, YesNo):
        return [
            replace(judged, pass_at_or_below=low, violation_at_or_above=high) for low, high in combinations(_GRID, 2)
        ]
    return [replace(judged, min_confidence=least) for least in _GRID]


def _again(rule: Rule, result: RuleResult | None) -> RuleResult | None:
    numbers: dict[str, Any] = dict(result.answer or {}) if result else {}
    if not numbers.keys() - {"model"}:
        return result  # no threshold changes it
    if isinstance(rule.judged, Rating):
        shares = (numbers["probabilities"][level.name] for level in rule.judged.levels)
        numbers["probabilities"] = {str(at): share for at, share in enumerate(shares)}
    return verdict_on(rule, numbers, numbers["model"])
