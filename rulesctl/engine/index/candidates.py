"""Narrowing many conditions down to the few that may not be false for a step.

The index decides nothing: whatever it lets through is evaluated in full. A condition is split into branches, each
a set of comparisons that must all hold. Each comparison owns a bit, which is set if it may hold. A branch's bits lie
side by side below one more, its own. So adding 1 to each branch carries into that bit only if the others are all set.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from rulesctl.engine.index.keys import Field, Key, key_of
from rulesctl.engine.index.lookups import BY_WORDS, Bits
from rulesctl.engine.index.probes import NamedFields, PatternProbe, Probe, ValueProbe, add
from rulesctl.engine.index.words import MARKS, word_search, words_needed
from rulesctl.engine.plain_fields import SHORT_TEXT, plain_object, unnamed
from rulesctl.engine.step import Step
from rulesctl.language.expressions import AllOf, AnyOf, Condition, Has

_CAPACITY = 1024  # conditions to one index, which keeps its integers short and its memory linear
_MOST_BRANCHES = 32
_HANDFUL = 6  # So few patterns are tried sooner one by one than as a set, and so few texts as words than by a hash.
_MANY = 16  # candidates
_AT_AN_END = ("equals", "startsWith", "endsWith")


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
    return lambda step: [start + at for start, part in parts.items() for at in part(step)]


class _Layout:
    """Gives each branch and comparison its bit, and each comparison to a probe."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self.values: dict[Field, ValueProbe] = {}
        self.patterns: dict[tuple[Field, bool], PatternProbe] = {}  # with whether words stand for them too
        self.words: Bits = {}
        self.owners: dict[int, int] = {}  # a condition's position, by the length of a branch's bit
        self.ones = self.branches = 0
        self._next = 1
        for owner, condition in enumerate(conditions):
            for branch in _branches(condition):
                self.ones |= self._next
                probes = [probe for key in branch for probe in self._place(key)]
                for probe in probes:
                    probe.branches |= self._next
                self.owners[self._next.bit_length()] = owner
                self.branches |= self._next
                self._next <<= 1

    def _place(self, key: Key) -> list[Probe]:
        field, operator, values = key
        if (probe := self.values.get(field)) is None:
            probe = self.values[field] = ValueProbe(field, MARKS[len(self.values) % len(MARKS)])
        is_few_texts = operator == "equals" and field.as_is is str and field.place and len(values) <= _HANDFUL
        if operator not in BY_WORDS and not is_few_texts:
            add(probe.table[operator], values, self._bit_for(probe))
            return [probe]
        # Some text of a whole payload has the words of most patterns.
        needed = [] if field.deep and operator == "matchesRegex" else words_needed(operator, values, probe.mark)
        for words in needed:
            add(self.words, words, self._bit_for(probe))
            probe.reach = max(probe.reach, *map(len, words)) if operator in _AT_AN_END else math.inf
        if operator != "matchesRegex":
            return [probe]
        if (patterns := self.patterns.get((field, bool(needed)))) is None:
            patterns = self.patterns[field, bool(needed)] = PatternProbe(field)
        add(patterns.patterns, values, self._bit_for(patterns))
        return [probe, patterns] if needed else [patterns]

    def _bit_for(self, probe: Probe) -> int:
        bit, self._next = self._next, self._next << 1
        probe.bits |= bit
        return bit


class _Index:
    def __init__(self, conditions: Sequence[Condition]) -> None:
        layout = _Layout(conditions)
        self._ones, self._branches, self._owners = layout.ones, layout.branches, layout.owners
        self._search = word_search(layout.words)
        used = [probe for probe in layout.values.values() if probe.bits]
        self._named = NamedFields([probe for probe in used if probe.field.place])
        # Whichever answers for the most goes first, and may spare the others.
        self._probes: list[Probe] = [probe for probe in used if not probe.field.place]
        self._probes.sort(key=lambda probe: -probe.branches.bit_count())
        self._probes += [probe for (_, has_words), probe in layout.patterns.items() if not has_words]
        self._unseen = sum(probe.bits for probe in {*self._probes, *layout.patterns.values()})
        # Patterns whose words were found mostly match. A set of them pays only if many are left.
        self._sieves = [
            probe
            for (_, has_words), probe in layout.patterns.items()
            if has_words and probe.branches.bit_count() > _HANDFUL
        ]

    def candidates(self, step: Step) -> Sequence[int]:
        found, probes, named = self._unseen, self._probes, self._named
        if named.types:
            # Most named fields are one plain value. They are read, checked and searched together in native code,
            # which at 1,000 rules takes under half the time of a probe for each.
            values: tuple[Any, ...] = ()
            absent = 0
            try:
                for in_input, parents, get in named.objects:
                    node = step.input if in_input else step.output
                    values += get(plain_object(step, node, parents) if parents or type(node) is not dict else node)
                text = named.template % values if [*map(type, values)] == named.types else None
            except KeyError:
                text = None
            if text is None or "{" in text or "[" in text or len(text) > SHORT_TEXT:
                values, odd, absent = named.read_each(step)
                found, probes, text = found | sum([probe.bits for probe in odd]), odd + probes, named.template % values
            found |= self._search(text)
            for at, lookup in named.lookups:
                found |= lookup(values[at])
            if absent:
                found &= ~absent
        if not (alive := (found + self._ones) & self._branches):
            return ()
        for probe in probes + self._sieves if self._sieves and alive.bit_count() > _MANY else probes:
            if alive & probe.branches:
                found &= ~probe.bits | probe.look(step, self._search)
                if not (alive := (found + self._ones) & self._branches):
                    return ()
        owners = set()
        while alive:
            owners.add(self._owners[length := alive.bit_length()])
            alive ^= 1 << (length - 1)
        return sorted(owners)
