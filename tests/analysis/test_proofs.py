"""What the solver proves and finds, as directions and guarantees show it."""

import gc
import json
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

from benchmarks.mixed_edits import mixed_edits
from rulesctl.analysis.queries import Demand, Draft, examples, is_impossible
from rulesctl.diff import compare_rulebooks
from rulesctl.source.files import read_file
from rulesctl.source.workspace import Workspace
from tests.guarantees.documents import guarantee
from tests.support import cli, rule

REVERSE = {"tightens": "loosens", "loosens": "tightens"}


def book(check, *definitions):
    check = {"expr": check} if isinstance(check, str) else check
    rule = {"kind": "Rule", "id": "r", "name": "R", "severity": "mustPass", "check": {"type": "match", **check}}
    file = read_file("r.json", json.dumps([rule, *definitions]).encode())
    assert file.sound
    return Workspace(Path(), [file], []).rulebook


def direction(old, new):
    [change] = compare_rulebooks(old, new).changes
    return change.direction


def pattern(text):
    return {"field": "input.x", "matchesRegex": text}


def amount(**keys):
    return {"field": "input.amount", **keys}


def looked_up(tiers, **keys):
    earlier = {"tool": "get_user", **keys}
    where = {"field": "output.tier", "equals": tiers}
    return {"any": [{"not": {"earlier": earlier}}, {"earlier": earlier | {"where": where}}]}


WORDS = [f"word{each}x" for each in range(200)]
EDITS = [
    ("input.a + input.b > 10", "input.a + input.b > 20", "loosens"),
    ("input.a - input.b > 10", "input.a - 10 > input.b", "loosens"),  # two texts are no numbers to `-`
    ("input.a > input.b", "input.a >= input.b", "tightens"),
    ("input.a > 10", "!(10 >= input.a)", "equivalent"),
    ("input.a * 2 > 10", "input.a > 5", "equivalent"),
    ("input.a * input.b > 10", "input.b * input.a > 20", "loosens"),
    ("input.a > 10", "has(input.a) && input.a > 10", "loosens"),
    ("input.c in ['a', 'b']", "input.c == 'b' || input.c == 'a'", "equivalent"),
    ("input.a > {'x': 1, 'y': 2}[input.c]", "input.a > {'x': 1, 'y': 3}[input.c]", "loosens"),
    ("input.l.exists(e, e.n > 1)", "!input.l.all(each, each.n <= 1)", "equivalent"),
    ("size(input.l.filter(e, e > 1)) > 2", "size(input.l.filter(e, e > 5)) > 2", "loosens"),
    ("['a', 'b'].exists(e, input.c.contains(e))", "['a'].exists(e, input.c.contains(e))", "loosens"),
    ("now - timestamp(input.t) > duration('24h')", "now - timestamp(input.t) > duration('48h')", "loosens"),
    (amount(greaterThan={"expr": "input.b"}), amount(greaterThanOrEqual={"expr": "input.b"}), "tightens"),
    (pattern(r"\d{16}"), pattern(r"(\d{4}[ -]?){4}"), "tightens"),
    (pattern(r"\d{16}"), pattern(r"[0-9]{13,19}"), "tightens"),
    (pattern(r"\bsecret\b"), pattern("(?i)secrets?"), "tightens"),
    (pattern("gr[ae]y"), pattern("grey|gray"), "equivalent"),
    (pattern(r"rm\s+-(rf|fr)"), pattern("rm -rf"), "loosens"),
    (pattern(r"^\w+@corp\.example$"), pattern(r"^[\w.]+@corp\.example"), "tightens"),
    (pattern("|".join(WORDS)), pattern("|".join(WORDS[1:])), "loosens"),
    (pattern(rf"(?i)\b({'|'.join(WORDS)})\b"), pattern(rf"(?i)\b({'|'.join(WORDS[1:])})\b"), "loosens"),
    ({"field": "input.x", "contains": WORDS}, {"field": "input.x", "contains": WORDS[1:]}, "loosens"),
    (looked_up(["gold"]), looked_up(["gold", "silver"]), "tightens"),
    (
        looked_up(["gold"], same=["id"], latest=True),
        looked_up(["gold", "silver"], same=["id"], latest=True),
        "tightens",
    ),
]


