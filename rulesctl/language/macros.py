"""The macros that loop over a list's elements or a map's keys, each declared once."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rulesctl.language.values import Type


class Macro(NamedTuple):
    """A quantifier such as `exists`, or a loop that gathers a list, such as `filter`. `engine/loops.py` runs both.

    A `bool` body chooses the elements that are gathered, and an `any` body gives what is gathered for each.
    """

    result: Type
    bodies: dict[tuple[Type, ...], str]  # the types that its bodies may have, and the words for each such call
    decisive: bool | None = None  # of a quantifier: one element with this truth settles it, whatever else is unknown
    keeps: Literal["elements", "results"] | None = None  # what the list that it gives is made of
    finish: Callable[[list[Any]], Any] | None = None  # what it gives in place of the list


# In the words, {0} is what is looped over, {1} the variable, and the bodies follow.
MACROS = {
    "all": Macro("bool", {("bool",): "for every {1} in {0}, {2}"}, decisive=False),
    "exists": Macro("bool", {("bool",): "for some {1} in {0}, {2}"}, decisive=True),
    "exists_one": Macro("bool", {("bool",): "for exactly one {1} in {0}, {2}"}, finish=lambda kept: len(kept) == 1),
    "filter": Macro("list", {("bool",): "each {1} in {0} where {2}"}, keeps="elements"),
    "map": Macro(
        "list", {("any",): "{2} for each {1} in {0}", ("bool", "any"): "{3} for each {1} in {0} where {2}"},
        keeps="results",
    ),
}  # fmt: skip
