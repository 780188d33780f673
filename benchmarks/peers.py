"""The same guardrails in each peer.

A peer is a function from the rules of one tool and phase to a check, prepared once. A check takes
{"input", "output"} and gives the ids that fire. A peer is not called where a tool has no rules for a phase.
"""

import json
import operator
import re
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

SIGNS = {"equals": "==", "doesNotEqual": "!=", "greaterThan": ">", "greaterThanOrEqual": ">="}
CASE_SENSITIVE = ("CEL", "Cedar", "Edictum")  # their `contains` heeds letter case


class Test(NamedTuple):
    keys: tuple[str, ...]  # from `input` or `output`; empty for all fields
    operator: str
    value: str | int

    @property
    def path(self):
        return ".".join(self.keys)


def grouped(guardrails):
    """By tool and phase, each rule's tests by its id."""
    groups = defaultdict(dict)
    for guardrail in guardrails:
        tests = [
            Test((field["source"], *field["path"].split(".")) if field else (), rule["operator"], rule["value"])
            for rule in guardrail["rules"]
            for field in rule["fieldSelector"].get("fields", [None])
        ]
        sides = {test.keys[:1] for test in tests}
        for phase in ["before", "after"] if () in sides else ["after"] if ("output",) in sides else ["before"]:
            groups[guardrail["selector"]["matchNames"][0], phase][guardrail["id"]] = tests
    return groups


def predicate(test, fold=str.lower):
    wanted = test.value
    if test.operator == "matchesRegex":
        return re.compile(wanted).search
    compare = {
        "contains": lambda text, needle: fold(needle) in fold(text),
        "startsWith": str.startswith,
        "endsWith": str.endswith,
        "doesNotStartWith": lambda text, prefix: not text.startswith(prefix),
        "equals": operator.eq,
        "doesNotEqual": operator.ne,
        "greaterThan": operator.gt,
        "greaterThanOrEqual": operator.ge,
    }[test.operator]
    return lambda value: compare(value, wanted)


def case_sensitive(rules, phase):
    """Plain Python, to say what a peer whose `contains` heeds letter case must fire."""
    prepared = {name: [(test.keys, predicate(test, str)) for test in tests] for name, tests in rules.items()}

    def holds(node, keys, check):
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return node is not None and check(node)

    return lambda step: [name for name, tests in prepared.items() if all(holds(step, *test) for test in tests)]


def in_cel(test, subject):
    value = json.dumps(test.value)
    if test.operator in SIGNS:
        return f"{subject} {SIGNS[test.operator]} {value}"
    method = {"matchesRegex": "matches", "doesNotStartWith": "startsWith"}.get(test.operator, test.operator)
    return f"{'!' * (test.operator == 'doesNotStartWith')}{subject}.{method}({value})"


def google_cel(rules, phase):
    """Compiled lists of 200 rules, on one activation. A typed variable for each field is a tenth quicker than maps."""
    from cel_expr_python import cel

    kinds = {test.keys: type(test.value) for tests in rules.values() for test in tests}
    names = {keys: f"field{number}" for number, keys in enumerate(kinds)}
    env = cel.NewEnv(variables={names[keys]: cel.Type.STRING if kinds[keys] is str else cel.Type.INT for keys in kinds})
    conditions = [" && ".join(in_cel(test, names[test.keys]) for test in tests) for tests in rules.values()]
    lists = [env.compile(f"[{', '.join(conditions[at : at + 200])}]").eval for at in range(0, len(conditions), 200)]
    activate, fields, ids = env.Activation, list(names.items()), list(rules)

    def check(step):
        if phase == "after" and type(step["output"]) is not dict:
            return []
        data, truths = {}, []
        for keys, name in fields:
            value = step
            for key in keys:
                value = value[key]
            data[name] = value
        activation = activate(data)
        for evaluate in lists:
            truths += evaluate(activation).plain_value()
        return list(compress(ids, truths))

    return check


def as_expr_rules(groups):
    """The same guardrails as Rules with `expr`. An output may be an error's text, so `has` guards its fields."""

    def condition(test):
        guards = [f"has({'.'.join(test.keys[:end])})" for end in range(2, len(test.keys) + 1)]
        if test.operator == "contains":
            compared = in_cel(test._replace(value=test.value.lower()), f"{test.path}.lowerAscii()")
        else:
            compared = in_cel(test, test.path)
        return " && ".join([*guards * (test.keys[0] == "output"), compared])

    return [
        {"kind": "Rule", "id": name, "name": name, "tools": [tool], "severity": "warning"}
        | {"check": {"type": "match", "expr": " && ".join(map(condition, tests))}}
        for (tool, _), rules in groups.items()
        for name, tests in rules.items()
    ]


