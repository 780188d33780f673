"""Functions of lists."""

from functools import partial
from typing import Any

from rulesctl.language import numbers
from rulesctl.language.equality import equal
from rulesctl.language.functions.declaration import Function, metered
from rulesctl.language.values import Meter, Unknown, all_members, known, truth_of_any, type_of


def _whole(number: Any) -> int:
    if type(whole := numbers.bounded(numbers.exact(number))) is not int or whole < 0:
        raise Unknown("it needs a whole number, from 0 up")
    return whole


def _flatten(meter: Meter, elements: Any, depth: Any = 1) -> list[Any]:
    flat = list(elements)
    meter.spend(len(flat))
    for _ in range(_whole(depth)):
        lists = [each for each in flat if isinstance(known(each), list | tuple)]
        if not lists:
            break
        meter.spend(len(flat) + sum(map(len, lists)))
        flat = [part for each in flat for part in (each if isinstance(each, list | tuple) else [each])]
    return flat


def _pay_to_compare(meter: Meter, elements: Any) -> None:
    meter.spend(len(elements) + sum(len(each) for each in elements if type(each) is str) // 100)


def _distinct(meter: Meter, elements: Any) -> list[Any]:
    _pay_to_compare(meter, elements)
    types = {type_of(type(each)) for each in elements}
    if types in ({"text"}, {"number"}):
        return list(dict.fromkeys(elements if "text" in types else as_numbers(meter, elements)))
    kept: list[Any] = []
    for each in elements:
        meter.spend(len(kept))
        if not truth_of_any(partial(equal, meter, each, other) for other in kept):
            kept.append(each)
    return kept


def as_numbers(meter: Meter, elements: Any) -> list[numbers.Exact]:
    meter.spend(len(elements) * 2)
    for each in elements:
        if type(each) is not int and type_of(type(known(each))) not in ("number", "text"):
            raise Unknown("the list holds more than numbers")
    return [numbers.paid(meter, each) for each in elements]


def _sort(meter: Meter, elements: Any) -> list[Any]:
    if {*map(type, elements)} == {str}:  # the commonest case, in a third of the time
        meter.spend(len(elements) + sum(map(len, elements)) // 100)
        return sorted(elements)
    _pay_to_compare(meter, elements)
    types = {type_of(type(known(each))) for each in elements}
    if "number" in types:
        return sorted(as_numbers(meter, elements))
    if len(types) > 1 or not types <= {"text", "bool", "time", "duration"}:
        raise Unknown("the list's elements have no one order")
    return sorted(elements)


def _sum(meter: Meter, elements: Any) -> numbers.Exact:
    total: numbers.Exact = 0
    for each in as_numbers(meter, elements):
        total = numbers.paid(meter, total + each)
    return total


def _range(meter: Meter, size: Any) -> list[int]:
    meter.spend(count := _whole(size))
    return list(range(count))


LISTS = (
    Function(
        "size", "either", "the size of {0}",
        metered("text -> number", lambda meter, text: len(text)),
        metered("list -> number", lambda meter, elements: len(elements)),
        metered("map -> number", lambda meter, each: len(each if type(each) is dict else all_members(each))),
        uses=("size",),
    ),
    Function(
        "flatten", "method", ("{0} flattened", "{0} flattened {1} deep"),
        metered("list -> list", _flatten), metered("list, number -> list", _flatten),
    ),
    Function("distinct", "method", "{0} without repeats", metered("list -> list", _distinct)),
    Function("sort", "method", "{0} in order", metered("list -> list", _sort)),
    Function("sum", "either", "the sum of {0}", metered("list -> number", _sum)),
    Function("lists.range", "function", "the whole numbers below {0}", metered("number -> list", _range)),
)  # fmt: skip
