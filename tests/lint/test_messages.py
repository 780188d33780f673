"""Each slip gives one finding, at the right place, in the author's words."""

import json
from copy import deepcopy
from random import Random

import pytest

from rulesctl.lint.schema_errors import slow_validator
from rulesctl.source.schemas import KINDS, validator
from rulesctl.source.workspace import read_folder
from tests.lint.support import findings_in
from tests.support import ROOT, field_rule, guardrail, judged, rule

RULE = """kind: Rule
id: r
name: R
severity: mustPass
check: {type: match, field: input.a, greaterThan: 5}
"""
GUARDRAIL = """$guardrailType: custom
id: g
name: G
selector: {scopes: [Tool], matchNames: [pay]}
rules:
  - $ruleType: number
    fieldSelector: {$selectorType: specific, fields: [{path: amount, source: input}]}
    operator: greaterThan
    value: 100
action: {$actionType: block, reason: Too much}
"""
LEAF = "field: input.a, greaterThan: 5"


# `»` marks the place that must be reported.
@pytest.mark.parametrize(
    ("text", "right", "wrong", "said"),
    [
        (GUARDRAIL, "operator", "»opertor", "`opertor` is not a key here; did you mean `operator`?"),
        (GUARDRAIL, "$ruleType", "»ruleType", "did you mean `$ruleType`?"),
        (GUARDRAIL, "greaterThan", "»'>'", "did you mean `greaterThan`?"),
        (GUARDRAIL, "number", "»string", "did you mean `word`?"),
        (GUARDRAIL, "100", "»'100'", "in quotes `100` is text"),
        (GUARDRAIL, "100", "»0100", "leading zero"),
        (GUARDRAIL, "[pay]", "»pay", "Write it as a list: [pay]."),
        (GUARDRAIL, "[pay]", "»[pay, refund]", "takes exactly one tool"),
        (GUARDRAIL, "[Tool]", "[»Agent]", "checks tool calls only"),
        (GUARDRAIL, "{path: amount, source: input}", "»{path: amount}", "It is one of: input, output."),
        (GUARDRAIL, "reason", "»message", "did you mean `reason`?"),
        (GUARDRAIL, "Too much", "No, »never", "a comma ends a value"),
        (GUARDRAIL, "{$actionType: block, reason: Too much}", "»block", "a mapping with `$actionType:`"),
        (GUARDRAIL, "action:", "»rules: []\naction:", "on lines 5 and 10"),
        (GUARDRAIL, "custom", "»builtInValidator", "Only `custom` guardrails run here"),
        (GUARDRAIL, "name: G", "name: Rule»: be nice", "Quote text that holds `: `"),
        (RULE, "Rule", "»rule", "did you mean `Rule`?"),
        (RULE, "id: r", "id: »1.10", 'Put it in quotes: "1.10".'),
        (RULE, "mustPass", "»block", "did you mean `mustPass`?"),
        (RULE, "name: R", "name: R\n»enabled: false", "`status: inactive`"),
        (RULE, "name: R", "name: R\n»tool: pay", "did you mean `tools`?"),
        (RULE, "greaterThan", "»gte", "did you mean `greaterThanOrEqual`?"),
        (RULE, "greaterThan", "»not_equals", "did you mean `doesNotEqual`?"),
        (RULE, "greaterThan", "»notContains", "did you mean `doesNotContain`?"),
        (RULE, "greaterThan: 5", "»operator: greaterThan, value: 5", "the operator is itself the key"),
        (RULE, "greaterThan: 5", "greaterThan: 1,»000", "write numbers without"),
        (RULE, "greaterThan: 5", "isEmpty: »false", "`isNotEmpty: true`"),
        (RULE, "greaterThan: 5", "equals: »null", "has no value"),
        (RULE, "greaterThan: 5", "matchesRegex: [é, »'*.pem']", "not a glob"),
        (RULE, "greaterThan: 5", r"matchesRegex: »'(a)\1'", "no back-references"),
        (RULE, "{type: match, ", "»{type: match, lessThan: 9, ", "has both `greaterThan` and `lessThan`"),
        (RULE, "input.a", "»a", "Did you mean `input.a`?"),
        (RULE, "input.a", "»'input.a[0]'", "Write `[*]`"),
        (RULE, LEAF, f"»or: [{{{LEAF}}}]", "did you mean `any`?"),
        (RULE, LEAF, "all: [»input.a > 5]", "such as {field: input.amount, greaterThan: 100}"),
        (RULE, LEAF, f"all: [{{{LEAF}}}], »any: []", "A condition has one form"),
        (RULE, LEAF, f"{LEAF}, »message: Too much", "at the top level"),
        (RULE, f"{{type: match, {LEAF}}}", "»Is it rude?", "a mapping with `type:`"),
    ],
)
def test_one_slip_gives_one_finding(text, right, wrong, said):
    marked = text.replace(right, wrong, 1)
    before = marked.partition("»")[0].split("\n")
    [found] = findings_in({"rule.yaml": marked.replace("»", "")})
    assert (found.line, found.column) == (len(before), len(before[-1]) + 1)
    assert said in f"{found.message} {found.fix}"


