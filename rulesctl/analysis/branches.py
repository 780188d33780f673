"""The cheap path: short questions about lists and bounds, which need no solver."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from msgspec.structs import replace

from rulesctl.analysis.demands import Demand
from rulesctl.language.comparisons import OPPOSITE_OF
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import AllOf, Always, AnyOf, Call, Expression, Leaf, Not, NotFrom
from rulesctl.language.numbers import Exact, exact

Way = list[Demand]  # demands on atoms that together are enough
_MOST_BRANCHES = 24
_MOST_ATOMS = 40
_ORDERS = ("<", "<=", ">", ">=")


def open_branches(demands: Sequence[Demand]) -> list[Way] | None:
    """Each choice among the demands' alternatives in which no two demands plainly clash. None if there are too many."""
    ways = list(islice(_branches([], list(demands)), _MOST_BRANCHES + 1))
    if len(ways) > _MOST_BRANCHES or any(len(way) > _MOST_ATOMS for way in ways):
        return None
    return [way for way in ways if not any(_clash(one, other) for one in way for other in way)]


def _branches(atoms: Way, waiting: list[Demand]) -> Iterator[Way]:
    stack = [(atoms, waiting)]
    while stack:
        atoms, waiting = stack.pop()
        if not waiting or len(atoms) > _MOST_ATOMS:
            yield atoms
        elif (first := waiting[0]).is_choice:
            stack += [(atoms, [part, *waiting[1:]]) for part in first.parts[_MOST_BRANCHES::-1]]
        elif isinstance(first.condition, AllOf | AnyOf | Not):
            stack.append((atoms, first.parts + waiting[1:]))
        else:
            stack.append((atoms if first in atoms else [*atoms, first], waiting[1:]))


def _clash(held: Demand, failed: Demand) -> bool:
    if failed.truth or isinstance(failed.condition, Always):
        return not failed.truth
    return held.truth and (held.strict or failed.strict) and _within(held.condition, failed.condition)


def as_bound(atom: object) -> tuple[Expression, str, Exact] | None:
    """An expression such as `input.a + input.b > 10`, in its three parts."""
    if (
        isinstance(atom, Call)
        and atom.function in _ORDERS
        and type(bound := constant_of(atom.arguments[1])) in (int, float)
    ):
        return atom.arguments[0], atom.function, exact(bound)
    return None


def has_more_sources(one: NotFrom, other: NotFrom) -> bool:
    """Whether it asks the same of at least the other's sources, so that it holds only where the other does."""
    return replace(one, sources=other.sources) == other and set(one.sources) >= set(other.sources)


def _within(narrow: object, wide: object) -> bool:
    """Whether `wide` is the same comparison as `narrow`, with a list or a bound that takes in at least as much."""
    if (one := as_bound(narrow)) and (other := as_bound(wide)) and one[:2] == other[:2]:
        return one[2] >= other[2] if ">" in one[1] else one[2] <= other[2]
    if isinstance(narrow, NotFrom) and isinstance(wide, NotFrom):
        return has_more_sources(narrow, wide)
    if not (isinstance(narrow, Leaf) and isinstance(wide, Leaf) and narrow.values and wide.values):
        return narrow == wide
    if replace(narrow, values=(), title="") != replace(wide, values=(), title=""):
        return False
    if narrow.operator.startswith(("greater", "less")):
        ours, theirs = (cast(tuple[float, ...], leaf.values) for leaf in (narrow, wide))
        return min(ours) >= min(theirs) if narrow.operator.startswith("greater") else max(ours) <= max(theirs)
    fewer, more = (wide, narrow) if narrow.operator in OPPOSITE_OF else (narrow, wide)
    return set(fewer.values) <= set(more.values)
