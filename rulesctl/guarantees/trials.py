"""Putting a call that may break a guarantee through the engine, as a job would."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property

from msgspec.structs import replace

from rulesctl.engine.checker import Checker, decision_for
from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.engine.step import Step
from rulesctl.engine.trace import why_unknown
from rulesctl.guarantees.proofs import Breach
from rulesctl.language.expressions import Name, walk
from rulesctl.language.markers import ABSENT
from rulesctl.language.reads import reads_past
from rulesctl.model.calls import Call
from rulesctl.model.decisions import OUTCOMES, Outcome, result_of
from rulesctl.model.errors import PayloadError
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import Controls
from rulesctl.model.tool_names import covers

_NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)  # a job always has a time, so a call that is given none gets this
_MOST_UNCOUNTED = 5


def reaches(outcome: Outcome, least: Outcome) -> bool:
    return OUTCOMES.index(outcome) >= OUTCOMES.index(least)


def holds_up(rule: Rule, least: Outcome, controls: Sequence[Controls]) -> bool:
    """Whether a call on which the rule fires gets at least that outcome before it runs, whatever the controls."""
    if rule.judged or rule.edits or "before" not in rule.phases:
        return False
    return all(reaches(result_of(rule, "violation").would_call_for(each), least) for each in controls)


class JobClass:
    """A class of jobs that have the same rules: those of one scope, with or without `evals`."""

    def __init__(self, rules: Sequence[Rule], scope: Scope, evals: bool, controls: Sequence[Controls]) -> None:
        """`rules` are all of the rulebook's, linked."""
        self.scope, self.evals, self.controls, self._all = scope, evals, controls, rules
        self.rules = [rule for rule in rules if rule.status == "active" and rule.is_in_force(scope, evals=evals)]

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.rules)

    def uncounted(self, breach: Breach) -> Iterator[tuple[str, str]]:
        """The rules that an author may have relied on for this call, each with why it does not count."""
        call, found = breach.call, 0
        for rule in self._all:
            if found < _MOST_UNCOUNTED and (why := self._why_uncounted(rule)) and covers(rule, call.tool):
                alone = Checker([replace(rule, phases=("before",), judged=None, status="active")])
                if any(not each.detail for each in alone.check_after(breach.earlier, call)[0].results):
                    found += 1
                    yield rule.id, why

    def _why_uncounted(self, rule: Rule) -> str:
        reasons = {
            f"its status is {rule.status}": rule.status != "active",
            "the controller judges it": rule.judged is not None,
            "it only warns": rule.severity == "warning",
            "it is checked only after the call": "before" not in rule.phases,
            "it is left out of evals": self.evals and not rule.for_evals,
        }
        return "" if rule.edits or not rule.applies_in(self.scope) else next(filter(reasons.get, reasons), "")


class BreachSearch:
    """Tries calls against one guarantee in one class of jobs. `claim` is the guarantee as a linked rule."""

    def __init__(self, claim: Rule, least: Outcome, jobs: JobClass) -> None:
        self._claim, self._least, self._jobs = claim, least, jobs
        self._test = compile_condition(claim.condition)
        self.held_by: dict[str, None] = {}  # the rules that have held up a call that was tried, in order

    @cached_property
    def _checker(self) -> Checker:
        """A checker for the jobs' rules that also remembers what the guarantee's `if` asks about earlier steps."""
        if not reads_past(self._claim.condition):
            return self._jobs.checker
        return Checker([*self._jobs.rules, replace(self._claim, id="", phases=())])

    @cached_property
    def _reads_time(self) -> bool:
        rules = [self._claim, *self._jobs.rules]
        parts = [each for rule in rules for memory in rule.memories for each in memory.expressions]
        return any(Name("now") in walk(each) for each in (*parts, *(rule.condition for rule in rules)))

    def run(self, earlier: Sequence[Call], calls: Sequence[Call]) -> Breach | None:
        """Makes the earlier calls, and then the others until one of them breaks the guarantee."""
        time = calls[0].time or _NOON if self._reads_time else None
        earlier, calls = ([replace(each, time=each.time or time) for each in some] for some in (earlier, calls))
        try:
            breaches = (self._run(list(earlier), calls, controls) for controls in self._jobs.controls)
            return next(filter(None, breaches), None)
        except PayloadError:
            return None

    def _run(self, made: list[Call], calls: Sequence[Call], controls: Controls) -> Breach | None:
        facts = KeptFacts()
        if not all(self._makes(each, facts, controls) for each in made):
            return None
        for call in calls:
            step = self._checker.check(call.tool, call.input, ABSENT, call.context, facts.copy(), now=call.time)
            outcome, as_run = decision_for(step, controls).outcome, step.as_run or step
            if reaches(outcome, self._least):
                self._note(step)
                return None
            if (truth := self._test(as_run, None)) is not False:
                unknown = None if truth else why_unknown(self._claim.condition, as_run)
                filtered = step.filtered_input if step.as_run else ABSENT
                scope, evals = self._jobs.scope, self._jobs.evals
                return Breach(call, tuple(made), scope, evals, controls, outcome, filtered, unknown)
            made.append(finished := replace(call, output={}))
            if not self._makes(finished, facts, controls):
                break
        return None

    def _makes(self, call: Call, facts: KeptFacts, controls: Controls) -> bool:
        """Whether a job can make the call and go on. A person may approve it."""
        before, after = self._checker.check_recorded(call, facts)
        if decision_for(before, controls).refuses:
            self._note(before)
            return False
        return after is None or decision_for(after, controls).outcome != "stop"

    def _note(self, step: Step) -> None:
        self.held_by |= dict.fromkeys(result.rule for result in step.results if result.holds_up)
