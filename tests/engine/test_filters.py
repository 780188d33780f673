import json
import random
import time

import pydantic
import pytest

from rulesctl.engine.filters.edits import apply_edits
from rulesctl.engine.filters.matches import matches, matches_by_automaton
from rulesctl.language.patterns import compile_pattern, utf8
from rulesctl.model.rules import Edit
from tests.engine.test_conditions import Order, decide
from tests.support import field_rule, guardrail, rule, trials

KEY = "AKIA" + "X" * 16


def removing(*fields, rules=None):
    listed = [{"source": source, "path": path} for source, _, path in (field.partition(":") for field in fields)]
    always = [{"$ruleType": "always", "applyTo": "inputAndOutput"}]
    return guardrail(rules=rules or always, action={"$actionType": "filter", "fields": listed})


def mask(id="m", field="output", pattern="AKIA[A-Z]{16}", replacement="[key]"):
    return rule(id, mask={"field": field, "pattern": pattern, "with": replacement})


def test_a_field_goes_from_every_element_and_the_callers_object_is_untouched():
    output = {"cards": [{"number": 1, "brand": "a"}, [{"number": 2}]], "number": 3}
    original = json.dumps(output)
    filtered = decide([removing("output:cards[*].number")], {}, output).output
    assert filtered == {"cards": [{"brand": "a"}, [{}]], "number": 3} and json.dumps(output) == original


def test_json_text_goes_back_as_text_with_its_numbers_exact():
    inner = '{"ssn": 1, "sum": 12345678901234567.890}'
    filtered = decide([removing("output:a.ssn")], {}, json.dumps({"a": inner, "é": 1})).output
    assert json.loads(filtered) == {"a": '{"sum":12345678901234567.890}', "é": 1}


@pytest.mark.parametrize("output", ['{"a":   1}', "plain text", None, 5, Order(1)])
def test_an_unchanged_payload_is_the_very_object(output):
    assert decide([removing("output:ssn"), mask()], {}, output).output is output


@pytest.mark.parametrize("output", ['{"ssn": "1', "{'ssn': 1}", {"a": '[{"ssn": 1'}])
def test_broken_json_text_is_withheld(output):
    decision = decide([removing("output:**.ssn"), mask()], {}, output)
    assert (decision.outcome, decision.output) == ("reject", None)
    assert [each.verdict for each in decision.results] == ["withheld", "pass"]


def test_conditions_see_the_original_and_input_filters_apply_after_too():
    documents = [
        removing("input:pin"),
        rule(severity="warning", check={"field": "input.pin", "equals": "1"}, when="both"),
    ]
    for decision in (decide(documents, {"pin": "1"}), decide(documents, {"pin": "1"}, "done")):
        assert decision.input == {} and "r" in decision.fired


def test_all_in_a_filter_selects_everything_known_by_then():
    documents = [removing("input:a", "output:a", rules=[field_rule(None, "contains", "secret")])]
    assert decide(documents, {"a": "secret"}, {"a": 1}).output == {}
    decision = decide(documents, {"a": 1}, {"a": "secret"})
    assert (decision.input, decision.output) == ({"a": 1}, {})


@pytest.mark.parametrize(("output", "left"), [("text", ""), ({"output": 1, "b": 2}, {"b": 2}), ([1], []), (5, None)])
def test_a_guardrail_reaches_an_output_that_is_no_object(output, left):
    assert decide([removing("output:output")], {}, output).output == left


def test_masks_reach_any_depth_json_text_and_broken_text():
    escaped = json.dumps({"k": KEY}).replace("A", "\\u0041")
    output = {"a": [f"é {KEY} and {KEY}"], "b": escaped, "c": "{'k': " + KEY, "d": 7}
    assert decide([mask()], {}, output).output == {
        "a": ["é [key] and [key]"],
        "b": '{"k":"[key]"}',
        "c": "{'k': [key]",
        "d": 7,
    }


def test_masks_see_the_original_text_in_any_order_and_replace_literally():
    masks = [("abc", r"\1"), ("cde", "2"), (r"\\1", "3")]
    for ordered in (masks, masks[::-1]):
        documents = [mask(f"m{n}", "payload", *each) for n, each in enumerate(ordered)]
        assert decide(documents, "xabcdex cde").input == r"x\1x 2"


def test_a_named_number_is_masked_as_its_text():
    assert decide([mask(field="output.card", pattern=r"\d{8}", replacement="*")], {}, {"card": 1234567890}).output == {
        "card": "*90"
    }


def test_masks_cover_keys_below_their_field_and_lose_no_value():
    documents = [mask(field="output.by", pattern=r"\w+@\w+", replacement="*")]
    by = {"a@x": 1, "*": 2, "b@x": {"c@x": "d@x"}, "* (2)": 3, "t": '{"e@x": 4}'}
    assert decide(documents, {}, {"f@x": 0, "by": by}).output == {
        "f@x": 0,
        "by": {"* (3)": 1, "*": 2, "* (4)": {"*": "*"}, "* (2)": 3, "t": '{"*":4}'},
    }
    assert len(decide(documents, {}, {"by": {f"{n}@x": n for n in range(20_000)}}).output["by"]) == 20_000


