"""One look at one field, which answers for many comparisons."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import itemgetter, or_
from typing import Any

from rulesctl.engine.index.keys import Field
from rulesctl.engine.index.lookups import Bits, Lookup, bounds_lookup, patterns_lookup
from rulesctl.engine.plain_fields import NOT_PLAIN, SHORT_TEXT, Place, plain_object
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

    def __init__(self, field: Field, mark: str) -> None:
        super().__init__(field)
        self.mark, self.table = mark, defaultdict[Operator, Bits](dict)
        self.reach: float = 0  # how far from a value's ends its words may lie

    @cached_property
    def lookups(self) -> list[Lookup]:
        """For all but the words."""
        equal, bounds = self.table.get("equals"), bounds_lookup(self.table)
        return [each for each in (equal and (lambda value: equal.get(value, 0)), bounds) if each]

    def _among(self, values: Sequence[Any], search: Lookup) -> int:
        found, mark = 0, self.mark
        for lookup in self.lookups:
            found = reduce(or_, map(lookup, values), found)
        if self.reach:
            texts = values if self.reach > SHORT_TEXT else map(_ends, values)
            found |= search(f"{mark}{mark.join(texts)}{mark}")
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
    """The fields that names alone lead to, laid out to be read at once. Their values are in the order of `types`."""

    def __init__(self, probes: Sequence[ValueProbe]) -> None:
        self._by_object: dict[Place, list[tuple[str, ValueProbe]]] = defaultdict(list)
        for probe in probes:
            assert probe.field.place
            in_input, keys = probe.field.place
            self._by_object[Place(in_input, keys[:-1])].append((keys[-1], probe))
        probes = [probe for fields in self._by_object.values() for _, probe in fields]
        self.objects = [(*place, _getter([key for key, _ in fields])) for place, fields in self._by_object.items()]
        self.types = [probe.field.as_is for probe in probes]
        self.template = "".join(f"{probe.mark}%s{probe.mark}" for probe in probes)
        self.lookups = [(at, lookup) for at, probe in enumerate(probes) for lookup in probe.lookups]

    def read_each(self, step: Step) -> tuple[tuple[Any, ...], list[Probe], int]:
        """The values, with an empty one for each that is not plain; the probes for those; the bits of absent fields."""
        values, odd, absent = [], list[Probe](), 0
        for (in_input, parents), fields in self._by_object.items():
            node = plain_object(step, step.input if in_input else step.output, parents)
            for key, probe in fields:
                value, as_is = node.get(key), probe.field.as_is
                if value is None and probe.field.may_lack and node is not NOT_PLAIN:
                    value, absent = as_is(), absent | probe.bits
                elif type(value) is not as_is or (
                    type(value) is str and ("{" in value or "[" in value or len(value) > SHORT_TEXT)
                ):
                    value = as_is()
                    odd.append(probe)
                values.append(value)
        return tuple(values), odd, absent


def _getter(keys: list[str]) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
    first = keys[0]
    return itemgetter(*keys) if len(keys) > 1 else lambda fields: (fields[first],)


def add(bits: Bits, values: Iterable[Any], bit: int) -> None:
    for value in values:
        bits[value] = bits.get(value, 0) | bit
