"""Expressions, Values and Memories: each slip is one finding, at its place, and a correct rule has none."""

import json
from random import Random

import pytest

from rulesctl.language.functions import FUNCTIONS
from tests.lint.support import fields, findings, findings_in, tools, verdicts
from tests.support import rule, trials

CABIN = {"enum": ["economy", "business"]}
ITEMS = {"type": "array", "items": fields(price="number", sku="string", tags={"type": "array"})}
INPUT = fields(id="string", amount="number", rush="boolean", cabin=CABIN, items=ITEMS, at="string", extra={})
TRIP = fields(id="string", cabin=CABIN, items=ITEMS, user=fields(dob="string", email="string", tier="string"))
TOOLS = tools(TRIP, pay=INPUT, get_trip=fields(id="string"))
VALUES = {
    "limit": 100,
    "codes": ["EUR", "USD"],
    "bags": {"gold": {"economy": 3, "business": 4}, "regular": {"economy": 1, "business": 2}},
    "waits": {"economy": "24h", "business": "2d"},
    "cabins": ["economy", "busines"],
    "more_cabins": ["economy", "first"],
    "mixed": ["a", 1],
    "patterns": ["ok", "("],
    "slashed": "/admin/i",
    "hosts": ["Corp.example"],
    "on": True,
}
MEMORIES = {"trips": {"key": "input.id"}, "trip": {}, "skus": {"each": "output.items", "key": "item.sku"}}


def value(id, held):
    return {"kind": "Value", "id": id, "value": held}


def memory(id="m", **keys):
    return {"kind": "Memory", "id": id, "tools": ["get_trip"], **keys}


def workspace(check, **keys):
    """A rule on `pay`, with the Values and Memories that it names."""
    document = rule(check={"expr": check} if isinstance(check, str) else check, **{"tools": ["pay"]} | keys)
    text = json.dumps(document)
    values = [value(id, held) for id, held in VALUES.items() if f"values.{id}" in text]
    used = [id for id in MEMORIES if f"memory.{id}" in text and (id != "trip" or "memory.trips" not in text)]
    return [document, *values, *(memory(id, **MEMORIES[id]) for id in used)]


CORRECT = [
    "input.amount > values.limit && values.on",
    "input.amount == '5' || input.extra.any.thing[0] > 1 || input.extra == null || context.a.b",
    "input.items.map(i, i.price).sum() > math.greatest(1, input.amount) * 2",
    "input.items.exists(i, i.tags.exists(t, t.all(u, u.exists(v, v == 1))))",
    "input.items.exists(i, input.items.exists(j, i.sku == j.sku))",
    "input.items.filter(i, i.price > 1)[0].sku.split('-')[1] > 3",
    "values.bags[memory.trip.user.tier][input.cabin] < size(input.items)",
    "values.bags[input.id].economy > 1 && has(values.bags.silver)",
    "now - timestamp(input.at, 'Europe/Paris') > duration('24h') || now.getHours('-05:00') < 9",
    "!(input.id in memory.trips) || memory.trips[input.id].cabin != input.cabin",
    "input.items.exists(i, memory.skus[i.sku].price != i.price) || memory.skus.exists(k, k.startsWith('a'))",
    "!has(memory.trip) || (input.rush ? 1 : 2) > 1",
    "input.cabin in values.more_cabins || input.cabin in ['economy'] || tool == 'pay'",
    "{'economy': input.amount}[input.cabin] > 1 || [input.id, input.at].join(', ') == input.id",
    "emails(input.id).exists(e, !e.endsWith('@corp.example')) || host(input.id) != 'corp.example'",
    "input.id.contains('\\u200b') || input.id.matches('/etc/') || input.id == 'Smith, John'",
    "input.id in 'a,b'.split(',') || input.id.inner.json == 1 || input.id == 'output.txt'",
    "input.amount > 1 && input.amount < 5",
    "(input.items + input.items).distinct().flatten().exists(i, i.price > 1)",
    "lists.range(size(input.items) - 1).exists(n, input.items[n].price > input.items[n + 1].price)",
    "true",
    {"field": "input.amount", "greaterThan": {"expr": "values.limit"}},
    {"field": "input.id", "doesNotEqual": {"expr": "values.codes"}, "ifAbsent": "fire"},
    {"field": "input.id", "equals": {"expr": "memory.trips"}},
    {"field": "input.cabin", "equals": {"expr": "values.more_cabins"}},
    {"count": "input.items", "where": {"expr": "item.price > input.amount"}, "lessThan": {"expr": "values.limit"}},
    {"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": {"expr": "values.bags.gold[input.cabin]"}},
    {"earlier": {"tool": "get_trip", "where": {"expr": "output.user.tier == 'gold'"}}, "ifAbsent": "fire"},
]


