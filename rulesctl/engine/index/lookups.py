"""Finding, among many leaves on one field, those that its values may satisfy.

Each leaf owns a bit. A lookup may set too many bits, since every candidate is then evaluated, but never too few.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import Any, NamedTuple

import re2
from ahocorasick_rs import BytesAhoCorasick

from rulesctl.engine.pattern_sets import can_join, for_joined_text, pattern_set
from rulesctl.engine.pattern_shapes import literal_runs, shapes
from rulesctl.engine.two_ways import each_way
from rulesctl.language.comparisons import Operator
from rulesctl.language.expressions import Leaf
from rulesctl.language.folding import forms, unveiled
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.patterns import utf8

Bits = dict[Any, int]  # a compared value, and the bits of the leaves that compare with it
Lookup = Callable[[Any], int]  # from one value to bits

_AS_PATTERN: dict[Operator, str] = {"equals": "^{}$", "startsWith": "^{}", "endsWith": "{}$", "contains": "(?i){}"}
_SEARCHES: dict[Operator, int] = {"contains": 2, "matchesRegex": 5}  # and what they cost
_STRETCH = 32_768  # bytes searched at a time, because every occurrence of a word comes back as an object
_HANDFUL = 6  # words, which are found sooner one by one
_FEW = 200  # values. With more, an operator's own structure is quicker to build and to run than a pattern set.


def can_look_up(leaf: Leaf) -> bool:
    if leaf.operator == "matchesRegex":
        return all(pattern and can_join(str(pattern)) for pattern in leaf.values)
    return leaf.operator in _LOOKUPS and "" not in leaf.values


class Probe(NamedTuple):
    bits: int  # those that it answers for
    lookup: Lookup
    takes_lines: bool  # several values can be searched as one text, a line each
    cost: int  # roughly, against a hash look-up
    deep: bool = False  # so no value is read in two ways

    def over(self, values: Sequence[Any]) -> int:
        if not self.deep and values is not (values := each_way(values)) and UNREADABLE in values:
            return -1
        return self.lookup("\n".join(values)) if self.takes_lines else reduce(or_, map(self.lookup, values), 0)


def _equal(bits: Bits) -> Lookup:
    get = bits.get
    return lambda value: get(value, 0)


def _affix(cut: Callable[[int], slice]) -> Callable[[Bits], Lookup]:
    def build(bits: Bits) -> Lookup:
        cuts, get = [cut(length) for length in {len(affix) for affix in bits}], bits.get

        def lookup(text: str) -> int:
            found = 0
            for part in cuts:
                found |= get(text[part], 0)
            return found

        return lookup

    return build


def _above(bisect: Callable[[list[Any], Any], int]) -> Callable[[Bits], Lookup]:
    def build(bits: Bits) -> Lookup:
        bounds = sorted(bits)
        passed = list(accumulate((bits[bound] for bound in bounds), or_, initial=0))
        return lambda number: passed[bisect(bounds, number)]

    return build


def _below(bisect: Callable[[list[Any], Any], int]) -> Callable[[Bits], Lookup]:
    def build(bits: Bits) -> Lookup:
        bounds = sorted(bits)
        ahead = list(accumulate((bits[bound] for bound in reversed(bounds)), or_, initial=0))[::-1]
        return lambda number: ahead[bisect(bounds, number)]

    return build


def _containing(bits: Bits) -> Lookup:
    owners: Bits = {}
    for needle, bit in bits.items():
        for form in filter(None, forms(needle)):
            owners[form] = owners.get(form, 0) | bit
    needles = list(owners.items())
    search = _automaton(owners) if len(needles) > _HANDFUL else None

    def lookup(text: str) -> int:
        text = text.lower() if text.isascii() else _every_form(text)
        if search:
            return search(utf8(text))
        found = 0
        for needle, bit in needles:
            if needle in text:
                found |= bit
        return found

    return lookup


def _every_form(text: str) -> str:
    """With the one that patterns search, since a word may stand in for a pattern."""
    folded, clean = forms(text)
    return folded if folded == clean == text else "\n".join({folded, clean, unveiled(text).casefold()})


def _automaton(owners: Bits) -> Callable[[bytes], int]:
    needles, owner = list(map(utf8, owners)), list(owners.values())
    find, overlap = BytesAhoCorasick(needles).find_matches_as_indexes, max(map(len, needles))

    def search(text: bytes) -> int:
        found = 0
        for start in range(0, len(text), _STRETCH):
            for index, _, _ in find(text[start : start + _STRETCH + overlap], True):
                found |= owner[index]
        return found

    return search


def _matching(bits: Bits) -> Lookup:
    return _in_one_pass({"matchesRegex": bits})


def _in_one_pass(table: dict[Operator, Bits]) -> Lookup:
    """Several text operators as one pattern set, since the cost of a lookup is mostly that of making the call."""
    owners: Bits = {}
    for operator, bits in table.items():
        for value, bit in bits.items():
            for form in filter(None, forms(value)) if operator == "contains" else [value]:
                literal = _AS_PATTERN.get(operator)
                pattern = literal.format(re2.escape(form)) if literal else for_joined_text(form)
                owners[pattern] = owners.get(pattern, 0) | bit
    patterns = tuple(sorted(owners))
    match, owner = pattern_set(patterns), [0, *(owners[pattern] for pattern in patterns)]
    # RE2 ignores letter case as `contains` does only in ASCII text.
    beyond_ascii = _containing(table["contains"]) if "contains" in table else lambda text: 0

    def lookup(text: str) -> int:
        if text.isascii():
            found, indexes = 0, match(text.encode())
        else:
            found, indexes = beyond_ascii(text), match(utf8(text))
            if indexes and (plain := unveiled(text)) != text:
                indexes = (more := match(utf8(plain))) and indexes + more
        if not indexes:
            return -1  # RE2 could not tell, so every leaf may hold
        for index in indexes:
            found |= owner[index]
        return found

    return lookup


def probes_for(table: dict[Operator, Bits], deep: bool) -> list[Probe]:
    """For the leaves of one field."""
    table = table if deep else _patterns_as_words(table)
    few = {
        operator: bits
        for operator, bits in table.items()
        if len(bits) <= _FEW and isinstance(next(iter(bits)), str) and not deep
    }
    merged = few if len(few) > (1 if "matchesRegex" in few else 2) else {}
    probes = [
        Probe(_all_bits([bits]), build(bits), operator in _SEARCHES, _SEARCHES.get(operator, 1), deep)
        for operator, build in _LOOKUPS.items()
        if (bits := table.get(operator)) and operator not in merged
    ]
    return probes + (
        [Probe(_all_bits(merged.values()), _in_one_pass(merged), True, _SEARCHES["matchesRegex"])] if merged else []
    )


def _patterns_as_words(table: dict[Operator, Bits]) -> dict[Operator, Bits]:
    """If a field's few patterns each need some word, looking for those rules out nearly as much, far sooner."""
    patterns, words = table.get("matchesRegex", {}), dict(table.get("contains", {}))
    if not 0 < len(patterns) <= _HANDFUL:
        return table
    for pattern, bit in patterns.items():
        for shape in shapes("matchesRegex", pattern):
            if len(word := max(literal_runs(shape), key=len, default="")) < 3:
                return table
            words[word] = words.get(word, 0) | bit
    return {**{operator: bits for operator, bits in table.items() if bits is not patterns}, "contains": words}


def _all_bits(tables: Iterable[Bits]) -> int:
    return reduce(or_, (bit for bits in tables for bit in bits.values()))


_LOOKUPS: dict[Operator, Callable[[Bits], Lookup]] = {
    "equals": _equal,
    "greaterThan": _above(bisect_left),
    "greaterThanOrEqual": _above(bisect_right),
    "lessThan": _below(bisect_right),
    "lessThanOrEqual": _below(bisect_left),
    "startsWith": _affix(slice),
    "endsWith": _affix(lambda length: slice(-length, None)),
    "contains": _containing,
    "matchesRegex": _matching,
}
