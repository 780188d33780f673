import dataclasses
import datetime
import decimal
import enum
import json
import random
import uuid
from collections import OrderedDict, defaultdict, namedtuple

import pydantic
import pytest

from rulesctl import PayloadError, limits
from rulesctl.engine import pattern_sets
from rulesctl.engine.checker import decision_for
from rulesctl.language.markers import ABSENT
from rulesctl.model.settings import Controls
from tests.support import checker, field_rule, guardrail, rule, shared


def decide(documents, input, output=ABSENT, tool="pay", context=None):
    return decision_for(checker(*documents).check(tool, input, output, context), Controls())


def fires(check, input, output=ABSENT, context=None):
    return decide([rule(check=check)], input, output, context=context).fired == ["r"]


def test_every_shared_case():
    cases = [json.loads(line) for line in shared("cases/conditions.jsonl").read_text().splitlines()]
    for case in cases:
        fired = [
            bool(decide([guardrail(rules=case["rules"])], case["input"], output).fired)
            for output in (ABSENT, case["output"])
        ]
        assert fired == [case["firesBefore"], case["firesAfter"]], case["name"]
    assert cases


@pytest.mark.parametrize(
    ("document", "tool", "expected"),
    [
        (guardrail(tool="Get Order  Details!"), "Get_Order_Details", True),
        (guardrail(tool="Get Order Details"), "mcp__shop__Get_Order_Details", True),
        (guardrail(tool="pay*"), "payments", False),
        (guardrail(tool="pay"), "Pay", False),
        (rule(tools=["send_*"]), "mcp__a__b__send_fax", True),
        (rule(tools=["send_*"], exceptTools=["send_fax"]), "send_fax", False),
        (rule(tools=["send_*"], exceptTools=["send_fax"]), "mcp__other__send_fax", True),
        (rule(tools=["pay"], exceptTools=["mcp__safe__*"]), "mcp__safe__pay", False),
        (rule(tools=["files.delete"]), "mcp__disk__files_delete", True),
        (rule(tools=["files.delete"]), "mcp__disk__files.delete", True),
        (rule(tools=["files.delete"]), "files_delete", False),
        (rule(tools=["files/[!a-c]*"]), "mcp__disk__files_delete", True),
        (rule(tools=["mcp__my disk__files.delete"]), "mcp__my_disk__files_delete", True),
        (guardrail(tool="files.delete"), "mcp__disk__files_delete", True),
        (rule(exceptTools=["files.read", "mcp__disk__files.read"]), "mcp__disk__files_read", True),
        (rule(check={"total": {"tool": "a.pay", "of": "input.amount"}, "greaterThan": 100}), "mcp__s__a_pay", True),
        (rule(), "anything", True),
    ],
)
def test_which_tools_a_rule_covers(document, tool, expected):
    assert bool(decide([document], {"amount": 200}, tool=tool).fired) is expected


def test_an_unknown_result_fires_and_says_why_without_the_value():
    decision = decide([rule()], {"amount": "lots"})
    assert (decision.outcome, decision.reason) == ("stop", "Rule r (input.amount could not be read as a number)")


@pytest.mark.parametrize(
    "text",
    ['{"amount": 900, "amount": 1}', '[\n {"amount": 1', "[[{'amount': 1}]]", '[1, {"a": 1, "a": 2}]', '{"a":' * 5000],
)
def test_json_text_that_readers_may_differ_on_is_unknown(text):
    assert fires({"field": "input.amount", "greaterThan": 100}, text)


def test_escapes_in_nested_json_text_hide_nothing():
    assert fires({"field": "input", "contains": "secret"}, {"text": '{"a": "\\u0053ECRET"}'})


@pytest.mark.parametrize("text", ["se\u00adcret", "\uff53ecret", "s\ufe0fecret", "秘密 secre\u200dt"])
@pytest.mark.parametrize(("field", "pattern"), [("input", "secret"), ("input.a", "secret"), ("input.a", "[s]e.?re[t]")])
def test_a_disguise_makes_a_pattern_unknown(text, field, pattern):
    check = {"field": field, "matchesRegex": pattern}
    for each in (check, {"not": check}):
        assert "invisible or look-alike" in decide([rule(check=each)], {"a": text}).reason


@pytest.mark.parametrize("text", ["Zoë", "cafe\u0301", "你好\uff0c世界\uff1f", "한국어", "SE\u00adCRET", "हिन्दी"])
def test_ordinary_text_is_not_unknown_to_a_pattern(text):
    assert not fires({"field": "input.a", "matchesRegex": "secret|[,?]"}, {"a": text})
    assert not fires({"not": {"field": "input.a", "matchesRegex": "^[^,?]+$"}}, {"a": text})


def test_a_quoted_key_is_literal():
    assert fires({"field": 'input["a.b"]["*"]', "equals": 1}, {"a.b": {"*": 1}})
    assert not fires({"field": 'input["a.b"]["*"]', "equals": 1}, {"a.b": {"c": 1}, "a": {"b": {"*": 1}}})


