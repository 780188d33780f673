"""An export replays to the outcomes that its jobs got, and says what it lacks."""

import json
import random
from collections import Counter

import pytest

import rulesctl
from rulesctl.runtime.calls.states import CallState
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import decide, events
from tests.server.support import serving, write_workspace
from tests.support import cli, cli_json, cli_lines, rule

REJECT = {"onViolation": "reject"}


def cap(limit=500, id="cap", **spec):
    total = {"tool": "pay", "of": "input.amount"} | spec
    return rule(id, check={"total": total, "greaterThan": limit}, tools=["pay"], **REJECT)


def bundle(repo, *documents, **policy):
    repo.write("rules.yaml", *documents)
    repo.write("policy.yaml", {"kind": "Policy", "recordPayloads": True} | policy)
    return load_unsigned(repo.policies)


def export(*arguments):
    return cli("audit", "export", *arguments, status=0).stdout


def outcomes(text):
    return [each["before"]["outcome"] for each in cli_lines("eval", "-", input=text, status=0)]


def pay(job, amount):
    if (decision := job.before("pay", {"amount": amount})).outcome == "continue":
        job.after("pay", {"amount": amount}, "paid")
    return decision.outcome


def test_a_refused_call_is_no_earlier_step_and_a_lower_cap_shows(repo):
    job = bundle(repo, cap()).start_job()
    assert [pay(job, amount) for amount in (900, 100, 40)] == ["reject", "continue", "continue"]
    base, exported = repo.commit(), export()
    assert outcomes(exported) == ["reject", "continue", "continue"]
    repo.write("rules.yaml", cap(50))
    assert outcomes(exported) == ["reject", "reject", "continue"]  # the 100 would not have run
    assert cli_json("diff", base, "--replay", "-", input=exported)["replay"] == {"calls": 3, "changed": 1}


def test_in_any_other_log_a_call_counts_unless_it_did_not_run(repo):
    repo.write("rules.yaml", cap(across="workspace"))
    first, second = ({"tool": "pay", "input": {"amount": amount}, "run": amount} for amount in (900, 100))
    for more, outcome in (({}, "reject"), ({"ran": False}, "continue")):
        found = cli_lines("eval", "-", input=f"{json.dumps(first | more)}\n\n{json.dumps(second)}")
        assert (found[1]["before"]["outcome"], found[1]["run"], found[1]["line"]) == (outcome, "100", 3)


PAID = {"tool": "pay", "same": ["to"], "where": {"field": "output.status", "equals": "paid"}, "latest": True}
WORLD = [
    cap(700),
    cap(600, "daily", same=["to"], across="workspace", within="24h"),
    cap(900, "cost", of="output.cost", same=["to"], across="mission") | {"severity": "warning", "onViolation": None},
    rule("large", "approvalRequired", {"field": "input.amount", "equals": 150}),
    rule("never", check={"field": "input.amount", "equals": 999}),
    rule("odd", "approvalRequired", {"field": "output.status", "equals": "odd"}),
    rule("again", "warning", {"earlier": PAID}),
    rule("once", "warning", {"earlier": PAID | {"latest": False}}),
    {"kind": "Memory", "id": "seen", "tools": ["look"], "key": "input.to", "value": "output.status"},
    rule("known", "warning", {"expr": "memory.seen[input.to] != 'paid'"}, tools=["pay"]),
    rule("asked", "warning", {"field": "input.to", "notFrom": "conversation.user"}, tools=["pay"]),
    rule("rude", "approvalRequired", {"field": "input.text", "contains": "bob"}, speaker="user"),
    rule("tier", "warning", {"field": "context.tier", "equals": 2}, when="both"),
    rule("no-pin", remove=["input.pin"]),
]
HIDING = [
    rule("hide", check={"field": "input.amount", "equals": 20}, remove=["input.to"]),
    rule("hide-status", check={"field": "output.cost", "equals": 300}, remove=["output.status"]),
    rule("pin", check={"field": "input.pin", "equals": 1}, tools=["look"], **REJECT),
]


def play(jobs, rng):
    """Gives each new checkpoint's decision: for each call, those before and after it."""
    got, running, paused, seen = [], [], [], Counter()
    for number in range(150):
        move, job = rng.random(), rng.choice(jobs)
        if running and move < 0.35:
            job, call, permit, decisions = running.pop(rng.randrange(len(running)))
            end = rng.choice(["paid"] * 4 + ["declined", "odd", "failed", "lost", "withdrawn", "suspended"])
            seen.update([end, *["overlap"] * bool(running)])
            if end in ("lost", "withdrawn", "suspended"):
                job.abandon(CallState(end), permit)
                paused += [(job, call, decisions)] * (end == "withdrawn" and decisions[0].outcome == "pause")
                continue
            output = {"status": end, "cost": rng.choice([10, 300])}
            more = {"failed": end == "failed", "step_id": call[2], "context": {"tier": rng.choice([1, 2])}}
            decisions.append(job.after(*call[:2], output, **more))
            continue
        if paused and move < 0.5:
            job, call, decisions = paused.pop(rng.randrange(len(paused)))
            if decisions[0].checkpoint_id not in [each["checkpoint"] for each in events(kind="action")]:
                decide(decisions[0], rng.choice(["approve", "approve", "deny"]), keep_going=True)
            decision = job.wait(decisions[0], timeout=0)
            seen.update(claimed=decision.outcome == "continue")
            if decision.checkpoint_id != decisions[0].checkpoint_id:  # another rule has come to fire meanwhile
                got.append(decisions := [decision])
        elif move < 0.58:
            call, decision = None, job.message("user", f"{rng.choice(['ann', 'bob', 'cy'])} {number}")
            got.append(decisions := [decision])
        else:
            input = {"amount": rng.choice([10, 20, 50, 150, 150, 300, 999]), "to": rng.choice(["ann", "bob", "cy"])}
            call = rng.choice(["pay", "pay", "look"]), input | rng.choice([{}, {"pin": 1}]), f"s{number}"
            decision = job.before(*call[:2], step_id=call[2], context={"tier": rng.choice([1, 2])})
            got.append(decisions := [decision])
        seen.update([decision.outcome])
        if decision.outcome == "pause":
            paused.append((job, call, decisions))
        elif decision.outcome == "continue" and call:
            running.append((job, call, decision.permit, decisions))
    return got, seen


