import json
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rulesctl.analysis.patterns import examples, matches_everything, matches_nothing
from rulesctl.language.patterns import compile_pattern
from tests.support import shared

TEXTS = ["".join(each).encode() for size in range(5) for each in product("a \né", repeat=size)]
PIECES = [*"aaé.^$|()*+?[]- ", "(?m)", "(?s)", "(?:", "(?m:", "{2}", "{,2}", "[^a]"]
PIECES += [r"\b", r"\B", r"\A", r"\z", r"\n", r"\w", r"\W", r"\Q$\E", r"\$", "[$^]", r"[^\s\S]", "[[:alpha:]]", r"\pL"]


@pytest.mark.parametrize(
    "pattern", ["a^b", r"$\d+", r"\w\b\w", r"[^\s\S]", r"\P{Any}", r"(a$)+b", r"^\B\w", r"x\Ay|a\zb"]
)
def test_impossible_patterns(pattern):
    assert matches_nothing(pattern)
    assert examples(pattern) == []


@pytest.mark.parametrize("pattern", ["", "rm|", "x*", "^", "$", ".*", "(secret)?", "(?s)^.*$", r"\b|\B"])
def test_patterns_that_any_text_matches(pattern):
    assert matches_everything(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?m)a$\n^b",
        "^$",
        "^.*$",
        r"\b\$5",
        r"\p{Greek}\b",
        r"\Q^a$\Eb",
        "[+-[:alpha:]]",
        r"\x{1F600}",
        "a{1000}",
        "[]^]$",
    ],
)
def test_ordinary_patterns_have_examples_and_no_verdict(pattern):
    assert not matches_nothing(pattern) and not matches_everything(pattern)
    assert examples(pattern) and all(compile_pattern(pattern).search(text.encode()) for text in examples(pattern))


def test_what_cannot_be_followed_gives_no_answer():
    deep = "(" * 900 + "a^b" + ")" * 900
    assert examples("(") == examples("(" * 40 + "a" + "b)+" * 40) == []
    assert not matches_nothing(deep + "*")


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_verdicts_agree_with_re2(pattern):
    try:
        search = compile_pattern(pattern).search
    except ValueError:
        assume(False)
    if matches_nothing(pattern):
        assert not any(map(search, TEXTS))
    else:
        assert examples(pattern) or not any(map(search, TEXTS))
    if matches_everything(pattern):
        assert all(map(search, TEXTS))


def test_real_secret_patterns_all_have_examples():
    for pattern in json.loads(shared("data/secret-patterns.json").read_text()).values():
        assert examples(pattern) and not matches_nothing(pattern) and not matches_everything(pattern), pattern