def cedar(rules, phase):
    import cedarpy

    def condition(test):
        if test.operator in SIGNS:
            return f"context.{test.path} {SIGNS[test.operator]} {json.dumps(test.value)}"
        shape = {"contains": "*{}*", "endsWith": "*{}"}.get(test.operator, "{}*")
        like = f'context.{test.path} like "{shape.format(test.value.removeprefix("^").replace(".*", "*"))}"'
        return f"!({like})" if test.operator == "doesNotStartWith" else like

    text = "\n".join(
        f"permit (principal, action, resource) when {{ {' && '.join(map(condition, tests))} }};"
        for tests in rules.values()
    )
    policies, entities = cedarpy.PolicySet.from_str(text), cedarpy.Entities.from_json_str("[]")
    names = {f"policy{number}": name for number, name in enumerate(rules)}
    request = {"principal": 'Agent::"a"', "action": 'Action::"call"', "resource": 'Tool::"t"'}

    def check(step):
        if phase == "after" and not isinstance(step["output"], dict):
            return []  # every policy would fail with a type error, which is slow
        return [
            names[each]
            for each in cedarpy.is_authorized({**request, "context": step}, policies, entities).diagnostics.reasons
        ]

    return check


def edictum(rules, phase):
    from edictum import Edictum

    names = {"doesNotEqual": "not_equals", "greaterThan": "gt", "greaterThanOrEqual": "gte", "matchesRegex": "matches"}
    names |= {"startsWith": "starts_with", "endsWith": "ends_with", "doesNotStartWith": "starts_with"}

    def condition(test):
        leaf = {f"args.{test.path}": {names.get(test.operator, test.operator): test.value}}
        return (
            {"all": [{f"args.{test.path}": {"exists": True}}, {"not": leaf}]}
            if test.operator == "doesNotStartWith"
            else leaf
        )

    # Its postconditions see the output only as text, so both sides go in as arguments.
    listed = [
        {
            "id": name,
            "type": "pre",
            "tool": "t",
            "when": {"all": list(map(condition, tests))},
            "then": {"action": "block", "message": "m"},
        }
        for name, tests in rules.items()
    ]
    ruleset = {
        "apiVersion": "edictum/v1",
        "kind": "Ruleset",
        "metadata": {"name": "bench"},
        "defaults": {"mode": "enforce"},
    }
    guard = Edictum.from_yaml_string(json.dumps({**ruleset, "rules": listed}))
    return lambda step: [each.rule_id for each in guard.evaluate("t", step).rules if not each.passed]


def zen(rules, phase):
    from zen import compile_expression

    def condition(test):
        value = json.dumps(test.value)
        if test.operator in SIGNS:
            return f"{test.path} {SIGNS[test.operator]} {value}"
        if test.operator == "contains":
            return f"contains(lower({test.path}), {value.lower()})"
        function = {"matchesRegex": "matches", "doesNotStartWith": "not startsWith"}.get(test.operator, test.operator)
        return f"({function}({test.path}, {value}))"

    # One compiled expression, which skips the cost of a decision graph.
    expression = compile_expression(f"[{', '.join(' and '.join(map(condition, tests)) for tests in rules.values())}]")

    def check(step):
        if phase == "after" and not isinstance(step["output"], dict):
            return []
        return [name for name, fired in zip(rules, expression.evaluate(step), strict=True) if fired]

    return check


def uipath(rules, phase):
    from uipath.core.guardrails import DeterministicGuardrail, DeterministicGuardrailsService

    def rule(test):
        selector = {"$selectorType": "specific", "fields": [{"path": ".".join(test.keys[1:]), "source": test.keys[0]}]}
        kind = "word" if isinstance(test.value, str) else "number"
        return {"$ruleType": kind, "fieldSelector": selector, "detects_violation": predicate(test)}

    guardrails = [
        DeterministicGuardrail.model_validate(
            {"$guardrailType": "custom", "id": name, "name": name, "rules": list(map(rule, tests))}
        )
        for name, tests in rules.items()
    ]
    evaluate = DeterministicGuardrailsService._evaluate_deterministic_guardrail  # without its tracing

    def check(step):
        if not isinstance(output := step.get("output", {}), dict):
            return []
        return [each.id for each in guardrails if evaluate(step["input"], output, each).result != "passed"]

    return check


IN_PROCESS = {"CEL": google_cel, "Cedar": cedar, "Edictum": edictum, "ZEN": zen, "UiPath": uipath}
