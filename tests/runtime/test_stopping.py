"""Halts, `jobs stop` and following a channel."""

from datetime import UTC, datetime, timedelta

import pytest

import rulesctl
from rulesctl.runtime.timestamps import timestamp
from tests.runtime.helpers import LARGE, decide, events
from tests.support import cli, cli_json, rule

BIG, SMALL = {"amount": 200}, {"amount": 5}


def halt(*options):
    return cli_json("halts", "add", *options, "--reason", "The bank pays twice", status=0)["id"]


def test_approving_a_halted_step_says_that_it_will_be_rejected(start):
    job = start(LARGE)
    paused = job.before("pay", {"amount": 900})
    cli("halts", "add", "--tool", "pay", "--reason", "It pays twice", status=0)
    assert "someone lifts it" in cli("halts", "list", status=0).output
    said = cli("approvals", "approve", paused.checkpoint_id, "--reason", "Agreed", status=0).output
    assert "rejected even if approved" in said and "may go on" not in said
    assert job.wait(paused).outcome == "reject"


def test_a_halt_reaches_a_running_job_until_it_is_lifted(start):
    job = start(LARGE)
    assert job.before("pay", SMALL).outcome == "continue"
    id = halt("--tool", "pa*")
    refused = job.before("pay", SMALL)
    assert refused.outcome == "reject" and "The bank pays twice" in refused.reason
    assert job.before("mcp__bank__pay", SMALL).outcome == "reject"
    assert job.before("pay", BIG).outcome == "reject"  # nobody is asked about a halted call
    assert job.before("read", {}).outcome == "continue"
    assert job.after("pay", SMALL, "paid").outcome == "continue"  # it had started
    assert [each["id"] for each in cli_json("halts", "list")["halts"]] == [id]
    cli("halts", "lift", id, "--reason", "Fixed", status=0)
    assert job.before("pay", SMALL).outcome == "continue"
    assert [(each["kind"], each["by"]) for each in events(run="(workspace)")] == [
        ("halt", "author@corp.example"),
        ("lift", "author@corp.example"),
    ]
    assert "No halt" in cli("halts", "lift", id, "--reason", "Again", status=2).output
    cli("audit", "verify", status=0)


@pytest.mark.parametrize("claim", ["again", "wait", "guard"])
def test_an_approved_call_is_halted_too(start, claim):
    job, ran = start(LARGE), []
    pay = job.guard(lambda amount: ran.append(amount), name="pay", timeout=0)
    with pytest.raises(rulesctl.StepPaused) as paused:
        pay(200)
    decide(paused.value.decision)
    id = halt()
    if claim == "guard":
        with pytest.raises(rulesctl.StepRejected, match="halted"):
            pay(200)
    else:
        decision = job.wait(paused.value.decision) if claim == "wait" else job.before("pay", BIG)
        assert decision.outcome == "reject"
    cli("halts", "lift", id, "--reason", "Fixed", status=0)
    assert job.before("pay", BIG).outcome == "pause" and not ran


def test_a_halt_keeps_to_its_mission_and_its_time(repo, start, monkeypatch):
    repo.write("missions/shop/rules.yaml", rule("shop"))
    repo.write("missions/bank/rules.yaml", rule("bank"))
    shop, bank = start(LARGE, mission="shop"), start(LARGE, mission="bank")
    halt("--mission", "shop", "--for", "1h")
    assert [job.before("pay", SMALL).outcome for job in (shop, bank)] == ["reject", "continue"]
    later = timestamp(datetime.now(UTC) + timedelta(hours=1, seconds=1))
    monkeypatch.setattr("rulesctl.runtime.store.halts.now", lambda: later)
    assert shop.before("pay", SMALL).outcome == "continue" and cli_json("halts", "list") == {"halts": []}


def test_a_halt_never_softens_a_stop(start):
    job = start(rule(tools=["pay"]), policy={"mustPassViolation": {"default": "stop"}})
    halt()
    assert job.before("pay", BIG).outcome == "stop"


def test_slips_in_a_halt_are_told(repo, store):
    repo.write("missions/shop/rules.yaml", LARGE)
    repo.publish().start_job("shop").before("look_up", {})
    assert "`pay`" in cli("halts", "add", "--tool", "payy", "--reason", "x", status=0).stderr
    assert not cli("halts", "add", "--tool", "look*", "--reason", "x", status=0).stderr
    assert "`shop`" in cli("halts", "add", "--mission", "shpo", "--reason", "x", status=2).output
    for options in (["--reason", " "], ["--reason", "x", "--for", "soon"], ["--reason", "x", "--tool", ""]):
        cli("halts", "add", *options, status=2)
    assert len(cli_json("halts", "list")["halts"]) == 2


def test_only_those_who_decide_may_halt_stop_or_erase(repo, store):
    repo.write("rules.yaml", LARGE)
    repo.write("access.yaml", {"kind": "Access", "members": [{"email": "a@corp.example", "roles": ["policyMaker"]}]})
    job = repo.publish().start_job()
    for command in (["halts", "add"], ["jobs", "stop", job.run_id], ["audit", "erase", "--run", job.run_id]):
        assert "may not" in cli(*command, "--reason", "x", status=1).output
    assert "may not" in cli("audit", "prune", "--before", "2020-01-01", status=1).output
    assert job.before("pay", SMALL).outcome == "continue"


def test_stopping_jobs(start):
    first, second, third = (start(LARGE, run_id=name) for name in "abc")
    pause = first.before("pay", BIG)
    assert "`d`" in cli("jobs", "stop", "a", "d", "--reason", "They loop", status=2).output
    assert len(cli_json("jobs", "list", "--state", "running")["jobs"]) == 3
    assert cli_json("jobs", "stop", "a", "b", "--reason", "They loop") == {"stopped": ["a", "b"]}
    assert first.wait(pause).outcome == "stop" and "They loop" in second.before("read", {}).reason
    assert third.before("read", {}).outcome == "continue" and not cli_json("approvals", "list")["checkpoints"]
    listed = cli_json("jobs", "list")["jobs"]
    assert [(each["run"], each["state"]) for each in listed] == [("c", "running"), ("b", "stopped"), ("a", "stopped")]
    assert listed[0]["lastActive"] == events(run="c")[-1]["time"]
    with pytest.raises(rulesctl.Error):
        rulesctl.resume_job("a").guard(lambda: None, name="read")()


def test_a_follower_starts_jobs_on_the_newest_release_that_verifies(repo, store):
    repo.write("rules.yaml", rule("other", tools=["wipe"]))
    repo.publish()
    channel = rulesctl.follow(repo.dest, repo.trust)
    old = channel.start_job()
    repo.write("rules.yaml", LARGE)
    repo.publish()
    assert [job.before("pay", BIG).outcome for job in (old, channel.start_job())] == ["continue", "pause"]
    (pointer,) = repo.dest.glob("channels/stable*")
    pointer.write_bytes(pointer.read_bytes().replace(b'"sig":"', b'"sig":"AAAA'))
    assert channel.start_job().before("pay", BIG).outcome == "pause" and channel.problem


def test_a_long_run_is_explained_a_page_at_a_time(start):
    job, seen, past = start(LARGE), [], []
    for _ in range(9):
        job.before("read", {})
    while (page := cli_json("explain", job.run_id, "--limit", 4, *past))["next"]:
        seen, past = seen + page["events"], ["--past", page["next"]]
    assert [each["position"] for each in seen + page["events"]] == list(range(1, 11))