@pytest.mark.parametrize("check", CORRECT, ids=str)
def test_a_correct_rule_has_no_finding(check):
    assert findings(*workspace(check)) == []
    assert findings(*workspace(check), TOOLS) == []


# The expression, with ^ at the place of the finding; the code; and a part of the message or the fix.
ALONE = [
    ("^len(input.id) > 1", "unknown-name", "did you mean `size`"),
    ("1 < input.amount ^< 5", "expression-type", "don't chain"),
    ("input.amount ^+ 1", "expression-type", "must be true or false"),
    ("^'input.amount > 1'", "expression-type", "Remove one pair"),
    ("input.items.exists(i, ^size(i))", "expression-type", "must be true or false"),
    ("input.at ^< now", "expression-type", "timestamp("),
    ("now - timestamp(input.at) ^> 24", "expression-type", "a duration and a number"),
    ("size(input.id) ^== 'three'", "expression-type", "compares a number with text"),
    ("has(input.id) ^== 'true'", "expression-type", "without quotes"),
    ("'a' ^in input.id.lowerAscii()", "expression-type", "contains"),
    ("size(input.id) ^in values.codes", "expression-type", "compares"),
    ("values.codes.^contains(input.id)", "expression-type", "in list"),
    ("values.codes.^length > input.amount", "expression-type", "size(values.codes)"),
    ("values.codes.^sum() > input.amount", "expression-type", "each element"),
    ("values.limit.^exists(x, x == input.id)", "expression-type", "needs a list"),
    ("input.id.matches(^'(?<=a)b')", "pattern", "not a valid pattern"),
    ("values.patterns.exists(p, input.id.matches(^p))", "pattern", "`(`"),
    ("now - timestamp(input.at) > duration(^'1d')", "always-unknown", "largest unit"),
    ("now - timestamp(input.at) > duration(values.waits^[input.cabin])", "always-unknown", "2d"),
    ("now > timestamp(^'2024-13-01')", "always-unknown", "no time"),
    ("now.getHours(^'Europe/Pariss') > 9", "always-unknown", "time zone"),
    ("input.amount ^/ 0 > 1", "always-unknown", "zero"),
    ("values.codes^[2] == input.id", "always-unknown", "position"),
    ("input.amount > values.^nope", "unknown-name", "No Value"),
    ("memory.^limit > values.limit", "unknown-name", "did you mean `values.limit`?"),
    ("values.bags.^glod.economy > input.amount", "unknown-entry", "did you mean `gold`?"),
    ("values.bags[input.id].^economi > 1", "unknown-entry", "did you mean `economy`?"),
    ("^has(memory.trips)", "matches-everything", "empty map"),
    ("input.a.all(x, input.b.all(y, input.c.^exists(z, x + y == z)))", "deep-loops", "1,000,000"),
    ("input.id == ^'input.other'", "not-an-expression", "without quotes"),
    ("input.id in [^'admin, root']", "comma-list", "one text"),
    ("input.id == ^'ad\u200bmin'", "odd-character", "U+200B"),
    ("input.id.matches(^'/admin/i')", "wrapped-pattern", "(?i)admin"),
    ("input.id.matches(values.^slashed)", "wrapped-pattern", "(?i)admin"),
    ("input.id.matches(^'\\bsudo')", "escape", "backspace"),
    ("input.id.endsWith(^'*.pem')", "literal-text", "`matches`"),
    ("host(input.id) in values.^hosts", "matches-nothing", "`host()` gives lower case"),
    ("input.id.lowerAscii() == ^'Admin'", "matches-nothing", "`admin`"),
    ("'role' ^== 'admin'", "matches-nothing", "false for every step"),
    ("input.amount > values.limit && input.amount ^< 5", "contradiction", "never"),
    ("input.id != 'a' || input.id ^!= 'b'", "matches-everything", "Whatever"),
    ("input.amount > 1 || input.amount ^> 1", "duplicate", "already"),
]
WITH_TOOLS = [
    ("input.^ammount > 1", "unknown-field", "did you mean `amount`?"),
    ("^has(input.ammount)", "unknown-field", "did you mean `amount`?"),
    ("input.items.filter(i, i.price > 1).exists(j, j.^sk == 'a')", "unknown-field", "`sku`"),
    ("memory.trips[input.id].user.^teir == 'gold'", "unknown-field", "`get_trip`"),
    ("memory.skus[input.id].^prize > 1", "unknown-field", "`price`"),
    ("memory.trips.^cabin == 'economy'", "unknown-entry", "[key].cabin"),
    ("input.items.^price > 1", "wrong-type", "is a list"),
    ("input.items^[-1].price > 1", "always-unknown", "last element"),
    ("input.id ^> 100", "wrong-type", "text and a number"),
    ("input.rush ^== 'true'", "wrong-type", "without quotes"),
    ("'a' ^in input.id", "wrong-type", "contains"),
    ("input.^amount", "wrong-type", "true or false"),
    ("input.cabin == ^'Economy'", "unknown-value", "did you mean `economy`?"),
    ("^'first' != memory.trip.cabin", "unknown-value", "never `first`"),
    ("input.cabin in values.^cabins", "unknown-value", "`business`"),
    ("values.bags[input.^cabin].economy > 1", "unknown-value", "never `gold`"),
    ("tool == ^'pey'", "unknown-tool", "pay, get_trip"),
]


