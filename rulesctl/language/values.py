"""The values that expressions work on: JSON's own, exact numbers, times and durations."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, Final, Literal, Protocol

from rulesctl import limits
from rulesctl.language.markers import UNREADABLE

Type = Literal["bool", "number", "text", "list", "map", "null", "time", "duration", "any"]
TYPE_WORDS: dict[Type, str] = {
    "bool": "true or false", "number": "a number", "text": "text", "list": "a list", "map": "a map", "null": "null",
    "time": "a time", "duration": "a duration", "any": "a value that is not known",
}  # fmt: skip


UNREADABLE_CAUSE = "it could not be read, or a filter removed it"
OUT_OF_STEPS = f"it takes more than {limits.EXPRESSION_STEPS:,} steps"


class Unknown(Exception):
    """An expression has no value. `cause` says why, and holds nothing from the step."""

    def __init__(self, cause: str, where: Any = None, missing: bool = False) -> None:
        self.cause, self.where = cause, where  # `where` is the node that failed
        self.missing = missing  # all was readable, and the field or key is simply not there


class Meter(Protocol):
    """What a function may ask of the evaluation that it is part of."""

    def spend(self, steps: int, /) -> None: ...  # raises Unknown once the budget is used up
    def open(self, node: Any, keys: Sequence[Any] = (), /) -> Any: ...  # the JSON that a text holds, for those keys


class Map:
    """A map that is no plain dict, such as a Memory."""

    __slots__ = ()

    def lookup(self, key: Any) -> Any:
        """The value under the key, or ABSENT if there is none. Raises Unknown if that can't be told."""
        raise NotImplementedError

    def members(self) -> tuple[Sequence[Any], bool]:
        """Its keys, and whether those are all of them."""
        raise NotImplementedError


class Partial(Map):
    """A remembered object that has lost keys to a filter."""

    __slots__ = ("known",)

    def __init__(self, known: dict[Any, Any]) -> None:
        self.known = known

    def lookup(self, key: Any) -> Any:
        if key not in self.known:
            raise Unknown(UNREADABLE_CAUSE)
        return self.known[key]

    def members(self) -> tuple[Sequence[Any], bool]:
        return list(self.known), False


NOT_KEPT: Final = ...  # stands for a part of a remembered value of which rules ask only whether it is there
_TYPES: tuple[tuple[Any, Type], ...] = (
    (bool, "bool"), (int | float | Fraction, "number"), (str, "text"), (list | tuple, "list"), (dict | Map, "map"),
    (type(None), "null"), (datetime, "time"), (timedelta, "duration"),
)  # fmt: skip


def _type_of(kind: type) -> Type:
    return next((name for classes, name in _TYPES if issubclass(kind, classes)), "any")


type_of: Callable[[type], Type] = cache(_type_of)


def known(value: Any) -> Any:
    if value is UNREADABLE:
        raise Unknown(UNREADABLE_CAUSE)
    return value


def members(container: Any) -> tuple[Sequence[Any], bool]:
    """A list's elements or a map's keys, and whether those are all of them."""
    if isinstance(container, list | tuple):
        return container, True
    return container.members() if isinstance(container, Map) else (list(container), True)


def all_members(container: Any) -> Sequence[Any]:
    found, complete = members(container)
    if not complete:
        raise Unknown("not all of its keys are known")
    return found


def truth_of_any(cases: Iterable[Callable[[], bool]], decisive: bool = True) -> bool:
    """Three-valued `or`, and with `decisive` false `and`. A case may raise Unknown."""
    doubt = None
    for case in cases:
        try:
            if case() == decisive:
                return decisive
        except Unknown as unknown:
            if unknown.cause == OUT_OF_STEPS:
                raise
            doubt = doubt or (unknown.cause, unknown.where, unknown.missing)
    if doubt:
        raise Unknown(*doubt)
    return not decisive


@lru_cache(maxsize=65536)
def read_constant(text: str) -> Any:
    """The value of a constant's JSON text.

    A number is a float only if that keeps all its digits. Never change the result.
    """

    def number(spelt: str) -> float | Fraction:
        return near if Decimal(repr(near := float(spelt))) == Decimal(spelt) else Fraction(Decimal(spelt))

    return json.loads(text, parse_float=number)


def write_constant(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