@pytest.mark.parametrize(
    "wrapped", [lambda rows: rows, lambda rows: {"output": rows}, lambda rows: {"n": 1, "a": rows}]
)
def test_a_guardrails_first_star_enters_the_arrays_that_an_object_wraps(wrapped):
    def fired(operator, output):
        titled = field_rule("[*].title", operator, "x" if operator == "equals" else "", "output")
        return decide([guardrail(rules=[titled])], {}, output).fired

    output = wrapped([{"title": "y"}, {"title": "x"}])
    assert fired("equals", output) and fired("equals", json.dumps(output)) and not fired("isEmpty", output)
    assert not fired("equals", wrapped({"a": {"title": "x"}}))
    action = {"$actionType": "filter", "fields": [{"path": "[*].title", "source": "output"}]}
    removing = guardrail(rules=[{"$ruleType": "always", "applyTo": "output"}], action=action)
    assert decide([removing], {}, output).output == wrapped([{}, {}])


def test_context_paths():
    check = {"field": "context.user.tier", "doesNotEqual": "gold"}
    assert [
        fires(check, {}, context=each) for each in (None, {"user": {"tier": "gold"}}, {"user": {"tier": "free"}})
    ] == [False, False, True]


def test_a_last_double_star_selects_as_all_does():
    assert fires({"field": "input.a.**", "greaterThan": 1}, {"a": {"b": ["text", {"c": 2}]}})
    assert not fires({"field": "input.a.**", "greaterThan": 1}, {"a": {"b": "text"}, "c": 2})


ALLOW_LISTS = {
    "email": {"doesNotEndWith": "@corp.example"},
    "host": {"doesNotEqual": ["docs.corp.example", "10.0.0.1"]},
    "path": {"doesNotStartWith": "/repo/"},
}
ALLOWED = {
    "email": [
        "a@corp.example",
        "A. Lead <A@Corp.Example>, b@corp.example",
        '"Lead, A" <a@corp.example>',
        "Zoë <z@corp.example>",
    ],
    "host": ["https://DOCS.corp.example:8443/a@b?x=\\", "http://user:pw@docs.corp.example./", "http://10.0.0.1/"],
    "path": ["/repo/a/../b", "/repo//./a", "//repo/a"],
}
REFUSED = {
    "email": [
        *("x@other.example, a@corp.example", '"a@corp.example" <x@other.example>', "x@other.example; a@corp.example"),
        *("x@other.example a@corp.example", "x@other.example\na@corp.example", "x@other.example <a@corp.example>"),
        *(
            '"x@other.example"@corp.example',
            "x%other.example@corp.example",
            "x@other.example(a@corp.example)",
            "@corp.example",
        ),
        *("=?utf-8?q?x=40other.example=2C?=@corp.example", "<" * 30_000, '"' * 10**6, "x@other.example@corp.example"),
    ],
    "host": [
        *("https://docs.corp.example.other.test/", "https://docs.corp.example@other.test/", "docs.corp.example"),
        *(
            "https://other.test\\@docs.corp.example/",
            "https://other.test#@docs.corp.example",
            "http://0xa.1/",
            "http://[::1",
        ),
        *(
            "https://docs.corp\n.example/",
            "https://a@other.test@docs.corp.example/",
            "file:///etc/passwd",
            "//docs.corp.example/../etc/passwd",
            "https://docs.corp.example:x/",
        ),
    ],
    "path": [
        "/repo/../etc/passwd",
        "/repo/a/../../etc",
        "/repository/x",
        "../repo/x",
        "/repo/..\\etc",
        "~/../repo/x",
        "/repo/a\0b",
    ],
}


@pytest.mark.parametrize("read_as", ALLOW_LISTS)
def test_allow_lists_hold(read_as):
    check = {"field": "input.to", "as": read_as, **ALLOW_LISTS[read_as]}
    assert [text for text in ALLOWED[read_as] if fires(check, {"to": text})] == []
    assert [text for text in REFUSED[read_as] if not fires(check, {"to": text})] == []


@dataclasses.dataclass
class Order:
    amount: object


class Model(pydantic.BaseModel):
    amount: object


class Size(enum.Enum):
    LARGE = 200


@pytest.mark.parametrize(
    "input",
    [
        *(Order(200), Model(amount=200), OrderedDict(amount=200), defaultdict(int, amount=200), ({"amount": 200},)),
        *({"amount": (1, (200,))}, {"amount": {200}}, {"amount": decimal.Decimal("100.5")}, {"amount": Size.LARGE}),
        *({"amount": b"200"}, {"amount": 10**400}, namedtuple("Row", "amount")(200), b'{"amount": 200}'),
        {"amount": 200, 1: datetime.date(2027, 1, 1), None: uuid.UUID(int=0), "text": "\ud800"},
    ],
)  # fmt: skip
def test_python_values_are_converted_and_come_back_untouched(input):
    decision = decide([rule(severity="warning")], input)
    assert decision.fired == ["r"] and not decision.results[0].detail and decision.input is input