@pytest.mark.parametrize(("seed", "filters"), [(0, []), (27, HIDING)])
def test_any_jobs_export_replays_to_what_it_got_or_says_what_it_cannot_judge(repo, store, seed, filters):
    documents = [{key: value for key, value in each.items() if value} for each in (*WORLD, *filters)]
    rules = bundle(repo, *documents, mustPassViolation={"default": "stop", "alternatives": ["reject"]})
    got, seen = play([rules.start_job(controls={"mustPassViolation": "reject"}) for _ in range(3)], random.Random(seed))
    assert all(seen[each] for each in ("pause", "reject", "claimed", "overlap", "paid"))
    unjudged = Counter()
    for decisions, replayed in zip(got, cli_lines("eval", "-", input=export(), status=0), strict=True):
        for decision, again in zip(decisions, filter(None, [replayed["before"], replayed["after"]]), strict=True):
            excused = {"no-pin", "hide", "hide-status", *again.get("unjudged", ())}
            unjudged.update(again.get("unjudged", ()))
            assert set(again["fired"]) - excused == set(decision.fired) - excused, replayed
            assert again["outcome"] == decision.outcome or "unjudged" in again, replayed
    assert bool(unjudged) == bool(filters) and unjudged.keys().isdisjoint({"cap", "large", "never", "tier"})


def test_a_halted_call_replays_as_rejected(repo):
    job = bundle(repo, cap()).start_job()
    cli("halts", "add", "--reason", "Incident", status=0)
    assert [pay(job, 1)] == outcomes(export()) == ["reject"]


def test_eval_and_diff_name_the_rules_that_they_cannot_judge(repo):
    pay(bundle(repo, cap(), rule("hide", remove=["input.amount"])).start_job(), 900)
    base, done = repo.commit(), cli("audit", "export", status=0)
    assert "A filter changed values in 1 call" in done.stderr
    assert "steps that they read:\n  cap: 1\n" in cli("eval", "-", input=done.stdout).stdout
    repo.write("rules.yaml", cap(50), rule("hide", remove=["input.amount"]))
    assert "can't judge `cap` on 1" in cli_json("diff", base, "--replay", "-", input=done.stdout)["notices"][0]


@pytest.mark.parametrize("narrowing", [("--run", "b"), ("--since", None)])
def test_a_part_of_the_trail_cannot_judge_what_rests_on_the_rest(repo, narrowing):
    rules = bundle(repo, cap(across="workspace"), cap(id="own"))
    pay(rules.start_job(run_id="a"), 400)
    pay(rules.start_job(run_id="b"), 400)
    [found] = cli_lines("eval", "-", input=export(narrowing[0], narrowing[1] or events(run="b")[-1]["time"]))
    assert found["before"]["unjudged"] == (["cap"] if narrowing[1] else ["cap", "own"])


def test_a_share_of_jobs_is_kept_whole_across_resumes(repo):
    rules = bundle(repo, cap(), recordPayloads=0.25)
    for number in range(40):
        pay(rules.start_job(run_id=f"r{number}"), 1)
        pay(rulesctl.resume_job(f"r{number}"), 2)
    done = cli("audit", "export", status=0)
    kept = Counter(json.loads(line)["run"] for line in done.stdout.splitlines())
    assert set(kept.values()) == {2} and 5 <= len(kept) <= 15
    assert f"{4 * (40 - len(kept))} checkpoints of jobs outside the share" in done.stderr
    assert 2400 < sum(rules.rulebook.policy.records_payloads_of(str(number)) for number in range(10_000)) < 2600


@pytest.mark.parametrize("share", ["-0.1", "5", "5%", ".nan", "'0.05'"])
def test_a_share_is_a_number_from_0_to_1(repo, share):
    repo.write("policy.yaml", f"kind: Policy\nrecordPayloads: {share}\n")
    assert "policy.yaml:2" in cli("lint", status=1).output


def test_an_empty_export_says_why_on_the_command_line_and_over_the_api(repo, store):
    write_workspace(repo)
    rules = repo.publish()
    with serving(repo, store) as server:
        for run in "ab":
            pay(rules.start_job("shop", run_id=run), 1)
        repo.git("config", "user.email", "manager@corp.example")
        cli("audit", "erase", "--run", "b", "--reason", "Asked", status=0)
        done, answer = cli("audit", "export", status=0), server.ask("manager", "GET", "/v1/calls").json()
        assert [(each["reason"], each["count"]) for each in answer["lacks"]] == [("notRecorded", 2), ("erased", 1)]
        assert (done.stdout, answer["calls"]) == ("", []) and "`recordPayloads`" in done.stderr
        assert all(each["message"] in done.stderr for each in answer["lacks"])
        server.pause(), server.pause()
        assert server.ask("manager", "GET", "/v1/calls").json()["calls"] == list(map(json.loads, export().splitlines()))