@pytest.mark.parametrize(("marked", "code", "said"), ALONE + WITH_TOOLS)
def test_a_slip_is_found_at_its_place(marked, code, said):
    documents = workspace(marked.replace("^", ""))
    if (marked, code, said) in WITH_TOOLS:
        assert findings(*documents) == []
        documents.append(TOOLS)
    found = findings(*documents)[0]
    assert [each.code for each in findings(*documents)] in ([code], [code] * 2 * (code == "unknown-value"))
    assert said in found.message + found.fix
    assert found.source[found.column - 1 :] == json.dumps(marked.partition("^")[2], ensure_ascii=False)[1:]


@pytest.mark.parametrize(
    "check",
    [
        {"field": "input.id", "greaterThan": 100},
        {"field": "input.ammount", "greaterThan": 100},
        {"field": "input.cabin", "equals": ["economy", "Business"]},
        {"field": "input.id", "as": "host", "equals": "Corp.example"},
        {"field": "input.id", "matchesRegex": "/admin/i"},
        {"field": "input.id", "matchesRegex": "a|"},
        {"field": "input.id", "equals": "admin, root"},
        {"field": "input.id", "equals": ["\u201cadmin\u201d"]},
        {"count": "input.items", "where": {"field": "prize", "equals": 1}, "greaterThan": 1},
        {"count": "input.items", "lessThan": 0},
        {"total": {"tool": "pey"}, "greaterThan": 1},
    ],
    ids=str,
)
def test_a_short_form_is_linted_alike_however_it_is_written(check):
    *_, operator = check
    for around in (lambda each: each, lambda each: {"all": [{"not": each}, {"field": "input.rush", "equals": True}]}):
        [expected] = verdicts(rule(check=around(check), tools=["pay"]), TOOLS)
        assert verdicts(rule(check=around(check | {"ifAbsent": "fire"}), tools=["pay"]), TOOLS) == [expected]
        for text, beside in (("values.x", [value("x", check[operator])]), (json.dumps(check[operator]), [])):
            computed = around(check | {operator: {"expr": text}})
            assert verdicts(rule(check=computed, tools=["pay"]), TOOLS, *beside) == [expected]


