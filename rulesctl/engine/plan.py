"""The rules of one tool and phase, compiled."""

from collections.abc import Sequence
from functools import cached_property

from rulesctl.engine.evaluate import Test, compile_condition
from rulesctl.engine.index.candidates import index_of
from rulesctl.engine.step import Step
from rulesctl.engine.trace import why_unknown
from rulesctl.language.expressions import fields_of, sides_of
from rulesctl.language.paths import Path, parse_path
from rulesctl.model.decisions import RuleResult, result_of
from rulesctl.model.rules import Rule


class Plan:
    def __init__(self, rules: Sequence[Rule]) -> None:
        """`rules` are sorted by id, and so the results are."""
        self.rules = rules
        self.candidates = index_of([rule.condition for rule in rules])
        self._compiled: dict[int, tuple[Rule, Test, RuleResult]] = {}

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
            rule, test, result = self._compiled.get(position) or self._compile(position)
            truth = test(step, None)
            if truth is False:
                continue
            if rule.judged:
                due.append(rule)
                continue
            results.append(result if truth else result_of(rule, result.verdict, why_unknown(rule.condition, step)))
            if rule.edits:
                filters.append(rule)
        step.results, step.due = results, due
        return filters

    def _compile(self, position: int) -> tuple[Rule, Test, RuleResult]:
        rule = self.rules[position]
        result = result_of(rule, "filtered" if rule.edits else "violation")
        compiled = self._compiled[position] = rule, compile_condition(rule.condition), result
        return compiled
