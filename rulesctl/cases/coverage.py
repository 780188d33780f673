"""Which rules the cases show firing, and which they show letting a step by.

A case counts for a rule only if it would fail were that rule to do the opposite.
"""

from collections.abc import Iterable
from typing import Any

from rulesctl.cases.results import CaseRun, Result
from rulesctl.engine.checker import Checker
from rulesctl.language.expressions import Always
from rulesctl.model.decisions import OUTCOMES, RuleResult, result_of
from rulesctl.model.rules import SIDE_OF, Rule


class Coverage:
    def __init__(self, rules: Iterable[Rule], results: Iterable[Result], *, drafts: bool = False) -> None:
        counted = [rule for rule in rules if rule.status != "inactive" and (drafts or rule.status != "draft")]
        self.rules = len(counted)
        self.never_fired = {rule.id for rule in counted}
        # A rule with no condition lets no step of its tools by, so no case could show that.
        self.never_passed = {rule.id for rule in counted if rule.judged or not isinstance(rule.condition, Always)}
        self._waiting: dict[tuple[Checker, str, str], list[Rule]] = {}
        for result in results:
            if result.run and result.status != "failed":
                self._add_fired(result.case.expect, result.run)
                self._add_passed(result.case.expect, result.run)

    @property
    def covered(self) -> int:
        return self.rules - len(self.never_fired | self.never_passed)

    @property
    def percent(self) -> float:
        """Rounded down, so that 100 means all."""
        return 1000 * self.covered // self.rules / 10 if self.rules else 100.0

    def _add_fired(self, expect: dict[str, Any], run: CaseRun) -> None:
        for result in run.decision.results:
            # A filter fires whether or not its path finds anything, so a misspelt one would look covered.
            if result.fired and result.verdict != "pass" and result.rule in self.never_fired:
                rule = run.checker.rules[result.rule]
                others = [each for each in run.decision.results if each is not result]
                if _is_watched(rule, result, others, expect, run):
                    self.never_fired.remove(rule.id)

    def _add_passed(self, expect: dict[str, Any], run: CaseRun) -> None:
        checkpoint = (run.checker, run.step.tool, run.step.phase)
        waiting = [rule for rule in self._waiting.get(checkpoint, run.rules) if rule.id in self.never_passed]
        self._waiting[checkpoint] = waiting
        not_passed = {each.rule for each in run.decision.results if each.fired or each.verdict != "pass"}
        for rule in waiting:
            if rule.id not in not_passed:
                firing = result_of(rule, "filtered" if rule.edits else "violation")
                if _is_watched(rule, firing, run.decision.results, expect, run):
                    self.never_passed.remove(rule.id)


def _is_watched(
    rule: Rule, firing: RuleResult, others: Iterable[RuleResult], expect: dict[str, Any], run: CaseRun
) -> bool:
    """Whether the case's expectations depend on whether this rule fires."""
    if "fired" in expect:
        return True
    if rule.edits:
        return not firing.shadow and SIDE_OF[run.step.phase] in expect
    if "outcome" not in expect or run.unanswered:
        return False
    without = max((OUTCOMES.index(each.calls_for(run.controls)) for each in others), default=0)
    return OUTCOMES.index(firing.calls_for(run.controls)) > without
