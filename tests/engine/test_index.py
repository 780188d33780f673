"""The index keeps every `expr` rule that is not false, and rules one out where it rules out its short form."""

import enum
import json

import pytest
from pydantic import BaseModel, Field

from rulesctl.engine.evaluate import compile_condition
from rulesctl.engine.index.candidates import index_of
from rulesctl.engine.payloads import admit
from rulesctl.engine.step import Step
from tests.engine import generated
from tests.engine.test_against_reference import seeded
from tests.support import model_rules, rule

WORDS = [*generated.WORDS, '["a"]', '"[\\"b\\"]"', "[a]", "7", "007", "\u0130", "\u212a", "k", "a.b", "/a"]
NUMBERS = [*generated.NUMBERS, 7, 0.1, 1e22, 1e23, 10**23, 2.0**53]
ODD = ["9007199254740993", "9007199254740993.0", "1e400", "0.1", 10**400, float("inf"), float("nan"), -0.0]
FIELDS = ["input.a", "input.a", "input.b", "input.a.b", 'input["a"]', "input.other", "payload.a", "context.a"]


class Model(BaseModel):
    a: object
    b: object = Field(alias="other")


def step_of(input, context=None):
    return Step("pay", "before", admit(input), None, admit(context), None, input, None, context)


def conditions_of(*documents):
    return [each.condition for each in model_rules(*documents)]


class Writer:
    """Writes one rule's expression, putting some of its parts in `let` and Values."""

    def __init__(self, rng, values):
        self.rng, self.values, self.lets = rng, values, {}

    def named(self, text):
        if self.rng.random() < 0.85:
            return text
        self.lets[name := f"l{len(self.lets)}"] = text
        return name

    def constant(self, value):
        if self.rng.random() < 0.8 or value in ("", [], {}):
            return self.named(json.dumps(value))
        self.values.append({"kind": "Value", "id": f"v{len(self.values)}", "value": value})
        return f"values.{self.values[-1]['id']}"

    def comparison(self, field):
        rng = self.rng
        choices = rng.choice([WORDS, WORDS, NUMBERS, NUMBERS, [True, False]])
        some, sign = rng.sample(choices, rng.randint(1, 2)), rng.choice(["==", "==", "!=", "<", "<=", ">", ">="])
        text = rng.choice([*["{}"] * 8, "{}.lowerAscii()", "{}.upperAscii()", "host({})", "path({})"]).format(field)
        method = rng.choice(["startsWith", "endsWith", "contains"])
        return rng.choice([
            lambda: f"{field} {sign} {self.constant(some[0])}",
            lambda: f"{self.constant(some[0])} {sign} {field}",
            lambda: f"{field} in {self.constant(rng.choice([some, some, dict.fromkeys(map(str, some), 1)]))}",
            lambda: f"{self.constant(some[0])} in {field}",
            lambda: f"{text} == {self.constant(rng.choice(WORDS))}",
            lambda: f"{text}.{method}({self.constant(rng.choice(WORDS))})",
            lambda: f"{text}.{method}({self.constant(rng.choice(WORDS))})",
            lambda: f"{text}.matches({self.constant(rng.choice(generated.PATTERNS))})",
            lambda: rng.choice([field, f"!{field}", f"size({field}) > 1"]),
        ])()  # fmt: skip

    def condition(self, depth=0):
        rng, field = self.rng, self.rng.choice(FIELDS)
        roll = rng.random() + 0.2 * depth
        if roll < 0.35:
            return self.named(f"({rng.choice([' && ', ' || ']).join(self.condition(depth + 1) for _ in range(2))})")
        if roll < 0.42:
            return f"!({self.condition(depth + 1)})"
        if rng.random() < 0.15:
            compared = f"{field}.exists(e, {self.comparison(rng.choice(['e', 'e', 'e.a', 'input.b']))})"
        else:
            compared = self.named(self.comparison(self.named(field)))
        asked = [each for each in [field, "input.a", "input.b"] if "[" not in each and rng.random() < 0.25]
        guards = [self.named(f"has({each})") for each in asked]
        return f"({rng.choice([' && ', ' && ', ' && ', ' || ']).join([*guards, compared])})"


