"""What one change does among the other rules, the controls, and the documents that check them."""

import pytest

from rulesctl.analysis import reach
from rulesctl.diff import compare_rulebooks
from rulesctl.model.rulebook import Rulebook
from tests.support import cli, cli_json, judged, model_rules, rule

REJECT = {"onViolation": "reject"}
CAP = rule("cap", check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 500}, tools=["pay"])
LOOK_FIRST = rule("look-first", check={"not": {"earlier": {"tool": "look"}}}, tools=["pay"])
HIDE_A = rule("hide-a", remove=["input.a"])


def over(limit, id="r", severity="mustPass", **keys):
    return rule(id, severity, {"field": "input.amount", "greaterThan": limit}, **keys)


def review(repo, others, old, new):
    """The one entry for `r`, where every other document is in an unchanged file."""
    for each in others:
        repo.write(f"{each.get('id', 'policy')}.yaml", each)
    repo.write("r.yaml", old or "")
    base = repo.commit()
    repo.write("r.yaml", new or "")
    [change] = cli_json("diff", base)["changes"]
    return change


@pytest.mark.parametrize(
    ("others", "new", "words"),
    [
        ([judged()], rule(remove=["input.text"]), "what the controller is shown for j"),
        ([judged(when="after")], rule(mask={"field": "input", "pattern": "a"}), "what the controller is shown for j"),
        ([judged()], rule(remove=["output"]), None),
        ([judged(tools=["reply"])], rule(remove=["input.text"], tools=["pay"]), None),
        ([judged(status="shadow")], rule(remove=["input.text"]), None),
        ([judged()], over(1, **REJECT), "not judged, so j can no longer stop"),
        ([judged(severity="approvalRequired")], over(1, **REJECT), None),
        ([judged(onlyIf={"not": {"field": "input.amount", "greaterThan": 0}}, when="after")], over(1, **REJECT), None),
        ([judged()], over(1), None),
        ([judged()], over(1, severity="approvalRequired"), None),
        ([CAP], over(100, tools=["pay"], **REJECT), "does not count for cap"),
        ([CAP], over(100, tools=["mail"], **REJECT), None),
        ([CAP], over(100, tools=["pay"]), None),
        ([LOOK_FIRST], over(100, tools=["look"], **REJECT), None),
        ([LOOK_FIRST | REJECT, CAP], over(100, tools=["look"], **REJECT), "look-first may fire more often"),
        (
            [HIDE_A, rule("g", check={"expr": "!has(input.a) && has(input.b)"})],
            rule(remove=["input.b"]),
            "the filtered input, on which g may",
        ),
        ([HIDE_A, over(1, "g")], rule(remove=["input.b"]), None),
    ],
)
def test_a_new_rule_that_may_loosen_another(repo, others, new, words):
    change = review(repo, others, None, new)
    assert change["direction"] == ("unknown" if words else "tightens")
    assert (words or "") in change["reason"]


def policy(situation, default, *alternatives):
    return {"kind": "Policy", situation: {"default": default, "alternatives": list(alternatives)}}


@pytest.mark.parametrize(
    ("setting", "new", "direction", "outcomes"),
    [
        (policy("approvalRequiredViolation", "stop"), REJECT, "loosens", [("stop", "reject")]),
        (policy("approvalRequiredViolation", "stop"), {}, "equivalent", []),
        (
            policy("approvalRequiredViolation", "pause", "stop"),
            REJECT,
            "both",
            [("pause", "reject"), ("stop", "reject where a job chooses stop for approvalRequiredViolation")],
        ),
        (policy("mustPassViolation", "pause", "reject"), {}, "tightens", [("pause", "stop")]),
    ],
)
def test_strictness_follows_the_controls(repo, setting, new, direction, outcomes):
    change = review(repo, [setting], rule(severity="approvalRequired"), rule(**new))
    assert (change["direction"], [(each["was"], each["now"]) for each in change["witnesses"]]) == (direction, outcomes)


def test_a_judged_rule_follows_the_controls_too(repo):
    settings = policy("mustPassViolation", "pause") | policy("approvalRequiredViolation", "stop")
    assert review(repo, [settings], judged("r", "approvalRequired"), judged("r"))["direction"] == "loosens"


@pytest.mark.parametrize(
    ("other", "old", "new", "words"),
    [
        (over(50, "b"), over(100), over(500), "Still covered: every step"),
        (over(50, "b", tools=["p*"]), over(100, tools=["pay"]), None, "Still covered: every step"),
        (rule("b", check={"field": "input.amount", "lessThan": 200}), over(100), over(500), "That call is still"),
        (over(50, "b", "approvalRequired"), over(100), over(500), ""),
        (over(50, "b", status="shadow"), over(100), over(500), ""),
        (over(50, "b", tools=["mail"]), over(100, tools=["pay"]), None, ""),
        (rule("b", remove=["output.**.dob"]), rule(remove=["output.dob"]), None, "Still covered: every step"),
    ],
)
def test_a_loosened_rule_that_another_covers(repo, other, old, new, words):
    change = review(repo, [other], old, new)
    assert (change["direction"], change["reason"][: len(words) or None]) == ("loosens", words)


def case(amount=101, **expect):
    expect = expect or {"outcome": "stop", "fired": ["r"]}
    return {"name": f"pay {amount}", "tool": "pay", "input": {"amount": amount}, "expect": expect}


