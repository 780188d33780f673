"""Narrowing many conditions down to the few that may not be false for a step.

The index decides nothing: whatever it lets through is evaluated in full. A condition is split into branches, each
a set of comparisons that must all hold. Each comparison owns a bit, which is set if it may hold. A branch's bits lie
side by side below one more, its own. So adding 1 to each branch carries into that bit only if the others are all set.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from rulesctl.engine.index.keys import Field, Key, key_of
from rulesctl.engine.index.lookups import BY_WORDS, Bits
from rulesctl.engine.index.probes import NamedFields, PatternProbe, Probe, ValueProbe, add
from rulesctl.engine.index.words import MARK, word_search, words_needed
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
            probe = self.values[field] = ValueProbe(field)
        is_few_texts = operator == "equals" and field.as_is is str and field.place and len(values) <= _HANDFUL
        if operator not in BY_WORDS and not is_few_texts:
            add(probe.table[operator], values, self._bit_for(probe))
            return [probe]
        # Some text of a whole payload has the words of most patterns.
        needed = [] if field.deep and operator == "matchesRegex" else words_needed(operator, values)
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
        by_object = defaultdict(list)
        for probe in used:
            if place := probe.field.place:
                by_object[place.in_input, place.keys[:-1]].append((place.keys[-1], probe))
        self._objects = [(*place, NamedFields(fields)) for place, fields in by_object.items()]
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
        found, probes, marked = self._unseen, self._probes, MARK
        # Most named fields are one plain value. They are read together and searched once, which at 1,000 rules takes
        # a third of the time of a probe for each.
        for in_input, parents, fields in self._objects:
            node = step.input if in_input else step.output
            if parents or type(node) is not dict:
                node = plain_object(step, node, parents)
            try:
                for key, as_is, lookup in fields.lookups:
                    if type(value := node[key]) is not as_is:
                        raise KeyError
                    found |= lookup(value)
                if (get_texts := fields.get_texts) is None:
                    continue
                if type(text := get_texts(node)) is not str:  # one key gives its value, and several a tuple
                    for value in text if fields.has_several_texts else (text,):
                        if type(value) is not str:
                            raise KeyError
                    text = MARK.join(text)
                if "{" in text or "[" in text or len(text) > SHORT_TEXT:
                    raise KeyError
            except KeyError:
                text, bits, odd = fields.read_each(node)
                found |= bits
                if odd:
                    found, probes = found | sum([each.bits for each in odd]), [*odd, *probes]
            marked = f"{marked}{text}{MARK}"
        if marked is not MARK:
            found |= self._search(marked)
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
