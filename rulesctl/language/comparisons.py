"""The operators of the short forms, each declared once."""

from collections.abc import Callable
from operator import ge, gt, le, lt
from typing import Any, Literal, NamedTuple

from rulesctl.language.folding import forms
from rulesctl.language.patterns import searcher

Operator = Literal[
    "contains", "equals", "startsWith", "endsWith", "matchesRegex",
    "doesNotContain", "doesNotEqual", "doesNotStartWith", "doesNotEndWith",
    "isEmpty", "isNotEmpty",
    "greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual",
]  # fmt: skip
Kind = Literal["word", "number", "boolean"]
Predicate = Callable[[Any], bool | None]
Meaning = Callable[[tuple[Any, ...]], Predicate]  # from the values that a rule lists to a test of one value


class Comparison(NamedTuple):
    kinds: tuple[Kind, ...]  # of the values that it takes. Empty if it takes none
    words: str
    description: str
    meaning: Meaning
    opposite: Operator | None = None  # for a `doesNot` operator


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


def _beyond(holds: Callable[[Any, Any], bool], nearest: Callable[..., Any]) -> Meaning:
    def meaning(bounds: tuple[Any, ...]) -> Predicate:
        bound = nearest(bounds, default=None)
        return lambda number: bound is not None and holds(number, bound)

    return meaning


def _opposite(name: Operator, words: str, description: str) -> Comparison:
    def meaning(wanted: tuple[Any, ...]) -> Predicate:
        holds = _POSITIVE[name].meaning(wanted)
        return lambda value: not holds(value)

    return Comparison(_POSITIVE[name].kinds, words, description, meaning, name)


_TEXT: tuple[Kind, ...] = ("word",)
_NUMBER: tuple[Kind, ...] = ("number",)
_POSITIVE: dict[Operator, Comparison] = {
    "equals": Comparison(
        ("word", "number", "boolean"), "is", "Holds if the value is exactly this, or one of these.",
        lambda wanted: frozenset(wanted).__contains__,
    ),
    "contains": Comparison(
        _TEXT, "contains", "Holds if the text contains this, whatever its letter case or disguise.", _contains
    ),
    "startsWith": Comparison(
        _TEXT, "starts with", "Holds if the text starts with exactly this.",
        lambda wanted: lambda text: text.startswith(wanted),
    ),
    "endsWith": Comparison(
        _TEXT, "ends with", "Holds if the text ends with exactly this.",
        lambda wanted: lambda text: text.endswith(wanted),
    ),
    "matchesRegex": Comparison(_TEXT, "matches", "Holds if this RE2 pattern is found anywhere in the text.", searcher),
    # Its reader gives whether each value is empty.
    "isEmpty": Comparison((), "is empty", 'Holds for absent, null, "", [] and {}.', lambda wanted: bool),
    "greaterThan": Comparison(_NUMBER, "is above", "Holds above this number.", _beyond(gt, min)),
    "greaterThanOrEqual": Comparison(_NUMBER, "is at least", "Holds at or above this number.", _beyond(ge, min)),
    "lessThan": Comparison(_NUMBER, "is below", "Holds below this number.", _beyond(lt, max)),
    "lessThanOrEqual": Comparison(_NUMBER, "is at most", "Holds at or below this number.", _beyond(le, max)),
}  # fmt: skip
OPERATORS: dict[Operator, Comparison] = {
    **_POSITIVE,
    "doesNotEqual": _opposite("equals", "is not", "Holds if the value is none of these."),
    "doesNotContain": _opposite("contains", "does not contain", "Holds if the text contains none of these."),
    "doesNotStartWith": _opposite("startsWith", "does not start with", "Holds if the text starts with none of these."),
    "doesNotEndWith": _opposite("endsWith", "does not end with", "Holds if the text ends with none of these."),
    "isNotEmpty": _opposite("isEmpty", "is not empty", "Holds for any other value."),
}
OPPOSITE_OF = {name: each.opposite for name, each in OPERATORS.items() if each.opposite}


def predicate(operator: Operator, wanted: tuple[Any, ...]) -> Predicate:
    return OPERATORS[operator].meaning(wanted)


def holds_between(holds: Predicate, wanted: tuple[Any, ...], low: Any, high: Any, whole: bool) -> bool | None:
    """The result of comparing a number that is only known to lie from `low` to `high`.

    None unless all such numbers agree.
    """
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
