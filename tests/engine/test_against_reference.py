"""The engine, its index included, agrees with the plain evaluator. Few keys and values make collisions common."""

import copy
import json
import os
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from rulesctl.engine.checker import decision_for
from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.settings import Controls
from tests.engine import reference
from tests.support import checker, field_rule, guardrail, rule

EXAMPLES = int(os.environ.get("REFERENCE_EXAMPLES", "120"))
WORDS = [
    "",
    "a",
    "ab",
    "AB",
    "b",
    "a\nb",
    "a\u200bb",
    "\uff41b",
    "e\u0301",
    "e",
    "\u00df",
    "ss",
    "5",
    "2.5",
    "true",
    "False",
    "\u200b",
    "tr\u00adue",
    "a\ufe0fb",
]
ODD_TEXTS = ["{a", "[a", "{a!}", "{'a': 1}", "Got {'a': 1}", 'Got {"a": 5, "b', "[1] a"]
WRAPPINGS = ["{0}", "{1}", "```json\n{0}\n```", "Result: {0}", "Result: {1}"]
NUMBERS = [0, 1, 2, 5, -1, 2.5, 2**53 + 1, 2**53]
PATTERNS = ["^a", "b$", "^$", "a.b", r"\Ab", r"a\z", r"\bb", "[ab]*5", "(?i)ab", "a|^5$", r"[^a]{0,3}?e"]
PATTERNS += ["true", "(?i)^FALSE", "Fal?se", "tru.|alse$", r"2\.5", "trues*", "(tru)e", "true{0}", "x{0}Fals"]
PATHS = ["a", "b", "a", "b", "a.b", "a[*].a", "*", "*.b", "**.a", "b.**.a"]
TEXT_OPERATORS = ["contains", "equals", "startsWith", "endsWith", *reference.NEGATIONS]
NUMBER_OPERATORS = ["equals", "doesNotEqual", "greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual"]

# Hypothesis picks the seed, and plain code builds dozens of rules and calls from it, which is far quicker.
generators = st.integers(0, 2**32).map(random.Random)


def value(rng, depth=0, text=True):
    roll = rng.random()
    if depth > 3 or roll < 0.2 + 0.2 * depth:
        return rng.choice([*WORDS, *NUMBERS, True, False, None, *([float("nan"), *ODD_TEXTS] if text else [])])
    if roll > 0.85 and text:
        if rng.random() < 0.4:
            return json.dumps(value(rng, depth + 1))
        lines = [json.dumps({rng.choice("ab"): value(rng, depth + 1)}) for _ in range(2)]
        return rng.choice([*WRAPPINGS, "{0}\n{2}"]).format(lines[0], json.dumps(lines[0]), lines[1])
    if rng.random() < 0.3:
        return [value(rng, depth + 1, text) for _ in range(rng.randint(0, 3))]
    return {key: value(rng, depth + 1, text) for key in rng.sample("abc", rng.randint(0, 3))}


def comparison(rng):
    return rng.choice(
        [(rng.choice(TEXT_OPERATORS), WORDS)] * 3
        + [(rng.choice(NUMBER_OPERATORS), NUMBERS)] * 2
        + [("matchesRegex", PATTERNS), ("equals", [True, False]), (rng.choice(["isEmpty", "isNotEmpty"]), None)]
    )


def quantifier(rng):
    return {"quantifier": "every"} if rng.random() < 0.2 else {}


def condition(rng, roots, depth=0):
    def path():
        return (
            (rng.choice(roots) + rng.choice(["", *(f".{each}" for each in PATHS)]))
            if roots
            else rng.choice([".", *PATHS])
        )

    roll = rng.random() + 0.2 * depth
    if roll < 0.45:
        return {rng.choice(["all", "any"]): [condition(rng, roots, depth + 1) for _ in range(rng.randint(1, 3))]}
    if roll < 0.55:
        return {"not": condition(rng, roots, depth + 1)}
    if rng.random() < 0.15:
        where = {"where": condition(rng, None, depth + 2)} if depth < 3 and rng.random() < 0.6 else {}
        return {"count": path(), rng.choice(NUMBER_OPERATORS): rng.choice([0, 1, 2, 1.5]), **where, **quantifier(rng)}
    name, choices = comparison(rng)
    return {"field": path(), name: rng.sample(choices, rng.randint(1, 2)) if choices else True, **quantifier(rng)}


def document(rng, name):
    if rng.random() < 0.5:
        when = rng.choice(["before", "after", "both"])
        roots = ["input", "payload", *(["output"] if when == "after" else [])]
        return rule(name, rng.choice(["warning", "approvalRequired", "mustPass"]), condition(rng, roots), when=when)
    sides = rng.choice([["input"], ["input", "output"]])
    rules = [{"$ruleType": "always", "applyTo": rng.choice([sides[-1], "inputAndOutput"])}] * (rng.random() < 0.2)
    for operator, choices in [comparison(rng) for _ in range(rng.randint(1, 3))]:
        made = field_rule(rng.choice([None, *PATHS]), operator, rng.choice(choices or [""]), rng.choice(sides))
        rules.append(made | quantifier(rng))
    return guardrail(name, rules)


@settings(max_examples=EXAMPLES)
@given(generators)
def test_the_same_rules_fire(rng):
    documents = [document(rng, f"r{number:02}") for number in range(rng.choice([3, 40]))]
    engine = checker(*documents)
    for _ in range(15):
        input, output = value(rng), value(rng)
        for phase, given_output in (("before", ABSENT), ("after", output)):
            expected = [each["id"] for each in documents if reference.fires(each, phase, input, output)]
            fired = decision_for(engine.check("pay", input, given_output), Controls()).fired
            assert fired == expected, (
                phase,
                input,
                output,
                [each for each in documents if each["id"] in {*fired} ^ {*expected}],
            )


@settings(max_examples=EXAMPLES)
@given(generators)
def test_filters_remove_the_same_fields_and_leave_the_original(rng):
    paths = rng.sample(PATHS, rng.randint(1, 3))
    engine = checker(*(rule(f"f{number}", remove=[f"output.{path}"]) for number, path in enumerate(paths)))
    for _ in range(10):
        output = expected = value(rng, text=False)
        original = copy.deepcopy(output)
        for path in paths:
            expected = reference.without(expected, reference.keys_of(path))
        filtered = engine.check("pay", {}, output).filtered_output
        assert filtered == expected and output == original and (filtered is output) == (expected == output)
        if isinstance(output, dict | list):
            assert json.loads(engine.check("pay", {}, json.dumps(output)).filtered_output) == expected
        if isinstance(output, dict) and output:
            wrapped = rng.choice(WRAPPINGS).format(json.dumps(output), json.dumps(json.dumps(output)))
            filtered = engine.check("pay", {}, wrapped).filtered_output
            assert reference.enter(filtered) == expected or not expected
            assert reference.pieces(filtered)[1] == reference.pieces(wrapped)[1] or not expected


@settings(max_examples=40)
@given(generators)
def test_order_is_irrelevant_and_adding_a_rule_never_loosens(rng):
    documents = [document(rng, f"r{number}") for number in range(6)]
    engines = checker(*documents), checker(*rng.sample(documents, 6)), checker(*documents[1:])
    for _ in range(10):
        input = value(rng)
        whole, shuffled, fewer = (decision_for(engine.check("pay", input), Controls()) for engine in engines)
        assert (whole.outcome, whole.fired) == (shuffled.outcome, shuffled.fired)
        assert OUTCOMES.index(whole.outcome) >= OUTCOMES.index(fewer.outcome)
