"""Judged rules: what each answer that the controller could give means under two versions."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, pairwise
from typing import Any

from rulesctl.judges.questions import verdict_on
from rulesctl.model.decisions import OUTCOMES, RuleResult, result_of
from rulesctl.model.rules import Choice, Judged, Rating, Rule, YesNo
from rulesctl.model.settings import Controls, Policy


def stricter_answer(strong: Rule, weak: Rule, policy: Policy) -> tuple[str, RuleResult, RuleResult] | None:
    """An answer on which `strong` is the stricter under the policy's defaults, and the two results."""
    for words, answer in _answers([rule.judged for rule in (strong, weak) if rule.judged]):
        one, other = (
            verdict_on(rule, answer, "") if rule.judged else result_of(rule, "violation") for rule in (strong, weak)
        )
        if _standing(one, policy.defaults) > _standing(other, policy.defaults):
            return words, one, other
    return None


def _standing(result: RuleResult, controls: Controls) -> tuple[int, int]:
    """How strict a result is: by outcome first.

    A policy may be harsher on an uncertain verdict, and then by verdict.
    """
    outcome = OUTCOMES.index(result.would_call_for(controls))
    return outcome, 2 if result.verdict == "violation" else bool(outcome)


def _grid(*bounds: float) -> list[float]:
    points = sorted({0, 1, *bounds, *(round(1 - bound, 12) for bound in bounds)})
    return [round((low + high) / 2, 12) for low, high in pairwise(points)] + points


def _answers(questions: list[Judged]) -> Iterator[tuple[str, Any]]:
    """One possible answer from each interval on which the verdicts of both questions stay the same."""
    first = questions[0]
    if isinstance(first, YesNo):
        pairs = [(each.pass_at_or_below, each.violation_at_or_above) for each in questions if isinstance(each, YesNo)]
        for yes in _grid(*(bound for pair in pairs for bound in pair)):
            yield f"yes with a probability of {yes:g}", {"probability": yes}
    else:
        grid = _grid(0.5, *(each.min_confidence for each in questions if not isinstance(each, YesNo)))
        for confidence in sorted(grid, reverse=True):
            for words, answer in _choices(first) if isinstance(first, Choice) else _ratings(first, questions, grid):
                yield f"{words} with a confidence of {confidence:g}", answer | {"confidence": confidence}
    yield "nothing usable", None


def _choices(choice: Choice) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((category.name, {"choice": category.name}) for category in choice.categories)


def _ratings(rating: Rating, questions: list[Judged], grid: list[float]) -> Iterator[tuple[str, dict[str, Any]]]:
    names = [level.name for level in rating.levels]
    yield from ((name, {"probabilities": {str(at): 1}}) for at, name in enumerate(names))
    # Two cutoffs part the levels into three stretches at most, and only each stretch's share matters.
    ratings = [each for each in questions if isinstance(each, Rating)]
    middle = min(len(names) - 1, *(names.index(each.cutoff) + (each.passes == "atOrBelow") for each in ratings))
    for low, high in combinations_with_replacement(sorted(grid), 2):
        shares = [0.0] * len(names)
        for at, share in ((0, low), (middle, high - low), (-1, 1 - high)):
            shares[at] = round(shares[at] + share, 12)
        words = ", ".join(f"{name} {share:g}" for name, share in zip(names, shares, strict=True) if share)
        yield words, {"probabilities": {str(at): share for at, share in enumerate(shares)}}
