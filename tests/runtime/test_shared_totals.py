"""Totals that jobs share through the store."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.facts import StoredFacts
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import LARGE, at_once, decide, everything_stored, sql
from tests.server.support import serving, write_workspace
from tests.support import cli, cli_json, rule

DAILY = {"tool": "pay", "of": "input.amount", "same": ["to"], "across": "workspace", "within": "24h"}
COST = {"of": "output.cost"}


def cap(limit=500, id="cap", **spec):
    total = {key: value for key, value in (DAILY | spec).items() if value}
    return rule(id, check={"total": total, "greaterThan": limit}, tools=["pay"], onViolation="reject")


def pay(job, amount, to="ann"):
    return job.before("pay", {"amount": amount, "to": to})


def test_a_sum_is_shared_whatever_the_limit_the_rule_or_the_order_of_its_lists(start):
    first = start(cap(tool=["pay", "wire"], same=["to", "bank"]))
    assert pay(first, 400).outcome == "continue"
    later = start(cap(700, "other", tool=["wire", "pay"], same=["bank", "to"], within="1d"))
    assert [pay(later, *each).outcome for each in ((400,), (400, "bo"), (300,))] == ["reject", "continue", "continue"]
    assert pay(first, 1).outcome == "reject"


@pytest.mark.parametrize(("across", "passed"), [("job", "aabn"), ("mission", "abn"), ("workspace", "a")])
def test_whose_calls_count(start, repo, across, passed):
    for name in "ab":
        repo.write(f"missions/{name}/scope.yaml", {"kind": "Scope"})
    jobs = [(name, start(cap(across=across), mission=name if name != "n" else None)) for name in "aabn"]
    assert "".join(name for name, job in jobs * 2 if pay(job, 400).outcome == "continue") == passed


def test_room_comes_back_and_old_sums_go(start, monkeypatch):
    job = start(cap(within="1s"), cap(id="own", within="1s", across="job"))
    assert pay(job, 400).outcome == "continue"
    later = datetime.now(UTC) + timedelta(seconds=2.05)
    monkeypatch.setattr("rulesctl.runtime.jobs.ledger.datetime", SimpleNamespace(now=lambda zone: later))
    monkeypatch.setattr(time, "time", later.timestamp)
    assert pay(job, 400).outcome == "continue"
    assert len(sql("SELECT * FROM tallies")) == 2
    sql("UPDATE tallies SET expires = expires - 2")
    cli("audit", "prune", "--before", "2020-01-01", "--reason", "Old", status=0)
    assert sql("SELECT * FROM tallies") == []


def test_a_paused_call_counts_once_claimed_and_a_withdrawn_one_no_longer(start):
    one, other = start(cap(), LARGE), start(cap(), LARGE)
    pauses = pay(one, 400), pay(other, 400)
    for pause in pauses:
        decide(pause)
    claimed = one.wait(pauses[0])
    assert (claimed.outcome, other.wait(pauses[1]).outcome) == ("continue", "reject")
    one.withdraw(claimed)
    assert [pay(other, 100).outcome for _ in range(6)] == ["continue"] * 5 + ["reject"]


def test_a_lost_or_failed_call_still_counts(start):
    job = start(cap())
    job.abandon(CallState.LOST, pay(job, 200).permit)
    pay(job, 200)
    job.after("pay", {"amount": 200, "to": "ann"}, "timed out", failed=True)
    assert [pay(start(cap()), amount).outcome for amount in (101, 100)] == ["reject", "continue"]


@pytest.mark.parametrize(
    ("end", "outcome"),
    [
        ("returns", "continue"),
        ("returns late", "continue"),
        ("withdrawn", "continue"),
        ("lost", "reject"),
        ("fails", "reject"),
    ],
)
def test_a_total_of_outputs_is_unknown_to_other_jobs_until_the_call_has_given_its_amount(start, end, outcome):
    one, other = start(cap(**COST), rule("never", tools=["wipe"])), start(cap(**COST))
    permit = pay(one, 1).permit
    assert "still running" in pay(other, 1).reason and pay(other, 1, "bo").outcome == "continue"
    if end == "returns late":
        assert one.before("wipe", {"amount": 999}).outcome == "stop"
    if end in ("lost", "withdrawn"):
        one.abandon(CallState(end), permit)
    else:
        one.after("pay", {"amount": 1, "to": "ann"}, {"cost": 400}, failed=end == "fails")
    assert pay(other, 1).outcome == outcome
    if end.startswith("returns"):
        assert other.after("pay", {"amount": 1, "to": "ann"}, {"cost": 101}).outcome == "reject"


def test_a_suspended_call_does_not_wait_for_itself(start):
    job, call = start(cap(**COST)), ("pay", {"to": "ann"})
    job.abandon(CallState.SUSPENDED, job.before(*call, step_id="s").permit)
    assert [job.before(*call, step_id=id).outcome for id in "ts"] == ["reject", "continue"]
    job.after(*call, {"cost": 1}, step_id="s")
    assert job.before(*call).outcome == "continue"


def test_erasing_a_run_frees_no_room_and_leaves_no_value(start):
    pay(start(cap(), cap(id="own", across="job"), run_id="the-run"), 400, "customer-4711")
    cli("audit", "erase", "--run", "the-run", "--reason", "Asked", status=0)
    [kept] = sql("SELECT * FROM tallies")
    assert "the-run" not in kept and "customer-4711" not in everything_stored()
    assert pay(start(cap()), 400, "customer-4711").outcome == "reject"


AGENT = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from rulesctl.testing import load_unsigned
def work(job):
    return sum(job.before("pay", {"amount": 7, "to": "ann"}).outcome == "continue" for _ in range(3))
bundle = load_unsigned("policies")
jobs = [bundle.start_job() for _ in range(5)]
print(flush=True)
input()
print(sum(ThreadPoolExecutor(5).map(work, jobs)))
"""