def amount(**keys):
    return {"field": "input.amount", **keys}


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (amount(greaterThan={"expr": "values.codes"}), "error expression-type"),
        (amount(greaterThan={"expr": "now"}), "error expression-type"),
        (amount(equals={"expr": "values.mixed"}), "error expression-type"),
        (amount(greaterThan={"expr": "input.limit"}), "error unknown-field"),
        ({"field": "input.id", "greaterThan": {"expr": "input.amount"}}, "error wrong-type"),
        ({"field": "input.id", "matchesRegex": {"expr": "values.patterns"}}, "error pattern"),
        (
            {"all": [amount(greaterThan={"expr": "values.limit"}), amount(lessThan=5, ifAbsent="fire")]},
            "error contradiction",
        ),
        ({"not": {"field": "input.items[*].sku", "equals": {"expr": "input.id"}}}, "warning not-several"),
        ({"count": "input.items", "where": {"expr": "item.prize > 1"}, "greaterThan": 1}, "error unknown-field"),
        ({"earlier": {"tool": "get_trip", "where": {"expr": "input.amount > 1"}}}, "error unknown-field"),
        ({"expr": "input.amount >"}, "error expression"),
    ],
    ids=str,
)
def test_short_forms_with_expressions(check, expected):
    assert verdicts(*workspace(check), TOOLS) == [expected]


@pytest.mark.parametrize(
    ("let", "check", "expected"),
    [
        ({"a": "input.items", "b": "a[0]"}, "b.price > 1", []),
        ({"a": "input.items", "b": "a[0]"}, "b.prize > 1", ["error unknown-field"]),
        ({"a": "input.ammount"}, "a > 1 && a.b", ["error unknown-field"]),
        ({"a": "input."}, "a.b > 1", ["error expression"]),
        ({"a": "1"}, "input.rush", ["warning unused"]),
        ({"a": 2.5, "b": True}, "b && input.amount > a", []),
        (
            {"a": "input.id"},
            {"earlier": {"tool": "get_trip", "where": {"expr": "a == output.id"}}},
            ["error unknown-name"],
        ),
        ({"a": "1"}, amount(equals={"expr": "a"}), []),
        ({"a": "output.cabin"}, {"earlier": {"tool": "get_trip", "where": {"expr": "a == 'economy'"}}}, []),
        ({"a": "input.items.exists(z, z.price > 1)"}, "input.items.all(x, input.items.all(y, a))", []),
    ],
)
def test_lets(let, check, expected):
    assert verdicts(*workspace(check, let=let), TOOLS) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"key": "input.id", "value": "has(memory.m.a) ? memory.m.a : output"}, []),
        ({"each": {"field": "output.user.email", "as": "email"}}, []),
        ({"key": "input.id", "tools": ["get_trips"]}, ["error unknown-tool"]),
        ({"key": "input.ids"}, ["error unknown-field"]),
        ({"key": "output.user"}, ["error wrong-type"]),
        ({"each": "output.items"}, ["error wrong-type"]),
        ({"each": "output.cabin"}, ["error wrong-type"]),
        ({"each": "output.items", "key": "item.skew"}, ["error unknown-field"]),
        ({"each": {"field": "output.user.mail"}}, ["error unknown-field"]),
        ({"key": "input.id", "onlyIf": {"field": "output.cabin", "equals": "first"}}, ["error unknown-value"]),
        ({"key": "input.id", "onlyIf": {"expr": "size(output.items)"}}, ["error expression-type"]),
        ({"key": "input.id", "let": {"a": "1"}}, ["warning unused"]),
        ({"key": 1}, ["error value-type"]),
    ],
    ids=str,
)
def test_a_memory(keys, expected):
    assert verdicts(rule(check={"expr": "input.id in memory.m"}, tools=["pay"]), memory(**keys), TOOLS) == expected


