import pytest
from msgspec.structs import replace

from rulesctl.diff import compare_rulebooks, render
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.settings import Controls, Policy
from tests.support import field_rule, guardrail, judged, model_rules, rule

REVERSE = {"tightens": "loosens", "loosens": "tightens"}


def book(document, **keys):
    return Rulebook(tuple(model_rules(document)) if document else (), **keys)


def change(old, new, **keys):
    [found] = compare_rulebooks(book(old, **keys), book(new, **keys)).changes
    return found


def assert_direction(old, new, direction):
    assert change(old, new).direction == direction
    assert change(new, old).direction == REVERSE.get(direction, direction)


def x(**keys):
    return {"field": "input.x", **keys}


def earlier(**keys):
    return {"earlier": {"tool": "look", **keys}}


def total(limit, **keys):
    return {"total": {"tool": "pay", **keys}, "greaterThan": limit}


def count(operator="greaterThan", limit=1, **keys):
    return {"count": "input.items", operator: limit, **keys}


EMAIL = {"as": "email"}
GOLD = {"field": "output.tier", "equals": "gold"}
CONDITIONS = [
    (x(greaterThan=100), x(greaterThan=500), "loosens"),
    (x(greaterThan=100), x(greaterThanOrEqual=100), "tightens"),
    (x(greaterThan=100), x(greaterThanOrEqual=101), "loosens"),  # 100.5
    (x(greaterThan=100), {"not": x(lessThanOrEqual=100)}, "both"),  # absent, and several values
    (x(greaterThan=100), {"not": x(lessThanOrEqual=100, quantifier="every")}, "tightens"),  # absent
    (x(greaterThan=100), x(greaterThan=100, quantifier="every"), "loosens"),
    (x(greaterThanOrEqual=5), {"any": [x(greaterThan=5), x(equals=5)]}, "equivalent"),
    ({"all": [x(greaterThan=5), x(lessThan=3)]}, None, "loosens"),  # [6, 2]
    (x(equals="a"), x(startsWith="a"), "tightens"),
    (x(equals="a"), x(isNotEmpty=True), "tightens"),
    (x(contains="secret"), x(contains="SECRET"), "equivalent"),
    (x(contains="secret"), x(contains="top secret"), "loosens"),
    (x(contains="secret"), x(matchesRegex="secret"), "loosens"),  # letter case
    (x(startsWith="gift_"), x(matchesRegex="^gift_"), "tightens"),  # a disguise
    (x(matchesRegex=r"\d{16}"), x(matchesRegex=r"\d{13,16}"), "tightens"),
    (x(matchesRegex="^(visa|amex)$"), x(matchesRegex="^(visa|amex|jcb)$"), "tightens"),
    (x(matchesRegex="key"), x(matchesRegex="(?i)key"), "tightens"),
    (x(equals=["a", "b"]), {"any": [x(equals="b"), x(equals="a")]}, "equivalent"),
    (x(doesNotEqual=["a", "b"]), {"all": [x(doesNotEqual="a"), x(doesNotEqual="b")]}, "tightens"),  # ["a", "b"]
    ({"not": {"any": [x(equals=1), count()]}}, {"all": [{"not": x(equals=1)}, {"not": count()}]}, "equivalent"),
    (x(equals="a"), {"field": "input.**.x", "equals": "a"}, "tightens"),
    (x(equals="a"), {"field": "input.x[*]", "equals": "a"}, "equivalent"),
    (x(equals="a"), {"field": "context.x", "equals": "a"}, "both"),
    ({"field": "context.risk", "greaterThan": 1}, {"field": "context.risk", "greaterThan": 2}, "loosens"),
    (x(doesNotEndWith="@a.example"), x(doesNotEndWith="@a.example", **EMAIL), "both"),
    (x(doesNotEndWith="@a.example", **EMAIL), x(doesNotEndWith=["@a.example", "@b.example"], **EMAIL), "loosens"),
    (x(doesNotEqual="a.example", **{"as": "host"}), x(doesNotEndWith="a.example", **{"as": "host"}), "loosens"),
    (x(doesNotStartWith="/repo/", **{"as": "path"}), x(doesNotStartWith="/repo/src/", **{"as": "path"}), "tightens"),
    (count(), count("greaterThanOrEqual", 2), "equivalent"),
    (count(), count(limit=3), "loosens"),
    (count(), count(where={"field": "id", "startsWith": "gift"}), "loosens"),
    (count("lessThan"), count("lessThan", where={"field": ".", "equals": "a"}), "tightens"),
    (earlier(), earlier(where=GOLD), "loosens"),
    (earlier(where=GOLD), earlier(where=GOLD, tool=["look", "find"]), "tightens"),
    ({"not": earlier()}, {"not": earlier(same=["id"])}, "tightens"),
    ({"not": earlier(where=GOLD)}, {"not": earlier(where=GOLD, latest=True)}, "tightens"),
    (total(300, of="input.amount", same=["user"]), total(400, of="input.amount", same=["user"]), "loosens"),
    (total(300, of="input.amount"), total(300, of="input.sum"), "both"),
    (total(3), total(3, tool=["pay", "refund"]), "tightens"),
]  # fmt: skip