@pytest.mark.parametrize(("old", "new", "expected"), EDITS, ids=range(len(EDITS)))
def test_directions(old, new, expected):
    assert direction(book(old), book(new)) == expected
    assert direction(book(new), book(old)) == REVERSE.get(expected, expected)


@pytest.mark.parametrize("change", [{"keep": "first"}, {"tools": ["get", "find"]}, {"key": "input.other"}])
def test_a_changed_memory_gets_calls_that_tell_the_versions_apart(change):
    memory = {"kind": "Memory", "id": "orders", "tools": ["get"], "key": "input.id"}
    check = "input.amount > memory.orders[input.id].total"
    assert direction(book(check, memory), book(check, memory | change)) == "both"


def demands(covered, *rules):
    """A call that is covered, and on which none of the rules fires."""
    first, *others = (book(each).rules[0].condition for each in (covered, *rules))
    return [Demand(first, True, False), *(Demand(each, False, True) for each in others)]


LARGE, REFUND = amount(greaterThan=1000), Draft("refund", "before", {})


@pytest.mark.parametrize(
    "conditions",
    [
        (LARGE, "input.amount > 1000"),
        (LARGE, "input.amount - input.fee > 900", "input.fee > 100"),
        (LARGE, "input.amount - input.paid > 0", "input.paid > 800"),
        (LARGE, amount(greaterThan={"expr": "input.paid"}), "input.paid > 800"),
        (LARGE, {"total": {"tool": "refund", "of": "input.amount"}, "greaterThan": 900}),
        ("input.price * input.n > 1000", "input.price * 1 > 100 || input.price < 0", "input.n > 10 || input.n < 0",
         "input.price * input.n < 0"),
    ],
)  # fmt: skip
def test_arithmetic_between_fields_is_proved(conditions):
    assert is_impossible(demands(*conditions), REFUND)


@pytest.mark.parametrize(
    "conditions",
    [
        (LARGE, "input.amount + input.fee > 1000"),
        (LARGE, "input.amount > input.paid", "input.paid > 800"),  # as texts, "1000000" comes before "9"
        (LARGE, "input.amount + input.fee > 1000", "input.fee < 0"),  # and `+` joins them
        (LARGE, "input.amount > 500 && input.currency == 'USD'"),
        (LARGE, "has(input.amount) && input.amount > 500"),  # a path enters an input that is a list
        ("has(input.amount) && input.amount > 1000", LARGE),  # and an amount that is one
        (LARGE, {"total": {"tool": "credit", "of": "input.amount"}, "greaterThan": 900}),
    ],
)
def test_a_gap_gets_a_call(conditions):
    assert not is_impossible(demands(*conditions), REFUND)
    assert next(examples(demands(*conditions), REFUND), None)


def test_a_pattern_with_too_many_states_is_left_open():
    hard, wider = pattern("^(a|b)*a(a|b){40}$"), pattern("^[ab]*a[ab]{40}$|[ab]*b[ab]{40}c")
    assert direction(book(hard), book(wider)) in ("tightens", "unknown")


def test_an_edit_to_a_bound_or_a_list_does_not_load_the_solver():
    program = """
import sys
from tests.analysis.test_proofs import amount, book, direction
assert direction(book(amount(greaterThan=1)), book(amount(greaterThan=2))) == "loosens"
assert direction(book(amount(contains=["a"])), book(amount(contains=["a", "b"]))) == "tightens"
assert direction(book("input.a + input.b > 3"), book("input.a + input.b > 9")) == "loosens"
assert "z3" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_mixed_edits_get_a_direction():
    assert sum(change.direction != "unknown" for _, change in mixed_edits(24, seed=1)) >= 23


def test_the_solvers_memory_is_given_back_after_each_question(repo, monkeypatch):
    import z3  # another test imports this module, and checks that z3 is not loaded

    made, new_context = [], z3.Context
    monkeypatch.setattr(z3, "Context", lambda: made.append(weakref.ref(context := new_context())) or context)
    accounts = [f"a{number}" for number in range(30)]
    large = {"field": "input.amount", "greaterThan": 100}
    repo.write(
        "rules.yaml", *(rule(to, check={"all": [{"field": "input.to", "equals": to}, large]}) for to in accounts)
    )
    repo.write("kept.yaml", guarantee({"all": [{"field": "input.to", "equals": accounts}, large]}))
    gc.disable()
    try:
        cli("test", status=0)
        assert len(made) > 2 and not any(context() for context in made)
    finally:
        gc.enable()
