"""Evaluation ends soon and in little memory, and nothing is raised but a lint error or an unknown."""

import itertools
import json
import random
import time
from datetime import timedelta
from fractions import Fraction

import pytest

from rulesctl import limits
from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_value
from rulesctl.engine.facts.kept import KeptFacts
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.grammar import ExpressionError
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.spelling import spell
from rulesctl.language.values import OUT_OF_STEPS, Partial, Unknown, type_of
from rulesctl.language.wording import describe_condition
from rulesctl.model.calls import Call
from rulesctl.model.linking import Linker
from rulesctl.source.files import read_file
from tests.language.generated import Generator
from tests.language.reference import UNKNOWN
from tests.language.support import NOW, parsed, step_with, value, value_in
from tests.support import rule

BUDGET = 50_000  # a twentieth of the real one, to keep this quick
LARGE = {
    "text": "a" * 500_000, "same": "a" * 499_999 + "b", "digits": "7" * 3900, "tiny": "1e-3900", "huge": 7**4600,
    "span": "1s" * 100, "addresses": "a@b.example," * 20, "many": [0] * 500_000,
}  # fmt: skip
SHARED = "[1]" + ".map(x, [x, x])" * 40


def forever(body):
    return f"lists.range(1000).all(i, lists.range(1000).all(j, {body} != null))"


@pytest.mark.parametrize(
    "text",
    [
        "lists.range(1e12)",
        "input.many.exists(a, input.many.exists(b, input.many.exists(c, a + b + c > 0)))",
        "['ab']" + ".map(x, x + x)" * 50,
        "[[1]]" + ".map(x, x + x)" * 50,
        "'aaaa'" + ".replace('a', 'aaaa')" * 50,
        "['ab']" + ".map(x, [x, x].join(x))" * 50,
        "input.text.replace('', input.text)",
        "input.text.split('')",
        f"{SHARED} == {SHARED}",
        f"{SHARED}.flatten(99)",
        "lists.range(2000).map(i, i % 2 == 0 ? input.text : input.same).sort()",
        "lists.range(2000).map(i, [i]).distinct()",
        *map(forever, ["input.huge / input.huge", "input.huge % 1e300", "string(input.huge)", "int(input.digits)"]),
        *map(forever, ["string(double(input.tiny))", "(input.tiny < i)", "(input.digits == i)", "-input.tiny"]),
        *map(forever, ["duration(input.span)", "emails(input.addresses)", "(input.text in [input.same])"]),
        *map(forever, [r"'a'.matches(r'\pL{50}' + string(j))", r"'a'.matches(r'\pL{1000}' + string(j))"]),
        *map(forever, ["now.getHours('Nowhere/A' + string(j))", "input.text.upperAscii()", "path(input.text)"]),
    ],
    ids=lambda text: text[-60:],
)
def test_long_work_runs_out_of_steps_soon(text):
    step, evaluate = step_with(LARGE), compile_value(parsed(text))
    step.budget, started = BUDGET, time.process_time()
    with pytest.raises(Unknown) as raised:
        evaluate(step, None)
    assert raised.value.cause == OUT_OF_STEPS
    assert time.process_time() - started < 1


def test_a_text_cannot_grow_without_end_through_lets():
    lets = {"t0": "input.text"} | {f"t{n + 1}": f"t{n}.replace('a', 'aa')" for n in range(25)}
    sizes = [value_in(step_with(LARGE), parsed(f"size(t{n})", **lets)) for n in (4, 5, 25)]
    assert sizes == [8_000_000, UNKNOWN, UNKNOWN]


def remembering(expr, output, **keys):
    """Whether a rule fires once a Memory has been written from that output."""
    documents = {"kind": "Memory", "id": "m", "tools": ["look"], **keys}, rule(check={"expr": expr}, tools=["pay"])
    memory, written = read_file("rules.json", json.dumps(documents).encode()).documents
    rules = Checker([Linker([], [memory.content]).link(written.rule)])
    return bool(rules.check_after([Call("look", {}, output)], Call("pay", {}))[0].results)


def test_a_memory_is_bounded_too():
    started = time.process_time()
    assert not remembering("memory.m == []", "a" * 100, value="lists.range(3).map(i, output)")
    assert remembering("memory.m == []", "a" * 500_000, value="lists.range(5000).map(i, output)")
    assert not remembering("memory.m.exists(key, size(memory.m) != 3000)", [*range(3000)], each="output")
    assert time.process_time() - started < 3


def test_ordinary_work_on_large_data_fits_the_budget():
    lines = [{"sku": f"s{n}", "price": n + 0.99} for n in range(10_000)]
    assert value("input.lines.map(x, x.price * 2).sum()", lines=lines) == 100_009_800
    assert value("size(input.lines.map(x, x.price).distinct())", lines=lines) == 10_000
    assert value("input.text.replace('b', 'c').matches('c$')", text="a" * 30_000_000 + "b") is True


