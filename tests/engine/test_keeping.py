"""Storing only what rules read changes no result: an expression finds in a Memory what it finds in the output."""

import json
import random

import pytest

from rulesctl.model.calls import Call
from rulesctl.testing import load_unsigned
from tests.support import rule, trials

EXPRESSIONS = [
    "has(X.a)", "has(X.a.b)", "X.a == null", "X.a == 1", "X.a.b == 'a'", "X.a == X.b", "X.a[0] == 1", "X[0].a == 1",
    "X['1'] == 1", "X[1] == 1", "X[input.key] == 1", "X[X.a] == 1", "X[input.key].b != null", "size(X) == 2",
    "size(X.a) == 1", "'a' in X", "1 in X.a", "input.key in X.a", "X.a in X.b", "X.a in [1, 'a']", "1 in [X.a, X.b]",
    "X.exists(k, k == 'a')", "X.all(k, has(k.a))", "X.exists(k, X[k] == 1)", "X.a.exists_one(k, true)",
    "X.map(k, k.a) == [1]", "size(X.map(k, k.a)) == 1", "X.filter(k, has(k.a))[0].b == 1", "X.a.sum() == 1",
    "X.map(k, [k.a])[0][0].b == 1", "X.map(k, k.a).exists(v, v.b == 1)", "(has(X.a) ? X.a : X.b).a == 1",
    "[X.a, X.b].exists(v, has(v.a))", "{'k': X.a}.k.b == 1", "(X.a + X.b)[0] == 1", "X.a.contains('a')",
    "X.a.flatten() == [1]", "X.a.exists(k, k.exists(j, j == 1))", "X.a && true", "string(X.a) == '1'",
    "X.a.exists(k, size(k) == 1)", "[X][0].a == 1", "size([X.a]) == 1", "has(X.a) && 'b' in X",
]  # fmt: skip


def value(chance, depth=3):
    kind = chance.choice(["map"] * 4 + ["list"] * 2 + ["text"] + ["scalar"] * (7 - 2 * depth)) if depth else "scalar"
    if kind == "map":
        return {key: value(chance, depth - 1) for key in chance.sample(["a", "b", "1"], chance.randint(0, 3))}
    if kind == "list":
        return [value(chance, depth - 1) for _ in range(chance.randint(0, 2))]
    if kind == "text":
        around = chance.choice(["%s", "%s", "Result: %s", "%s and {'a': 1}"])
        return around % json.dumps(value(chance, depth))
    return chance.choice([1, 1, 1.0, "1", "a", "b", None, True, "Error: no", '{"a": ', "See {'b': 1}"])


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_memory_answers_as_the_output_would(repo, expression):
    def truth(step):
        return bool(step.results) and ("unknown" not in repr(step.results) or None)

    repo.write(
        "rules.yaml",
        {"kind": "Memory", "id": "m", "tools": ["get"], "value": "output.x"},
        rule("direct", check={"expr": expression.replace("X", "output.x")}, tools=["get"]),
        rule("recalled", check={"expr": expression.replace("X", "memory.m")}, tools=["ask"]),
    )
    checker, chance = load_unsigned(repo.policies).checker(None, None), random.Random(expression)
    for _ in range(trials(75)):
        get = Call("get", {"key": chance.choice(["a", "b", 0])}, {"x": value(chance)})
        direct, recalled = checker.check_after([], get)[1], checker.check_after([get], Call("ask", get.input))[0]
        in_doubt = truth(recalled) is None and "{'" in json.dumps(get.output)  # a text with a part that does not parse
        assert truth(recalled) is truth(direct) or in_doubt, get
