"""Defaults and names in the arguments of a tool that is known only by its JSON Schema."""

import pytest

from rulesctl.hosts.arguments.json_schema import SchemaArguments
from rulesctl.model.errors import PayloadError


def record(**properties):
    return {"type": "object", "properties": properties}


LEG = record(price={"default": 9})
FILLED = {"price": 9}


def complete(value, schema, **root):
    return SchemaArguments({"x": value}, record(x=schema) | root).input["x"]


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"$ref": "#/$defs/a~1b%20c"}, {}, FILLED),
        ({"$ref": "#/$defs/listed/anyOf/0"}, {}, FILLED),
        ({"$ref": "#/$defs/loop"}, {}, {}),
        ({"$ref": "#/$defs/absent"}, {}, {}),
        ({"allOf": [LEG, record(tax={"default": 0})]}, {}, {"price": 9, "tax": 0}),
        ({"items": [{}, LEG], "additionalItems": LEG}, [{}, {}, {}], [{}, FILLED, FILLED]),
        ({"prefixItems": [{}], "items": LEG}, [{}, {}], [{}, FILLED]),
        ({"patternProperties": {"^a": LEG}}, {"a": {}}, {"a": FILLED}),
        (record(leg=LEG | {"default": {}}), {}, {"leg": FILLED}),
        (record(price={"$ref": "#/$defs/price"}), {}, FILLED),
        (record(price={"default": None}, other=True), {}, {}),
        (LEG, {"price": None}, {"price": None}),
        (LEG, "{}", FILLED),
        ({"anyOf": [LEG, {"type": "string"}]}, "{}", "{}"),
        ({"oneOf": [record(a={}, b={"default": 1}), record(c={}, d={"default": 2})]}, {"c": 0}, {"c": 0, "d": 2}),
        (record(kind={}) | {"if": record(kind={"const": 1}), "then": LEG}, {"kind": 2}, {"kind": 2}),
        (record(kind={}) | {"if": record(kind={"const": 1}), "then": LEG}, {"kind": 1}, {"kind": 1, "price": 9}),
    ],
)
def test_defaults(schema, value, expected):
    named = {"a/b c": LEG, "listed": {"anyOf": [LEG]}, "loop": {"$ref": "#/$defs/loop"}, "price": {"default": 9}}
    assert complete(value, schema, **{"$defs": named}) == expected


def test_the_places_that_were_filled_in():
    arguments = SchemaArguments({"legs": [FILLED, {}]}, record(legs={"items": LEG}, tax={"default": 0}))
    assert set(arguments.filled_in) == {("tax",), ("legs", 1, "price")}


def test_a_union_whose_branches_differ_on_a_default_needs_the_argument():
    union = {"anyOf": [LEG, record(price={"default": 5000})]}
    with pytest.raises(PayloadError, match="Give the argument `price`"):
        complete({}, union)
    assert complete({"price": 1}, union) == {"price": 1}


def test_defaults_without_end_are_refused():
    with pytest.raises(PayloadError, match="contains itself"):
        SchemaArguments({}, record(again={"$ref": "#", "default": {}}))


@pytest.mark.parametrize(
    ("arguments", "key"), [({"Amount": 1}, "Amount"), ({"legs": [{"next": {"PRICE": 1}}]}, "PRICE")]
)
def test_a_look_alike_is_refused(arguments, key):
    legs = {"items": {"anyOf": [{"$ref": "#/$defs/leg"}]}}
    schema = record(amount={}, legs=legs) | {"$defs": {"leg": record(price={}, next={"$ref": "#/$defs/leg"})}}
    with pytest.raises(PayloadError, match=f"`{key}` looks like another"):
        SchemaArguments(arguments, schema)


def test_without_a_schema_two_spellings_of_one_key_are_refused():
    with pytest.raises(PayloadError, match="`AMOUNT` looks like another"):
        SchemaArguments({"amount": 1, "AMOUNT": 2}, None)


def test_an_extra_key_passes_where_it_can_stand_for_no_other():
    whole = {"amount": 1, "other": 1, "env": {"Amount": 1, "amount": 2}}
    assert SchemaArguments(whole, record(amount={}, env={"type": "object"})).input == whole
    open_ended = record(amount={}, note={}) | {"additionalProperties": True, "required": ["amount"]}
    assert SchemaArguments({"amount": 1, "other": 1}, open_ended).input == {"amount": 1, "other": 1}
    with pytest.raises(PayloadError, match="could be taken for `amount`"):
        SchemaArguments({"other": 1}, open_ended)
