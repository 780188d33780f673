"""The short ways for plain values, in the index and in a test, agree with the general way."""

import json
from typing import Any, NamedTuple

from rulesctl.engine.evaluate import _test, compile_condition
from rulesctl.engine.facts.encoding import decoder_of, encode
from rulesctl.engine.index.candidates import index_of
from rulesctl.engine.plain_fields import SHORT_FORMS, plain_test
from rulesctl.language import expressions as tree
from rulesctl.language.values import NOT_KEPT
from tests.engine.test_against_reference import seeded
from tests.engine.test_index import step_of

LETTERS = [*"aaabbbAB", "%s", "\0", "\n", "\u212a", "k", "\u200b", "ß", "\uff41", "\u0301"]
PATTERNS = ["^{}", "{}$", "^{}.*{}$", "(?i){}b", "(?m)^{}$", "^{}|{}$", "^{}?a", "{}+{}"]
PATHS = [("t",), ("u",), ("n",), ("o", "t"), ("o", "n")]


def text(rng, letters=LETTERS):
    return "".join(rng.choices(letters if rng.random() < 0.3 else "aab", k=rng.randint(1, 4)))


def selected(keys):
    return tree.Select(selected(keys[:-1]), keys[-1]) if keys else tree.Name("input")


def comparison(rng):
    keys = rng.choice(PATHS)
    names = [
        "==",
        "!=",
        *(["<", "<=", ">", ">="] if "n" in keys else ["startsWith", "endsWith", "matches", "contains"]),
    ]
    name, wanted = rng.choice(names), rng.randrange(4) if "n" in keys else text(rng)
    if name == "matches":
        wanted = rng.choice(PATTERNS).format(text(rng, "abkA"), text(rng, "abkA"))
    if rng.random() < 0.5:
        kind = "number" if "n" in keys else "word"
        return [tree.Leaf(".".join(("input", *keys)), kind, SHORT_FORMS.get(name, name), (wanted,))]
    subject = selected(keys)
    subject = tree.Call("lowerAscii", (subject,)) if name == "contains" and rng.random() < 0.5 else subject
    compared = tree.Call(name, (subject, tree.Constant(json.dumps(wanted))))
    asked = rng.choice([keys, keys, keys[:1], rng.choice(PATHS)])
    guards = [tree.Has(selected(asked[:-1]), asked[-1])] * (rng.random() < 0.4)
    return [*guards, tree.Not(compared) if rng.random() < 0.15 else compared]


def fields(rng, depth=0):
    long = text(rng) + rng.choice("c\u200b") * 2500 + text(rng)
    odd = [None, True, 1.5, "2", [text(rng), 2], json.dumps([text(rng)]), long, "a\ud800b"]
    found = {"t": text(rng), "u": text(rng), "n": rng.randrange(4)} | ({} if depth else {"o": fields(rng, 1)})
    found = {key: rng.choice(odd) if rng.random() < 0.1 else each for key, each in found.items() if rng.random() < 0.95}
    return json.dumps(found) if rng.random() < 0.1 else found


def test_the_short_ways_agree_with_the_general_way():
    plain = ruled_out = false = 0
    for rng in seeded():
        conditions = [
            tree.AllOf(tuple(part for _ in range(rng.randint(1, 3)) for part in comparison(rng)))
            for _ in range(rng.choice([3, 30, 150]))
        ]
        plain += sum(plain_test(each, _test) is not None for each in conditions)
        candidates = index_of(conditions)
        for input in (fields(rng) for _ in range(10)):
            step = step_of(input)
            kept, step.budget = candidates(step_of(input)), 10**9
            for at, condition in enumerate(conditions):
                truth = _test(condition)(step, None)
                assert compile_condition(condition)(step_of(input), None) is truth, (condition, input)
                assert truth is False or at in kept, (condition, input)
                ruled_out, false = ruled_out + (at not in kept), false + (truth is False)
    assert plain and ruled_out > false / 2


def test_no_remembered_payload_can_pass_for_a_marker():
    value = [{"#": "not kept"}, {"a": {"#": "map", "of": [NOT_KEPT]}}, {1: '"#"'}, {"b": 10**30}]
    read = decoder_of(NamedTuple("Row", [("value", Any)]))
    odd = ['{"#": "not kept"}', "0E0", 0.0, 1e300, -(10**30), "\ud800", float("inf"), "#", NOT_KEPT]
    for each in (value, *value, odd, *odd, *([each, NOT_KEPT] for each in odd)):
        assert repr(read(json.dumps([encode(each)])).value) == repr(each).replace("{1:", "{Fraction(1, 1):")
    assert [read(text) for text in ("unknown", "[]", "[1, 2]", "[1] 2", '[{"#": "new"}]')] == [None] * 5
