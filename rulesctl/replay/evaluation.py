"""Recorded calls put through the rules. No tool runs and nothing is recorded."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any, NamedTuple

from rulesctl.engine.checker import Checker, decision_for, rules_in_force
from rulesctl.engine.memory.facts import KeptFacts
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.engine.trace import lacks_time
from rulesctl.judges import judge
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import parse_path, show_path
from rulesctl.language.reads import fields_of
from rulesctl.model.calls import Call
from rulesctl.model.decisions import OUTCOMES, Decision
from rulesctl.model.errors import PayloadError
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Rule


class Evaluated(NamedTuple):
    call: Call
    checker: Checker
    checkpoints: list[tuple[Step, Decision]]  # before and, if the call has an output, after


class Evaluator:
    """Feed it calls in order: those of one run are each other's earlier steps."""

    def __init__(
        self, rulebook: Rulebook, mission: str | None, job: str | None, *, drafts: bool = False, live: bool = False
    ) -> None:
        self._rulebook, self._live = rulebook, live
        self._given = (mission, job) if rulebook.scope(mission, job) else None
        self._checker = cache(lambda names: Checker(rules_in_force(rulebook, rulebook.scope(*names), drafts=drafts)))
        self._facts: dict[str, KeptFacts] = {}

    def evaluate(self, call: Call) -> Evaluated:
        checker = self._checker(self._given or (call.mission, call.job))
        facts = (
            self._facts.setdefault(call.run, KeptFacts())
            if call.run is not None and not checker.keeper.is_idle
            else None
        )
        try:
            steps = checker.check_recorded(call, facts)
        except PayloadError as error:
            raise PayloadError(f"Line {call.line}: {error}") from None
        return Evaluated(call, checker, [(step, self._decide(step)) for step in steps if step])

    def _decide(self, step: Step) -> Decision:
        controls = self._rulebook.policy.defaults
        decision = decision_for(step, controls)
        if self._live and step.due and not decision.refuses:
            verdicts = judge(self._rulebook.controller, step.due, step.tool, step.shown(), step.conversation)
            return decision_for(step, controls, verdicts)
        return decision


def as_record(evaluated: Evaluated) -> dict[str, Any]:
    """One line of `rulesctl eval --format json`."""
    call = evaluated.call
    named: dict[str, Any] = {"tool": None, "speaker": call.speaker} if call.speaker else {"tool": call.tool}
    record = {**named, "before": None, "after": None}
    for step, decision in evaluated.checkpoints:
        side = "input" if step.phase == "before" else "output"
        record[step.phase] = {
            "outcome": decision.outcome,
            "fired": decision.fired,
            side: getattr(decision, side),
            "skipped": [result.rule for result in decision.results if result.verdict == "skipped"],
            "reason": decision.reason if decision.results else "",
        }
    return record


class Summary:
    """Counts by rule and outcome, and the signs of a dead rule."""

    def __init__(self) -> None:
        self.calls = 0
        self.outcomes: dict[str, Counter[str]] = {"before": Counter(), "after": Counter()}
        self.fired: dict[str, Counter[str]] = defaultdict(Counter)  # by rule, then by the checkpoint's outcome
        self.unjudged: dict[str, Counter[str]] = defaultdict(Counter)  # by verdict, then by rule
        self.idle: Counter[str] = Counter()  # by filter, how often it fired and changed nothing
        self.timeless: Counter[str] = Counter()  # by rule, how often it fired because the call had no time
        self.rules: dict[str, Rule] = {}
        self._checkers: set[Checker] = set()
        self._sought: dict[tuple[Checker, str, str], dict[str, list[str]]] = {}  # fields not yet seen, and their rules
        self._reached: set[str] = set()
        self._found: set[tuple[str, str]] = set()

    def add(self, evaluated: Evaluated) -> None:
        self.calls += 1
        if evaluated.checker not in self._checkers:
            self._checkers.add(evaluated.checker)
            self.rules |= evaluated.checker.rules
        for step, decision in evaluated.checkpoints:
            self.outcomes[step.phase][decision.outcome] += 1
            for name in decision.fired:
                self.fired[name][decision.outcome] += 1
            for result in decision.results:
                if result.verdict in ("skipped", "uncertain", "failed"):
                    self.unjudged[result.verdict][result.rule] += 1
                elif result.verdict == "pass" and result.fired:
                    self.idle[result.rule] += 1
                elif lacks_time(result):
                    self.timeless[result.rule] += 1
            self._look_for_fields(evaluated.checker, step)

    def _look_for_fields(self, checker: Checker, step: Step) -> None:
        sought = self._sought.get((checker, step.tool, step.phase))
        if sought is None:
            sought = self._sought[checker, step.tool, step.phase] = defaultdict(list)
            for rule in checker.rules_for(step.tool, step.phase):
                self._reached.add(rule.id)
                for field in _named_fields(rule):
                    sought[field].append(rule.id)
        for field in [field for field in sought if any(node is not ABSENT for node in select(parse_path(field), step))]:
            self._found.update((name, field) for name in sought.pop(field))

    def never_found(self) -> dict[str, list[str]]:
        """By rule, the fields that none of its calls had."""
        missing = {
            name: [show_path(field) for field in _named_fields(self.rules[name]) if (name, field) not in self._found]
            for name in sorted(self._reached)
        }
        return {name: fields for name, fields in missing.items() if fields}

    def never_reached(self) -> list[str]:
        """The rules whose tool and phase no call had."""
        return sorted(self.rules.keys() - self._reached)


def outcome_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES if counts[outcome]) or "none"


def _named_fields(rule: Rule) -> list[str]:
    return list(dict.fromkeys([*fields_of(rule.condition), *(edit.field for edit in rule.edits)]))
