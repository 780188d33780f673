"""What `rulesctl eval` says of replayed calls."""

from collections import Counter, defaultdict
from typing import Any

from rulesctl.engine.checker import Checker
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.engine.trace import lacks_time
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import parse_path, show_path
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.rules import SIDE_OF, Rule
from rulesctl.replay.evaluation import Evaluated


def as_record(evaluated: Evaluated) -> dict[str, Any]:
    """One line of `rulesctl eval --format json`."""
    call = evaluated.call
    named: dict[str, Any] = {"tool": None, "speaker": call.speaker} if call.speaker else {"tool": call.tool}
    record = {**named, "run": call.run, "line": call.line, "before": None, "after": None}
    for step, decision in evaluated.checkpoints:
        side = SIDE_OF[step.phase]
        record[step.phase] = {
            "outcome": decision.outcome,
            "fired": decision.fired,
            side: getattr(decision, side),
            "skipped": [result.rule for result in decision.results if result.verdict == "skipped"],
            "reason": decision.reason if decision.results or decision.note else "",
        } | ({"unjudged": evaluated.unjudged[step.phase]} if step.phase in evaluated.unjudged else {})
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
            if unjudged := evaluated.unjudged.get(step.phase):
                self.unjudged["lacking"].update(unjudged)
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
                for field in rule.named_fields():
                    sought[field].append(rule.id)
        for field in [field for field in sought if any(node is not ABSENT for node in select(parse_path(field), step))]:
            self._found.update((name, field) for name in sought.pop(field))

    def never_found(self) -> dict[str, list[str]]:
        """By rule, the fields that none of its calls had."""
        missing = {
            name: [show_path(field) for field in self.rules[name].named_fields() if (name, field) not in self._found]
            for name in sorted(self._reached)
        }
        return {name: fields for name, fields in missing.items() if fields}

    def never_reached(self) -> list[str]:
        """The rules whose tool and phase no call had."""
        return sorted(self.rules.keys() - self._reached)


def outcome_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES if counts[outcome]) or "none"
