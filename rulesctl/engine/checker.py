"""Checking steps against a set of rules."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.filters.steps import check_as_run, filter_input_again, filter_step
from rulesctl.engine.keeping.keeper import Keeper, speakers_needed
from rulesctl.engine.memory.totals import slots_of, stop_running
from rulesctl.engine.payloads import TOO_DEEP, admit, as_plain_json
from rulesctl.engine.plan import Plan
from rulesctl.engine.step import Facts, PendingKeys, Slot, Step
from rulesctl.language.expressions import Total
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import is_timeless, look_backs, shared_totals
from rulesctl.model.calls import Call
from rulesctl.model.decisions import Decision, RuleResult, decide, result_of
from rulesctl.model.errors import PayloadError
from rulesctl.model.messages import SPEAKER_OF, STEP_OF, Speaker
from rulesctl.model.names import check_name
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import PHASES, Phase, Rule, Scope
from rulesctl.model.settings import Controls
from rulesctl.model.tool_names import aliases, covers, is_glob, spellings

_SURELY_FITS = limits.PAYLOAD_BYTES // 8  # characters
_MOST_TOOLS = 4096  # an agent can invent tool names without end


def rules_in_force(rulebook: Rulebook, scope: Scope, *, evals: bool = False, drafts: bool = False) -> list[Rule]:
    """The rules that apply in the scope, linked so that they can be evaluated."""
    linker = rulebook.linker()
    return [linker.link(rule) for rule in rulebook.rules if rule.is_in_force(scope, evals=evals, drafts=drafts)]


_ToolPlans = tuple[Plan, Plan, Plan | None]  # before the call, after it, and the input's filters alone


class Checker:
    """Evaluates every linked rule that it is given, whatever its status. A tool's rules are compiled on first use."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = {rule.id: rule for rule in rules}
        alike: dict[object, list[Rule]] = defaultdict(list)  # rules that cover the same steps
        for rule in self.rules.values():
            alike[rule.speaker, rule.tool, rule.tools, rule.except_tools].append(rule)
        self._by_name: dict[str, list[list[Rule]]] = defaultdict(list)
        self._by_globs: list[list[Rule]] = []
        for group in alike.values():
            if (rule := group[0]).speaker:
                self._by_name[STEP_OF[rule.speaker]].append(group)
            elif rule.tool is None and (not rule.tools or any(map(is_glob, rule.tools))):
                self._by_globs.append(group)
            else:
                for name in spellings(rule):
                    self._by_name[name].append(group)
        self._plans: dict[str, _ToolPlans] = {}
        self._shared_plan = lru_cache(maxsize=_MOST_TOOLS)(lambda ids: Plan([self.rules[each] for each in ids]))
        self.may_pause = lru_cache(maxsize=_MOST_TOOLS)(self._may_pause)
        self.shared_totals = lru_cache(maxsize=_MOST_TOOLS)(self._shared_totals_of)
        self.uses_facts = lru_cache(maxsize=_MOST_TOOLS)(self._uses_facts)

    def check(
        self,
        tool: str,
        input: Any,
        output: Any = ABSENT,
        context: Any = None,
        facts: Facts | None = None,
        pending: PendingKeys | None = None,
        runs_as: Any = ABSENT,
        now: datetime | None = None,
    ) -> Step:
        """The checkpoint before the call or, given an output, after it. Raises PayloadError if it can't be checked.

        If a filter changes the input, the step must also pass as it will run: with `runs_as`, which is the filtered
        input with the tool's defaults filled in, or else with the filtered input.
        """
        before, after, input_filters = self._plans.get(tool) or self._plan(tool)
        unproved: tuple[Any, ...]
        if is_before := output is ABSENT:
            plan, unproved = before, (input, context)
            step = Step(tool, "before", input, None, context, facts, input, None, context, pending, now)
        else:
            # A text of this length is always within the limits. Encoding it to prove that would outlast most checks.
            is_short_text = type(output) is str and len(output) < _SURELY_FITS
            plan, unproved = after, (input, context) if is_short_text else (input, context, output)
            step = Step(tool, "after", input, output, context, facts, input, output, context, pending, now)
        if not as_plain_json(unproved):
            step.input, step.output, step.context = admit(input), admit(step.output), admit(context)
        try:
            if positions := plan.rules and plan.candidates(step):
                filters = plan.run(step, positions)
            elif input_filters is None and runs_as is ABSENT:
                return step  # most steps end here
            else:
                filters = ()
            if input_filters and not is_before:
                filter_input_again(step, input_filters)
            if filters:
                filter_step(step, filters)
            # An input that can't be filtered is withheld. A number or a boolean that is removed whole runs as null.
            runs = step.filtered_input is not None or isinstance(step.input, int | float)
            if runs_as is not ABSENT or (step.filtered_input is not input and runs):
                check_as_run(step, plan, step.filtered_input if runs_as is ABSENT else runs_as)
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None
        return step

    def filter_input(
        self,
        tool: str,
        input: Any,
        context: Any = None,
        facts: Facts | None = None,
        pending: PendingKeys | None = None,
        now: datetime | None = None,
    ) -> Any:
        """The input as `check` would filter it before the call: the very object if no filter changes it."""
        filters = (self._plans.get(tool) or self._plan(tool))[2]
        if filters is None:
            return input
        step = Step(tool, "before", admit(input), None, admit(context), facts, input, None, context, pending, now)
        try:
            filter_step(step, filters.run(step, filters.candidates(step)))
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None
        return step.filtered_input

    def check_recorded(self, call: Call, facts: Facts | None = None) -> tuple[Step, Step | None]:
        """Both checkpoints of a call that has run, whatever their outcomes. It joins `facts` as an earlier step.

        A message has one checkpoint, and is left out if it breaks a must-pass rule, which nobody can approve.
        """
        call.check_name()
        facts = KeptFacts() if facts is None else facts
        before = self.check(call.tool, call.input, ABSENT, call.context, facts, now=call.time)
        if call.speaker:
            if not any(result.holds_up and result.severity != "approvalRequired" for result in before.results):
                self.keeper.remember(before, facts)
            return before, None
        shares = [] if self.keeper.is_idle else self.keeper.remember(before, facts)
        after = None if call.output is ABSENT else self._check_output(call, facts)
        if not self.keeper.is_idle:
            stop_running(shares, facts)
            self.keeper.remember(after or replace(before, phase="after", memo={}), facts)
        return before, after

    def check_after(self, earlier: Iterable[Call], call: Call) -> tuple[Step, Step]:
        """The call's checkpoint before and its last one, in a job that has made the earlier calls.

        The call itself never finishes, so that an explanation finds the facts as each check found them.
        """
        call.check_name()
        facts = KeptFacts()
        for each in earlier:
            self.check_recorded(each, facts)
        before = self.check(call.tool, call.input, ABSENT, call.context, facts.copy(), now=call.time)
        if call.output is ABSENT:
            return before, before
        self.keeper.remember(before, facts)
        return before, self._check_output(call, facts)

    def _check_output(self, call: Call, facts: Facts) -> Step:
        return self.check(call.tool, call.input, call.output, call.context, facts, now=call.output_time or call.time)

    def rules_for(self, tool: str, phase: Phase) -> Sequence[Rule]:
        return (self._plans.get(tool) or self._plan(tool))[PHASES.index(phase)].rules  # type: ignore[union-attr]

    @cached_property
    def keeper(self) -> Keeper:
        return Keeper(self.rules.values())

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
                feeds = [node.phase if isinstance(node, Total) else "after" for node in look_backs(rule.condition)]
                feeds += ["after"] * any(memory.tools for memory in rule.memories)
                needed |= dict.fromkeys([*(() if rule.speaker else rule.phases), *feeds], rule.id)
        return needed

    @cached_property
    def speakers_needed(self) -> dict[Speaker, str]:
        """The speakers whose messages a host must report, each with the id of an active rule that needs them."""
        active = (rule for rule in self.rules.values() if rule.status != "shadow")
        return {speaker: rule.id for rule in active for speaker in speakers_needed(rule)}

    def filters_input(self, tool: str) -> bool:
        return (self._plans.get(tool) or self._plan(tool))[2] is not None

    def _may_pause(self, tool: str, *phases: Phase) -> bool:
        """Whether some step of the tool could wait for a person: at these checkpoints, or else at either."""
        rules = [rule for phase in phases or PHASES for rule in self.rules_for(tool, phase) if rule.status != "shadow"]
        return any(
            rule.severity == "approvalRequired" or (rule.judged and rule.severity != "warning") for rule in rules
        )

    def shared_slots(self, tool: str, input: Any, context: Any) -> list[Slot]:
        """The tallies, shared with other jobs, that the call's checkpoints may read or add to."""
        if not (totals := self.shared_totals(tool)):
            return []
        step = Step(tool, "before", admit(input), None, admit(context), None, input, None, context)
        try:
            return [slot for total in totals for slot in slots_of(total, step)]
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None

    def _shared_totals_of(self, tool: str) -> list[Total]:
        read = [
            node for phase in PHASES for rule in self.rules_for(tool, phase) for node in shared_totals(rule.condition)
        ]
        totals = (*read, *self.keeper.of_tool(tool).totals)
        return list({node.summed: node for node in totals if node.across != "job"}.values())

    def _uses_facts(self, tool: str) -> bool:
        """Whether the tool's checkpoints write facts, or depend on facts or the time."""
        rules = [rule for phase in PHASES for rule in self.rules_for(tool, phase)]
        reads = any(rule.with_conversation or not is_timeless(rule.condition) for rule in rules)
        return reads or any(self.keeper.of_tool(tool))

    def _plan(self, tool: str) -> _ToolPlans:
        if tool not in SPEAKER_OF:
            check_name(tool, "A tool's name")
        named = [group for name in aliases(tool) for group in self._by_name.get(name, ())]
        found = {rule.id: rule for group in (*named, *self._by_globs) if covers(group[0], tool) for rule in group}
        before, after = (tuple(sorted(key for key, rule in found.items() if phase in rule.phases)) for phase in PHASES)
        filters = tuple(key for key in before if found[key].edits)
        plans = (self._shared_plan(before), self._shared_plan(after), self._shared_plan(filters) if filters else None)
        if len(self._plans) >= _MOST_TOOLS:
            self._plans.clear()
        self._plans[tool] = plans
        return plans


def decision_for(step: Step, controls: Controls, judged: Sequence[RuleResult] | None = None) -> Decision:
    """The decision on a checked step.

    `judged` holds the verdicts on its judged rules, which are otherwise listed as skipped.
    """
    results = step.results
    if not results and not step.due:
        return Decision("continue", [], step.filtered_input, step.filtered_output)
    if step.due:
        judged = [result_of(rule, "skipped") for rule in step.due] if judged is None else judged
        results = sorted([*results, *judged], key=lambda result: result.rule)
    return decide(results, controls, step.filtered_input, step.filtered_output)