@pytest.mark.parametrize(("old", "new", "direction"), CONDITIONS)
def test_conditions(old, new, direction):
    assert_direction(rule(check=old), new and rule(check=new), direction)


def mask(field="output", pattern="AKIA[0-9]{4}", **keys):
    return {"field": field, "pattern": pattern, **keys}


@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        ({"severity": "warning"}, {"severity": "approvalRequired"}, "tightens"),
        ({}, {"onViolation": "reject"}, "loosens"),
        ({}, {"status": "shadow"}, "loosens"),
        ({"status": "draft"}, {"status": "inactive", "severity": "warning"}, "equivalent"),
        ({}, {"name": "Other", "message": "No.", "description": "Why."}, "equivalent"),
        ({}, {"when": "both"}, "tightens"),
        ({}, {"when": "after"}, "both"),
        ({"tools": ["send_mail"]}, {"tools": ["send_*"]}, "tightens"),
        ({"tools": ["send_*"]}, {"tools": ["send_*"], "exceptTools": ["send_fax"]}, "loosens"),
        ({"tools": ["pay"]}, {"tools": ["pay"], "exceptTools": ["send_fax"]}, "equivalent"),
        ({"tools": ["pay"]}, {"tools": ["mcp__bank__pay"]}, "loosens"),
        ({"tools": ["a"]}, {"tools": ["b"]}, "both"),
        ({"remove": ["output.ssn"]}, {"remove": ["output.ssn", "output.dob"]}, "tightens"),
        ({"remove": ["output.dob"]}, {"remove": ["output.**.dob"]}, "tightens"),
        ({"remove": ["output.card.number"]}, {"remove": ["output.card"]}, "tightens"),
        ({"remove": ["output.ssn"]}, {"remove": ["output.dob"]}, "both"),
        ({"mask": mask()}, {"mask": [mask(), mask(pattern="ghp_[a-z]+")]}, "tightens"),
        ({"mask": mask()}, {"mask": mask(pattern="ghp_[a-z]+")}, "both"),
        ({"mask": mask("output.key")}, {"remove": ["output.key"]}, "tightens"),
        ({"mask": mask()}, {"mask": mask(**{"with": "*"})}, "unknown"),
        ({"mask": mask(pattern="a(b)")}, {"mask": mask(pattern="a(b)", group=1)}, "loosens"),
        ({"mask": mask(pattern="1[0-7]")}, {"mask": mask(pattern="1[0-7]", checksum="luhn")}, "loosens"),
        ({"mask": mask(pattern="1 [0-7]")}, {"mask": mask(pattern="1 [0-7]", checksum="luhn")}, "unknown"),
        ({"mask": mask()}, {"mask": mask(key="^pin$")}, "unknown"),
        ({"mask": mask()}, {"mask": mask(lines=True)}, "unknown"),
        ({"remove": ["input.amount"], "check": x(equals=1)}, {"check": x(equals=1)}, "tightens"),
        ({"remove": ["input.amount"], "check": x(equals=1)}, {"check": x(equals=1), "severity": "warning"}, "both"),
    ],
)
def test_everything_around_the_condition(old, new, direction):
    assert_direction(rule(**old), rule(**new), direction)


def test_a_filter_that_hides_its_own_facts_is_not_proved_looser_than_a_block():
    check = total(1, same=["user"])
    assert change(rule(check=check), rule(check=check, remove=["input.user"])).direction in ("both", "unknown")


def test_a_guardrail_respelt_as_a_rule_is_equivalent():
    assert_direction(guardrail("r", [field_rule()]), rule(tools=["pay"]), "equivalent")


