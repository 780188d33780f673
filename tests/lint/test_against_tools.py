import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lint.support import fields, findings, findings_in, tools, verdicts
from tests.support import field_rule, guardrail, rule

FIELD, TYPE = "error unknown-field", "error wrong-type"
CARD = fields(number="string")
PAY = fields(amount="number", note="string", urgent="boolean", cards={"type": "array", "items": CARD})
TOOLS = tools(fields(id="string"), pay=PAY, Bash=fields(command="string"))


def test_a_rule_may_name_the_mcp_proxy_s_own_steps():
    def reading(tool, field):
        return [each.message for each in findings(TOOLS, rule(tools=[tool], check={"field": field, "contains": "a"}))]

    assert reading("resources/read", "input.uri") == reading("sampling/*", "output") == []
    assert reading("resources/read", "input.url") == ["`input.url` is not a field of `resources/read`."]


def test_slips_get_suggestions():
    found = findings(TOOLS, guardrail(rules=[field_rule("ammount")]), rule(tools=["bash"]))
    assert [each.message for each in found] == [
        "`input.ammount` is not a field of `pay`; did you mean `amount`?",
        "No declared tool is named `bash`; did you mean `Bash`?",
    ]
    assert [each.source[each.column - 1 :].rstrip(",") for each in found] == ['"ammount"', '"bash"']


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (CARD, FIELD),
        (fields(x="number"), None),
        (CARD | {"additionalProperties": True}, None),
        (CARD | {"additionalProperties": {"type": "string"}}, TYPE),
        (CARD | {"patternProperties": {"^x": {"type": "integer"}}}, None),
        (CARD | {"required": ["x"]}, None),
        ({"type": "object"}, None),
        ({"type": "object", "additionalProperties": False}, FIELD),
        ({}, None),
        ({"type": "string"}, None),
        ({"enum": ["a"]}, FIELD),
        ({"type": "number"}, FIELD),
        ({"type": "string", "contentSchema": CARD}, FIELD),
        ({"type": "array"}, None),
        ({"type": "array", "items": {"type": "array", "items": CARD}}, FIELD),
        ({"type": "array", "prefixItems": [CARD, fields(x="number")], "items": False}, None),
        ({"$ref": "#/$defs/a~1card"}, FIELD),
        ({"$ref": "#/$defs/tree"}, FIELD),
        ({"$ref": "#/$defs/loop"}, None),
        ({"$ref": "#/$defs/absent"}, None),
        ({"$ref": "other.json#/$defs/tree"}, None),
        ({"anyOf": [{"$ref": "#/$defs/tree"}, {"type": "null"}]}, FIELD),
        ({"oneOf": [CARD, fields(x="number")]}, None),
        ({"anyOf": [CARD, {"type": "object"}]}, None),
        ({"anyOf": [CARD, {"type": "string"}]}, FIELD),
        ({"allOf": [CARD, fields(x="number")]}, None),
        ({"allOf": [CARD, {"description": "A card"}]}, FIELD),
        ({"allOf": [CARD, {"$ref": "other.json"}]}, None),
        (CARD | {"anyOf": [{"required": ["number"]}, {"minProperties": 1}]}, FIELD),
        (CARD | {"if": {}, "then": fields(x="number")}, None),
        (fields(x="string"), TYPE),
        (fields(x={"type": ["string", "integer"]}), None),
        (fields(x={"type": "string", "pattern": r"^\d+\.\d\d$"}), None),
        (fields(x={"type": "string", "pattern": "^[A-Z]+$"}), TYPE),
        (fields(x={"enum": ["1", "2"]}), None),
        (fields(x={"type": "decimal"}), None),
    ],
)
def test_schemas_are_followed_as_far_as_they_tell(schema, expected):
    tree = fields(children={"type": "array", "items": {"$ref": "#/$defs/tree"}})
    definitions = {"a/card": CARD, "tree": tree, "loop": {"$ref": "#/$defs/loop"}}
    declared = tools(pay=fields(a=schema) | {"$defs": definitions})
    assert verdicts(declared, rule(check={"field": "input.a.x", "greaterThan": 1})) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"field": "input.cards[*].number", "startsWith": "4"}, None),
        ({"field": "input.**.number", "isNotEmpty": True}, None),
        ({"field": "input.**.numbr", "isEmpty": True}, FIELD),
        ({"field": "input.*.number", "contains": "4"}, None),
        ({"field": "input.cards.**", "greaterThan": 1}, TYPE),
        ({"field": "payload.id", "equals": "x"}, None),
        ({"field": "output.amount", "equals": 1}, FIELD),
        ({"field": "context.anything", "equals": 1}, None),
        ({"field": "input.amount", "startsWith": "-"}, None),
        ({"field": "input.amount", "contains": "euro"}, TYPE),
        ({"field": "input.urgent", "equals": "yes"}, TYPE),
        ({"field": "input.urgent", "equals": "true"}, None),
        ({"field": "input.note", "equals": True}, TYPE),
        ({"count": "input.note", "greaterThan": 1}, TYPE),
        ({"count": "input.cards", "where": {"field": "number", "equals": "4"}, "greaterThan": 1}, None),
        ({"count": "input.cards", "where": {"field": "input.number", "equals": "4"}, "greaterThan": 1}, FIELD),
        ({"earlier": {"tool": "Bash", "where": {"field": "input.command", "equals": "ls"}}}, None),
        ({"earlier": {"tool": "Bash", "where": {"field": "input.note", "equals": "ls"}}}, FIELD),
        ({"earlier": {"tool": "Bash", "same": ["note"]}}, FIELD),
        ({"earlier": {"tool": "Bash", "same": ["command"]}}, FIELD),
        ({"earlier": {"tool": "Bsh", "same": ["note"]}}, "error unknown-tool"),
        ({"total": {"tool": "pay", "of": "input.amount", "same": ["note"]}, "greaterThan": 1}, None),
        ({"total": {"tool": "pay", "of": "input.note"}, "greaterThan": 1}, TYPE),
        ({"not": {"field": "input.cards.number", "startsWith": "4"}}, "warning not-several"),
        ({"all": [{"field": "input.amount", "equals": value} for value in (1, 2)]}, "error contradiction"),
        ({"all": [{"field": "input.cards.number", "equals": value} for value in "12"]}, None),
    ],
)
def test_conditions(check, expected):
    assert verdicts(TOOLS, rule(tools=["pay"], check=check)) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (rule(), None),
        (rule(exceptTools=["pay"]), FIELD),
        (rule(exceptTools=["fax"]), "warning unknown-tool"),
        (rule(tools=["pay", "Bash"]), "warning unknown-field"),
        (rule(tools=["pay", "send_*"]), "warning unknown-tool"),
        (rule(tools=["send_*"]), "error unknown-tool"),
        (rule(tools=["mcp__bank__pay"]), None),
        (rule(tools=["mcp__bank__Bash"]), FIELD),
        (rule(tools=["mcp__bank__*"]), None),
        (rule(remove=["output.ssn"]), FIELD),
        (rule(mask={"field": "input.urgent", "pattern": "a"}), TYPE),
        (guardrail(rules=[field_rule("input.amount")]), FIELD),
        (guardrail(rules=[field_rule("output", source="output")]), FIELD),
        (guardrail(rules=[field_rule(None)], tool="Bash"), TYPE),
        (guardrail(action={"$actionType": "filter", "fields": [{"path": "iban", "source": "input"}]}), FIELD),
    ],
)
def test_rules(document, expected):
    assert verdicts(TOOLS, document) == ([expected] if expected else [])