def test_a_pydantic_model_is_read_by_its_real_values():
    class Detailed(Model):
        model_config = pydantic.ConfigDict(alias_generator=str.upper, extra="allow")
        ssn: str
        site: pydantic.HttpUrl = pydantic.HttpUrl("https://corp.example/")
        hidden: str = pydantic.Field("never shown", exclude=True)

    class Outer(pydantic.BaseModel):
        inner: Model

    output = Outer(inner=Detailed(AMOUNT=float("inf"), SSN="1", more=2))
    assert fires({"field": "output.inner.amount", "greaterThan": 100}, {}, output)
    left = decide([rule(remove=["output.**.ssn", "output.inner.amount"])], {}, output).output
    assert left == {"inner": {"site": "https://corp.example/", "more": 2}}


def test_a_word_is_found_across_the_stretches_of_a_long_text():
    assert fires({"field": "input", "contains": [*"abdfgh", "secret"]}, "." * (2 * 32_768 - 3) + "secret")


def test_a_lone_surrogate_hides_nothing():
    for check in ({"contains": "secret"}, {"matchesRegex": "^a.*secret$"}):
        assert fires({"field": "input", **check}, {"text": "a\ud800secret"})


def cyclic():
    made = {}
    made["self"] = [made]
    return made


def nested(depth):
    made = 1
    for _ in range(depth):
        made = {"a": made}
    return made


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (cyclic, "contains itself"),
        (lambda: nested(100_000), "levels deep"),
        (lambda: {"a": "x" * limits.PAYLOAD_BYTES}, "larger than"),
        (lambda: {"a": object()}, "`object`"),
        (lambda: {"a": iter([])}, "not JSON"),
        (lambda: {"a": b"\xff"}, "`bytes`"),
        (lambda: {"a": 10**5000}, "digits"),
        (lambda: {1: "a", "1": "b"}, "Two keys"),
        (lambda: {(1, 2): "a"}, "key"),
    ],
)
def test_what_cannot_be_read_is_an_error_even_where_no_rule_looks(make, words):
    with pytest.raises(PayloadError, match=words):
        decide([rule(tools=["other"])], {}, make())


def test_a_payload_at_the_depth_limit_is_checked_and_filtered():
    documents = [rule(severity="warning", check={"field": "input", "equals": 1}), rule("f", remove=["input.**.b"])]
    assert decide(documents, {"b": 1, **nested(limits.PAYLOAD_DEPTH)}).input == nested(limits.PAYLOAD_DEPTH)


@pytest.mark.parametrize("failure", ["compiling", "matching"])
def test_a_pattern_set_that_runs_out_of_memory_is_not_read_as_no_match(monkeypatch, failure):
    if failure == "compiling":
        monkeypatch.setattr(pattern_sets, "SET_MEMORY", 1000)
    else:
        monkeypatch.setattr(pattern_sets.re2.Set, "Match", lambda self, text: None)  # how RE2 reports it
    pattern_sets.pattern_set.cache_clear()
    documents = [rule(f"r{n}", check={"field": "input", "matchesRegex": f"k{n}-[a-z]{{20}}"}) for n in range(10)]
    assert decide(documents, {"text": "k7-" + "a" * 20}).fired == ["r7"]
    pattern_sets.pattern_set.cache_clear()


def test_the_index_loses_none_of_the_real_secret_patterns():
    from rulesctl.analysis.patterns import examples

    patterns = json.loads(shared("data/secret-patterns.json").read_text())
    engine = checker(*(guardrail(name, [field_rule(None, "matchesRegex", each)]) for name, each in patterns.items()))
    samples = [
        (name, text) for name in random.Random(1).sample(sorted(patterns), 60) for text in examples(patterns[name])[:1]
    ]
    assert len(samples) > 50
    for name, text in samples:
        assert name in [result.rule for result in engine.check("pay", ["before", text, "after"]).results]


def test_more_rules_than_one_index_holds():
    documents = [rule(f"r{n:04}", check={"field": "input.n", "equals": n}) for n in range(2100)]
    assert decide(documents, {"n": [0, 1024, 2099]}).fired == ["r0000", "r1024", "r2099"]


@pytest.mark.parametrize(("input", "fires"), [({"n": 5}, False), ({"n": 6}, True), ({"n": "five"}, True)])
def test_if_absent_looks_for_values_of_the_type_that_an_expression_gives(input, fires):
    check = {"field": "input", "doesNotEqual": {"expr": "context.allowed"}, "ifAbsent": "fire"}
    assert bool(checker(rule(check=check)).check("pay", input, context={"allowed": 5}).results) is fires


@pytest.mark.parametrize(("role", "fires"), [("admin", True), ("viewer", False)])
def test_a_computed_value_that_is_a_json_list_hides_none_of_its_texts(role, fires):
    engine = checker(rule(check={"field": "input.role", "equals": {"expr": "context.barred"}}))
    assert bool(engine.check("pay", {"role": role}, context={"barred": '["admin"]'}).results) is fires