def hostile(rng, depth=0):
    roll = rng.random()
    if roll < 0.55 or depth > 1:
        return rng.choice([*WORDS, *NUMBERS, *ODD, True, False, None])
    if roll < 0.7:
        return [rng.choice([hostile(rng, depth + 1), rng.choice(WORDS)]) for _ in range(rng.randint(0, 2))]
    return holder(rng, depth + 1) if roll < 0.85 else generated.value(rng, 1)


def holder(rng, depth=0):
    roll = rng.random()
    if roll < 0.15:
        return Model(a=hostile(rng, depth), other=hostile(rng, depth))
    if roll < 0.3:
        return rng.choice([json.dumps(generated.fields(rng)), generated.value(rng)])
    return {key: hostile(rng, depth) for key in "ab" if rng.random() < 0.85}


def test_no_expression_that_is_true_or_unknown_is_ruled_out():
    ruled_out = false = 0
    for rng in seeded():
        documents, values = [], []
        for number in range(rng.choice([2, 8, 40])):
            writer = Writer(rng, values)
            check = {"expr": writer.condition()}
            documents.append(rule(f"r{number}", check=check, **({"let": writer.lets} if writer.lets else {})))
        conditions = conditions_of(*documents, *values)
        candidates, tests = index_of(conditions), list(map(compile_condition, conditions))
        for _ in range(30):
            input, context = holder(rng), holder(rng)
            kept, step = set(candidates(step_of(input, context))), step_of(input, context)
            possible = {at for at, test in enumerate(tests) if test(step, None) is not False}
            assert possible <= kept, (documents[min(possible - kept)], input, context, values)
            ruled_out, false = ruled_out + len(tests) - len(kept), false + len(tests) - len(possible)
    assert ruled_out > false / 3


def short(field, **keys):
    return {"field": f"input.{field}", **keys}


LETS = {"amount": "input.n", "order": "input.o", "large": "input.n > values.most", "flag": "input.f"}
LETS |= {"given": "has(input.n)"}
VALUES = [{"kind": "Value", "id": "most", "value": 5}, {"kind": "Value", "id": "names", "value": ["x", "y"]}]
FULL = {"n": 1, "t": "text", "f": False, "o": {"n": 1}, "l": ["a", "b"], "rows": [{"n": 1}, {"n": 2}]}
FULL |= {"url": "https://a.example/", "to": "Al <a@a.example>"}