def test_a_masked_key_never_shows_a_hidden_field():
    class User(pydantic.BaseModel):
        name: str
        token: str = pydantic.Field(exclude=True)

    assert decide([mask(pattern="token|Al")], {}, User(name="Al", token="t")).output == {"name": "[key]"}


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("a se\u00adcret b", "a * b"),
        ("é\u200b \uff53ecre\uff54\uff54 secret", "é\u200b *\uff54 *"),
        ("\u200bs\ufe0fe\u034fcret\u00e9", "\u200b*\u00e9"),
        ("\ufb01 un cafe\u0301 \ufb01n", "\ufb01 un * *"),
        ("SE\u00adCRET 秘密\uff0c", "SE\u00adCRET 秘密\uff0c"),
    ],
)
def test_a_mask_masks_what_is_in_disguise_and_leaves_the_rest_as_written(text, masked):
    assert decide([mask(pattern="secret|café|in", replacement="*")], {}, {text: text}).output == {masked: masked}


def verdicts(documents, *step, **options):
    decision = decide(documents, *step, **options)
    assert decision.fired == [each.rule for each in decision.results]
    return {each.rule: each.verdict for each in decision.results}


def test_a_filter_that_finds_nothing_fires_and_passes():
    documents = [rule(name, remove=[f"output.{name}"]) for name in ("a", "a.b", "c")] + [mask(), mask("n", pattern="z")]
    documents += [rule(f"s{name}", remove=[f"output.{name}"], status="shadow") for name in "cd"]
    output = {"a": {"b": KEY}, "d": 1}
    found = verdicts(documents, {}, output)
    assert [name for name in found if found[name] == "filtered"] == ["a", "a.b", "m", "sd"]
    assert [name for name in found if found[name] == "pass"] == ["c", "n", "sc"]
    assert decide(documents, {}, output).output == {"d": 1}


def test_a_context_filter_is_reported_at_both_checkpoints():
    documents = [rule(remove=["context.pin"])]
    for step in ([{}], [{}, "done"]):
        assert verdicts(documents, *step, context={"pin": 1}) == {"r": "filtered"}
        assert verdicts(documents, *step, context={"a": 1}) == {"r": "pass"}


PIECES = [
    *("a", "b", "B", ".", "é", "[ab]", "[^a]", "[]a]", r"\w", r"\n", r"\x61", r"\141", r"\pL", r"\Qa.\E", "{", "a{,2}"),
    *("^", "$", r"\b", r"\B", r"\A", r"\z", "|", "(?i)", "(?s)", "(?m)", "(?U)", "(?-i)", "[[:alpha:]]"),
]


def some_pattern(rng, depth=0):
    def piece():
        if depth < 2 and rng.random() < 0.3:
            return rng.choice(["(", "(?:", "(?i:", "(?s-i:"]) + some_pattern(rng, depth + 1) + ")"
        return rng.choice(PIECES)

    repeats = ["", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{2,}", "{1,3}?"]
    return "".join(piece() + rng.choice(repeats) for _ in range(rng.randint(1, 4)))


def test_the_automaton_finds_the_matches_that_re2_does():
    rng = random.Random(1)
    for _ in range(trials(600)):
        try:
            compile_pattern(pattern := some_pattern(rng))
        except ValueError:
            continue
        for _ in range(3):
            text = utf8("".join(rng.choices("aaabbB. \né{\ud800", k=rng.choice([5, 60]))))
            assert matches_by_automaton(pattern, text) == matches(pattern, text), (pattern, text)


@pytest.mark.parametrize("pattern", ["BEGIN(.*END)?", "BEGIN.*END|BEGIN", "(BEGIN(?s:.)*END)?(BEGIN)?"])
def test_a_mask_that_looks_to_the_end_takes_linear_time(pattern):
    started = time.process_time()
    output = decide([mask(pattern=pattern, replacement="*")], {}, "BEGIN a END\n" + "BEGIN é" * 50_000).output
    assert output == "*\n" + "* é" * 50_000 and time.process_time() - started < 10


def test_a_group_is_replaced_in_disguise_in_keys_and_across_json_values():
    documents = [rule(mask={"field": "output", "pattern": r"pin\W+(\d+)", "group": 1, "with": "#"})]
    output = {"pin=1": ["p\u00adin \uff11\uff12 left", 'got {"pin": "12", "n": 3}']}
    assert decide(documents, {}, output).output == {"pin=#": ["p\u00adin # left", 'got {"pin": "#", "n": 3}']}


def test_a_wrong_match_does_not_hide_a_right_one():
    documents = [rule(mask={"field": "output", "pattern": r"\b\d\d( \d\d){1,2}\b", "checksum": "luhn", "with": "#"})]
    assert decide(documents, {}, ["11 12 30 11", "12 30 11", "12 31"]).output == ["11 # 11", "# 11", "12 31"]


def test_json_text_with_numbers_that_only_python_writes_is_filtered():
    text = '{"a": [NaN, -Infinity, 1.10], "dob": 1}'
    assert apply_edits(text, [Edit("output.dob")]) == '{"a":[NaN,-Infinity,1.10]}'
