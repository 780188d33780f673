"""JSON inside text: on a path's way, at its end, and under filters."""

import json
import time

import pytest

from tests.engine.test_conditions import decide, fires
from tests.engine.test_filters import mask
from tests.support import field_rule, guardrail, rule

RECORD, LEFT = '{"dob": "1990-01-01", "sum": 900}', '{"sum":900}'
NO_DOB = [rule(remove=["output.**.dob"])]
WRAPPINGS = [
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: f"```json\n{text}\n```",
    lambda text: f"Result: {text}",
    lambda text: f"Result: {json.dumps(text)}.",
    lambda text: json.dumps(f"Result: {text}"),
    lambda text: f'{{"a":  1}}\n{text}\n{text}\n',
    lambda text: f"[INFO] {{thanks!}} {text} and {{'a': 1}}",
    lambda text: f"[1] {text} {{}}",
    lambda text: f"{text} is all.",
    lambda text: f"Rows: [{text},{text}]",
    lambda text: f"Rows: [{text}, ...]",
    lambda text: f'{"." * 5000} {{"long":"{"x" * 50_000}","inner":{text}}} {text}',
]


@pytest.mark.parametrize("wrapped", WRAPPINGS)
def test_the_objects_in_a_text_are_entered_and_put_back(wrapped):
    assert decide(NO_DOB, {}, wrapped(RECORD)).output == wrapped(LEFT)
    assert decide(NO_DOB, {}, {"text": wrapped(RECORD)}).output == {"text": wrapped(LEFT)}
    for field in ("output.sum", "output"):
        limits = [rule(f"r{most}", check={"field": field, "greaterThan": most}) for most in (500, 1000)]
        assert decide(limits, {}, wrapped(RECORD)).fired == ["r500"]


@pytest.mark.parametrize(
    "text",
    [
        *("{'sum': 1}", "{sum: 1}", "{sum=1}", "{", f'{RECORD}\n{{"sum', f"[{RECORD}, {{", json.dumps('{"sum": 1')),
        *('Result: {"sum": 1, "na', 'Result: [{"a": 1}, {"sum": 1', 'Result: {"sum": 1, "sum": 2} ok'),
        *("Result: {'dob': date(1990, 1, 1), 'sum': 1}", "Result: { dob: '1990', sum: 1 }"),
        *('```\n{"sum": 1, "\\u0064ob": "1990",\n```', 'a {"b": "open\n{"dob": "1990", "sum": 1}'),
        *('{"a": 1}, "dob": "1990", "sum": 1}', 'said "it is {\\"dob\\": \\"1990\\", \\"sum\\": 1}"'),
    ],
)
def test_what_is_broken_or_cut_short_is_withheld_and_unknown(text):
    assert decide([rule(remove=["output.**.sum"])], {}, text).outcome == ("reject" if "sum" in text else "continue")
    assert fires({"field": "output.sum", "greaterThan": 100}, {}, text)


@pytest.mark.parametrize(
    "key", ["dob", "'dob'", r'"\u0064ob"', r"'\x64ob'", r"'d\157b'", r'"\\u0064ob"', r'"\u005cu0064ob"', r"a,\ndob"]
)
def test_broken_text_is_withheld_however_it_spells_the_key(key):
    assert decide(NO_DOB, {}, f"{{a: 1, {key}: 1990").outcome == "reject"


@pytest.mark.parametrize("text", ["{'adobe': 1}", '{"a": 1, "do', """rows = ['{"a": 1, "a": 2}']"""])
def test_broken_text_without_the_key_has_nothing_to_remove(text):
    assert decide(NO_DOB, {}, text).output is text
    assert decide([rule(remove=["output.*"])], {}, text).outcome == "reject"


@pytest.mark.parametrize(
    "text",
    [
        *("{thanks!}", "{{ user.dob }}", "{ a; b; }", "the set {1, 2} and [3]", "{0} of {1}"),
        "def f(row):\n    return {'dob': row.dob, \"sum\": total(row), 'n': 1}\n",
        'if (line.startsWith(\'{"a":\')) { print("{"); }',
        "interface User { dob: string; sum: number }",
        '@@ -1,4 +1,4 @@\n {\n-  "v": 1,\n+  "v": 2,\n   "deps": {\n     "a": "1",\n',
    ],
)
def test_prose_source_code_and_diffs_are_not_broken_json(text):
    assert decide(NO_DOB, {}, text).output is text
    assert not fires({"field": "output.sum", "greaterThan": 100}, {}, text)


