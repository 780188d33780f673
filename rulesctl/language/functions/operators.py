"""Comparisons, arithmetic, and what is written with brackets."""

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from rulesctl.language import numbers
from rulesctl.language.equality import comparable, equal, is_among, is_key, lookup
from rulesctl.language.functions.declaration import Function, Overload, metered, overload, pay_for_text
from rulesctl.language.markers import ABSENT
from rulesctl.language.values import Meter, Unknown, known, type_of

_COMPARES, _ADDS, _MULTIPLIES = 3, 4, 5  # below these come `&&` and `||`


def _ordering(name: str, words: str, holds: Callable[[Any, Any], bool]) -> Function:
    def of_numbers(meter: Meter, one: Any, other: Any) -> bool:
        return holds(one, other) if type(one) is type(other) is int else holds(*comparable(meter, one, other))

    def of_texts(one: str, other: str) -> bool:
        """Orders two texts. Many APIs write money as text, and "9.99" comes after "10.00"."""
        amounts = [numbers.loosely_spelt(each) for each in (one, other)] if "." in one or "." in other else [None]
        if None not in amounts and holds(*amounts) != holds(one, other):
            raise Unknown("two texts spell amounts, and have another order as text; write double(…) around one")
        return holds(one, other)

    def of_others(meter: Meter, one: Any, other: Any) -> bool:
        return holds(one, other)

    overloads = [metered("number, number -> bool", of_numbers), overload("text, text -> bool", of_texts)]
    overloads += [metered(f"{each}, {each} -> bool", of_others) for each in ("bool", "time", "duration")]
    return Function(name, "infix", words, *overloads, precedence=_COMPARES)


def _arithmetic(work: Callable[[Any, Any], Any]) -> Overload:
    def apply(meter: Meter, one: Any, other: Any) -> Any:
        try:
            return numbers.paid(meter, work(numbers.paid(meter, one), numbers.paid(meter, other)))
        except ZeroDivisionError:
            raise Unknown("it divides by zero") from None

    return metered("number, number -> number", apply)


def _remainder(one: Any, other: Any) -> Any:
    """The remainder of a division, with the sign of the first number."""
    return abs(one) % abs(other) * (-1 if one < 0 else 1)


def _concatenated(meter: Meter, one: str, other: str) -> str:
    pay_for_text(meter, len(one) + len(other))
    return one + other


def _in_time(signature: str, work: Callable[[Any, Any], Any]) -> Overload:
    def apply(meter: Meter, one: Any, other: Any) -> Any:
        try:
            return work(one, other)
        except OverflowError:
            raise Unknown("it leaves the years 1 to 9999") from None

    return metered(signature, apply)


def _element(meter: Meter, elements: Any, position: Any) -> Any:
    if type(position) is not int or not 0 <= position < len(elements):
        position = numbers.bounded(numbers.exact(position))
    if type(position) is not int or not 0 <= position < len(elements):
        raise Unknown("the list has no such position", missing=True)
    return known(elements[position])


def _entry(meter: Meter, container: Any, key: Any) -> Any:
    if (value := lookup(meter, container, key)) is ABSENT:
        raise Unknown("there is no such key", missing=True)
    return known(value)


def _map(meter: Meter, flat: list[Any]) -> dict[Any, Any]:
    types = {type_of(type(key)) for key in flat[::2]}
    if not types <= {"text", "number", "bool"} or {"number", "bool"} <= types:
        raise Unknown("its keys can't be of these types")
    keys = [numbers.paid(meter, key) if type(key) is float else key for key in flat[::2]]
    if len(set(keys)) < len(keys):
        raise Unknown("a key is repeated")
    # Texts go last: a lookup tells from the first key whether there are others.
    return dict(sorted(zip(keys, flat[1::2], strict=True), key=lambda entry: type(entry[0]) is str))


OPERATORS = (
    Function("==", "infix", "{0} is {1}", metered("any, any -> bool", equal), precedence=_COMPARES),
    Function(
        "!=", "infix", "{0} is not {1}",
        metered("any, any -> bool", lambda meter, one, other: not equal(meter, one, other)),
        precedence=_COMPARES,
    ),
    _ordering("<", "{0} is below {1}", operator.lt),
    _ordering("<=", "{0} is at most {1}", operator.le),
    _ordering(">", "{0} is above {1}", operator.gt),
    _ordering(">=", "{0} is at least {1}", operator.ge),
    Function(
        "in", "infix", "{0} is in {1}",
        metered("any, list -> bool", is_among),
        metered("any, map -> bool", is_key),
        precedence=_COMPARES, uses=("whole", "members"),
    ),
    Function(
        "+", "infix", "{0} + {1}",
        _arithmetic(operator.add),
        metered("text, text -> text", _concatenated),
        overload("list, list -> list", lambda one, other: [*one, *other]),
        _in_time("time, duration -> time", operator.add),
        _in_time("duration, time -> time", operator.add),
        _in_time("duration, duration -> duration", operator.add),
        precedence=_ADDS,
    ),
    Function(
        "-", "infix", "{0} - {1}",
        _arithmetic(operator.sub),
        _in_time("time, time -> duration", operator.sub),
        _in_time("time, duration -> time", operator.sub),
        _in_time("duration, duration -> duration", operator.sub),
        precedence=_ADDS,
    ),
    Function("*", "infix", "{0} * {1}", _arithmetic(operator.mul), precedence=_MULTIPLIES),
    Function("/", "infix", "{0} / {1}", _arithmetic(Fraction), precedence=_MULTIPLIES),
    Function("%", "infix", "{0} % {1}", _arithmetic(_remainder), precedence=_MULTIPLIES),
    Function("-_", "prefix", "-{0}", overload("number -> number", lambda number: -numbers.exact(number))),
    Function(
        "_[_]", "brackets", "{0}[{1}]", metered("map, any -> any", _entry), metered("list, number -> any", _element)
    ),
    Function("[_]", "brackets", "[{0}]", metered("list -> list", lambda meter, elements: elements), gathers=True),
    Function("{_}", "brackets", "{{{0}}}", metered("list -> map", _map), gathers=True),  # keys and values in turn
)  # fmt: skip
