"""Approvals that take several people, or that time out."""

from datetime import UTC, datetime, timedelta

import pytest

import rulesctl
from rulesctl.model.errors import Conflict
from rulesctl.runtime.timestamps import timestamp
from tests.runtime.helpers import LARGE, at_once, decide, events
from tests.support import cli, cli_json, judged, rule

BIG = {"amount": 200}
TWO = LARGE | {"approval": {"people": 2}}


@pytest.fixture
def later(monkeypatch):
    """Moves the clock by which pauses expire."""

    def later(**span):
        moment = timestamp(datetime.now(UTC) + timedelta(**span))
        monkeypatch.setattr("rulesctl.runtime.store.pauses.now", lambda: moment)

    return later


def test_different_people_must_approve(start):
    job = start(TWO)
    pause = job.before("pay", BIG)
    assert "1 more approval" in cli("approvals", "approve", pause.checkpoint_id, "--reason", "Fine", status=0).output
    with pytest.raises(Conflict, match="different people"):
        decide(pause, email="Author@corp.example")
    assert job.before("pay", BIG).outcome == "pause" and job.wait(pause, timeout=0) is pause
    (waiting,) = cli_json("approvals", "list")["checkpoints"]
    assert (waiting["people"], waiting["approvers"]) == (2, ["author@corp.example"])
    assert decide(pause) == "continue" and job.wait(pause).outcome == "continue"
    assert [each["outcome"] for each in events(kind="action")] == ["pause", "continue"]


def test_approvals_at_once_all_count_and_one_denial_denies(start):
    job = start(LARGE | {"approval": {"people": 4}})
    first, second = job.before("pay", BIG), job.before("pay", {"amount": 300})
    assert sorted(at_once(4, lambda n: decide(first, email=f"{n}@corp.example"))) == ["continue", *["pause"] * 3]
    decide(second)
    decide(second, "deny", "other@corp.example", keep_going=True)
    assert [job.wait(each).outcome for each in (first, second)] == ["continue", "reject"]


def test_one_person_cannot_talk_the_judge_out_of_a_second(start, controller):
    controller.default = {"type": "noul", "noul": 0.9}
    job = start(judged(severity="approvalRequired", approval={"people": 2}))
    pause = job.before("send", {})
    controller.default = {"type": "noul", "noul": 0.0}
    assert decide(pause, "reevaluate") == "pause"
    assert decide(pause, email="other@corp.example") == "continue"


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("claim", ["wait", "again", "guard"])
def test_nothing_goes_through_after_its_time(start, later, approved, claim):
    job, ran = start(LARGE, policy={"approvalTimeout": "4h"}), []
    pay = job.guard(lambda amount: ran.append(amount), name="pay", timeout=0)
    with pytest.raises(rulesctl.StepPaused) as paused:
        pay(200)
    pause = paused.value.decision
    later(hours=3, minutes=59)
    assert cli_json("approvals", "list")["checkpoints"]
    if approved:
        decide(pause)
    later(hours=4, seconds=1)
    assert not cli_json("approvals", "list")["checkpoints"]
    assert "timed out" in cli("approvals", "approve", pause.checkpoint_id, "--reason", "Late", status=1).output
    if claim == "guard":
        with pytest.raises(rulesctl.StepRejected, match="timed out"):
            pay(200)
    else:
        assert "timed out" in (job.wait(pause) if claim == "wait" else job.before("pay", BIG)).reason
    assert events()[-1]["outcome"] == "reject" and not ran
    assert cli_json("approvals", "show", pause.checkpoint_id)["state"] == "expired"
    job.finish()


def test_a_wait_ends_with_the_time_out_and_withholds_the_output(start, monkeypatch):
    monkeypatch.setattr("rulesctl.runtime.calls.waiting._LONGEST_NAP", 0.05)
    job = start(rule("big", "approvalRequired", {"field": "output.n", "greaterThan": 1}, approval={"timeout": "1s"}))
    refusal = job.wait(job.after("read", {}, {"n": 2}), timeout=20)
    assert (refusal.outcome, refusal.output) == ("reject", None)


def test_the_strictest_terms_of_the_rules_that_fired_apply(start):
    huge = rule("huge", "approvalRequired", {"field": "input.amount", "greaterThan": 900}, approval={"people": 3})
    job = start(LARGE | {"approval": {"timeout": "999999999w"}}, huge, policy={"approvalTimeout": "1h"})
    job.before("pay", BIG), job.before("pay", {"amount": 1000})
    small, large = cli_json("approvals", "list")["checkpoints"]
    assert (small["people"], large["people"]) == (1, 3) and small["deadline"] > "2100"
    assert datetime.fromisoformat(large["deadline"]) - datetime.fromisoformat(large["since"]) == timedelta(hours=1)


@pytest.mark.parametrize(
    "make", [lambda **keys: LARGE | keys, lambda **keys: judged("large", "approvalRequired", **keys)]
)
@pytest.mark.parametrize(
    ("was", "now", "direction"),
    [
        ({"people": 2}, {}, "loosens"),
        ({}, {"timeout": "1h"}, "tightens"),
        ({"people": 2, "timeout": "4h"}, {"timeout": "1h"}, "both"),
        ({"timeout": "60m"}, {"people": 1, "timeout": "1h"}, "equivalent"),
    ],
)
def test_review_tells_the_direction(repo, make, was, now, direction):
    other = rule("other", "approvalRequired", tools=["pay"])
    repo.write("rules.yaml", make(approval=was), other)
    repo.commit()
    repo.write("rules.yaml", make(approval=now, description="Changed"), other)
    assert [each["direction"] for each in cli_json("diff", "HEAD")["changes"]] == [direction]
    assert "Still covered" not in cli("diff", "HEAD").output


def test_review_gates_the_loss_of_the_policys_time_out(repo):
    repo.write("policy.yaml", {"kind": "Policy", "approvalTimeout": "1h"})
    repo.commit()
    repo.write("policy.yaml", {"kind": "Policy"})
    assert "may now wait for ever" in cli("diff", "HEAD", "--check", status=1).output


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (rule(severity="warning", approval={"people": 2}), "is for a rule that pauses"),
        (rule(approval={"timeout": "1h"}), "is for a rule that pauses"),
        (judged(approval={"people": 2}), "Nobody can approve"),
        (LARGE | {"approval": {"timeout": "4 hours"}}, "such as 4h"),
    ],
)
def test_terms_that_could_have_no_effect_are_errors(repo, document, words):
    repo.write("rules.yaml", document)
    assert words in cli("lint", status=1).output
