"""One look at one field, which answers for many comparisons."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import itemgetter, or_
from typing import Any

from rulesctl.engine.index.keys import Field
from rulesctl.engine.index.lookups import Bits, Lookup, patterns_lookup, value_lookup
from rulesctl.engine.index.words import MARK
from rulesctl.engine.plain_fields import NOT_PLAIN, SHORT_TEXT
from rulesctl.engine.step import Step
from rulesctl.engine.two_ways import each_way
from rulesctl.language.comparisons import Operator
from rulesctl.language.markers import UNREADABLE


class Probe:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.bits = 0  # of the comparisons that it answers for
        self.branches = 0  # the bits of their branches

    def look(self, step: Step, search: Lookup) -> int:
        """At least the bits of the comparisons that may hold. `search` finds words in a marked text."""
        if not (values := self.field.read(step, None)):
            return 0
        values = values if self.field.deep else each_way(values)
        return self.bits if UNREADABLE in values else self._among(values, search)

    def _among(self, values: Sequence[Any], search: Lookup) -> int:
        raise NotImplementedError


class ValueProbe(Probe):
    """Equality, bounds and words."""

    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.table = defaultdict[Operator, Bits](dict)
        self.reach: float = 0  # how far from a value's ends its words may lie

    @cached_property
    def lookup(self) -> Lookup | None:
        """For all but the words."""
        return value_lookup(self.table)

    def _among(self, values: Sequence[Any], search: Lookup) -> int:
        found = reduce(or_, map(self.lookup, values)) if self.lookup else 0
        if self.reach:
            texts = values if self.reach > SHORT_TEXT else map(_ends, values)
            found |= search(f"{MARK}{MARK.join(texts)}{MARK}")
        return found


def _ends(text: str) -> str:
    return text[:SHORT_TEXT] + text[-SHORT_TEXT:] if len(text) > 2 * SHORT_TEXT else text


class PatternProbe(Probe):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.patterns = Bits()

    @cached_property
    def _lookup(self) -> Lookup:
        return patterns_lookup(self.patterns)

    def _among(self, values: Sequence[Any], search: Lookup) -> int:
        return self._lookup("\n".join(values))


class NamedFields:
    """The indexed fields of one object, each with its key, laid out to be read at once."""

    def __init__(self, fields: Sequence[tuple[str, ValueProbe]]) -> None:
        self._fields = fields
        self._required = [probe for _, probe in fields if not probe.field.may_lack]
        texts = [key for key, probe in fields if probe.field.as_is is str]
        self.get_texts, self.has_several_texts = itemgetter(*texts) if texts else None, len(texts) > 1
        self.lookups = [(key, probe.field.as_is, probe.lookup) for key, probe in fields if probe.lookup]

    def read_each(self, node: Mapping[str, Any]) -> tuple[str, int, list[ValueProbe]]:
        """Reads the fields one by one, for an object in which some field is absent or not plain.

        Returns the plain texts with marks between them, the bits of the plain values, and the probes for the rest.
        """
        if not node and node is not NOT_PLAIN:
            return "", 0, self._required
        texts, found, odd = [], 0, []
        for key, probe in self._fields:
            value: Any = node.get(key)
            is_plain = type(value) is probe.field.as_is
            if is_plain and type(value) is str:
                is_plain = not ("{" in value or "[" in value or len(value) > SHORT_TEXT)
                texts += [value] * is_plain
            if is_plain:
                found |= probe.lookup(value) if probe.lookup else 0
            elif value is not None or not probe.field.may_lack or node is NOT_PLAIN:
                odd.append(probe)
        return MARK.join(texts), found, odd


def add(bits: Bits, values: Iterable[Any], bit: int) -> None:
    for value in values:
        bits[value] = bits.get(value, 0) | bit
