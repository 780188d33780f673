"""Functions of numbers, and conversions."""

import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from rulesctl import limits
from rulesctl.language import numbers, times
from rulesctl.language.functions.declaration import Function, metered, overload
from rulesctl.language.functions.lists import as_numbers
from rulesctl.language.values import Meter, Unknown, known

_INTEGER = r"[-+]?[0-9]+"
_DECIMAL = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?"


def _extreme(name: str, words: str, pick: Callable[[list[Any]], Any]) -> Function:
    def apply(meter: Meter, given: list[Any]) -> Any:
        """Takes several numbers, or one list of them."""
        first = None if len(given) > 1 else known(meter.open(given[0])) if type(given[0]) is str else given[0]
        if found := as_numbers(meter, first if isinstance(first, list | tuple) else given):
            return pick(found)
        raise Unknown("the list is empty")

    return Function(name, "function", words, metered("list -> number", apply), gathers=True)


def _round(number: Any) -> int:
    """Rounds to a whole number. A half goes away from zero."""
    exact = numbers.exact(number)
    return int(exact + Fraction(-1 if exact < 0 else 1, 2))


def _parser(spelling: str) -> Callable[[Meter, str], numbers.Exact]:
    def parse(meter: Meter, text: str) -> numbers.Exact:
        meter.spend(5 + min(len(text), limits.NUMBER_DIGITS) // 10)
        if len(text) > limits.NUMBER_DIGITS or not re.fullmatch(rf"\s*{spelling}\s*", text, re.ASCII):
            raise Unknown("the text spells no such number")
        return numbers.paid(meter, numbers.from_decimal(Decimal(text)))

    return parse


ARITHMETIC = (
    _extreme("math.least", "the least of ({0})", min),
    _extreme("math.greatest", "the greatest of ({0})", max),
    Function(
        "math.abs", "function", "{0} without its sign",
        overload("number -> number", lambda each: abs(numbers.exact(each))),
    ),
    Function("math.round", "function", "{0} rounded", overload("number -> number", _round)),
    Function(
        "int", "function", "{0} as a whole number",
        overload("number -> number", lambda number: int(numbers.exact(number))),
        metered("text -> number", _parser(_INTEGER)),
        overload("bool -> number", int),
        overload("time -> number", times.unix_seconds),
    ),
    Function(
        "double", "function", "{0} as a number",
        overload("number -> number", numbers.exact), metered("text -> number", _parser(_DECIMAL)),
    ),
    Function(
        "string", "function", "{0} as text",
        overload("text -> text", str),
        overload("number -> text", numbers.as_text),
        overload("bool -> text", lambda truth: "true" if truth else "false"),
        overload("time -> text", times.time_text),
        overload("duration -> text", times.duration_text),
    ),
)  # fmt: skip