def cases(*listed, **keys):
    return {"kind": "Test", "cases": list(listed), **keys}


def tools(name="pay", **schema):
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}} | schema
    return {"kind": "Tools", "tools": [{"name": name, "inputSchema": schema}]}


@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        (cases(case()), None, "loosens"),
        (cases(case(), case(102)), cases(case()), "loosens"),
        (cases(case()), cases(case(outcome="stop")), "loosens"),
        (cases(case()), cases(case(900)), "loosens"),
        (cases(case(outcome="stop")), cases(case(102), case() | {"name": "Renamed"}), None),
        (tools(), None, "loosens"),
        (tools(), tools(additionalProperties=True), "unknown"),
        (tools(), tools(properties={"amount": {}}), "unknown"),
        (tools(), tools(properties={"amount": {"type": "number", "description": "Sum."}, "to": {}}), None),
    ],
)
def test_checking_less_needs_a_note(repo, old, new, direction):
    repo.write("r.yaml", rule())
    repo.write("checks.yaml", old)
    base = repo.commit()
    repo.write("checks.yaml", new or "")
    found = cli_json("diff", base, "--check", status=int(bool(direction)))["changes"]
    assert [(each["file"], each["direction"]) for each in found] == [("policies/checks.yaml", direction)] * bool(
        direction
    )
    emptied = {"kind": old["kind"], "cases" if "cases" in old else "tools": []}
    repo.write("checks.yaml", (new or emptied) | {"changeNote": "Checked elsewhere."})
    cli("lint", status=0)
    cli("diff", base, "--check", status=0)


def test_a_case_may_move_or_follow_its_rule(repo):
    repo.write("r.yaml", rule())
    repo.write("a.yaml", cases(case(), case(900)))
    base = repo.commit()
    repo.write("r.yaml", over(500, changeNote="More."))
    repo.write("a.yaml", "")
    repo.write("b.yaml", cases(case(501), case(900)))
    assert [each["id"] for each in cli_json("diff", base, "--check", status=0)["changes"]] == ["r"]


def one_change(old, new):
    [change] = compare_rulebooks(*(Rulebook(tuple(model_rules(each))) for each in (old, new))).changes
    return change


def looked(same):
    return rule(check={"earlier": {"tool": "look", "same": [same]}})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (looked("context.user"), looked("input.context.user"), "the same input.context.user (was: "),
        (rule(tools=["a, b"]), rule(tools=["a", "b"]), '["a","b"]'),
        (rule(), rule(tools=["every step"]), '["every step"]'),
    ],
)
def test_what_reads_alike_is_told_apart(old, new, words):
    assert words in one_change(old, new).details[0]


@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("remove", lambda n: f"output.user.k{n}"),
        ("remove", lambda n: f"output.**.k{n}"),
        ("mask", lambda n: {"field": "output", "pattern": f"k{n}x"}),
    ],
)
def test_a_long_list_is_not_compared_pair_by_pair(monkeypatch, key, entry):
    compared, within = [], reach.edit_within
    monkeypatch.setattr(reach, "edit_within", lambda *pair: compared.append(pair) or within(*pair))
    old, new = (rule(**{key: list(map(entry, range(size)))}) for size in (300, 301))
    assert one_change(old, new).direction == "tightens"
    assert len(compared) < 300 * 20


def shared(id="r", limit=500, **keys):
    total = {"tool": "pay", "of": "input.amount", "across": "workspace", "within": "24h"} | keys.pop("total", {})
    return rule(id, check={"total": total, "greaterThan": limit}, tools=["pay"], **keys)


@pytest.mark.parametrize(
    ("new", "direction"),
    [
        (shared(limit=400), "tightens"),
        (shared(limit=600), "loosens"),
        (shared(total={"within": "1d"}), None),
        (shared(total={"within": "1h"}), "unknown"),
        (shared(total={"across": "job"}), "unknown"),
        (shared(total={"across": "mission"}), "unknown"),
        (shared(total={"tool": ["pay", "wire"]}), "unknown"),  # that is another sum, which starts at nothing
    ],
)
def test_only_the_limit_of_a_shared_total_has_a_plain_direction(repo, new, direction):
    repo.write("r.yaml", shared())
    base = repo.commit()
    repo.write("r.yaml", new)
    assert [each["direction"] for each in cli_json("diff", base)["changes"]] == [direction] * bool(direction)


@pytest.mark.parametrize(
    ("old", "new", "direction", "words"),
    [
        (shared(status="shadow"), None, "unknown", "Fewer jobs may add to the total that cap reads"),
        (None, shared(status="shadow"), "unknown", "More jobs may add"),
        (None, shared(), "tightens", "More jobs may add"),
        (None, over(100, tools=["pay"], **REJECT), "unknown", "does not count for cap"),
        (shared(status="shadow", total={"across": "mission"}), None, "equivalent", ""),
    ],
)
def test_a_rule_of_one_mission_bears_on_a_total_that_another_reads(repo, old, new, direction, words):
    repo.write("missions/a/cap.yaml", shared("cap"))
    repo.write("missions/b/r.yaml", old or "")
    base = repo.commit()
    repo.write("missions/b/r.yaml", new or "")
    [change] = [each for each in cli_json("diff", base)["changes"] if each["id"] == "r"]
    assert change["direction"] == direction and words in change["reason"]
