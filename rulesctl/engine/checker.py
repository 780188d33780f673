"""Checking steps against a set of rules: the engine's front door."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

from msgspec.structs import replace

from rulesctl.engine import memory
from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.filters.steps import check_as_run, filter_input_again, filter_step
from rulesctl.engine.payloads import TOO_DEEP, admit, as_plain_json
from rulesctl.engine.plan import Plan
from rulesctl.engine.step import Facts, Step
from rulesctl.language.expressions import Earlier, Total, memories_of
from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import Decision, RuleResult, decide, result_of
from rulesctl.model.errors import PayloadError
from rulesctl.model.names import check_name
from rulesctl.model.rules import PHASES, Phase, Rule, Scope
from rulesctl.model.settings import Controls
from rulesctl.model.tool_names import aliases, covers, is_glob, matches_any, spellings

_MOST_TOOLS = 4096  # an agent can invent tool names without end


def rules_in_force(rules: Iterable[Rule], scope: Scope, *, evals: bool = False, drafts: bool = False) -> list[Rule]:
    statuses = ("active", "shadow", "draft") if drafts else ("active", "shadow")
    return [
        rule for rule in rules if rule.status in statuses and rule.applies_in(scope) and (rule.for_evals or not evals)
    ]


_ToolPlans = tuple[Plan, Plan, Plan | None]  # before, after, and the filters among the first


class Checker:
    """Evaluates every rule that it is given, whatever its status. A tool's rules are compiled on first use."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = {rule.id: rule for rule in rules}
        self._by_name: dict[str, list[Rule]] = defaultdict(list)
        self._by_globs: dict[object, list[Rule]] = defaultdict(list)
        for rule in self.rules.values():
            if rule.tool is None and (not rule.tools or any(map(is_glob, rule.tools))):
                self._by_globs[rule.tools, rule.except_tools].append(rule)
            else:
                for name in spellings(rule):
                    self._by_name[name].append(rule)
        self._plans: dict[str, _ToolPlans] = {}
        self._shared_plan = lru_cache(maxsize=_MOST_TOOLS)(lambda ids: Plan([self.rules[each] for each in ids]))
        self._memories_for = lru_cache(maxsize=_MOST_TOOLS)(self._find_memories)
        self.may_pause = lru_cache(maxsize=_MOST_TOOLS)(self._may_pause)
        self.uses_facts = lru_cache(maxsize=_MOST_TOOLS)(self._uses_facts)

    def check(
        self,
        tool: str,
        input: Any,
        output: Any = ABSENT,
        context: Any = None,
        facts: Facts | None = None,
        pending: Container[str] = (),
        runs_as: Any = ABSENT,
    ) -> Step:
        """The checkpoint before the call or, given an output, after it. Raises PayloadError if it can't be checked.

        If a filter changes the input, the step must also pass as it will run: with `runs_as`, which is the filtered
        input with the tool's defaults filled in, or else with the filtered input.
        """
        before, after, input_filters = self._plans.get(tool) or self._plan(tool)
        is_before = output is ABSENT
        output = None if is_before else output
        step = Step(tool, "before" if is_before else "after", input, output, context, facts, input, output, context)
        step.pending = pending
        if not as_plain_json((input, output, context)):
            step.input, step.output, step.context = admit(input), admit(output), admit(context)
        try:
            plan = before if is_before else after
            filters = plan.run(step, positions) if (positions := plan.candidates(step)) else ()
            if input_filters and not is_before:
                filter_input_again(step, input_filters)
            if filters:
                filter_step(step, filters)
            if runs_as is not ABSENT or (step.filtered_input is not input and step.filtered_input is not None):
                check_as_run(step, plan, step.filtered_input if runs_as is ABSENT else runs_as)
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None
        return step

    def filter_input(
        self, tool: str, input: Any, context: Any = None, facts: Facts | None = None, pending: Container[str] = ()
    ) -> Any:
        """The input as `check` would filter it before the call: the very object if no filter changes it."""
        filters = (self._plans.get(tool) or self._plan(tool))[2]
        if filters is None:
            return input
        step = Step(tool, "before", admit(input), None, admit(context), facts, input, None, context, pending=pending)
        try:
            filter_step(step, filters.run(step, filters.candidates(step)))
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None
        return step.filtered_input

    def pending_facts(self, step: Step) -> list[memory.Pending]:
        """What is unknown from the moment that this call is let through until it finishes."""
        return [
            fact
            for name, node in self._memories_for(step.tool)
            if (node.phase == "after" if isinstance(node, Total) else _if_unfinished(node, step) is None)
            for fact in memory.pending_facts(node, name, step)
        ]

    def remember(self, step: Step, facts: Facts, *, failed: bool = False) -> list[memory.Share]:
        """Notes a call that was let through (a step before it) or has finished (a step after it).

        Gives what it added to totals.
        """
        shares = []
        for name, node in self._memories_for(step.tool):
            if isinstance(node, Total):
                if node.phase == step.phase:
                    shares += memory.remember_share(node, name, memory.without_output(step) if failed else step, facts)
            elif step.phase == "after":
                truth = _if_unfinished(node, step) if failed else _fits(node, step)
                for fact in memory.pending_facts(node, name, step):
                    memory.remember_truth(fact, truth, facts)
        return shares

    def check_recorded(
        self, tool: str, input: Any, output: Any = ABSENT, context: Any = None, facts: Facts | None = None
    ) -> tuple[Step, Step | None]:
        """Both checkpoints of a call that has run, whatever their outcomes. It joins `facts` as an earlier step."""
        facts = {} if facts is None else facts
        before = self.check(tool, input, ABSENT, context, facts)
        self.remember(before, facts)
        after = None if output is ABSENT else self.check(tool, input, output, context, facts)
        self.remember(after or replace(before, phase="after", memo={}), facts)
        return before, after

    def rules_for(self, tool: str, phase: Phase) -> Sequence[Rule]:
        return (self._plans.get(tool) or self._plan(tool))[PHASES.index(phase)].rules  # type: ignore[union-attr]

    @cached_property
    def memories(self) -> dict[str, Earlier | Total]:
        """What the rules need a job to remember."""
        return {memory.subject(node): node for rule in self.rules.values() for node in memories_of(rule.condition)}

    @cached_property
    def first_judged(self) -> str | None:
        """The id of an active rule that needs the controller."""
        return next((rule.id for rule in self.rules.values() if rule.judged and rule.status != "shadow"), None)

    @cached_property
    def phases_needed(self) -> dict[Phase, str]:
        """The checkpoints that a host must run, each with the id of an active rule that needs it."""
        needed: dict[Phase, str] = {}
        for rule in self.rules.values():
            if rule.status != "shadow":
                feeds = [node.phase if isinstance(node, Total) else "after" for node in memories_of(rule.condition)]
                needed |= dict.fromkeys([*rule.phases, *feeds], rule.id)
        return needed

    def filters_input(self, tool: str) -> bool:
        return (self._plans.get(tool) or self._plan(tool))[2] is not None

    def _may_pause(self, tool: str) -> bool:
        """Whether some step of the tool could wait for a person, before or after it."""
        rules = [rule for phase in PHASES for rule in self.rules_for(tool, phase) if rule.status != "shadow"]
        return any(
            rule.severity == "approvalRequired" or (rule.judged and rule.severity != "warning") for rule in rules
        )

    def _uses_facts(self, tool: str) -> bool:
        """Whether the tool's checkpoints read or write facts."""
        rules = [rule for phase in PHASES for rule in self.rules_for(tool, phase)]
        return bool(self._memories_for(tool)) or any(memories_of(rule.condition) for rule in rules)

    def _find_memories(self, tool: str) -> list[tuple[str, Earlier | Total]]:
        return [(name, node) for name, node in self.memories.items() if matches_any(tool, node.tools)]

    def _plan(self, tool: str) -> _ToolPlans:
        check_name(tool, "A tool's name")
        named = [rule for name in aliases(tool) for rule in self._by_name.get(name, ())]
        found = {rule.id: rule for rule in named if covers(rule, tool)}
        found |= {rule.id: rule for alike in self._by_globs.values() if covers(alike[0], tool) for rule in alike}
        before, after = (tuple(sorted(key for key, rule in found.items() if phase in rule.phases)) for phase in PHASES)
        filters = tuple(key for key in before if found[key].edits)
        plans = (self._shared_plan(before), self._shared_plan(after), self._shared_plan(filters) if filters else None)
        if len(self._plans) >= _MOST_TOOLS:
            self._plans.clear()
        self._plans[tool] = plans
        return plans


def _fits(earlier: Earlier, step: Step) -> bool | None:
    """Whether the call fits `where`, both as it was asked for and as it ran."""
    if earlier.where is None:
        return True
    test = compile_condition(earlier.where)
    return memory.agreed(test(each, None) for each in (step, step.as_run) if each)


def _if_unfinished(earlier: Earlier, step: Step) -> bool | None:
    """A call that is running or has raised may or may not do its work. Only its input can rule it out."""
    return False if not earlier.latest and _fits(earlier, memory.without_output(step)) is False else None


def decision_for(step: Step, controls: Controls, judged: Sequence[RuleResult] | None = None) -> Decision:
    """`judged` holds the verdicts on the rules that are due. Without it they are listed as skipped."""
    results = step.results
    if not results and not step.due:
        return Decision("continue", [], step.filtered_input, step.filtered_output)
    if step.due:
        judged = [result_of(rule, "skipped") for rule in step.due] if judged is None else judged
        results = sorted([*results, *judged], key=lambda result: result.rule)
    return decide(results, controls, step.filtered_input, step.filtered_output)
