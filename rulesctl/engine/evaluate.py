"""Conditions compiled to functions of a step. Three-valued: None is unknown."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from rulesctl.engine import memory
from rulesctl.engine.readers import reader_for
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.engine.two_ways import value_test
from rulesctl.language.comparisons import holds_between, predicate
from rulesctl.language.expressions import AllOf, Always, AnyOf, Condition, Count, Earlier, Leaf, Not, Total
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import parse_path

Truth = bool | None
Test = Callable[[Step, Any], Truth]  # the step, and the element inside a `where`


@lru_cache(maxsize=65536)
def compile_condition(condition: Condition) -> Test:
    match condition:
        case Always():
            return lambda step, item: True
        case Leaf():
            return _leaf(condition)
        case Count():
            return _count(condition)
        case Earlier():
            return memory.earlier_test(condition)
        case Total():
            return memory.total_test(condition)
        case AllOf(parts) | AnyOf(parts):
            return _combined(parts, decisive=isinstance(condition, AnyOf))
        case Not(part):
            test = compile_condition(part)
            return lambda step, item: None if (truth := test(step, item)) is None else not truth


def _combined(parts: Iterable[Condition], decisive: bool) -> Test:
    tests = [compile_condition(part) for part in parts]

    def combined(step: Step, item: Any) -> Truth:
        result: Truth = not decisive
        for test in tests:
            truth = test(step, item)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result

    return combined


def _quantified(read: Callable[[Step, Any], Any], holds: Callable[[Any], Truth], quantifier: str) -> Test:
    decisive = quantifier == "any"

    def quantified(step: Step, item: Any) -> Truth:
        values = read(step, item)
        result: Truth = not decisive if values else False
        for value in values:
            truth = None if value is UNREADABLE else holds(value)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result

    return quantified


def _leaf(leaf: Leaf) -> Test:
    return _quantified(reader_for(leaf), value_test(leaf), leaf.quantifier)


def _count(count: Count) -> Test:
    path, holds = parse_path(count.field), predicate(count.operator, count.values)
    where = compile_condition(count.where) if count.where else None

    def size(node: Any, step: Step) -> Any:
        """The least and the most that the count can be."""
        elements = step.open(node)
        if elements is None or elements is ABSENT:
            return 0, 0
        if type(elements) is not list:
            return UNREADABLE
        if where is None:
            return len(elements), len(elements)
        truths = [where(step, element) for element in elements]
        return truths.count(True), len(truths) - truths.count(False)

    return _quantified(
        lambda step, item: [size(node, step) for node in select(path, step, item)],
        lambda bounds: holds_between(holds, count.values, bounds[0], bounds[1], whole=True),
        count.quantifier,
    )