@pytest.mark.parametrize(
    "text",
    [
        *("'1e999999999' > 1", "'1e-999999999' * 1", "double('1e999999999')", "'0e999999999' == 0", "int('9e9')"),
        *("[1e300]" + ".map(x, x * x)" * 50, "[1 / 3]" + ".map(x, x * x)" * 50, "timestamp(1e300)", "[1][1e300]"),
    ],
    ids=lambda text: text[:30],
)
def test_a_huge_number_is_unknown(text):
    assert value(text) is UNKNOWN


def test_deep_data_is_compared_inside_a_deep_expression():
    nested = {"a": 1}
    for _ in range(limits.PAYLOAD_DEPTH - 3):
        nested = {"a": nested}
    text = "[1].all(x, " * 55 + "input.a == input.a && input.text[0] == input.text[0]" + ")" * 55
    assert value(text, a=nested, text="[" * 400 + "]" * 400) is True
    assert value("input.text.flatten(1000)", text="[" * 800 + "]" * 800) in ([], UNKNOWN)


@pytest.mark.parametrize(
    "text",
    [
        *("!" * 9000 + "true", "-" * 9000 + "1", "[" * 4000 + "]" * 4000, "1" + "+1" * 4000, "input" + ".a" * 4000),
        *("true?1:" * 1000 + "1", "1" * 5000, "1e999999999", "1e999", "0x" + "f" * 390, "'" + "a" * 10_000 + "'"),
    ],
    ids=lambda text: text[:20],
)
def test_an_expression_past_a_limit_is_a_lint_error(text):
    with pytest.raises(ExpressionError) as raised:
        parsed(text)
    assert raised.value.code == "limit"


@pytest.mark.parametrize("quote", ["'", '"', "'''", '"""'])
@pytest.mark.parametrize("inside", ["\\" * 200, "\\d" * 100, "C:\\§"], ids=["backslashes", "escapes", "escaped quote"])
def test_text_with_backslashes_and_no_end_is_a_lint_error(quote, inside):
    with pytest.raises(ExpressionError):
        parsed(f"input.a == {quote}{inside.replace('§', quote)}")


def test_lets_that_double_are_a_lint_error():
    with pytest.raises(ExpressionError, match="written out"):
        parsed("true", a0="input.a", **{f"a{n + 1}": f"a{n} + a{n}" for n in range(40)})


def test_long_and_deep_expressions_within_the_limits_work():
    assert value("(" * 4000 + "true" + ")" * 4000) is True
    assert value("||".join(["input.a"] * 1000), a=False) is False


def test_no_function_raises_anything_but_unknown():
    odd = [
        *(None, True, UNREADABLE, 0, -1, 0.5, Fraction(1, 3), 7**4900, 1e308, float("inf"), float("nan")),
        *("", "\ud800", "\0", "7", "1e4000", "[1]", '{"a": ', "a/" * 2000, "A/..", "9999-12-31T23:59:60Z"),
        *([], [UNREADABLE], [float("nan"), 1], [7**4900, "1"], ([], {}), {}, {"a": UNREADABLE}, Partial({"a": 1})),
        *(NOW, NOW.replace(year=1, month=1, day=1, hour=0), timedelta.max, timedelta.min),
    ]
    choices, step = random.Random(1), step_with({})
    for function in FUNCTIONS.values():
        for arity in [2] if function.gathers else function.arities:
            every = itertools.product(odd, repeat=arity)
            for arguments in every if arity < 3 else (choices.choices(odd, k=arity) for _ in range(3000)):
                step.budget = BUDGET
                try:
                    result = function.call(step, *([list(arguments)] if function.gathers else arguments))
                except Unknown:
                    continue
                assert type_of(type(result)) != "any", (function.name, arguments)


def test_mangled_text_is_a_lint_error_or_an_expression():
    generator, outcomes = Generator(4, mistakes=0.2), set()
    for _ in range(2500):
        text, other = generator.expression(), generator.expression()
        at, start = generator.random.randint(0, len(text)), generator.random.randint(0, len(other))
        text = text[:at] + other[start : start + generator.random.randint(0, 4)] + text[at + 1 :]
        try:
            expression = parsed(text)
        except ExpressionError as error:
            outcomes.add(error.code)
            assert 0 <= error.offset <= len(text), text
            continue
        assert parsed(spell(expression)) == expression, text
        assert describe_condition(expression), text
        step = step_with(generator.input())
        step.facts = KeptFacts()
        outcomes.add(value_in(step, expression) is UNKNOWN)
    assert outcomes >= {"expression", "unknown-name", True, False}