def test_scopes_ids_and_use():
    user = rule(check={"expr": "input.a > values.limit"})
    assert findings_in({"a.yaml": [value("limit", 1)], "missions/m/a.yaml": [user]}) == []
    [found] = findings_in({"a.yaml": [user], "missions/m/a.yaml": [value("limit", 1)]})
    assert found.code == "unknown-name" and "missions/m/a.yaml" in found.fix
    [found] = findings(user, value("limits", 1))
    assert "did you mean `values.limits`?" in found.message
    assert verdicts(rule(), value("a", 1), memory(value="has(memory.m)")) == ["warning unused"] * 2
    assert verdicts(user, value("limit", 1), value("limit", 2)) == ["error repeated-id"]
    assert verdicts(user | {"id": "limit"}, value("limit", 1)) == ["error repeated-id"]
    assert verdicts(rule(check={"expr": "values.policy"}), value("policy", True)) == ["error repeated-id"]
    assert verdicts(user, value("limit", 100), rule("same")) == []
    same = rule(check=amount(greaterThan={"expr": "values.limit"}))
    assert verdicts(same, value("limit", 100), rule("same")) == ["warning duplicate"]


@pytest.mark.parametrize(
    ("held", "code"),
    [("Admin, Owner", "comma-list"), ("input.a", "not-an-expression"), ("{\u201cgold\u201d: 1}", "odd-character")],
)
def test_the_text_of_a_value(held, code):
    user = rule(check={"expr": "input.a == values.x"})
    [found] = findings_in({"a.yaml": [user], "x.yaml": f"kind: Value\nid: x\nvalue: {held}"})
    assert (found.code, found.file, found.line) == (code, "x.yaml", 3)


def masking(field, pattern=r"\d{4}"):
    return {"mask": {"field": field, "pattern": pattern}}


@pytest.mark.parametrize(
    ("check", "edit", "is_spoilt"),
    [
        ("memory.trip.user.dob == input.id", {"remove": ["output.**.dob"]}, True),
        ("memory.trip.user.tier == input.id", {"remove": ["output.**.dob"]}, False),
        ("memory.trip.user.dob == input.id", {"remove": ["output.user"], "tools": ["pay"]}, False),
        ("memory.trips[input.id].items.exists(i, i.price > 1)", {"remove": ["payload.items[*].price"]}, True),
        ("size(memory.trips[input.id].items) > 1", {"remove": ["output.items[*].price"]}, False),
        ("input.id in memory.trips", {"remove": ["input.id"]}, True),
        ("memory.trips.exists(id, memory.trips[id].cabin == 'a')", {"remove": ["output.**.dob"]}, False),
        ("memory.trips.exists(id, memory.trips[id].user.dob == 'a')", {"remove": ["output.**.dob"]}, True),
        ("(memory.trip.items.flatten() + input.a).exists(i, i.sku == 'a')", {"remove": ["output.items.price"]}, False),
        ("(memory.trip.items.flatten() + input.a).exists(i, i.price > 1)", {"remove": ["output.items.price"]}, True),
        ("memory.trip.items == input.items", {"remove": ["output.items.price"]}, True),
        ("memory.trip.items == input.items", {"remove": ["output.**.items.price"]}, True),
        ("input.id in memory.trips", {"remove": ["output.id"]}, False),
        ("input.id in memory.skus", masking("output.items.sku"), True),
        ("memory.skus[input.id].price > 1", {"remove": ["output.items.price"]}, True),
        ("memory.trip.user.dob == input.id", masking("output"), False),
        ("has(memory.trip.user.dob)", masking("output.user.dob"), False),
        ("memory.trip.user.email == input.id", masking("output", r"\S+@\S+"), True),
    ],
)
def test_a_filter_takes_from_a_memory(check, edit, is_spoilt):
    assert verdicts(*workspace(check), rule("f", **edit)) == ["warning filtered-field"] * is_spoilt


