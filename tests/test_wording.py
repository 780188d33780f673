import pytest

from rulesctl.language.wording import describe_condition
from rulesctl.model.settings import Controls
from rulesctl.model.wording import describe_effect, describe_rule
from tests.support import cli, judged, model_rules, rule

OPEN = {"tool": "look", "same": ["id"], "where": {"field": "output.open", "equals": True}}
THAT = "earlier call of look with the same id"


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (
            {"count": "input.files", "where": {"field": "size", "greaterThan": 1000000}, "greaterThan": 2},
            "the number of elements in input.files is above 2 (counting those where size is above 1000000)",
        ),
        (
            {"expr": "size(input.files.filter(f, f.size > 1000000)) > 2"},
            "the number of elements in input.files is above 2 (counting each f where f.size is above 1000000)",
        ),
        ({"expr": "input.n > size(input.all) - 1"}, "input.n is above (the size of input.all) - 1"),
        ({"not": {"earlier": OPEN}}, f"there was no {THAT} where that call's output.open is true"),
        ({"earlier": OPEN | {"latest": True}}, f"the latest {THAT} was one where that call's output.open is true"),
        (
            {"all": [{"not": {"earlier": OPEN}}, {"field": "input.open", "equals": True}]},
            f"(there was no {THAT} where that call's output.open is true) and input.open is true",
        ),
    ],
)
def test_conditions_in_words(check, words):
    assert describe_condition(model_rules(rule(check=check))[0].condition) == words


def test_a_let_in_an_earlier_calls_condition_is_that_calls():
    check = {"earlier": {"tool": "a", "where": {"expr": "cost > limit"}}}
    [costly] = model_rules(rule(check=check, let={"cost": "output.price", "limit": "2"}))
    assert describe_condition(costly.condition).endswith("where that call's cost is above limit")


def test_a_rule_says_what_its_lets_mean():
    [costly] = model_rules(rule(check={"expr": "cost > 1"}, let={"cost": "input.price * 2"}))
    assert describe_rule(costly).endswith("when cost is above 1; here cost means input.price * 2")


@pytest.mark.parametrize(
    ("document", "controls", "words"),
    [
        (rule(), Controls(), "stops the job"),
        (rule(), Controls("reject"), "rejects the step"),
        (rule(), Controls("pause"), "stops the job"),
        (judged(), Controls("pause"), "pauses the step"),
        (rule(onViolation="reject"), Controls(), "rejects the step"),
        (rule(severity="approvalRequired"), Controls(), "needs approval"),
        (rule(severity="approvalRequired"), Controls("stop", "stop"), "stops the job"),
        (rule(severity="warning"), Controls("reject"), "warns"),
    ],
)
def test_an_effect_is_the_outcome_under_the_controls(document, controls, words):
    assert describe_effect(model_rules(document)[0], controls) == words


def test_diff_show_and_list_name_the_policys_outcome(repo):
    repo.write("policy.yaml", {"kind": "Policy", "mustPassViolation": {"default": "reject"}})
    base = repo.commit()
    repo.write("rules.yaml", rule())
    for command in (("diff", base), ("show", "r"), ("list", "--format", "json")):
        assert "rejects the step when" in cli(*command, status=0).stdout
