"""What one call writes to one Memory."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine.evaluate import compile_condition, compile_value
from rulesctl.engine.keeping.needs import Need, below, marked, needed
from rulesctl.engine.memory.entries import MemoryLayout
from rulesctl.engine.memory.same import as_filtered
from rulesctl.engine.payloads import admit
from rulesctl.engine.step import Step
from rulesctl.language.expressions import Expression, FieldValues, Name
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.reads import Each, Read, path_of, sides_of
from rulesctl.language.values import Unknown, known, members, type_of
from rulesctl.model.definitions import Memory

Entries = list[tuple[Any, Any]]  # as `memory.entries.write` takes them


def _reads_output(*expressions: Expression | None) -> bool:
    return any(sides_of(each) & {"output", "payload"} for each in expressions if each)


class Writer:
    def __init__(self, memory: Memory, reads: Iterable[Read], names: frozenset[str]) -> None:
        """`reads` are all that the job's rules make, and `names` the keys that those and its filters spell out."""
        self.memory, self.layout, self._names = memory, MemoryLayout(memory.id, memory.keep), names
        self.is_a_set = memory.key == memory.value == Name("item")
        self._keyed_by_output = _reads_output(memory.each, memory.key)
        self._valued_by_output = _reads_output(memory.value)
        needs: Sequence[Need] = list(
            dict.fromkeys((read.keys, read.use) for read in reads if read.root == f"memory.{memory.id}")
        )
        keys = [path[0] for path, _ in needs if path and path[0] is not Each.ELEMENT]
        self._needs = needs if memory.key is None else below(needs, *keys)

    def output_fields(self) -> list[str]:
        """The paths into the output that rules read through this Memory, if it keeps the output itself."""
        value = self.memory.value
        return (
            [path_of(Read("output", keys, "whole", value)) for keys, _ in self._needs]
            if value == Name("output")
            else []
        )

    def unfinished(self, step: Step) -> Entries:
        """The entries that are unknown while the call runs, or once it has raised. The step has no output."""
        if self._keyed_by_output or self._fits(step) is False:
            return []
        return [(key, ABSENT) for key, _ in self._keys(step, self._left(step))]

    def finished(self, step: Step) -> Entries:
        if (fits := self._fits(step)) is False:
            return []
        left = self._left(step)
        is_broken = step.output is UNREADABLE or (self._valued_by_output and step.open(step.output) is UNREADABLE)
        keys = self._keys(step, left)
        pared: dict[int, tuple[Any, Any]] = {}  # by id: each value and its kept part, as items may share one
        return [(key, self._value(step, left, item, pared) if fits and not is_broken else ABSENT) for key, item in keys]

    def _fits(self, step: Step) -> bool | None:
        truths = {compile_condition(self.memory.only_if)(each, None) for each in (step, step.as_run) if each}
        return truths.pop() if len(truths) == 1 else None

    def _left(self, step: Step) -> Step:
        """The step as the filters leave it, in which what they changed is unknown."""
        filtered = as_filtered(step)
        sides = {
            side: marked(step, getattr(step, side), admit(getattr(filtered, side)), self._names)
            for side in ("input", "output", "context")
        }
        return replace(step, **sides, memo={})

    def _keys(self, step: Step, left: Step) -> list[tuple[Any, Any]]:
        """The keys that the call writes, each with the item that it is for."""
        if self.memory.key is None:
            return [(None, None)]
        keys = []
        items = self._items(step, left) if self.memory.each else [None]
        if len(items) > limits.MEMORY_ITEMS:  # any of them may replace an entry, unless the entries are only keys
            items = [*items[: limits.MEMORY_ENTRIES * self.is_a_set], UNREADABLE]
        for item in items:
            try:
                key = _worked_out(self.memory.key, left, item)
                if key is not None:
                    self.layout.fact(key)
                    keys.append((key, item))
            except Unknown as unknown:
                keys += [] if unknown.missing else [(UNREADABLE, None)]
        return keys

    def _items(self, step: Step, left: Step) -> Sequence[Any]:
        each = self.memory.each
        assert each is not None
        if isinstance(each, FieldValues):
            before, after = (_worked_out(each, version, None) for version in (step, as_filtered(step)))
            unchanged = set(before) & set(after)
            return [text if text in unchanged else UNREADABLE for text in before]
        try:
            found, complete = members(_listed(each, left))
            return found if complete else [*found, UNREADABLE]
        except Unknown as unknown:
            return [] if unknown.missing or self._has_no_items(each, step) else [UNREADABLE]

    def _has_no_items(self, each: Expression, step: Step) -> bool:
        """Whether a readable output is of another shape than `each` expects, as an error's text is."""
        if not self._keyed_by_output or type(step.open(step.output)) is not str:
            return False
        try:
            _listed(each, step)
        except Unknown:
            return True
        return False

    def _value(self, step: Step, left: Step, item: Any, pared: dict[int, tuple[Any, Any]]) -> Any:
        """The value that the call writes: UNREADABLE if it can't be kept, and ABSENT if the call gives none."""
        with suppress(Unknown):
            value = _worked_out(self.memory.value, left, item)
            if id(value) not in pared:
                pared[id(value)] = value, needed(left, value, self._needs)
            return pared[id(value)][1]
        with suppress(Unknown):
            _worked_out(self.memory.value, step, item)
            return UNREADABLE
        return ABSENT


def _worked_out(expression: Expression, step: Step, item: Any) -> Any:
    """All the items of one step share the expression's budget."""
    steps_left = "steps left", id(expression)
    step.budget = step.memo.get(steps_left, limits.EXPRESSION_STEPS)
    try:
        return compile_value(expression)(step, item)
    finally:
        step.memo[steps_left] = step.budget


def _listed(each: Expression, step: Step) -> Any:
    found = _worked_out(each, step, None)
    found = known(step.open(found)) if type(found) is str else found
    if found is not None and type_of(type(found)) not in ("list", "map"):
        raise Unknown("it is no list")
    return found or ()