def test_forty_jobs_in_eight_processes_fill_the_cap_and_no_more(start):
    start(cap())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    agents = [subprocess.Popen([sys.executable, "-c", AGENT], **pipes) for _ in range(8)]
    for agent in agents:
        agent.stdout.readline()
    for agent in agents:
        print(file=agent.stdin, flush=True)
    assert sum(json.loads(agent.communicate(timeout=60)[0]) for agent in agents) == 500 // 7


def test_several_totals_and_values_in_any_order_never_deadlock(start):
    totals = [cap(10**6), cap(10**6, "all", same=None), cap(10**6, "count", of=None, across="mission")]
    jobs = [start(*totals[::step]) for step in (1, -1) * 4]
    names = [["a", "b"], ["b", "a"], list("abcdefghijklmnopqrstuvwxyz"), "a"]

    def work(number):
        for turn in range(6):
            decision = pay(jobs[number], 1, names[(number + turn) % 4])
            if turn % 2:
                jobs[number].withdraw(decision)

    assert at_once(8, work) == [None] * 8
    last = start(cap(8 * 3 + 1))
    assert [pay(last, 1, "a").outcome for _ in range(2)] == ["continue", "reject"]


def test_on_postgresql_only_calls_with_the_same_values_wait(repo, postgres):
    repo.write("r.yaml", cap())
    store = open_store(postgres.new_store())
    one, other = (load_unsigned(repo.policies).start_job(store=store) for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        with store.write() as connection:
            StoredFacts(connection, "any").tallies.lock(one.checker.shared_slots("pay", {"to": "ann"}, None))
            waiting = pool.submit(pay, one, 1)
            assert pool.submit(pay, other, 1, "bo").result(5).outcome == "continue"
            assert not waiting.done()
        assert waiting.result(5).outcome == "continue"
    store.close()


def test_local_jobs_and_a_servers_share_a_sum(repo, store):
    write_workspace(repo)
    repo.write("cap.yaml", cap(50))
    bundle = repo.publish()
    with serving(repo, store) as server:
        jobs = [bundle.start_job("shop"), *(server.client("any-agent").start_job("shop") for _ in range(2))]
        assert [pay(job, 20).outcome for job in jobs] == ["continue", "continue", "reject"]


def standing():
    [found] = cli_json("totals", "list")["totals"]
    return found["unknown"], found["running"]


def test_a_refused_call_leaves_the_sum_known(start):
    job = start(cap())
    assert [pay(job, *each).outcome for each in (("lots",), (1, list(range(2000))), (500,))] == ["reject"] * 2 + [
        "continue"
    ]
    assert standing() == (0, 0)


@pytest.mark.parametrize("spec", [{}, {"within": None}, {"across": "mission"}])
def test_a_person_settles_an_unknown_sum_and_what_is_known_stays(start, spec):
    job = start(cap(tool=["pay", "wire"], **spec))
    pay(job, 400)
    job.before("wire", {"amount": 1, "to": list(range(2000))})
    open_call = job.before("wire", {"amount": "lots", "to": "ann"})
    assert (pay(job, 1, "bo").outcome, standing()) == ("reject", (2, 0))
    assert "`cap`" in cli("totals", "settle", "capp", "--reason", "Checked", status=2).output
    assert "Settled 2 calls" in cli("totals", "settle", "cap", "--reason", "Checked", status=0).output
    job.withdraw(open_call)
    assert [pay(job, amount).outcome for amount in (101, 100)] == ["reject", "continue"]
    assert "the total of cap, by author@corp.example: Checked" in cli("audit", "list", "--kind", "settlement").output
    cli("audit", "verify", status=0)


def test_a_settled_call_that_was_still_running_adds_its_amount(start):
    job = start(cap(**COST))
    pay(job, 1)
    assert standing() == (0, 1)
    cli("totals", "settle", "cap", "--reason", "Its process died", status=0)
    job.after("pay", {"amount": 1, "to": "ann"}, {"cost": 400})
    assert (standing(), pay(job, 2).outcome) == ((0, 0), "continue")
    assert job.after("pay", {"amount": 2, "to": "ann"}, {"cost": 101}).outcome == "reject"


def test_settling_takes_a_role_for_the_whole_workspace(start, repo):
    repo.write(
        "access.yaml", {"kind": "Access", "members": [{"email": "boss@corp.example", "roles": ["workspaceManager"]}]}
    )
    start(cap())
    assert "may not settle" in cli("totals", "settle", "cap", "--reason", "Mine", status=1).output
