"""The one kind of number. A float stands for the decimal that it is written as, and arithmetic is on fractions."""

import math
import re
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from rulesctl import limits
from rulesctl.language.values import Meter, Unknown

Exact = int | Fraction
SAFE_FLOAT = 2.0**53  # below this, a float compares with an integer or a float as its decimal does
_SPELT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?").fullmatch
_NO_NUMBER_HAS = re.compile("[A-DF-Za-df-z]").search
_MOST_BITS = limits.NUMBER_DIGITS * 10 // 3


def exact(number: Any) -> Exact:
    if type(number) is not float:
        return number  # type: ignore[no-any-return]
    if not math.isfinite(number):
        raise Unknown("it is no finite number")
    return int(number) if number.is_integer() and abs(number) < SAFE_FLOAT else Fraction(Decimal(repr(number)))


def bounded(number: Exact) -> Exact:
    """The result of arithmetic: an int if it is whole, and Unknown if it has grown too long."""
    if number.numerator.bit_length() > _MOST_BITS or number.denominator.bit_length() > _MOST_BITS:
        raise Unknown(f"the number has over {limits.NUMBER_DIGITS:,} digits")
    return number.numerator if number.denominator == 1 else number


def paid(meter: Meter, number: Any) -> Exact:
    """The number made exact. The meter is charged by its digits, since work on it grows with them."""
    if type(number) is int and -SAFE_FLOAT < number < SAFE_FLOAT:
        return number
    found = bounded(from_text(number) if type(number) is str else exact(number))
    meter.spend(2 + (found.numerator.bit_length() + found.denominator.bit_length()) // 30)
    return found


def from_text(text: str) -> Exact:
    """The number that a text spells as JSON would."""
    if len(text) > limits.NUMBER_DIGITS or not _SPELT(text):
        raise Unknown("it needs a number, and got text that spells none")
    return from_decimal(Decimal(text))


def from_decimal(number: Decimal) -> Exact:
    if not number.is_finite() or abs(number.adjusted()) > limits.NUMBER_DIGITS:
        raise Unknown(f"it is no number of at most {limits.NUMBER_DIGITS:,} digits")
    return bounded(Fraction(number))


def loosely_spelt(text: str) -> Exact | None:
    """The number that some tool would read in a text, such as 7 in `007`, ` 7` or `7.0`."""
    if text[:1].isalpha() or len(text) > 100 or _NO_NUMBER_HAS(text):  # each far quicker than the exception
        return None
    try:
        return from_decimal(Decimal(text))
    except (ArithmeticError, Unknown):
        return None


def comparable(one: Any, other: Any) -> tuple[Any, Any]:
    """Two numbers, in forms that Python compares exactly."""
    for number, beside in ((one, other), (other, one)):
        if type(number) is float and (type(beside) is Fraction or not abs(number) < SAFE_FLOAT):
            return exact(one), exact(other)
    return one, other


def as_text(number: Any) -> str:
    """The number as text: every digit of a decimal, and the first 17 of a fraction such as 1/3."""
    number = bounded(exact(number))
    if number.denominator == 1:
        return str(number.numerator)
    ends = pow(10, number.denominator.bit_length(), number.denominator) == 0
    digits = number.numerator.bit_length() + number.denominator.bit_length() if ends else 17
    return f"{Context(prec=digits).divide(number.numerator, number.denominator):f}"