def test_keys_that_lost_their_indentation():
    found = findings_in({"rule.yaml": RULE.replace(f" {{type: match, {LEAF}}}", "\ntype: match")})
    assert found[-1].fix == "If it belongs under `check:`, indent it further."


def test_every_problem_in_every_file_in_one_run():
    files = {
        "a.yaml": GUARDRAIL.replace("operator", "opertor").replace("100", "lots") + "colour: red\n",
        "b.yaml": "kind: Rule\n  id: [",
        "c.yaml": "kind: Nothing\n---\n" + RULE.replace("id: r", "id: g").replace("greaterThan: 5", "contains: ''"),
        "d.json": '{"kind": "Rule",\nid}',
    }
    assert [(each.file, each.line, each.code) for each in findings_in(files)] == [
        ("a.yaml", 8, "unknown-key"),
        ("a.yaml", 9, "value-type"),
        ("a.yaml", 11, "unknown-key"),
        ("b.yaml", 2, "syntax"),
        ("c.yaml", 1, "unknown-kind"),
        ("c.yaml", 4, "repeated-id"),
        ("c.yaml", 7, "matches-everything"),
        ("d.json", 2, "syntax"),
    ]


@pytest.mark.parametrize("respell", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")])
def test_places_do_not_depend_on_how_the_file_was_saved(respell):
    text = GUARDRAIL.replace("id: g", "ide: g")
    assert findings_in({"a.yaml": respell(text)}) == findings_in({"a.yaml": text}) != []


ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    " ",
    "x",
    "a\n",
    "\x1f",
    "é\u2028",
    "(",
    "*",
    "input",
    "output.a",
    "match",
]
ODD_VALUES += [[], {}, [[]], [None], ["x", 1], ["x", "x"], {"x": None}, {"always": True}, "\u00a0", "\ufeff", "\x85"]


def mutations(count):
    """Valid documents of every kind, each with a few values replaced, removed or moved."""
    random = Random(1)
    seeds = [(each.kind, each.data) for each in read_folder(ROOT / "policies").documents]
    seeds = [each for each in seeds if each[0] not in ("Test", "Tools")]
    seeds += [
        ("Guardrail", guardrail(rules=[field_rule(None, "matchesRegex", "a")])),
        ("Rule", judged(onlyIf={"always": True})),
    ]
    seeds += [("Rule", rule(mask={"field": "output", "pattern": "a"}, tools=["a"], exceptTools=["b"]))]
    seeds += [("Tools", {"kind": "Tools", "tools": [{"name": "a", "inputSchema": {}}]})]
    seeds += [("Test", {"kind": "Test", "cases": [{"name": "a", "tool": "a", "expect": {"fired": []}}]})]
    seeds += [("Value", {"kind": "Value", "id": "a", "value": {"b": [1]}})]
    memory = {"kind": "Memory", "id": "a", "tools": ["a"], "each": {"field": "input.to"}, "let": {"b": "1"}, "key": "b"}
    seeds += [("Memory", memory | {"onlyIf": {"expr": "true"}})]
    assert {kind for kind, _ in seeds} == set(KINDS)
    for _ in range(count):
        kind, data = deepcopy(random.choice(seeds))
        for _ in range(random.randint(1, 2)):
            slots = list(slots_in(data))
            (holder, key), (other, other_key) = random.choice(slots), random.choice(slots)
            change = random.randrange(5)
            if change == 0 and len(slots) > 1:
                del holder[key]
            elif change == 1 and isinstance(holder, dict):
                holder[str(other_key)] = deepcopy(other[other_key])
            else:
                holder[key] = deepcopy(random.choice(ODD_VALUES))
        yield kind, data


def slots_in(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots_in(node[key])


def test_the_two_validators_agree():
    verdicts = []
    for kind, data in mutations(1500):
        verdicts.append(validator(kind)(data))
        assert verdicts[-1] == slow_validator(kind).is_valid(data), data
    assert 50 < sum(verdicts) < 1400


def test_odd_documents_give_readable_findings():
    for kind, data in mutations(600):
        text = json.dumps(data, indent=1)
        found = findings_in({f"{kind.lower()}.yaml": text})
        assert validator(kind)(data) or any(each.severity == "error" for each in found), data
        for each in found:
            assert each.fix and each.message.endswith((".", "?")) and len(each.message) < 300, each
            assert "its schema" not in each.message and "$ref" not in each.message + each.fix, (each, data)
            assert each.source == text.splitlines()[each.line - 1]
