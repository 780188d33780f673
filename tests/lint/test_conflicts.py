"""Lint asks the analysis only where it must, and copes with whatever stands in a conflict."""

import subprocess
import sys

import pytest

from tests.lint.support import findings, verdicts
from tests.support import rule


def a(**comparison):
    return {"field": "input.a", **comparison}


def test_ordinary_rules_do_not_load_the_solver(repo):
    checks = [
        {"all": [a(greaterThan=1), a(lessThan=2)]},
        {"all": [a(endsWith=".pem"), a(startsWith="/"), a(contains="key"), a(doesNotContain="public")]},
        {"any": [a(equals="x"), a(matchesRegex="^y+$")]},
        {"all": [{"count": "input.a", "greaterThan": 3}, {"not": {"earlier": {"tool": "login"}}}]},
        {"expr": "has(input.a) && input.a > 1 && input.a < 9 && input.b != input.c"},
    ]
    repo.write("rules.yaml", *(rule(f"r{at}", check=check) for at, check in enumerate(checks)))
    script = (
        "import sys; from rulesctl.lint import read_clean; read_clean('policies');"
        "assert not {'z3', 'rulesctl.analysis.queries'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_message_names_only_the_parts_that_conflict():
    [found] = findings(rule(check={"expr": "input.a != 7 && input.a > 9 && input.b == 1 && input.a < 3"}))
    assert found.message == "It can never be that input.a is above 9 and input.a is below 3."


@pytest.mark.parametrize(
    "broken",
    [a(matchesRegex="("), {"any": [a(matchesRegex="("), a(equals="y")]}, {"expr": "input.a >"},
     {"expr": "input.a > values.none"}, {"expr": "input.a in memory.none"}, {"expr": "input.a.matches('(')"},
     a(equals={"expr": "values.none"}), {"field": "input.a[", "equals": 1}, a(equals=[1, "x"])],
)  # fmt: skip
def test_a_broken_part_is_reported_by_itself(broken):
    [found] = verdicts(rule(check={"all": [a(startsWith="x"), broken]}))
    assert found.startswith("error")
    assert "contradiction" not in found
