"""Rules in plain words, for reviewers, approvers and auditors."""

import json
from collections.abc import Iterable
from difflib import get_close_matches

from rulesctl.language.expressions import (
    OPPOSITE_OF,
    AllOf,
    Always,
    AnyOf,
    Condition,
    Count,
    Earlier,
    Leaf,
    Not,
    Operator,
    Scalar,
    Total,
)
from rulesctl.language.paths import parse_path, show_path
from rulesctl.model.rules import Edit, Judged, Rating, Rule, YesNo

OPERATOR_WORDS: dict[Operator, str] = {
    "contains": "contains",
    "equals": "is",
    "startsWith": "starts with",
    "endsWith": "ends with",
    "matchesRegex": "matches",
    "doesNotContain": "does not contain",
    "doesNotEqual": "is not",
    "doesNotStartWith": "does not start with",
    "doesNotEndWith": "does not end with",
    "isEmpty": "is empty",
    "isNotEmpty": "is not empty",
    "greaterThan": "is above",
    "greaterThanOrEqual": "is at least",
    "lessThan": "is below",
    "lessThanOrEqual": "is at most",
}
_READ_AS = {"email": "an address in", "host": "the host of", "path": "the resolved path"}


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=0.7)
    return folded[close[0]] if close else None


def did_you_mean(close: str | None) -> str:
    """Ends a sentence about a name that is not known, with the nearest one if there is any."""
    return f"; did you mean `{close}`?" if close else "."


def comparison(operator: Operator, values: tuple[Scalar, ...]) -> str:
    shown = [json.dumps(value, ensure_ascii=False) for value in values]
    if len(shown) > 1:
        return f"{OPERATOR_WORDS[operator]} {'any' if operator in OPPOSITE_OF else 'one'} of {', '.join(shown)}"
    return " ".join([OPERATOR_WORDS[operator], *shown])


def describe_condition(condition: Condition) -> str:
    match condition:
        case Always():
            return "always"
        case Leaf():
            return f"{_subject(condition)} {comparison(condition.operator, condition.values)}"
        case Count(field, operator, values, where, quantifier):
            every = "every " if quantifier == "every" else ""
            only = f" where {_nested(where)}" if where else ""
            return f"the number of elements in {every}{show_path(field)}{only} {comparison(operator, values)}"
        case Earlier(tools, same, where, latest):
            call = f"{'the latest' if latest else 'an earlier'} call of {' or '.join(tools)}{_same(same)}"
            return f"in {call}, {_nested(where)}" if where else f"there was {call}"
        case Total(tools, operator, values, of, same):
            what = f"total of {of} over" if of else "number of"
            return f"the {what} this job's calls of {' or '.join(tools)}{_same(same)} {comparison(operator, values)}"
        case AllOf(parts):
            return " and ".join(map(_nested, parts))
        case AnyOf(parts):
            return " or ".join(map(_nested, parts))
        case Not(Earlier(tools, same, None)):
            return f"there was no earlier call of {' or '.join(tools)}{_same(same)}"
        case Not(part):
            return f"not ({describe_condition(part)})"


def _nested(condition: Condition) -> str:
    text = describe_condition(condition)
    return f"({text})" if isinstance(condition, AllOf | AnyOf) else text


def _same(fields: tuple[str, ...]) -> str:
    return " with the same " + " and ".join(field.removeprefix("input.") for field in fields) if fields else ""


def _subject(leaf: Leaf) -> str:
    subject = show_path(leaf.field)
    if parse_path(leaf.field).deep:
        subject = f"{leaf.quantifier} {'text' if leaf.kind == 'word' else leaf.kind} in {subject}"
    elif leaf.quantifier == "every":
        subject = f"every value of {subject}"
    return f"{_READ_AS[leaf.read_as]} {subject}" if leaf.read_as else subject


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
    return f'replaces /{edit.pattern}/ with "{edit.replacement}" in {show_path(edit.field)}'


def describe_effect(rule: Rule) -> str:
    if rule.severity is None:
        return " and ".join(map(describe_edit, rule.edits))
    if rule.severity == "mustPass":
        return "rejects the step" if rule.rejects else "blocks"
    return "warns" if rule.severity == "warning" else "needs approval"


def describe_tools(rule: Rule) -> str:
    named = rule.tool or ", ".join(rule.tools) or "every step"
    return f"{named} except {', '.join(rule.except_tools)}" if rule.except_tools else named


def describe_rule(rule: Rule) -> str:
    """For example: "Before send_certificate: needs approval when input.amount is above 100"."""
    causes = [] if isinstance(rule.condition, Always) else [describe_condition(rule.condition)]
    if rule.judged:
        causes.append(describe_question(rule.judged))
    when = f" when {', and '.join(causes)}" if causes else ""
    return f"{' and '.join(rule.phases).capitalize()} {describe_tools(rule)}: {describe_effect(rule)}{when}"
