"""What each operator says about one value."""

from collections.abc import Callable
from typing import Any

from rulesctl.language.expressions import OPPOSITE_OF, Operator
from rulesctl.language.folding import forms
from rulesctl.language.patterns import searcher

Predicate = Callable[[Any], bool | None]


def predicate(operator: Operator, wanted: tuple[Any, ...]) -> Predicate:
    if operator in OPPOSITE_OF:
        opposite = predicate(OPPOSITE_OF[operator], wanted)
        return lambda value: not opposite(value)
    match operator:
        case "equals":
            return frozenset(wanted).__contains__
        case "startsWith":
            return lambda text: text.startswith(wanted)
        case "endsWith":
            return lambda text: text.endswith(wanted)
        case "contains":
            return _contains(wanted)
        case "matchesRegex":
            return searcher(wanted)
        case "isEmpty":
            return bool  # its reader gives whether each value is empty
    bound = min(wanted) if operator.startswith("greaterThan") else max(wanted)
    comparisons: dict[Operator, Predicate] = {
        "greaterThan": lambda number: number > bound,
        "greaterThanOrEqual": lambda number: number >= bound,
        "lessThan": lambda number: number < bound,
        "lessThanOrEqual": lambda number: number <= bound,
    }
    return comparisons[operator]


def _contains(needles: tuple[str, ...]) -> Predicate:
    wanted = [forms(needle) for needle in needles]

    def contains(text: str) -> bool:
        folded, clean = forms(text)
        for folded_needle, clean_needle in wanted:
            # A needle made of format characters cleans up to nothing, which must not match everything.
            if folded_needle in folded or (clean_needle and clean_needle in clean):
                return True
        return False

    return contains


def holds_between(holds: Predicate, wanted: tuple[Any, ...], low: Any, high: Any, whole: bool) -> bool | None:
    """The verdict on a number that is only known to lie from `low` to `high`: None unless all of them agree."""
    if low == high:
        return holds(low)
    # A verdict can change only at a compared value, so these and a point beside each cover the range.
    points = {low, high, *(value for value in wanted if low < value < high)}
    if whole:
        points = {near for point in points for near in (int(point) - 1, int(point), int(point) + 1)}
        points = {point for point in points if low <= point <= high}
    else:
        points.add((low + sorted(points)[1]) / 2)
    verdicts = {holds(point) for point in points}
    return verdicts.pop() if len(verdicts) == 1 else None
