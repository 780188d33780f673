"""Whether other rules still do what a loosened rule no longer does. Saying nothing is always safe."""

from collections.abc import Sequence
from functools import cache

from rulesctl.analysis.queries import Demand, at_checkpoint, is_impossible
from rulesctl.analysis.reach import edits_beyond, tools_within
from rulesctl.diff.changes import Witness
from rulesctl.diff.side_effects import listed
from rulesctl.diff.treatment import harder_to_approve, level_of
from rulesctl.engine.checker import Checker
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import reads_past
from rulesctl.model.errors import PayloadError
from rulesctl.model.rules import Phase, Rule
from rulesctl.model.settings import Policy


class Cover:
    def __init__(self, rules: Sequence[Rule], policy: Policy) -> None:
        """`rules` are the new version's active rules, linked."""
        self._policy, self._choices = policy, policy.permitted_controls()
        self._checker = cache(
            lambda scope, evals: Checker(
                rule for rule in rules if not rule.judged and rule.is_in_force(scope, evals=evals)
            )
        )

    def words(self, old: Rule, new: Rule | None, witness: Witness) -> str:
        """A sentence on the other rules that still hold up a call which the new version treats less strictly.

        Empty if none does.
        """
        holding = [rule for rule in self._fired(witness) if rule.id != old.id and self._does_as_much(rule, old)]
        if not holding:
            return ""
        names = listed(rule.id for rule in holding)
        versions = [new] if new and new.status == "active" and not new.judged and self._does_as_much(new, old) else []
        if all(self._is_covered(old, [*holding, *versions], phase) for phase in old.phases):
            return f"Still covered: every step that it lets go is treated at least as strictly by {names}."
        return f"That call is still treated at least as strictly by {names}, but others may not be."

    def _fired(self, witness: Witness) -> list[Rule]:
        call = witness.call
        checker: Checker = self._checker(tuple(filter(None, (call.mission, call.job))), witness.evals)
        try:
            step = checker.check_after(witness.earlier, call)[call.output is not ABSENT]
        except PayloadError:
            return []
        return [checker.rules[result.rule] for result in step.results]

    def _does_as_much(self, rule: Rule, old: Rule) -> bool:
        if old.edits:
            return not edits_beyond(old.edits, rule.edits)
        if harder_to_approve(old, rule, self._policy):
            return False
        return all(level_of(rule, controls) >= level_of(old, controls) for controls in self._choices)

    def _is_covered(self, old: Rule, rules: list[Rule], phase: Phase) -> bool:
        if old.edits and reads_past(old.condition):  # with it gone, more is known of earlier steps
            return False
        reaching = [
            rule
            for rule in rules
            if phase in rule.phases and rule.applies_in(old.scope) and rule.for_evals >= old.for_evals
            if tools_within(old, rule)
        ]
        silent = [Demand(at_checkpoint(rule.condition, phase), False, True) for rule in reaching]
        return is_impossible([Demand(at_checkpoint(old.condition, phase), True, False), *silent])
