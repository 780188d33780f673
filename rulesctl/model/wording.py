"""Rules, Values and Memories in plain words, for reviewers, approvers and auditors."""

import json
from collections.abc import Sequence

from rulesctl.language.expressions import AllOf, Always, Expression
from rulesctl.language.paths import show_path
from rulesctl.language.wording import describe_condition, describe_lets, describe_value
from rulesctl.model.decisions import result_of
from rulesctl.model.definitions import Definition, Value
from rulesctl.model.rules import Edit, Judged, Rating, Rule, YesNo
from rulesctl.model.settings import Controls

_EFFECTS = {"continue": "warns", "pause": "pauses the step", "reject": "rejects the step", "stop": "stops the job"}


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def first_few(names: Sequence[str], most: int) -> str:
    """The first `most` names, and a count of the rest: "a, b and 3 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def describe_question(judged: Judged) -> str:
    asked = f'the controller, asked "{judged.question}",'
    if isinstance(judged, YesNo):
        return (
            f"{asked} says {judged.violation_if} with a probability of {judged.violation_at_or_above:g} or more"
            f" (it passes at {judged.pass_at_or_below:g} or less)"
        )
    confidence = f"(confidence {judged.min_confidence:g} or more)"
    if isinstance(judged, Rating):
        return f"{asked} rates it {'below' if judged.passes == 'atOrAbove' else 'above'} {judged.cutoff} {confidence}"
    names = " or ".join(category.name for category in judged.categories if category.outcome == "violation")
    return f"{asked} chooses {names} {confidence}"


def describe_edit(edit: Edit) -> str:
    if edit.pattern is None:
        return f"removes {show_path(edit.field)}"
    what = f"group {edit.group} of /{edit.pattern}/" if edit.group else f"/{edit.pattern}/"
    terms = [
        f"under keys that match /{edit.key}/" if edit.key else "",
        "across a list's lines" if edit.lines else "",
        f"if it passes the {edit.checksum} checksum" if edit.checksum else "",
    ]
    return " ".join([f'replaces {what} with "{edit.replacement}" in {show_path(edit.field)}', *filter(None, terms)])


def describe_effect(rule: Rule, controls: Controls | None = None) -> str:
    """What a violation leads to under the controls. Without them, a rule that leaves it to the policy "blocks"."""
    if rule.severity is None:
        return " and ".join(map(describe_edit, rule.edits))
    if controls is None and rule.severity == "mustPass" and not rule.rejects:
        return "blocks"
    outcome = result_of(rule, "violation").would_call_for(controls or Controls())
    if (rule.severity, outcome) == ("approvalRequired", "pause"):
        return f"needs approval {rule.approval.words}".strip()
    return _EFFECTS[outcome]


def describe_tools(rule: Rule) -> str:
    if rule.speaker:
        return f"each message of the {rule.speaker}"
    named = rule.tool or ", ".join(rule.tools) or "every step"
    return f"{named} except {', '.join(rule.except_tools)}" if rule.except_tools else named


def describe_rule(rule: Rule, controls: Controls | None = None) -> str:
    """The rule in one sentence: "Before send_certificate: needs approval when input.amount is above 100"."""
    causes = [] if isinstance(rule.condition, Always) else [describe_condition(rule.condition)]
    if rule.judged:
        causes.append(describe_question(rule.judged) + ", seeing the latest messages too" * rule.with_conversation)
    when = f" when {', and '.join(causes)}" if causes else ""
    where = f"{' and '.join(rule.phases).capitalize()} {describe_tools(rule)}"
    return f"{where}: {describe_effect(rule, controls)}{when}{_lets(rule.condition)}"


def describe_definition(definition: Definition) -> str:
    """A Value or Memory in one sentence: "After get_trip: keeps the latest output by input.trip_id"."""
    if isinstance(definition, Value):
        return f"Holds {json.dumps(json.loads(definition.json), ensure_ascii=False)}"
    steps = f"each message of the {definition.speaker}" if definition.speaker else ", ".join(definition.tools)
    words = f"After {steps}: keeps the {definition.keep} {describe_value(definition.value)}"
    for lead, part in (("by", definition.key), ("for each item of", definition.each), ("if", definition.only_if)):
        words += f" {lead} {describe_value(part)}" if part and not isinstance(part, Always) else ""
    return words + _lets(AllOf(tuple(definition.expressions)))


def _lets(expression: Expression) -> str:
    return f"; here {', and '.join(lets)}" if (lets := describe_lets(expression)) else ""
