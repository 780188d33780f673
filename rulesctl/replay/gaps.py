"""The rules that can't be judged on an exported call, because the export lacks something that they read."""

from collections import defaultdict
from functools import lru_cache

from rulesctl.analysis.reach import may_overlap
from rulesctl.engine.checker import Checker
from rulesctl.engine.keeping.keeper import Keeper
from rulesctl.language.reads import fields_of, reads_past, shared_totals
from rulesctl.model.calls import Call
from rulesctl.model.rules import Phase, Rule


class Gaps:
    """Tracks what filters took from an export.

    `note` each call that counts as an earlier step: later calls lack its values too.
    """

    def __init__(self) -> None:
        self._in_run: dict[str | None, set[str]] = defaultdict(set)  # the rules whose past has a gap
        self._in_sums: set[object] = set()  # the shared totals that have one

    def note(self, checker: Checker, call: Call) -> None:
        for rule in _remembering(checker, call.tool, call.trail.filtered) if call.trail and call.trail.filtered else ():
            self._in_run[call.run].add(rule.id)
            self._in_sums.update(total.summed for total in shared_totals(rule.condition))

    def unjudged(self, checker: Checker, call: Call, phase: Phase) -> list[str]:
        filtered, lacks = (call.trail.filtered, call.trail.lacks) if call.trail else ((), ())
        if not (filtered or lacks or self._in_run):
            return []
        found = set(_reading(checker, call.tool, phase, filtered))
        for id, sums in _looking_back(checker, call.tool, phase):
            in_sums = sums and ("otherJobs" in lacks or not self._in_sums.isdisjoint(sums))
            if in_sums or "earlierSteps" in lacks or id in self._in_run.get(call.run, ()):
                found.add(id)
        return sorted(found)


def _touches(filtered: tuple[str, ...], fields: list[str]) -> bool:
    return any(may_overlap(path, field) for path in filtered for field in fields)


@lru_cache(maxsize=4096)
def _reading(checker: Checker, tool: str, phase: Phase, filtered: tuple[str, ...]) -> list[str]:
    if phase == "before":
        filtered = tuple(path for path in filtered if not path.startswith("output"))
    return [rule.id for rule in checker.rules_for(tool, phase) if _touches(filtered, fields_of(rule.condition))]


@lru_cache(maxsize=4096)
def _looking_back(checker: Checker, tool: str, phase: Phase) -> list[tuple[str, list[object]]]:
    rules = (rule for rule in checker.rules_for(tool, phase) if reads_past(rule.condition))
    return [(rule.id, [total.summed for total in shared_totals(rule.condition)]) for rule in rules]


@lru_cache(maxsize=4096)
def _remembering(checker: Checker, tool: str, filtered: tuple[str, ...]) -> list[Rule]:
    """The rules that remember calls of the tool by something at these paths."""

    def fields(keeper: Keeper) -> list[str]:
        later = [field for each in keeper.read_after(tool) for field in fields_of(each)]
        return [*keeper.fields_before(tool), *later, *["input"] * bool(keeper.of_tool(tool).conversation)]

    rules = (rule for rule in checker.rules.values() if reads_past(rule.condition))
    return [rule for rule in rules if _touches(filtered, fields(Keeper([rule])))]
