"""The solver never rules out what the engine has just done."""

import random
from datetime import UTC, datetime
from itertools import product

import pytest

from rulesctl.analysis.automata import Effort
from rulesctl.analysis.branches import open_branches
from rulesctl.analysis.pattern_syntax import alternatives
from rulesctl.analysis.queries import Demand, Draft, entails
from rulesctl.analysis.solving import Solver
from rulesctl.analysis.text_facts import Fact, TextConflict, passes, text_with
from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_condition
from rulesctl.language.expressions import AllOf, Not
from rulesctl.language.markers import ABSENT
from rulesctl.language.syntax import parse
from rulesctl.model.calls import Call
from rulesctl.model.rules import Rule
from tests.diff import generated
from tests.support import trials

STEPS = trials(50)
FIELDS = ["input.x", "input.x", "input.y", "input.x.y", "output.x"]
CONSTANTS = ["0", "1", "2.5", "-1", "5", "'a'", "'5'", "''", "true", "null"]
VALUES = [*generated.VALUES, *generated.NUMBERS * 6, "2.5", "2.50", "1.00000000000000000001", "2026-01-01", "a", "a"]
OPERANDS = [
    "(V + V)", "(V - V)", "(V * V)", "(V / V)", "(V % 2)", "-V", "(C ? V : V)", "size(F)", "int(V)", "double(V)",
    "math.abs(V)", "math.round(V)", "math.least(V, V)", "math.greatest(V, V)", "{'a': 1, 'b': 'a'}[V]", "{'5': 1}[V]",
    "size(F.filter(e, e > K))", "size(F.filter(e, e == K))", "F.lowerAscii()", "(now - timestamp(F)).getHours()",
]  # fmt: skip
TESTS = [
    *(f"V {each} V" for each in ("==", "!=", "<", "<=", ">", ">=")), "has(F)", "V in [K, K]", "V in {'a': 1}", "F",
    "F.contains('a')", "F.startsWith('a')", "F.endsWith('b')", "F.matches('^a+$')", "F.exists(e, e > V)", "!(C)",
    "F.all(e, e == K)", "F.exists(e, e.y == K)", "(C && C)", "(C || C)", "['a', 1].exists(e, e == V)",
    "now - timestamp(F) > duration('1h')", "F.all(e, F.exists(d, d > e))", "tool == 'pay'",
]  # fmt: skip


def written(rng, template, depth):
    choices = {"F": FIELDS, "K": CONSTANTS, "C": TESTS if depth > 0 else ["has(F)"]}
    choices["V"] = ["F", "F", "K", *rng.sample(OPERANDS, 2 * (depth > 0))]
    parts = []
    for at, each in enumerate(template):
        is_blank = each in choices and not template[at + 1 : at + 2].isalpha()
        parts.append(written(rng, rng.choice(choices[each]), depth - (each in "CV")) if is_blank else each)
    return "".join(parts)


def conditions(rng):
    """Many about the same few fields, and the Memories that they read."""
    defined, found, memories = generated.definitions(rng), [], ()
    for _ in range(rng.randint(0, 8)):
        found.append(parse(written(rng, "C", 3)).expression)
    for _ in range(rng.randint(0, 4)):
        check = rng.choice([generated.new_atom(rng), generated.condition(rng, 1), generated.leaf(rng)])
        if rng.random() < 0.5 and "field" in check:
            check["field"] = rng.choice(FIELDS)
        for _ in range(3):
            if rule := generated.linked(check, {"severity": "warning"}, generated.LETS[0], defined):
                found.append(rule.condition)
                memories = memories or rule.memories
            generated.edit_condition(rng, check)
    return found, memories


def call(rng):
    tool, input, output, context = generated.job(rng)[0]
    input = rng.choice(
        [input, {"x": rng.choice(VALUES), "y": rng.choice(VALUES)}, {"x": rng.sample(VALUES, 2), "y": 1}]
    )
    return Call(tool, input, rng.choice([output, output, ABSENT]), context, time=datetime(2026, 1, 2, tzinfo=UTC))


def check_step(seed):
    rng = random.Random(seed)
    tested, memories = conditions(rng)
    *earlier, last = (call(rng) for _ in range(rng.randint(1, 4)))
    step = Checker([Rule("r", "R", (), AllOf(tuple(tested)), memories=memories)]).check_after(earlier, last)[1]
    demands = []
    for each in tested:
        truth = compile_condition(each)(step, None)
        demands += [Demand(each, True, False), Demand(each, False, False)] if truth is None else []
        demands += (
            [] if truth is None else [rng.choice([Demand(each, truth, True), Demand(Not(each), not truth, True)])]
        )
    start = rng.choice([None, Draft(step.tool, step.phase, {})])
    assert open_branches(demands) != [], seed
    assert not Solver(demands, start, entails).is_impossible(), seed


def test_the_truths_that_a_step_gives_are_never_called_impossible():
    for seed in range(STEPS):
        check_step(seed)


PIECES = ["a", "A", "b", "k", ".", "[ab]", "[^a]", r"\w", r"\W", r"\.", "(a|b)", "^", "$", r"\b", r"\B", "é", "|"]
TEXTS = ["".join(each) for length in range(4) for each in product("aAbk.\n\u212a\u200bé", repeat=length)]


def fact(rng):
    test = rng.choice(
        ["pattern"] * 5 + ["contains", "contains", "has", "startsWith", "endsWith", "equals", "disguised"]
    )
    if test != "pattern":
        return Fact(test, tuple("".join(rng.choices("aAbk.é", k=rng.randint(1, 2))) for _ in range(rng.randint(1, 2))))
    pieces = rng.choices(PIECES, k=rng.randint(1, 3))
    repeated = [each + rng.choice(["", "", "", "*", "+", "?", "{2}", "{1,2}"]) * (each != "|") for each in pieces]
    return Fact(test, (rng.choice(["", "", "", "(?i)", "(?m)", "(?s)"]) + "".join(repeated),))


def test_the_facts_of_a_text_never_conflict():
    for seed in range(STEPS * 6):
        rng = random.Random(seed)
        text, facts = rng.choice(TEXTS), [fact(rng) for _ in range(4)]
        held, denied = ([each for each in facts if bool(passes(each)(text)) is truth] for truth in (True, False))
        found = text_with(held, denied, Effort(100_000))
        assert not isinstance(found, TextConflict), (text, found)
        assert found is None or [each for each in facts if passes(each)(found)] == held


@pytest.mark.parametrize("template", ["W", "(?i)W", "^(W)$", "k(?i:W)", "(W){2}", "k|^(W)b", "(a(?i)|W)", "[(|](W)"])
def test_the_words_of_a_long_choice_match_what_it_does(template):
    pattern = template.replace("W", r"aa|ab|b\.|k$|(a|k)é|[|.]b|bb|kk|é{2}")
    whole, split = (passes(Fact("pattern", tuple(each))) for each in ([pattern], alternatives(pattern)))
    assert list(filter(whole, TEXTS)) == list(filter(split, TEXTS))


@pytest.mark.parametrize(
    ("narrow", "wide", "text"),
    [(r"\p{Lu}", r"\pL", None), (r"\pL", r"[a-zA-Z]", "\xe9"), ("(?i)k", "[kK]", "\u212a"), (r"a\Qb.", "ab", None)],
)
def test_classes_are_told_apart_beyond_ascii(narrow, wide, text):
    found = text_with([Fact("pattern", (narrow,))], [Fact("pattern", (wide,))], Effort(1_000_000))
    assert found == text if text else isinstance(found, TextConflict)
