"""Rules that can't do what they say, with no Tools document."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lint.support import fields, findings, findings_in, tools, verdicts
from tests.support import checker, cli, cli_json, field_rule, guardrail, judged, rule, trials

NOTHING, EVERYTHING = "error matches-nothing", "warning matches-everything"
EARLIER = {"earlier": {"tool": "login"}}


def a(**keys):
    return {"field": "input.a", **{key.rstrip("_"): value for key, value in keys.items()}}


def count(**keys):
    return {"count": "input.a", **keys}


def total(**keys):
    return {"total": {"tool": "pay", "of": "input.a"}, **keys}


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (a(matchesRegex=["ok", "a^b"]), NOTHING),
        (a(matchesRegex=".*"), EVERYTHING),
        (a(matchesRegex=".+"), None),
        (a(contains=""), EVERYTHING),
        (a(doesNotStartWith=["a", ""]), NOTHING),
        (a(equals=""), None),
        (a(as_="email", endsWith="@Corp.example"), NOTHING),
        (a(as_="email", contains="Corp"), None),
        (a(as_="email", equals="@corp.example"), NOTHING),
        (a(as_="email", doesNotEqual="Lead <lead@corp.example>"), NOTHING),
        (a(as_="host", equals="https://corp.example"), NOTHING),
        (a(as_="host", doesNotEqual="*.corp.example"), NOTHING),
        (a(as_="host", equals=["::1", "10.0.0.1", "corp.example"]), None),
        (a(as_="host", doesNotEndWith="corp.example"), "warning open-suffix"),
        (a(as_="host", doesNotEndWith=".corp.example"), None),
        (a(as_="path", equals="/etc/"), NOTHING),
        (a(as_="path", doesNotStartWith="./src"), NOTHING),
        (a(as_="path", startsWith=["/Repo/", "../", "/home/.ssh/"]), None),
        (a(matchesRegex="\bsudo"), "warning escape"),
        (a(matchesRegex="[\x01-\x08]"), None),
        (a(matchesRegex=r"\\d+"), "warning escape"),
        (a(matchesRegex=r"C:\\windows\\system32"), None),
        (a(matchesRegex="sudo\n"), "warning escape"),
        (a(startsWith="/etc/*"), "warning literal-text"),
        (a(contains=["rm -rf *", "SELECT *", "a^b"]), None),
        (count(lessThan=0), NOTHING),
        (count(equals=1.5), NOTHING),
        (count(greaterThanOrEqual=0), EVERYTHING),
        (total(lessThan=0), None),
        ({"not": {"always": True}}, NOTHING),
        ({"all": [a(greaterThan=100), a(lessThan=10)]}, "warning contradiction"),
        ({"all": [a(greaterThan=1), a(lessThan=2)]}, None),
        ({"all": [a(greaterThanOrEqual=5), a(lessThanOrEqual=5)]}, None),
        ({"all": [a(greaterThan=100, quantifier="every"), a(lessThan=10)]}, "error contradiction"),
        ({"all": [a(equals="x"), {"not": a(equals="x")}]}, "error contradiction"),
        ({"all": [a(equals=True), {"all": [a(equals=False)]}]}, "warning contradiction"),
        ({"all": [a(startsWith="ab"), a(startsWith="ac")]}, "warning contradiction"),
        ({"all": [a(startsWith="ab"), a(startsWith="a"), a(endsWith="c")]}, None),
        ({"all": [a(contains="Secret"), a(doesNotContain="secre")]}, "warning contradiction"),
        ({"all": [a(isEmpty=True), a(isNotEmpty=True)]}, "warning contradiction"),
        ({"all": [{"field": "input.a[*]", "equals": value} for value in "xy"]}, None),
        ({"all": [count(greaterThan=1), count(lessThan=2)]}, "error contradiction"),
        ({"all": [total(greaterThan=5), total(lessThan=5)]}, "error contradiction"),
        ({"all": [EARLIER, {"not": EARLIER}]}, "error contradiction"),
        ({"any": [EARLIER, {"not": EARLIER}]}, EVERYTHING),
        ({"all": [{"earlier": {"tool": "login", "same": ["user"]}}, {"not": EARLIER}]}, "error contradiction"),
        ({"all": [EARLIER, {"not": {"earlier": {"tool": "login", "same": ["user"]}}}]}, None),
        ({"all": [a(lessThan=0), {"any": [a(greaterThan=5), a(equals=2)]}]}, "warning contradiction"),
        ({"all": [a(lessThan=3), {"any": [a(greaterThan=5), a(equals=2)]}]}, None),
        ({"expr": "has(input.a) && !has(input.a)"}, "error contradiction"),
        ({"expr": "has(input.a) || !has(input.a)"}, EVERYTHING),
        ({"expr": "has(input.a) && input.a > 1"}, None),
        ({"expr": "!has(input.a) || input.a > 1"}, None),
        ({"expr": "input.a > input.b && !(input.a > input.b)"}, "error contradiction"),
        ({"any": [a(doesNotEqual="x"), a(doesNotEqual="y")]}, EVERYTHING),
        ({"any": [a(greaterThan=10), a(lessThan=100)]}, EVERYTHING),
        ({"any": [a(lessThan=10), a(greaterThan=100)]}, None),
        ({"any": [a(equals="x"), a(equals="x")]}, "warning duplicate"),
        ({"not": a(as_="email", endsWith="@corp.example")}, "warning not-several"),
        ({"not": {"any": [{"field": "input.*", "equals": 1}]}}, "warning not-several"),
        ({"not": {"field": "input", "contains": "x", "quantifier": "any"}}, None),
        ({"not": {"not": {"field": "input.*", "equals": 1}}}, None),
        ({"not": {"earlier": {"tool": "t", "where": {"field": "output.*", "equals": 1}}}}, None),
        ({"not": a(equals=True)}, None),
        ({"field": "input.items.0.name", "equals": "x"}, "warning odd-path"),
        ({"earlier": {"tool": "t", "same": ["output.id"]}}, "warning odd-path"),
        ({"earlier": {"tool": " "}}, "error tool-pattern"),
    ],
)
def test_conditions(check, expected):
    assert verdicts(rule(check=check)) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (guardrail(tool="send_*"), "error tool-pattern"),
        (guardrail(tool="Is the order [v2] valid?"), None),
        (guardrail(rules=[field_rule("input.amount")]), "warning odd-path"),
        (guardrail(rules=[field_rule("$.amount")]), "warning odd-path"),
        (guardrail(rules=[field_rule("output.amount", source="output")]), "warning odd-path"),
        (guardrail(rules=[field_rule("output", source="output"), field_rule("input")]), None),
        (guardrail(rules=[field_rule(), field_rule(operator="lessThan")]), "warning contradiction"),
        (guardrail(rules=[field_rule(), field_rule()]), "warning duplicate"),
        (guardrail(rules=[field_rule(None), field_rule(None, "lessThan")]), None),
        (rule(tools=["send_.*"]), "warning tool-pattern"),
        (rule(exceptTools=["*"]), "error all-excepted"),
        (rule(tools=["send_mail_*", "pay"], exceptTools=["send_*"]), "warning all-excepted"),
        (rule(tools=["send_*"], exceptTools=["send_?"]), None),
        (rule(mask={"field": "output", "pattern": "a$b"}), NOTHING),
        (rule(mask=[{"field": "output", "pattern": r"(\d{4})\d+", "with": r"\1"}]), "warning literal-text"),
        (judged(check={"question": "The agent must not share passwords."}), "warning not-a-question"),
        (judged(check={"question": "Never mention a rival?"}), "warning not-a-question"),
        (judged(check={"question": "Do notes in this step name a person?"}), None),
        (judged(check={"question": "Refunds must have a reason. Does this one lack it?"}), None),
        (judged(check={"question": "The step reveals a password."}), None),
        (judged(onlyIf=a(matchesRegex="$a")), NOTHING),
    ],
)
def test_rules(document, expected):
    assert verdicts(document) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("pass pass", "error no-violation"),
        ("pass uncertain", "warning no-violation"),
        ("violation violation", EVERYTHING),
    ],
)
def test_categories(outcomes, expected):
    categories = [{"name": f"c{at}", "criteria": "x", "outcome": each} for at, each in enumerate(outcomes.split())]
    assert verdicts(judged(check={"type": "category", "categories": categories})) == [expected]


def test_duplicates_are_found_across_spellings_and_down_scopes():
    first = guardrail("first", [field_rule("a"), field_rule("b")])
    parts = [{"field": f"input.{key}", "greaterThan": 100} for key in "ba"]
    second = rule("second", tools=["pay"], check={"all": parts})
    [found] = findings_in({"z.yaml": [first], "missions/m/a.yaml": [second]})
    assert (found.file, found.message) == ("missions/m/a.yaml", "This rule does the same as `first` in z.yaml.")
    assert findings_in({"missions/n/z.yaml": [first], "missions/m/a.yaml": [second]}) == []
    assert verdicts(first, second | {"severity": "warning"}) == verdicts(first, second | {"status": "draft"}) == []


@pytest.mark.parametrize(
    ("keys", "is_reported"),
    [
        ({"remove": ["payload.**.a"]}, True),
        ({"remove": ["input.a"], "tools": ["p*"]}, True),
        ({"remove": ["output.a"]}, False),
        ({"remove": ["input.**.b"]}, False),
        ({"mask": {"field": "input.**.a", "pattern": "[0-9]"}}, True),
        ({"mask": {"field": "input", "pattern": "AKIA"}}, False),
        ({"remove": ["input.a"], "exceptTools": ["pay"]}, False),
        ({"remove": ["input.a"], "status": "shadow"}, False),
    ],
)
def test_a_total_of_what_a_filter_removes(keys, is_reported):
    assert verdicts(rule(check=total(greaterThan=5)), rule("f", **keys)) == ["warning filtered-field"] * is_reported


def test_findings_point_at_the_value():
    two = field_rule()
    two["fieldSelector"]["fields"].append({"path": "input.b", "source": "input"})
    found = findings(guardrail(rules=[two]), rule(check=a(matchesRegex=["ok", "a^b"])))
    assert [each.source[each.column - 1 :].rstrip(",") for each in found] == ['"input.b"', '"a^b"']


NUMBER_LEAVES = st.tuples(
    st.sampled_from(["equals", "doesNotEqual", "greaterThan", "lessThanOrEqual"]), st.integers(0, 2)
)
WORD_OPERATORS = ["equals", "doesNotEqual", "startsWith", "doesNotStartWith", "endsWith", "contains", "doesNotContain"]
WORD_LEAVES = st.tuples(st.sampled_from(WORD_OPERATORS), st.sampled_from(["x", "y", "xy", ["x", "y"]]))


def parts_of(leaves):
    plain = st.builds(lambda leaf, each: a(**dict([leaf]), quantifier=each), leaves, st.sampled_from(["any", "every"]))
    return st.lists(plain | plain.map(lambda leaf: {"not": leaf}), min_size=2, max_size=3)


@settings(max_examples=trials(125))
@given(parts_of(NUMBER_LEAVES) | parts_of(WORD_LEAVES), st.booleans())
def test_what_is_called_a_contradiction_never_fires(parts, is_declared):
    is_word = not any(isinstance(value, int) for value in parts[0].get("not", parts[0]).values())
    values = ["", "x", "y", "xy", "yx", "xyx", "z"] if is_word else [-1, 0, 0.5, 1, 1.5, 2, 3]
    document = rule(check={"all": parts})
    declared = [tools(pay=fields(a="string" if is_word else "number"))] * is_declared
    found = verdicts(document, *declared)
    inputs = [None, *values] if {"error contradiction", "warning contradiction"} & set(found) else []
    if "error contradiction" in found and not is_declared:
        inputs += map(list, product(values, repeat=2))
    check = checker(document).check
    assert not [value for value in inputs if check("pay", {"a": value}).results]


@pytest.mark.parametrize("host", ["evil.example:8080", "evil.example.", "bücher.example"])
def test_a_host_that_no_url_gives(repo, host):
    repo.write("r.yaml", rule(check={"field": "input.url", "as": "host", "equals": host}))
    assert [each["code"] for each in cli_json("lint", status=1)["findings"]] == ["matches-nothing"]


def test_decomposed_accents(repo):
    checks = [{"equals": "Zu\u0308rich"}, {"equals": "Z\u00fcrich"}, {"contains": "Zu\u0308rich"}]
    repo.write("r.yaml", *(rule(f"r{n}", check={"field": "input.city", **each}) for n, each in enumerate(checks)))
    assert [each["code"] for each in cli_json("lint", status=0)["findings"]] == ["escape"]


def test_a_mask_of_a_group_that_the_pattern_lacks(repo):
    repo.write("rules.yaml", rule(mask={"field": "output", "pattern": "(?:pin)=([0-9]+)", "group": 2}))
    assert "The pattern has no group 2: it has 1." in cli("lint", status=1).output


@pytest.mark.parametrize(
    ("across", "folder", "above", "is_reported"),
    [
        ("workspace", "missions/m", None, True),
        ("workspace", "missions/m", "shadow", False),
        ("workspace", "missions/m", "draft", True),
        ("mission", "missions/m", None, False),
        ("mission", "missions/m/jobs/j", None, True),
    ],
)
def test_a_shared_total_that_other_jobs_do_not_add_to(across, folder, above, is_reported):
    check = {"total": {"tool": "pay", "across": across}, "greaterThan": 5}
    files = {f"{folder}/a.yaml": [rule(check=check)]}
    files |= {"b.yaml": [rule("all", check=check | {"greaterThan": 9}, status=above)]} if above else {}
    assert [each.code for each in findings_in(files)] == ["partial-total"] * is_reported


def test_a_filter_on_one_of_the_places_that_a_wildcard_reaches():
    check = {"total": {"tool": "pay", "of": "input.**.amount"}, "greaterThan": 5}
    assert verdicts(rule(check=check), rule("f", remove=["input.fees.amount"])) == ["warning filtered-field"]