@pytest.mark.parametrize(
    "unit",
    ["{", "[", '{"', '{"a":', '{"a":x\n', '[{"a":1},', '{"a":"', '"{\\"', '\\"{\\"', "{\\", "'a':", "{ ", '{"a":1}'],
)
def test_any_text_is_read_in_linear_time(unit):
    started = time.process_time()
    documents = [*NO_DOB, rule("n", check={"field": "output.dob", "equals": 1})]
    for lead in ("", "x {} "):
        decide(documents, {}, lead + unit * (200_000 // len(unit)))
    assert time.process_time() - started < 5


def test_the_words_around_json_are_still_searched_masked_and_removed():
    text = 'secret {"a": "\\u0073ecret", "card": 12345678} {"key": "k"}'
    assert fires({"field": "output", "startsWith": "secret "}, {}, text)
    assert decide([guardrail(rules=[field_rule("output", "endsWith", '"k"}', "output")])], {}, text).fired
    masks = [mask(pattern=r"secret|\d{8}", replacement="[secret]")]
    assert decide(masks, {}, text).output == '[secret] {"a":"[secret]","card":"[secret]"} {"key": "k"}'
    assert decide([rule(remove=["output"])], {}, text).output == ""


def test_a_match_across_a_key_and_its_value_is_masked_among_words():
    assert decide([mask(pattern='pin": "[0-9]+|pin')], {}, 'Got {"pin": "1234"}').output == 'Got {"[key]"}'
    assert decide([mask(pattern='pin": "[0-9]+|ab')], {}, 'Got {"pin": "1", "b": "\\u0061b"}').outcome == "reject"


@pytest.mark.parametrize(
    ("check", "firing", "passing"),
    [
        ({"equals": "admin"}, ['["admin"]', ' [["\\u0061dmin"]]', '{"a": "admin"}', '"[\\"admin\\"]"'], ['["user"]']),
        ({"equals": "admin"}, ['["user", {"a": 1, "a": 2}]', 'Got {"a": "admin"}'], ["{'a': 1}", '["admin"', "[]"]),
        ({"equals": '["a"]'}, ['["a"]'], ['["b"]']),
        ({"equals": "admin", "quantifier": "every"}, ['["admin"]'], ['["admin", "user"]']),
        ({"matchesRegex": "^rm "}, ['["rm -r"]'], ['["ls"]']),
        ({"doesNotContain": "@corp"}, ['["a@corp", "b@other"]'], ['["a@corp"]', 'a@corp wrote {"a": 1}']),
        ({"doesNotEqual": "user"}, ['["user"]'], ["user"]),
        ({"isEmpty": True}, ["[]", "{ }", "null", '[""]'], ["[0]", "a {}"]),
        ({"isNotEmpty": True}, ["[]"], [""]),
        ({"greaterThan": 100}, ["[500]", "[5]"], ["5"]),
        ({"as": "path", "startsWith": "/etc/"}, ['["/tmp/../etc/passwd"]'], ['["/tmp/a"]']),
        ({"as": "host", "equals": "a.test"}, ['["https://a.test"]'], ['https://b.test/?q={"a":1}']),
    ],
)
def test_json_text_at_the_end_of_a_path_counts_both_ways(check, firing, passing):
    for field, payload in (("input.a", lambda text: {"a": text}), ("input.a.b", lambda text: {"a": {"b": text}})):
        assert [text for text in firing + passing if fires({"field": field, **check}, payload(text))] == firing


def test_neither_reading_alone_satisfies_an_allow_list():
    documents = [rule(check={"not": {"field": "input.path", "startsWith": "/safe/"}})]
    assert decide(documents, {"path": '["/safe/", "/../../etc"]'}).reason == (
        "Rule r (input.path gives one answer as text and another as the JSON that it holds)"
    )
    assert fires({"not": {"field": "input.a", "isNotEmpty": True}}, {"a": "[]"})
    assert not fires({"not": {"field": "input.a", "startsWith": "{"}}, {"a": '{"b": 1}'})
