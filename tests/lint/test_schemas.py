import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from rulesctl.source.schema_writer import generated
from rulesctl.source.schemas import SCHEMA_NAMES, schema, schema_path, schema_text, validator
from rulesctl.starter.templates import with_hint
from tests.lint.support import findings_in
from tests.support import guardrail, rule

VALUE = {"kind": "Value", "id": "limit", "value": 100}
MEMORY = {"kind": "Memory", "id": "trips", "tools": ["get_trip"], "key": "input.id"}
HEAD = "kind: Rule\nid: a\nname: A\nseverity: mustPass\n"


def editor(name):
    beside = [(schema_path(each).name, Resource.from_contents(schema(each))) for each in SCHEMA_NAMES]
    return Draft202012Validator(schema(name), registry=Registry().with_resources(beside)).is_valid


def test_the_files_are_what_dev_py_schemas_writes():
    assert {kind: schema_text(kind) for kind in generated()} == generated()
    for name in SCHEMA_NAMES:
        Draft202012Validator.check_schema(schema(name))


@pytest.mark.parametrize("name", ["Rule", "Guardrail", "Value", "Memory", "Any"])
def test_an_editor_takes_a_list_of_documents(name):
    documents = {"Rule": rule(), "Guardrail": guardrail(), "Value": VALUE, "Memory": MEMORY}
    assert editor(name)([*documents.values()])
    for kind, document in documents.items():
        assert editor(name)(document) == (name in (kind, "Any"))
        assert editor(name)([VALUE, document | {"id": None}]) == (name not in (kind, "Any"))
    assert not editor(name)([[VALUE]])


@pytest.mark.parametrize(
    ("text", "name"),
    [("kind: Rule\n", "rule"), ("- kind: Rule\n- kind: Rule\n", "rule"), ("- kind: Value\n- kind: Rule\n", "any")],
)
def test_the_hint_names_a_schema_that_knows_every_kind_in_the_file(text, name):
    assert f"=.schemas/{name}.schema.json\n" in with_hint(text, Path("policies/a.yaml"), Path("policies"))


@pytest.mark.parametrize(
    "condition",
    [
        "{expr: a}",
        "{not: {any: [{expr: a}]}}",
        "{field: input.a, matchesRegex: {expr: a}, ifAbsent: fire}",
        "{count: input.a, where: {expr: a}, lessThan: {expr: a}, ifAbsent: pass}",
        "{total: {tool: a}, equals: {expr: a}, ifAbsent: fire}",
        "{earlier: {tool: a, where: {expr: a}}, ifAbsent: fire}",
    ],
)
def test_where_an_expression_may_stand(condition):
    assert validator("Rule")(rule(check={"type": "match", **yaml.safe_load(condition)}, let={"a": "1"}))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "check: {type: match, expr: true}", "`expr` must be text, but `true` reads as true or false; quote"),
        (HEAD + "check: {type: match, expr: ' '}", "`expr` must not be empty"),
        (HEAD + "check: {type: match, exp: a}", "did you mean `expr`?"),
        (HEAD + "check: {type: match, field: input.a, equals: {exp: a}}", "did you mean `expr`?"),
        (HEAD + "check: {type: match, field: input.a, isEmpty: {expr: a}}", "can only be `true`"),
        (HEAD + "check: {type: match, expr: a, ifAbsent: fire}", "`ifAbsent` is not a key here"),
        (HEAD + "check: {type: match, always: true}\nlet: {a: [1]}", "`a` must be text"),
        (HEAD + "check: {type: match, always: true}\nlet: {a-b: c}", "The key `a-b` must be a name"),
        (json.dumps(VALUE | {"id": "free-bags"}), "`id` must be a name"),
        (json.dumps(VALUE | {"value": None}), "`value` has no value"),
        (json.dumps(MEMORY | {"each": {"as": "email"}}), "`each` needs `field`"),
    ],
)
def test_a_slip_is_one_clear_finding(text, said):
    [found] = findings_in({"a.yaml": text})
    assert said in found.message