def test_names_match_as_they_do_in_a_job():
    declared = tools(Get_Order=PAY, mcp__bank__pay=PAY)
    assert verdicts(declared, guardrail(tool="Get Order"), rule(tools=["pay"])) == []


def test_outputs_that_are_not_objects():
    bare = guardrail(rules=[field_rule("output", source="output")])
    assert verdicts(tools({"type": "number"}, pay=PAY), bare) == verdicts(tools(pay=PAY), bare) == []
    wrapped = tools(fields(result={"type": "array", "items": CARD}), pay=PAY)
    assert verdicts(wrapped, rule(remove=["output.number", "output.result.number"])) == []


def test_one_tool_that_cannot_tell_is_enough():
    filtered = rule(remove=["output.**.ssn"])
    assert verdicts(TOOLS, filtered) == [FIELD]
    assert verdicts(TOOLS, tools({"type": "string"}, read=PAY), filtered) == []


def test_a_schema_vouches_for_an_odd_path():
    assert verdicts(tools(pay=fields(input=PAY)), guardrail(rules=[field_rule("input.amount")])) == []


@pytest.mark.parametrize(
    ("rule_in", "tools_in", "is_reported"),
    [
        ("missions/m/", "", True),
        ("missions/m/jobs/j/", "missions/m/", True),
        ("", "missions/m/", False),
        ("missions/n/", "missions/m/", False),
    ],
)
def test_a_document_applies_in_its_scope(rule_in, tools_in, is_reported):
    files = {f"{rule_in}rule.yaml": [rule(tools=["fax"])], f"{tools_in}tools.yaml": [TOOLS]}
    assert len(findings_in(files | {"missions/m/scope.yaml": "kind: Scope"})) == is_reported


def test_documents_add_up_above_and_below_but_not_across():
    files = {"tools.yaml": [TOOLS], "missions/m/all.yaml": [tools(fax=PAY), rule("m", tools=["fax", "pay"])]}
    assert findings_in(files | {"rule.yaml": [rule(tools=["fax"])]}) == []
    assert [each.code for each in findings_in(files | {"missions/n/r.yaml": [rule(tools=["fax"])]})] == ["unknown-tool"]


def test_a_broken_document_accuses_no_rule():
    assert verdicts(TOOLS, {"kind": "Tools", "tools": [{"name": "fax"}]}, rule(tools=["fax"])) == ["error missing-key"]


def test_schemas_that_multiply_are_read_once():
    steps = {f"d{at}": {"anyOf": [fields(a={"$ref": f"#/$defs/d{at + 1}"}) for _ in "ab"]} for at in range(200)}
    declared = tools(pay={"$ref": "#/$defs/d0", "$defs": steps | {"d200": CARD}})
    assert verdicts(declared, rule(remove=["input.**.ssn"])) == [FIELD]


KEYWORDS = ["type", "properties", "a", "items", "prefixItems", "anyOf", "allOf", "$ref", "enum", "const", "pattern"]
KEYWORDS += ["additionalProperties", "patternProperties", "required", "then", "contentSchema", "dependencies"]
ODD = st.recursive(
    st.sampled_from([None, True, False, 1, "#", "#/properties/a", "object", "array", "string", "a", "("]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(KEYWORDS), ODD, max_size=4))
def test_no_schema_breaks_lint(schema):
    leaves = [{"field": f"input.{path}", "equals": "x"} for path in ("a", "a.a", "**.a", "*", "**")]
    check = {"any": [*leaves, {"count": "input.a", "where": {"field": ".", "equals": 1}, "equals": 1}]}
    found = findings(tools(pay=fields(a=schema) | schema), rule(check=check))
    assert {each.code for each in found} <= {"unknown-field", "wrong-type", "unknown-value"}
