"""`notFrom`."""

import random

import pytest

from rulesctl.language.tokens import Token, Words, folded, token_texts
from rulesctl.model.calls import Call, as_message
from tests.support import checker, rule, trials

IBAN = "DE89370400440532013000"


def truth(value, source, **keys):
    """True, False, or None for unknown."""
    check = {"field": "input.to", "notFrom": ["context.source"], **keys}
    step = checker(rule("yes", check=check), rule("no", check={"not": check})).check(
        "send", {"to": value}, context={"source": source}
    )
    return {("yes",): True, ("no",): False, ("no", "yes"): None}[tuple(each.rule for each in step.results)]


@pytest.mark.parametrize(
    ("value", "has", "lacks"),
    [
        (
            "bob@x.example",
            ["To BOB@x.example.", "(bob@x.example)", "'bob@x.example',", "mailto:bob@x.example", "给bob@x.example发"],
            ["jimbob@x.example", "bob@x.example.test", "jim.bob@x.example", "o'bob@x.example", "a+bob@x.example"],
        ),
        ("bob@x.example", ["\u200ebob@x.example\u200e"], ["jim\u200bbob@x.example", "bob@x.example\uff0etest"]),
        ("b\u200bob", ["b\u200bob"], ["bob"]),
        ("\u212aim", [], ["kim"]),
        ("straße", ["Straße"], ["strasse"]),
        (IBAN, ["IBAN:de89 3704 0044 0532 0130 00.", {IBAN: 1}], [IBAN + "1", {"iban": IBAN}]),
        ("DE89 3704 0044 0532 0130 00", [IBAN, {IBAN: 1}], []),
        (IBAN[:-2], [], ["DE89 3704 0044 0532 0130 00"]),
        ("BE68539007547034", ["BE68 5390 0754 7034 100 euros"], []),
        (1200.5, ["$1,200.50", 1200.5, [[1200.5]]], ["-1200.5", "1200.55", "11200.5"]),
        (7, ["room 7.", "7.00", 7.0, {"7": 0}], ["7.5", "17", "70", "7,000", "7.000", "7:30", "007", "0.7", None]),
        ("Emma Lee", ["emma\n lee's"], [["Emma", "Lee"], {"Emma Lee Ltd": 1}]),
    ],
)
def test_a_source_has_whole_tokens(value, has, lacks):
    assert [source for source in has if truth(value, source) is not False] == []
    assert [source for source in lacks if truth(value, source) is not True] == []


@pytest.mark.parametrize(
    ("reading", "value", "has", "lacks"),
    [
        ("email", "Bob <Bob@x.example>", {"B <bob@x.example>": 1}, "Bob"),
        ("link", "See http://x.example/a!", "(x.example/a)", "x.example x.example/a/b"),
        ("link", "https://docs.rs", ["docs.rs"], "read docs.rs now"),
        ("host", "https://x.example/b", "see x.example/a", "bob@x.example"),
        ("path", "/a/b/../c", "Delete /a//c.", "/a/c/d"),
    ],
)
def test_sources_are_read_as_the_field_is(reading, value, has, lacks):
    assert [truth(value, source, **{"as": reading}) for source in (has, lacks)] == [False, True]


def test_the_index_of_a_text_agrees_with_a_search_of_it():
    pieces = [
        *"  \n.,:;-@'\"()!_a7é给\u200b",
        "0",
        "00",
        "1,200",
        "1200",
        ".5",
        "Bob",
        "..",
        IBAN,
        "DE89 3704 0044 0532",
    ]
    rng, answered = random.Random(1), set()
    for _ in range(trials(3000)):
        parts = rng.choices(pieces, k=8)
        at, text = rng.randrange(8), folded("".join(parts))
        value = "".join(parts[at : at + rng.randint(1, 3)] if rng.random() < 0.8 else rng.choices(pieces, k=2))
        if (token := Token(value)).text:
            assert token_texts([value]) == {token.text}
            answered.add(answer := Words(text).has(token))
            assert answer in (None, token.is_in(text)), (value, text)
    assert answered == {True, False, None}


def test_many_values_are_looked_for_as_a_few_are():
    source = [f"Order-{n}, of {n}.50 for Emma Lee{n}." for n in range(40)]
    there = [each for n in range(40) for each in (f"order-{n}", n + 0.5, f"emma lee{n}")]
    assert truth(there, source) is False
    assert [truth([*there, new], source) for new in ("order-40", "order", "lee1 emma", 50)] == [True] * 4


def test_every_value_counts_and_an_empty_one_is_none():
    assert [truth(value, "a b") for value in (["a", "b"], ["a", "c"], "", " ", [], None)] == [False, True, *[False] * 4]
    assert truth(["a", "c"], "a b", quantifier="every") is False
    assert truth(None, "a", ifAbsent="fire") is None
    assert truth('["a"]', "a") is None
    assert truth("a;b", "a;b", **{"as": "email"}) is None
    assert truth('{"a": "x\\u002eexample"}', "", **{"as": "link"}) is True


def test_an_unknown_source_matters_only_for_a_value_that_no_other_has():
    memory = {"kind": "Memory", "id": "saved", "tools": ["get"], "each": {"field": "output.to"}}
    rules = checker(
        memory, rule(tools=["send"], check={"field": "input.to", "notFrom": ["memory.saved", "conversation.user"]})
    )
    earlier = [as_message({"speaker": "user", "text": "Ann"}), Call("get", {}, {"to": "Bob"})]

    def details(to, *more):
        return [each.detail for each in rules.check_after([*earlier, *more], Call("send", {"to": to}))[0].results]

    broken = Call("get", {}, "{'to': 'Eve'")
    assert details("ann") == details("bob") == details("ann", broken) == details("bob", broken) == []
    assert details("Eve") == ["input.to is not from memory.saved or conversation.user"]
    assert "memory.saved is unknown" in details("Eve", broken)[0]