def test_evals_and_scope_are_named_in_the_witness():
    [witness] = change(guardrail(), guardrail(enabledForEvals=False)).witnesses
    assert (witness.direction, witness.evals) == ("loosens", True)
    [wide] = model_rules(rule())
    old, new = (Rulebook((replace(wide, scope=scope),)) for scope in (("a",), ("b", "chat")))
    [moved] = compare_rulebooks(old, new).changes
    assert [(each.direction, each.call.mission, each.call.job) for each in moved.witnesses] == [
        ("loosens", "a", None),
        ("tightens", "b", "chat"),
    ]


def rating(cutoff="fair", **keys):
    levels = [{"name": name, "criteria": name} for name in ("poor", "fair", "good")]
    return {"type": "rate", "levels": levels, "cutoff": cutoff, "pass": "atOrAbove", **keys}


def category(outcome):
    outcomes = {"fine": "pass", "odd": outcome, "bad": "violation"}
    return {"type": "category", "categories": [{"name": k, "criteria": k, "outcome": v} for k, v in outcomes.items()]}


@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        (None, judged(), "tightens"),
        (judged(), judged(check={"question": "Is a secret revealed?"}), "unknown"),
        (judged(severity="warning"), judged(check={"question": "Is a secret revealed?"}), "unknown"),
        (judged(), judged(check={"violationAtOrAbove": 0.9}), "loosens"),
        (judged(), judged(check={"passAtOrBelow": 0.1}), "tightens"),
        (judged(), judged(check={"passAtOrBelow": 0.1, "violationAtOrAbove": 0.9}), "both"),
        (judged(), judged(check={"violationIf": "no"}), "both"),
        (judged(), judged(severity="approvalRequired"), "loosens"),
        (judged(), judged(onlyIf=x(greaterThan=1)), "loosens"),
        (judged(), judged(tools=["reply"]), "loosens"),
        (judged(), rule("j", check={"always": True}), "tightens"),
        (judged(check=rating()), judged(check=rating("good")), "tightens"),
        (judged(check=rating()), judged(check=rating(minConfidence=0.9)), "both"),
        (judged(check=category("pass")), judged(check=category("uncertain")), "tightens"),
    ],
)
def test_judged_rules(old, new, direction):
    assert_direction(old, new, direction)
    assert change(old, new).reason
    assert not change(old, new).witnesses


def test_a_threshold_is_read_under_the_policy():
    old, new = (judged(severity="approvalRequired", check={"violationAtOrAbove": bound}) for bound in (0.7, 0.9))
    assert change(old, new, policy=Policy(Controls(controller_failure="stop"))).direction == "tightens"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (rule(check=x(equals=["a", "b"])), rule(check=x(equals=["b", "c"])), 'its list adds "c" and drops "a"'),
        (rule(check=count()), rule(check={"all": [count(), x(equals=1)]}), "adds the condition that input.x is 1"),
        (rule(check=total(3)), rule(check=total(4)), "the number of this job's calls of pay is above 4 (was 3)"),
        (rule(check=total(3)), rule(check=total(4)), "after `pay {}` 4 times: stop, now continue"),
        (rule(check=earlier(where=GOLD)), None, 'after `look {}` returning `{"tier": "gold"}`'),
        (rule(check={"field": "context.x", "equals": 1}), None, 'with the context `{"x": 1}`'),
        (rule(check=x(equals="a")), rule(check=x(equals="a", **{"as": "host"})), "the host of input.x"),
        (rule(mask=mask()), rule(remove=["output.**.key"]), 'no longer replaces /AKIA[0-9]{4}/ with "[masked]"'),
        (judged(), judged(check={"violationAtOrAbove": 0.9}), "violationAtOrAbove is now 0.9 (was 0.7)"),
    ],
)
def test_plain_words(old, new, words):
    assert words in render(compare_rulebooks(book(old), book(new)), "text")


def test_a_long_rule_is_told_by_the_part_that_changed():
    def cases(limit):
        return {
            "all": [
                {"any": [{"field": f"input.a{n}", "greaterThan": limit if n == 59 else 1}, x(equals=n)]}
                for n in range(60)
            ]
        }

    found = change(rule(check=cases(1)), rule(check=cases(5)))
    assert found.direction == "loosens"
    assert "a59" in found.details[0]
    assert "a58" not in found.details[0]
