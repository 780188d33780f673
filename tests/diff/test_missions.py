"""Whether a job must name its mission, as the rulebook, `eval` and `diff` see it."""

import json

import pytest

from rulesctl.bundle.contents import decode_bundle, encode_bundle
from rulesctl.model.errors import JobRefused
from rulesctl.source.workspace import read_folder
from tests.diff.test_diff_command import changes
from tests.support import cli, cli_json, cli_lines, rule

CALL = {"tool": "pay", "input": {"amount": 500}}


def require(repo, value):
    repo.write("policy.yaml", {"kind": "Policy"} | ({} if value is None else {"requireMission": value}))


@pytest.mark.parametrize("setting", [None, True, False])
@pytest.mark.parametrize("status", ["active", "shadow", "draft", "inactive"])
def test_the_setting_reaches_the_bundle(repo, setting, status):
    require(repo, setting)
    repo.write("missions/shop/jobs/chat/a.yaml", rule(status=status))
    book = decode_bundle(encode_bundle(read_folder(repo.policies).rulebook))
    book.require_mission("shop")
    assert book.needs_mission == (status == "active" if setting is None else setting)
    if book.needs_mission:
        with pytest.raises(JobRefused, match=r"\(shop\).*requireMission: false"):
            book.require_mission(None)
    else:
        book.require_mission(None)


def test_eval_refuses_a_call_that_would_skip_the_missions_rules(repo):
    repo.write("missions/shop/a.yaml", rule())
    lines = f"{json.dumps(CALL | {'mission': 'shop'})}\n{json.dumps(CALL)}\n"
    assert "Line 2 has no `mission`" in cli("eval", "-", "--format", "json", input=lines, status=2).stderr
    assert [each["before"]["fired"] for each in cli_lines("eval", "-", "--mission", "shop", input=lines)] == [["r"]] * 2
    require(repo, False)
    assert [each["before"]["fired"] for each in cli_lines("eval", "-", input=lines)] == [["r"], []]


@pytest.mark.parametrize(
    ("old", "new", "with_rules", "without"),
    [
        (None, False, "loosens", "loosens"),
        (False, None, "tightens", "tightens"),
        (None, True, "equivalent", "tightens"),
        (True, None, "equivalent", "loosens"),
        (True, False, "loosens", "loosens"),
        (False, True, "tightens", "tightens"),
    ],
)
def test_the_direction_of_the_setting(repo, old, new, with_rules, without):
    for number in range(10):  # more than are read at first
        repo.write(f"missions/bank/{number}.yaml", rule(f"d{number}", status="draft"))
    for status, direction in (("active", with_rules), ("shadow", without)):
        repo.write("missions/shop/a.yaml", rule(status=status))
        require(repo, old)
        base = repo.commit()
        require(repo, new)
        assert changes(base) == {"policy": ("modified", direction)}
        cli("diff", base, "--check", status=int(direction == "loosens"))


@pytest.mark.parametrize(("other", "direction"), [("active", "tightens"), ("draft", "both")])
def test_the_last_mission_rule_takes_the_requirement_with_it(repo, other, direction):
    moved = repo.write("missions/shop/a.yaml", rule())
    repo.write("missions/bank/b.yaml", rule("b", status=other))
    base = repo.commit()
    moved.rename(repo.policies / "a.yaml")
    assert changes(base) == {"r": ("modified", direction)}
    said = cli("diff", base, "--check", status=int(direction == "both")).stdout
    assert ("need no longer name its mission" in said) == (direction == "both")


def test_the_first_mission_rule_says_that_jobs_need_a_mission(repo):
    repo.write("a.yaml", rule("a"))
    for name, told in (("shop", True), ("bank", False)):
        base = repo.commit()
        repo.write(f"missions/{name}/a.yaml", rule(name))
        assert ("must now name its mission" in cli("diff", base, "--check", status=int(not told)).stdout) == told


@pytest.mark.parametrize("document", [{"kind": "Scope"}, rule("d", status="draft"), rule("w", "warning")])
def test_a_new_mission_is_a_way_round_the_others(repo, document):
    repo.write("missions/shop/a.yaml", rule())
    base = repo.commit()
    repo.write("missions/free/scope.yaml", document)
    assert changes(base)["missions/free"] == ("added", "loosens")


def test_a_mission_is_opened_by_its_first_job_and_only_once(repo):
    repo.write("missions/shop/a.yaml", rule())
    base = repo.commit()
    repo.write("missions/free/jobs/chat/w.yaml", rule("w", "warning"))
    assert changes(base) == {"missions/free": ("added", "loosens"), "w": ("added", "tightens")}
    base = repo.commit()
    repo.write("missions/free/jobs/mail/v.yaml", rule("v", "warning"))
    assert changes(base) == {"v": ("added", "tightens")}


@pytest.mark.parametrize(("setting", "changed"), [(None, 0), (False, 1)])
def test_a_replay_without_missions_meets_the_missions_rules(repo, setting, changed):
    require(repo, setting)
    repo.write("missions/shop/a.yaml", rule())
    repo.write("all.yaml", rule("all"))
    base = repo.commit()
    repo.write("all.yaml", rule("all", status="inactive"))
    review = cli_json("diff", base, "--replay", "-", input=json.dumps(CALL))
    assert review["replay"] == {"calls": 1, "changed": changed}
    assert any("No mission is named by 1" in each for each in review["notices"]) == (setting is None)
