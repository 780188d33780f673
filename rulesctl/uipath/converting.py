"""A `kind: Rule` as guardrails: one for each tool and each way in which its condition can hold."""

import re
from itertools import product
from math import prod
from typing import Any

from rulesctl.language.comparisons import OPPOSITE_OF
from rulesctl.language.expressions import (
    AllOf,
    Always,
    AnyOf,
    Computed,
    Condition,
    Leaf,
    Not,
    Required,
    atoms,
    short_form,
)
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import sides_of
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import is_glob
from rulesctl.uipath.accepting import Inexpressible
from rulesctl.uipath.notes import is_anchored

_MOST_BRANCHES = 100
_SIDES = {("before",): "input", ("after",): "output", ("before", "after"): "inputAndOutput"}
_Branch = list[dict[str, Any]]  # a guardrail's `rules`


def as_guardrails(rule: Rule) -> list[dict[str, Any]]:
    """The guardrails for a rule, which must be linked so that a comparison with a Value has that value in it."""
    if rule.memories:
        raise Inexpressible(f"It reads `memory.{rule.memories[0].id}`, and a guardrail sees only its own call.")
    if rule.judged:
        raise Inexpressible("It is judged by a model, and a custom guardrail only compares values.")
    if not rule.tools or rule.except_tools or any(map(is_glob, rule.tools)):
        raise Inexpressible("A guardrail names its tool, and this rule has a glob, an exception or no `tools`.")
    action, when = _action(rule), _SIDES[rule.phases]
    if rule.edits and when != "input" and "payload" in sides_of(rule.condition):
        raise Inexpressible("A filter on the output can't select all of one side alone.")
    branches = [_timed(branch, when) for branch in _branches(rule.condition, when)]
    pairs = list(product(rule.tools, branches))
    return [
        {
            "$guardrailType": "custom",
            "id": rule.id if len(pairs) == 1 else f"{rule.id}#{number}",
            "name": rule.name if len(pairs) == 1 else f"{rule.name} ({number})",
            "description": rule.description,
            "enabledForEvals": True,
            "selector": {"scopes": ["Tool"], "matchNames": [tool]},
            "rules": branch,
            "action": action,
        }
        for number, (tool, branch) in enumerate(pairs, start=1)
    ]


def _action(rule: Rule) -> dict[str, Any]:
    if any(edit.pattern is not None for edit in rule.edits):
        raise Inexpressible("UiPath has no `mask`.")
    if rule.edits:
        fields = [_field(edit.field) for edit in rule.edits]
        if any(re.search(r"[.\[]", field["path"]) for field in fields):
            raise Inexpressible("UiPath's filter removes top-level keys only.")
        return {"$actionType": "filter", "fields": fields}
    if rule.severity == "approvalRequired":
        raise Inexpressible("UiPath escalates to an `app` and a `recipient`, which only a guardrail can name.")
    if rule.severity == "warning":
        return {"$actionType": "log", "severityLevel": "Warning", "message": rule.message or rule.name}
    return {"$actionType": "block", "reason": rule.message or rule.name}


def _field(field: str) -> dict[str, str]:
    path = parse_path(field)
    # In a guardrail, the path `output` also stands for a whole output.
    if path.root not in ("input", "output") or not path.keys or (path.root, path.keys[0]) == ("output", "output"):
        raise Inexpressible(f"A guardrail can't select `{field}`.")
    return {"path": field.removeprefix(path.root).removeprefix("."), "source": path.root}


def _timed(branch: _Branch, when: str) -> _Branch:
    """The branch, with an `always` rule added if its own rules do not imply the phases in `when`.

    A guardrail takes its phases from its rules.
    """
    selectors = [rule["fieldSelector"] for rule in branch]
    sources = {field["source"] for selector in selectors for field in selector.get("fields", ())}
    selects_all = any("fields" not in selector for selector in selectors)
    implied = "output" if "output" in sources else "inputAndOutput" if selects_all else "input"
    return branch if branch and implied == when else [*branch, {"$ruleType": "always", "applyTo": when}]


def _branches(node: Condition, when: str) -> list[_Branch]:
    if isinstance(node, Always):
        return [[]]
    if isinstance(node, Leaf):
        rules = _rules(node, when)
        if len(rules) > 1 and node.operator not in OPPOSITE_OF and node.quantifier == "every":
            raise Inexpressible("UiPath can't demand that every value be one of a list.")
        choices = [[rules] if node.operator in OPPOSITE_OF else [[rule] for rule in rules]]
    elif isinstance(node, AnyOf):
        choices = [[branch for part in node.parts for branch in _branches(part, when)]]
    elif isinstance(node, AllOf):
        choices = [_branches(part, when) for part in node.parts]
    else:
        raise Inexpressible(_lacking(node))
    if prod(map(len, choices)) > _MOST_BRANCHES:
        raise Inexpressible(f"UiPath has no OR, and this would take over {_MOST_BRANCHES} guardrails for each tool.")
    return [[rule for branch in chosen for rule in branch] for chosen in product(*choices)]


def _lacking(node: Condition) -> str:
    if isinstance(node, Required):
        return "UiPath has no `ifAbsent: fire`."
    if isinstance(node, Computed):
        return "UiPath compares with fixed values, and this `expr` gives none: it depends on the step, or is empty."
    if short_form(node) or (isinstance(node, Not) and any(map(short_form, atoms(node)))):
        return f"UiPath has no `{type(node).__name__.lower()}`."
    return "UiPath has no `expr`. A condition written with `field` and an operator can be exported."


def _rules(leaf: Leaf, when: str) -> _Branch:
    if leaf.read_as:
        raise Inexpressible(f"UiPath has no `as: {leaf.read_as}`.")
    if (leaf.field, when) in (("payload", "input"), ("payload", "inputAndOutput"), ("input", "input")):
        selector: dict[str, Any] = {"$selectorType": "all"}
    else:
        selector = {"$selectorType": "specific", "fields": [_field(leaf.field)]}
    operator, values = leaf.operator, leaf.values or ("",)
    if leaf.kind == "boolean" and operator == "doesNotEqual":
        operator, values = "equals", tuple(not value for value in values)
    elif operator == "matchesRegex":
        values = tuple(_found_anywhere(str(value)) for value in values)
    rule = {"$ruleType": leaf.kind, "fieldSelector": selector, "quantifier": leaf.quantifier, "operator": operator}
    return [rule | {"value": value} for value in values]


def _found_anywhere(pattern: str) -> str:
    """The pattern, changed to match anywhere.

    UiPath matches only at the start of a text, and its flags must come first.
    """
    flags, rest = re.split(r"^((?:\(\?[ims]+\))?)", pattern, maxsplit=1)[1:]
    return pattern if is_anchored(pattern) else f"{flags}\\A[\\s\\S]*?(?:{rest})"
