"""Which parts of a condition can't have their truths together. The analysis decides, and is asked only when needed.

Three quick looks settle nearly every rule without it: parts that read nothing in common can't conflict, and nor can
those that an empty first step satisfies, or comparisons that one of their own values satisfies.
"""

from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl.language.comparisons import predicate
from rulesctl.language.expressions import (
    AllOf,
    AnyOf,
    Call,
    Computed,
    Condition,
    Constant,
    Count,
    Earlier,
    Has,
    Leaf,
    Loop,
    Name,
    Named,
    Not,
    Recall,
    Required,
    Select,
    Total,
    atoms,
    find,
    operands,
)
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import reads

Comparison = Leaf | Count | Total
_MOST_SAMPLES = 12  # of the comparisons' own values
_ANY_VALUE = {"word": "", "number": 0, "boolean": True}


class Wanted(NamedTuple):
    """A part of a condition, and the truth that it must have."""

    part: Condition
    holds: bool


def related(wanted: Sequence[Wanted]) -> list[list[int]]:
    """The positions of each set of two or more parts that are tied together by what they read."""
    readers: dict[Hashable, list[int]] = {}
    for at, each in enumerate(wanted):
        for subject in _subjects(each):
            readers.setdefault(subject, []).append(at)
    groups: list[set[int]] = []
    for tied in (set(each) for each in readers.values() if each[0] != each[-1]):
        groups = [*filter(tied.isdisjoint, groups), tied.union(*(each for each in groups if each & tied))]
    return sorted(map(sorted, groups))


def _subjects(wanted: Wanted) -> Sequence[Hashable]:
    part = wanted.part
    if type(part) is Leaf or type(part) is Count:
        path = parse_path(part.field)
        return ((path.root, path.keys),)
    if isinstance(part, Earlier | Total):
        return part.tools
    if type(part) is Has and wanted.holds:
        return (part,)  # a guard: it contradicts nothing but its own opposite
    if isinstance(part, AllOf | AnyOf | Not | Required):
        return [subject for each in operands(part) for subject in _subjects(Wanted(each, False))]
    if type(part) is Named:
        return _subjects(Wanted(part.body, wanted.holds))
    own = _subjects(Wanted(part.form, False)) if type(part) is Computed else (part,)
    return [*own, *_compared(part)]


def _compared(node: Condition) -> list[Hashable]:
    """What an expression compares. A map's key is left out: two fields of one entry say nothing about each other."""
    if type(node) is Constant:
        return []
    if type(node) is Loop:
        return _compared(node.over)
    if not isinstance(node, Select | Has | Name | Recall) and not (type(node) is Call and node.function == "_[_]"):
        return [subject for each in operands(node) for subject in _compared(each)]
    return [node] if find(node, Call) else [(read.root, read.keys) for read in reads(node)]


def subject_of(node: Condition) -> Hashable | None:
    """A key that is equal for comparisons of one value, read in one way. None for any other condition."""
    if isinstance(node, Total) and node.values:
        return node.summed
    if isinstance(node, Count) and node.values:
        return node.field, node.where
    return (node.field, node.kind, node.read_as, bool(node.values)) if isinstance(node, Leaf) else None


def is_plainly_possible(wanted: Sequence[Wanted]) -> bool:
    """Whether a step that gives each part its truth can be seen without the analysis."""
    return all(_when_empty(part) is holds for part, holds in wanted) or _has_sample(wanted)


def _when_empty(node: Condition) -> bool | None:
    """The node's truth if there is no earlier call and every count is 0. None if it depends on anything else."""
    if isinstance(node, Earlier):
        return False
    if isinstance(node, Count) and node.values:
        return bool(predicate(node.operator, node.values)(0))
    if not isinstance(node, AllOf | AnyOf | Not):
        return None
    truths = set(map(_when_empty, operands(node)))
    if isinstance(node, Not):
        return None if None in truths else False in truths
    decisive = isinstance(node, AnyOf)
    return decisive if decisive in truths else None if None in truths else not decisive


def _has_sample(wanted: Sequence[Wanted]) -> bool:
    """Whether all parts compare one subject, and some value near their constants gives each part its wanted truth."""
    subjects = {subject_of(each.part) for each in wanted}
    if len(subjects) > 1 or None in subjects:
        return False
    parts: list[Any] = [each.part for each in wanted]
    try:
        tests = [(predicate(part.operator, part.values), each.holds) for part, each in zip(parts, wanted, strict=True)]
    except ValueError:  # a pattern that RE2 refuses, which is reported by itself
        return True
    return any(all(test(value) == holds for test, holds in tests) for value in _samples(parts))


def _samples(parts: list[Comparison]) -> Iterator[Any]:
    first = parts[0]
    if isinstance(first, Leaf) and (first.kind == "boolean" or not first.values):
        yield from (True, False)
        return
    values: list[Any] = list(islice((value for part in parts for value in part.values[:2]), _MOST_SAMPLES))
    if isinstance(first, Leaf) and first.kind == "word":
        in_order = sorted(parts, key=lambda part: (part.operator == "endsWith") - (part.operator == "startsWith"))
        yield from (*values, "~", "".join(str(part.values[0]) for part in in_order if "Not" not in part.operator))
        return
    near = [value + step for value in (*values, 0) for step in (0, 1, -1)]
    if isinstance(first, Leaf) or (isinstance(first, Total) and first.of):
        yield from near
        yield from ((Fraction(low) + Fraction(high)) / 2 for low, high in pairwise(sorted(values)))
    else:
        yield from (int(value) for value in near if value >= 0)


@lru_cache(maxsize=4096)
def never(wanted: tuple[Wanted, ...], *, one_value: bool = False, present: bool = False) -> bool:
    """Whether it is proved that no step gives each part its truth. A part that is unknown has neither truth.

    `one_value` supposes that no field holds several values, and `present` that none is absent.
    """
    from rulesctl.analysis.queries import Demand, is_impossible

    demands = [Demand(part, holds, True) for part, holds in wanted]
    for part, holds in wanted if one_value else ():
        if isinstance(part, Leaf | Count):
            demands += [Demand(replace(part, quantifier=each), holds, True) for each in ("any", "every")]
        else:
            for leaf in (each for each in atoms(part) if isinstance(each, Leaf)):
                alike = AnyOf((Not(replace(leaf, quantifier="any")), replace(leaf, quantifier="every")))
                demands.append(Demand(alike, True, True))
    leaves = (part for part, _ in wanted if present and isinstance(part, Leaf) and part.values)
    for leaf in {subject_of(each): each for each in leaves}.values():
        same = replace(leaf, operator="equals", values=(_ANY_VALUE[leaf.kind],), quantifier="any")
        demands.append(Demand(AnyOf((same, replace(same, operator="doesNotEqual"))), True, True))
    return is_impossible(demands)


def smallest(wanted: Sequence[Wanted], *, present: bool) -> list[int]:
    """The positions of parts that conflict, given one value in each field, with none to spare."""
    kept = list(range(len(wanted)))
    size = len(kept) // 2
    while size:
        for start in reversed(range(0, len(kept), size)):
            rest = kept[:start] + kept[start + size :]
            if rest and never(tuple(wanted[at] for at in rest), one_value=True, present=present):
                kept = rest
        size //= 2
    return kept
