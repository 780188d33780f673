"""Narrowing many conditions down to the few that may not be false for a step.

The index decides nothing: whatever it lets through is evaluated in full. A condition is split into branches, each
a set of comparisons that must all hold, and each branch owns a bit. One look at a field clears the bits of all the
branches that it rules out.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from rulesctl.engine.index.keys import Field, Key, key_of, unnamed
from rulesctl.engine.index.lookups import Bits, probes_for
from rulesctl.engine.step import Step
from rulesctl.language.comparisons import Operator
from rulesctl.language.expressions import AllOf, AnyOf, Condition, Has
from rulesctl.language.markers import UNREADABLE

_CAPACITY = 1024  # conditions to one index, which keeps its integers short and its memory linear
_MOST_BRANCHES = 32


def _branches(condition: Condition, guards: tuple[Has, ...] = ()) -> list[list[Key]]:
    """The comparisons to index. The rule can fire only if some branch has none that is false."""
    condition = unnamed(condition)
    if isinstance(condition, AnyOf):
        return [branch for part in condition.parts for branch in _branches(part, guards)]
    if not isinstance(condition, AllOf):
        return [[key] if (key := key_of(condition, guards)) else []]
    guards += tuple(part for part in map(unnamed, condition.parts) if isinstance(part, Has))
    branches: list[list[Key]] = [[]]
    for part in condition.parts:
        options = _branches(part, guards)
        if len(options) == 1 or len(branches) * len(options) <= _MOST_BRANCHES:
            branches = [branch + option for branch in branches for option in options]
    return branches


def index_of(conditions: Sequence[Condition]) -> Callable[[Step], Sequence[int]]:
    """Gives the positions of the conditions that may not be false, in order."""
    parts = {at: _Index(conditions[at : at + _CAPACITY]).candidates for at in range(0, len(conditions), _CAPACITY)}
    if len(parts) == 1:
        return parts[0]
    return lambda step: [start + at for start, part in parts.items() for at in part(step)] if parts else ()


class _Index:
    def __init__(self, conditions: Sequence[Condition]) -> None:
        tables: dict[Field, dict[Operator, Bits]] = defaultdict(lambda: defaultdict(dict))
        self._owners: list[int] = []
        for owner, condition in enumerate(conditions):
            for branch in _branches(condition):
                bit = 1 << len(self._owners)
                self._owners.append(owner)
                for key in branch:
                    bits = tables[key.field][key.operator]
                    for value in key.values:
                        bits[value] = bits.get(value, 0) | bit
        self._all = (1 << len(self._owners)) - 1
        self._probes = [
            (
                probe.bits,
                self._all ^ probe.bits,
                field.in_input,
                field.key,
                field.as_is,
                probe.lookup,
                field.read,
                probe,
            )
            for field, table in tables.items()
            for probe in probes_for(table, field.deep)
        ]
        # Whichever can rule out the most for its cost goes first, and may spare the others.
        self._probes.sort(key=lambda each: each[-1].cost / each[0].bit_count())

    def candidates(self, step: Step) -> Sequence[int]:
        alive = self._all
        for bits, others, in_input, key, as_is, lookup, read, probe in self._probes:
            if alive & bits:
                side = step.input if in_input else step.output
                # Most fields are one value at the top level, which its reader would only hand on.
                if (
                    type(side) is dict
                    and type(value := side.get(key)) is as_is
                    and not (type(value) is str and ("{" in value or "[" in value))  # it may hold JSON
                ):
                    alive &= others | lookup(value)
                elif not (values := read(step, None)):
                    alive &= others
                elif UNREADABLE not in values:
                    alive &= others | probe.over(values)
                if not alive:
                    return ()
        found: list[int] = []
        while alive:
            lowest = alive & -alive
            alive ^= lowest
            owner = self._owners[lowest.bit_length() - 1]
            if not found or found[-1] != owner:
                found.append(owner)
        return found
