"""No call contradicts a proof, and every witness shows what it claims. The order here is written apart from diff's."""

import json
import random
from collections import Counter
from itertools import count, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.directions import classified_edits
from rulesctl.analysis.claims import Claim, contradictory
from rulesctl.diff.directions import classify
from rulesctl.engine.checker import Checker, decision_for
from rulesctl.engine.memory.facts import KeptFacts
from rulesctl.language.comparisons import predicate
from rulesctl.model.calls import Call
from rulesctl.model.decisions import OUTCOMES
from rulesctl.model.settings import Controls
from tests.diff import generated


def visible(node, place=()):
    """Each innermost value, by its place."""
    if isinstance(node, str) and node.startswith("{") and node.endswith("}"):
        node = json.loads(node)
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    found = {at: value for key, child in children for at, value in visible(child, (*place, key)).items()}
    return found if isinstance(node, dict | list) or node in (None, "") else {place: node}


def broken(values):
    return {place for place, value in values.items() if str(value).startswith("{")}


def treatments(rule, calls):
    """For each checkpoint: a rank, the broken texts for which it may have been withheld, and what was let through."""
    checker, facts, found = Checker([rule]), KeptFacts(), []
    for call in calls:
        for step in filter(None, checker.check_recorded(Call(*call), facts)):
            rank = OUTCOMES.index(decision_for(step, Controls()).outcome)
            payload = step.filtered_input if step.phase == "before" else step.filtered_output
            passed = [payload, step.filtered_context if step.results else step.context]
            given = visible([step.input if step.phase == "before" else step.output, step.context])
            withheld = any(each.verdict == "withheld" for each in step.results) and broken(given)
            found.append((rank * 2 + bool(not rank and step.results and rule.severity), withheld, visible(passed)))
    return found


def is_stricter(one, other):
    (rank, withheld, passed), (other_rank, _, other_passed) = one, other
    if withheld and other_rank < rank:
        return withheld <= broken(other_passed)  # no stricter if the other removed the broken text whole
    if rank > other_rank or other_rank >= 4:
        return rank > other_rank
    return any(place not in passed or ("[masked]" in str(passed[place]) and "[masked]" not in str(value))
               for place, value in other_passed.items())  # fmt: skip


def check_edit(rng, jobs, edited=generated.edited_rule):
    old, new = edited(rng)
    direction, witnesses, _ = classify(old, new)
    for witness in witnesses:
        calls = [(each.tool, each.input, each.output, each.context) for each in (*witness.earlier, witness.call)]
        was, now = (treatments(rule, calls)[-1] for rule in (old, new))
        assert was != now or witness.was != witness.now, (old, new, witness)
        assert was[0] >= now[0] or old.edits if witness.direction == "loosens" else now[0] >= was[0] or new.edits
    shown = {"tightens": {"tightens"}, "loosens": {"loosens"}, "both": {"tightens", "loosens"}, "equivalent": set()}
    assert direction == "unknown" or {each.direction for each in witnesses} == shown[direction]
    for calls in jobs if direction not in ("both", "unknown") else ():
        for was, now in zip(treatments(old, calls), treatments(new, calls), strict=True):
            assert direction == "loosens" or not is_stricter(was, now), (direction, old, new, calls)
            assert direction == "tightens" or not is_stricter(now, was), (direction, old, new, calls)
    return direction


@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_no_generated_call_contradicts_a_direction(seed):
    rng = random.Random(seed)
    check_edit(rng, [generated.job(rng) for _ in range(15)])


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_no_generated_call_contradicts_a_direction_with_expressions(seed):
    rng = random.Random(seed)
    check_edit(rng, [generated.job(rng) for _ in range(15)], generated.edited_rule_with_expressions)


PIECES = ["a", "A", "b", "k", ".", "[ab]", "[^a]", r"\w", r"\W", r"\.", "(a|b)", "(?:b|a|k)", "^", "$", r"\b", "|"]
TEXTS = ["".join(each) for length in range(5) for each in product("aAb.\n\u212a", repeat=length)]


def text_claim(rng, holds):
    operator = rng.choice(["matchesRegex"] * 4 + ["contains", "startsWith", "endsWith", "equals"])
    if operator != "matchesRegex":
        return Claim(operator, ("".join(rng.choices("aAbk.", k=rng.randint(1, 2))),), holds)
    pieces = rng.choices(PIECES, k=rng.randint(1, 3 if holds else 2))
    repeated = [each + rng.choice(["", "", "", "*", "+", "?", "{2}", "{1,2}"]) * (each != "|") for each in pieces]
    return Claim(operator, (rng.choice(["", "", "", "(?i)", "(?m)"]) + "".join(repeated),), holds)


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_no_text_meets_claims_that_are_called_contradictory(seed):
    rng = random.Random(seed)
    pairs = ((text_claim(rng, True), text_claim(rng, False)) for _ in count())
    held, denied = next(pair for pair in pairs if contradictory("word", pair))
    narrow, wide = (predicate(claim.operator, claim.values) for claim in (held, denied))
    assert all(map(wide, filter(narrow, TEXTS))), (held, denied)


@pytest.mark.parametrize("edited", [generated.edited_rule, generated.edited_rule_with_expressions])
def test_the_generated_edits_reach_every_direction(edited):
    rng = random.Random(1)
    found = Counter(check_edit(rng, [], edited) for _ in range(80))
    assert min(found[each] for each in ("tightens", "loosens", "both", "equivalent")) >= 2, found


def test_95_percent_of_single_edits_get_a_direction():
    assert sum(change.direction != "unknown" for _, change in classified_edits(500, seed=1)) >= 475