@pytest.mark.parametrize(
    ("expr", "form", "input"),
    [
        ("input.n == 5", short("n", equals=5), FULL),
        ("input.n > 5", short("n", greaterThan=5), FULL),
        ("input.n > 5", short("n", greaterThan=5), {"n": 2.5}),
        ("input.n > 5", short("n", greaterThan=5), json.dumps(FULL)),
        ("input.other > 5", short("other", greaterThan=5), Model(a=1, other=1)),
        ("5 <= input.n", short("n", greaterThanOrEqual=5), FULL),
        ("input.n < -0.5", short("n", lessThan=-0.5), FULL),
        ("input.o.n <= 2 - 2", short("o.n", lessThanOrEqual=0), FULL),
        ("input['t'] == 'x'", short("t", equals="x"), FULL),
        ("input.t in ['x', '[y]']", short("t", equals=["x", "[y]"]), FULL),
        ("input.t in values.names", short("t", equals={"expr": "values.names"}), FULL),
        ("input.t.startsWith('x')", short("t", startsWith="x"), FULL),
        ("input.t.endsWith('x')", short("t", endsWith="x"), FULL),
        ("input.t.contains('y')", short("t", contains="y"), FULL),
        ("input.t.lowerAscii().contains('y')", short("t", contains="y"), FULL),
        ("input.t.matches('^x+$')", short("t", matchesRegex="^x+$"), FULL),
        ("input.f", short("f", equals=True), FULL),
        ("!flag", short("f", equals=False), {"f": True}),
        ("amount > 5", short("n", greaterThan=5), FULL),
        ("large", short("n", greaterThan=5), FULL),
        ("large || input.t == 'x'", {"any": [short("n", greaterThan=5), short("t", equals="x")]}, FULL),
        ("input.t != 'x' && large", {"all": [short("t", doesNotEqual="x"), short("n", greaterThan=5)]}, FULL),
        ("has(input.n) && input.n > 5", short("n", greaterThan=5), {}),
        ("has(input.n) && input.n > 5", short("n", greaterThan=5), {"n": None}),
        ("given && large", short("n", greaterThan=5), {}),
        ("has(order.n) && input.o.n > 5", short("o.n", greaterThan=5), {"o": {}}),
        ("has(input.o) && has(input.o.n) && order.n > 5", short("o.n", greaterThan=5), {}),
        ("'x' in input.l", short("l", equals="x"), FULL),
        ("input.rows.exists(row, row.n > 5)", short("rows.n", greaterThan=5), FULL),
        ("has(input.rows) && input.rows.exists(row, row.n > 5)", short("rows.n", greaterThan=5), {}),
        ("host(input.url) == 'x.example'", short("url", equals="x.example", **{"as": "host"}), FULL),
        ("path(input.t).startsWith('/etc')", short("t", startsWith="/etc", **{"as": "path"}), FULL),
        ("emails(input.to).exists(e, e.endsWith('@x'))", short("to", endsWith="@x", **{"as": "email"}), FULL),
    ],
)
def test_an_expression_is_ruled_out_where_its_short_form_is(expr, form, input):
    always = rule("always", check={"always": True})
    conditions = conditions_of(rule("cel", check={"expr": expr}, let=LETS), rule(check=form), always, *VALUES)
    assert index_of(conditions)(step_of(input)) == [2]


@pytest.mark.parametrize(
    ("expr", "input"),
    [
        ("input.a == '[\"admin\"]'", {"a": "admin"}),
        ("input.a.exists(e, e == 1)", {"a": [0] * 400_000}),
        (f"input.a.exists(e, e in {list(range(1, 600))})", {"a": [0] * 2_000}),
        ("'other' in input.a", {"a": Model(a=1, other=1)}),
    ],
    ids=["a constant that is JSON", "a long loop", "a long list in a loop", "an alias"],
)
def test_an_expression_that_only_looks_false_is_kept(expr, input):
    [condition] = conditions_of(rule(check={"expr": expr}))
    assert compile_condition(condition)(step_of(input), None) is not False
    assert index_of([condition])(step_of(input)) == [0]


class Label(str, enum.Enum):  # noqa: UP042 - its text is not its value
    def __new__(cls, value):
        member = str.__new__(cls, "label")
        member._value_ = value
        return member

    ADMIN = "admin"


@pytest.mark.parametrize("others", [[], [short("b", equals="y")]], ids=["alone", "beside another field"])
@pytest.mark.parametrize(
    ("form", "value"),
    [({"equals": "admin"}, Label.ADMIN), ({"equals": "admin"}, ("x", "admin")), ({"matchesRegex": "^$"}, "")],
    ids=["an enum", "a tuple", "an empty text"],
)
def test_a_text_field_is_kept_whatever_holds_it(form, value, others):
    conditions = conditions_of(*(rule(f"r{at}", check=each) for at, each in enumerate([short("a", **form), *others])))
    for input in ({"a": value}, {"a": value, "b": "x"}):
        assert compile_condition(conditions[0])(step_of(input), None)
        assert index_of(conditions)(step_of(input)) == [0]
