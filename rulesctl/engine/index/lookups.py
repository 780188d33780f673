"""Finding, among many comparisons on one field, those that its values may satisfy.

Each comparison owns a bit. A lookup may set too many bits, since every candidate is then evaluated, but never too few.
"""

from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from operator import or_
from typing import Any

from rulesctl.engine.pattern_sets import can_join, for_joined_text, pattern_set
from rulesctl.language.comparisons import Operator
from rulesctl.language.expressions import Leaf
from rulesctl.language.folding import unveiled
from rulesctl.language.patterns import utf8

Bits = dict[Any, int]  # a compared value, and the bits of the comparisons with it
Lookup = Callable[[Any], int]  # from one value to bits

BY_WORDS: tuple[Operator, ...] = ("contains", "startsWith", "endsWith", "matchesRegex")
BY_BOUNDS: tuple[Operator, ...] = ("greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual")


def can_look_up(leaf: Leaf) -> bool:
    if leaf.operator == "matchesRegex":
        return all(pattern and can_join(str(pattern)) for pattern in leaf.values)
    return leaf.operator in ("equals", *BY_WORDS, *BY_BOUNDS) and "" not in leaf.values


def value_lookup(table: dict[Operator, Bits]) -> Lookup | None:
    """The lookup for `equals` and bounds, or None if the table has neither.

    A number that some rule names is found by its hash. Any other is placed between two of those by bisection.
    """
    equal = table.get("equals", {})
    above, at_least, below, at_most = tables = [table.get(operator, {}) for operator in BY_BOUNDS]
    if not any(tables):
        return (lambda value: equal.get(value, 0)) if equal else None
    points = sorted(set(equal).union(*tables))
    rising = [bits.get(point, 0) for point in points for bits in (at_least, above)]
    falling = [bits.get(point, 0) for point in reversed(points) for bits in (at_most, below)]
    passed, ahead = (list(accumulate(bits, or_, initial=0)) for bits in (rising, falling))
    stretches = list(map(or_, passed, reversed(ahead)))  # below the first point, the first itself, up to the next, …
    between = stretches[::2]
    exactly = {point: bits | equal.get(point, 0) for point, bits in zip(points, stretches[1::2], strict=True)}
    return lambda number: exactly.get(number, between[bisect(points, number)])


def patterns_lookup(bits: Bits) -> Lookup:
    """It takes a field's values as one text, a line each."""
    owners: Bits = {}
    for pattern, bit in zip(map(for_joined_text, bits), bits.values(), strict=True):
        owners[pattern] = owners.get(pattern, 0) | bit
    patterns = tuple(sorted(owners))
    match, owner = pattern_set(patterns), [0, *(owners[pattern] for pattern in patterns)]

    def lookup(text: str) -> int:
        found, indexes = 0, match(utf8(text))
        if indexes and not text.isascii() and (plain := unveiled(text)) != text:
            indexes = (more := match(utf8(plain))) and indexes + more
        if not indexes:
            return -1  # RE2 could not tell, so every pattern may match
        for index in indexes:
            found |= owner[index]
        return found

    return lookup
