"""The rules of one tool and phase, compiled."""

from collections.abc import Callable, Sequence
from functools import cached_property

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.facts.conversation import latest_messages
from rulesctl.engine.index.candidates import index_of
from rulesctl.engine.step import Step, Test
from rulesctl.engine.trace import holds_in_one_way, is_cel, why_true, why_unknown
from rulesctl.language.expressions import atoms
from rulesctl.language.paths import Path, parse_path
from rulesctl.language.reads import fields_of, sides_of
from rulesctl.model.decisions import RuleResult, result_of
from rulesctl.model.rules import Rule

# The two flags: the result has yet to say which part decided; and it is all that follows if the test holds.
_Compiled = tuple[Rule, Test, RuleResult, bool, bool]


class Plan:
    def __init__(self, rules: Sequence[Rule]) -> None:
        """`rules` are sorted by id, and so the results are."""
        self.rules = rules
        self.candidates: Callable[[Step], Sequence[int]] = self._index_first
        self._compiled: dict[int, _Compiled] = {}

    def _index_first(self, step: Step) -> Sequence[int]:
        """Stands in for `candidates` until the first step, since many plans never get one."""
        self.candidates = index_of([rule.condition for rule in self.rules])
        return self.candidates(step)

    @cached_property
    def context_readers(self) -> list[tuple[Rule, list[Path]]]:
        """The rules that change something and read the context, with the paths that they read there."""
        paths = [(rule, map(parse_path, fields_of(rule.condition))) for rule in self.rules if rule.status != "shadow"]
        return [(rule, read) for rule, each in paths if (read := [path for path in each if path.root == "context"])]

    @cached_property
    def input_guards(self) -> "Plan":
        """The rules that can hold a step up for what is in its input."""
        guards = (rule for rule in self.rules if rule.severity not in (None, "warning"))
        return Plan([rule for rule in guards if sides_of(rule.condition) - {"output", "context"}])

    def run(self, step: Step, positions: Sequence[int]) -> Sequence[Rule]:
        """Evaluates the step's `candidates`. Sets its `results` and `due`, and returns the filters that fired."""
        results, due, filters = [], [], []
        for position in positions:
            rule, test, result, explains, is_settled = self._compiled.get(position) or self._compile(position)
            truth = test(step, None)
            if truth is False:
                continue
            if truth and is_settled:
                results.append(result)
                continue
            if rule.judged:
                due.append(rule)
                if rule.with_conversation and step.conversation is None:
                    step.conversation = latest_messages(step.facts)
                continue
            if truth is None:
                result = result_of(rule, result.verdict, why_unknown(rule.condition, step))
            elif explains:
                result = result_of(rule, result.verdict, why_true(rule.condition, step))
                if holds_in_one_way(rule.condition):
                    self._compiled[position] = rule, test, result, False, True
            results.append(result)
            if rule.edits:
                filters.append(rule)
        step.results, step.due = results, due
        return filters

    def _compile(self, position: int) -> _Compiled:
        rule = self.rules[position]
        result = result_of(rule, "filtered" if rule.edits else "violation")
        explains = not rule.edits and any(map(is_cel, atoms(rule.condition)))
        is_settled = not (explains or rule.judged or rule.edits)
        compiled = self._compiled[position] = rule, compile_condition(rule.condition), result, explains, is_settled
        return compiled
