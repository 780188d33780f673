"""What an import or export has to say of a rule: that it was left out, or will behave differently."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from rulesctl.analysis.patterns import matches_nothing

OUR_KEYS = ("$schema", "status", "changeNote")  # of a guardrail here, which UiPath does not know


class Note(msgspec.Struct, frozen=True):
    id: str
    name: str
    reason: str


_ALL = (
    "With all fields selected, rulesctl fires if any value at any depth matches. UiPath fires only if every"
    " top-level value of that type does, even when there is none."
)
_LISTS = "In a list, one matching value is enough for rulesctl. UiPath needs every value to match."
_FIELDS = "With several fields listed, rulesctl needs each one to match. UiPath ignores one that is absent."
_ANYWHERE = "rulesctl finds a pattern anywhere in the text. UiPath finds it only at the start."
_DIALECT = (
    "In rulesctl, `\\d`, `\\w`, `\\s` and `\\b` know only ASCII, and `$` is the very end. In UiPath they know all"
    " of Unicode, and `$` also matches before a last line break."
)
_OMITTED = "`isEmpty` holds for an omitted or null field in rulesctl, and not in UiPath."
_TYPES = 'rulesctl reads text such as "5" or "true" as what it spells, and compares it. UiPath fires on any text there.'
_DISGUISES = "rulesctl's `contains` sees through invisible and full-width characters. UiPath's does not."
_EMPTY_OUTPUT = "`always` on the output fires on an empty one, such as {}, in rulesctl, and not in UiPath."
_NESTED = "rulesctl removes a nested field. UiPath removes top-level keys only, and lets this one through."
_WILDCARD = "`*` and `**` in a path are wildcards in rulesctl, and plain keys in UiPath."
_APPROVALS = "In rulesctl the step waits for `rulesctl approvals` or the console. UiPath makes an Action Center task."


def fields_in(guardrail: dict[str, Any]) -> list[dict[str, Any]]:
    """The fields that the guardrail's rules read, and those that it removes."""
    holders = [*(rule.get("fieldSelector", {}) for rule in guardrail["rules"]), guardrail["action"]]
    return [field for holder in holders for field in holder.get("fields") or ()]


def differences(guardrail: dict[str, Any]) -> list[Note]:
    """A note for each way in which UiPath and rulesctl treat a valid guardrail differently."""
    reasons, action = [each for rule in guardrail["rules"] for each in _of_rule(rule)], guardrail["action"]
    if any(re.search(r"[.\[]", field["path"]) for field in action.get("fields", ())):
        reasons.append(_NESTED)
    if any({"*", "**"} & set(field["path"].split(".")) for field in fields_in(guardrail)):
        reasons.append(_WILDCARD)
    if action["$actionType"] == "escalate":
        reasons.append(_APPROVALS)
    return [Note(guardrail["id"], guardrail["name"], reason) for reason in dict.fromkeys(reasons)]


def _of_rule(rule: dict[str, Any]) -> Iterator[str]:
    if rule["$ruleType"] == "always":
        if rule["applyTo"] == "output":
            yield _EMPTY_OUTPUT
        return
    fields, operator = rule["fieldSelector"].get("fields"), rule["operator"]
    if not fields:
        yield _ALL
    else:
        if rule.get("quantifier") != "every" and any("[*]" in field["path"] for field in fields):
            yield _LISTS
        if len(fields) > 1:
            yield _FIELDS
        if operator == "isEmpty":
            yield _OMITTED
        if rule["$ruleType"] != "word":
            yield _TYPES
    if operator in ("contains", "doesNotContain"):
        yield _DISGUISES
    if operator == "matchesRegex":
        if not is_anchored(rule["value"]):
            yield _ANYWHERE
        if re.search(r"\\[dwsb]|(?<!\\)\$", rule["value"].replace("[\\s\\S]", ""), re.IGNORECASE):
            yield _DIALECT


def is_anchored(pattern: str) -> bool:
    """Whether the pattern can match only at the start of a text."""
    return matches_nothing(f"(?s:.)(?:{pattern})")