def test_a_rule_that_is_unknown_on_one_of_its_tools():
    both = {"tools": ["pay", "get_trip"]}
    assert verdicts(*workspace("input.amount > 1", **both), TOOLS) == ["warning unknown-field"]
    for guarded in ("has(input.amount) && input.amount > 1", "tool == 'pay' ? input.amount > 1 : false"):
        assert verdicts(*workspace(guarded, **both), TOOLS) == []


LIST = {"field": "input.to.country", "doesNotEqual": ["FR", "DE"]}
ADDRESS = fields(country="string") | {"required": ["country"]}


@pytest.mark.parametrize(
    ("check", "schema", "warns"),
    [
        (LIST, fields(to=ADDRESS) | {"required": []}, True),
        (LIST, fields(to=fields(country={"type": "string", "default": "US"})), True),
        (LIST | {"doesNotEqual": {"expr": "values.codes"}}, fields(to=ADDRESS) | {"required": []}, True),
        (LIST | {"doesNotEqual": {"expr": "context.a"}}, fields(to=ADDRESS) | {"required": []}, True),
        (LIST, fields(to=ADDRESS) | {"required": ["to"]}, False),
        (LIST, {"allOf": [fields(to=ADDRESS) | {"required": []}, {"required": ["to"]}]}, False),
        (LIST, fields(to=ADDRESS), False),
        (LIST | {"ifAbsent": "fire"}, fields(to=ADDRESS) | {"required": []}, False),
        (LIST | {"ifAbsent": "pass"}, fields(to=ADDRESS) | {"required": []}, False),
        ({"not": {"field": "input.to.country", "equals": "FR"}}, fields(to=ADDRESS) | {"required": []}, False),
        ({"any": [LIST, {"field": "input.to.country", "isEmpty": True}]}, fields(to=ADDRESS) | {"required": []}, False),
    ],
)
def test_an_allow_list_on_an_optional_field(check, schema, warns):
    assert verdicts(*workspace(check), tools(pay=schema)) == ["warning optional-field"] * warns


ATOMS = ["input", "input.id", "input.items", "input.cabin", "output", "payload.id", "context.a", "tool", "now", "null"]
ATOMS += ["0", "-1", "1.5", "1e300", "''", "'a'", "'7'", "'[1]'", "'24h'", "true", "[]", "{}", "{1: 2}", "['a', 1]"]
ATOMS += ["values.bags", "values.codes", "values.limit", "memory.trips", "memory.skus", "duration('1h')"]


def generated(random, depth, names=()):
    if depth == 0 or random.random() < 0.2:
        return random.choice([*ATOMS, *names * 10])
    one, two, three = (generated(random, depth - 1, names) for _ in range(3))
    function = random.choice([each for each in FUNCTIONS.values() if each.form not in ("prefix", "brackets")])
    arguments = [one, two, three, one][: random.choice(function.arities)]
    call = f"{function.name}({', '.join(arguments)})"
    if function.form in ("infix", "method"):
        call = (
            f"({one}).{function.name}({', '.join(arguments[1:])})"
            if function.form == "method"
            else f"({one} {function.name} {two})"
        )
    macro = random.choice(["all", "map", "filter"])
    others = [f"({one}).id", f"({one})[{two}]", f"[{one}, {two}]", f"{{{one}: {two}}}", f"({one} ? {two} : {three})"]
    others += [f"({one} && !{two})", f"has(({one}).id)", f"({one}).{macro}(x, {generated(random, depth - 1, ('x',))})"]
    return random.choice([call] * 8 + others + [f"({one} == {two})", f"({one} in {two})"])


def test_any_expression_gives_readable_findings():
    random = Random(1)
    for _ in range(trials(250)):
        text = generated(random, 3)
        check = random.choice([text, amount(equals={"expr": text}), {"count": "input.a", "lessThan": {"expr": text}}])
        beside = [rule("f", remove=["output.**.id"]), memory(each=text), *[TOOLS] * random.randrange(2)]
        for each in findings(*workspace(check), *beside):
            assert each.fix and each.message.endswith((".", "?")) and each.line > 1, (text, each)
