"""The macros that loop over a list's elements or a map's keys, each declared once."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from rulesctl.language.values import Type, Unknown, truth_of_any

Body = Callable[[Any], Any]  # from the variable's value. It may raise Unknown


class Macro(NamedTuple):
    result: Type
    bodies: dict[tuple[Type, ...], str]  # the types that its bodies may have, and the words for each such call
    meaning: Callable[..., Any]  # takes the elements, whether those are all of them, and the bodies
    keeps: Literal["elements", "results"] | None = None  # what the list that it gives is made of


def _require(complete: bool) -> None:
    if not complete:
        raise Unknown("not all of its keys are known")


def _quantifier(decisive: bool) -> Callable[..., bool]:
    def meaning(elements: Sequence[Any], complete: bool, holds: Body) -> bool:
        truth = truth_of_any(elements, decisive, holds)
        _require(complete or truth is decisive)
        return truth

    return meaning


def _filter(elements: Sequence[Any], complete: bool, holds: Body) -> list[Any]:
    _require(complete)
    return [each for each in elements if holds(each)]


def _map(elements: Sequence[Any], complete: bool, *bodies: Body) -> list[Any]:
    _require(complete)
    return list(map(bodies[-1], elements if len(bodies) == 1 else filter(bodies[0], elements)))


# In the words, {0} is what is looped over, {1} the variable, and the bodies follow.
MACROS = {
    "all": Macro("bool", {("bool",): "for every {1} in {0}, {2}"}, _quantifier(decisive=False)),
    "exists": Macro("bool", {("bool",): "for some {1} in {0}, {2}"}, _quantifier(decisive=True)),
    "exists_one": Macro("bool", {("bool",): "for exactly one {1} in {0}, {2}"}, lambda *loop: len(_filter(*loop)) == 1),
    "filter": Macro("list", {("bool",): "each {1} in {0} where {2}"}, _filter, "elements"),
    "map": Macro(
        "list", {("any",): "{2} for each {1} in {0}", ("bool", "any"): "{3} for each {1} in {0} where {2}"},
        _map, "results",
    ),
}  # fmt: skip
