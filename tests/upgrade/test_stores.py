"""The SQLite and PostgreSQL stores of 0.1.0, under today's command line, library, hook, API and console."""

import json
from pathlib import Path

import rulesctl
from rulesctl.client import Client
from rulesctl.runtime.store import counts, open_store, trail
from rulesctl.runtime.store.event_filter import Filter
from tests.runtime.helpers import everything_stored, sql
from tests.server.support import Console, serving
from tests.support import cli, cli_json, cli_lines
from tests.upgrade.site import differences

WHY = ("--reason", "Looked at it")


def refund(amount, order="A"):
    return {"order": order, "customer": "c", "amount": amount}


def resume(run):
    return rulesctl.resume_job(run, trust="trust.json")


def held(decision):
    return [name for name in decision.fired if name != "private"]  # a filter on every step


def verify(old):
    cli("audit", "verify", "--seal", old.seal, status=0)


def test_the_command_line_shows_all_that_it_showed(old):
    for command, shown in old.cli.items():
        now = (cli_lines if command == "audit list" else cli_json)(*command.split())
        assert differences(shown, now) == [], command
        cli(*command.split(), status=0)
    states = {each["run"]: each["state"] for each in cli_json("jobs", "list")["jobs"]}
    running = dict.fromkeys(["running", "no-mission", "staging", "judged", "session", "remote"], "running")
    assert states == running | {state: state for state in ("stopped", "completed", "failed", "waiting")}
    verify(old)


def test_a_running_job_goes_on_with_its_facts_and_pauses(old):
    """It has refunded 220 of its 500."""
    job, paused = resume("running"), old.checkpoints

    def again(step, amount):
        return job.before("refund", refund(amount), step_id=step)

    assert again("open", 110).checkpoint_id == paused["open"]
    assert again("denied", 130).outcome == "reject"
    assert again("claimed", 120).outcome == "pause"  # its approval is spent
    assert again("approved", 200).outcome == "continue"
    assert [held(job.before("refund", refund(amount))) for amount in (81, 80, 1)] == [["cap"], [], ["cap"]]
    cli("approvals", "approve", paused["open"], *WHY, status=0)
    assert again("open", 110).outcome == "reject"  # no room is left for it

    assert held(job.before("gift", {})) == ["tier"]
    assert job.before("quote", {}).outcome == "continue" and held(job.after("quote", {}, {"cost": 5})) == ["spend"]
    job.after("get_order", {"order": "C"}, {"status": "paid"}, step_id="unfinished")
    assert [held(job.before("refund", refund(0, order))) for order in "BC"] == [["look-up"], []]

    waiting = job.paused_output("report", {"month": 1}, step_id="output")
    assert waiting.checkpoint_id == paused["output"]
    cli("approvals", "approve", paused["output"], *WHY, status=0)
    assert job.wait(waiting, timeout=5).output == {"draft": True}
    verify(old)


def test_each_other_job_goes_on_as_it_was(old, old_repo):
    bundle = rulesctl.load(old_repo.dest, trust="trust.json")
    assert resume("stopped").before("search", {}).outcome == "stop"
    for run in ("completed", "failed"):
        assert [resume(run).before("refund", refund(amount)).outcome for amount in (401, 1)] == ["reject", "continue"]
    assert resume("staging").before("refund", refund(150)).outcome == "continue"
    assert resume("no-mission").before("search", {}).outcome == "continue"
    assert held(bundle.start_job(run_id="no-mission").before("search", {})) == ["searches"]
    taken_up = bundle.start_job("shop", run_id="waiting", controls={"unsupportedController": "wait"})
    assert taken_up.before("search", {}).outcome == "continue"

    cli("approvals", "approve", old.checkpoints["violation"], *WHY, status=0)
    cli("approvals", "deny", old.checkpoints["uncertain"], "--continue", *WHY, status=0)
    replies = [resume("judged").before("reply", {"text": step}, step_id=step) for step in ("violation", "uncertain")]
    assert [each.outcome for each in replies] == ["continue", "reject"]
    assert "Ready" in cli("controller", "status", status=0).output


def test_a_hooks_session_goes_on(old, old_repo):
    """It has refunded 400 of its 500."""

    def denied(amount):
        event = {"session_id": "session", "tool_use_id": f"toolu_x{amount}", "hook_event_name": "PreToolUse"}
        event |= {"tool_name": "refund", "tool_input": refund(amount)}
        flags = ("--bundle", old_repo.dest, "--trust", "trust.json", "--mission", "shop")
        return cli("hook", "claude-code", *flags, input=json.dumps(event), status=0).stdout

    assert "deny" not in denied(100) and "At most 500" in denied(1)


def test_the_api_and_the_console_with_old_tokens_and_an_old_session(old, old_repo, store):
    with serving(old_repo, store) as served:

        def ask(path, token="lead", **body):
            headers = {"Authorization": f"Bearer {old.tokens[token]}"}
            return served.http.request("POST" if body else "GET", f"/v1/{path}", json=body or None, headers=headers)

        for path, shown in old.api.items():
            changed = {at for at, *_ in differences(shown, ask(path).json())}
            assert changed <= {"/rules/summary"}, path  # a rule in words, which are free to improve
        assert [ask("checkpoints", each).status_code for each in ("unused", "agent", "revoked")] == [200, 403, 401]
        assert ask("calls").json()["calls"] and 'pauses_waiting{mission="shop"} 3' in ask("../metrics").text

        with Console(served.url, None) as console:
            console.cookies.update(old.cookies)
            runs = [each["run"] for each in ask("jobs").json()["jobs"]]
            pages = ["/rules?mission=shop", "/rule?id=rows", "/jobs", "/audit", "/controller", "/halts", "/activity"]
            pages += [f"/job?run={run}" for run in runs] + [
                f"/checkpoints/{id}" for step, id in old.checkpoints.items() if step != "passed"
            ]
            kinds = {(each["kind"], each["outcome"]): each["id"] for each in old.cli["audit list"]}
            for page in [*pages, *(f"/events/{id}" for id in kinds.values())]:
                console.words(page)
            assert "Large refunds need a person" in console.words("/")
            assert "Probability of yes" in console.words(f"/checkpoints/{old.checkpoints['violation']}")

        job = Client(served.url, old.tokens["agent"]).resume_job("remote")
        assert ask(f"checkpoints/{old.checkpoints['remote']}/decide", action="approve", reason="Fine").is_success
        assert [job.before("refund", refund(amount)).outcome for amount in (400, 1)] == ["continue", "reject"]


def test_the_export_replays_to_what_the_jobs_got(old, old_repo):
    exported = cli("audit", "export", "--mission", "shop", status=0).stdout
    calls = [json.loads(line) for line in exported.splitlines()]
    replayed = cli_lines("eval", "-", "--bundle", old_repo.dest, "--trust", "trust.json", input=exported)
    got = [{phase: call["trail"][phase] for phase in ("before", "after") if phase in call["trail"]} for call in calls]
    assert got == [{phase: line[phase]["outcome"] for phase in had} for line, had in zip(replayed, got, strict=True)]
    assert [call["input"]["amount"] for call in calls if call.get("ran") is False] == [110, 200, 130, 300, 400]
    assert [call["input"] for call in calls if "unfinished" in call["trail"]] == [{"order": "C"}]


def test_old_events_are_counted(old, monkeypatch):
    for module in (counts, trail):
        monkeypatch.setattr(module, "BLOCK", 16)
    filters = [Filter(), Filter(outcome="pause"), Filter(rule="watch"), Filter(mission="chat"), Filter(kind="action")]
    listed = [len(list(trail.read_events(open_store(), each))) for each in filters]
    assert all(listed) and [counts.total_of(open_store(), each) for each in filters] == listed
    counts.save_counts(open_store())
    assert sql("SELECT * FROM counted_blocks") and [counts.total_of(open_store(), each) for each in filters] == listed


def test_halts_stops_and_erasure_reach_old_runs(old, store):
    cli("halts", "add", "--tool", "refund", *WHY, status=0)
    assert resume("running").before("refund", refund(200), step_id="approved").outcome == "reject"
    cli("jobs", "stop", "remote", *WHY, status=0)
    assert old.checkpoints["remote"] not in cli("approvals", "list").output

    assert "cust_88" in everything_stored()
    cli("audit", "erase", "--containing", "cust_88", *WHY, status=0)
    assert "cust_88" not in everything_stored()
    assert not [file for file in Path(store).parent.glob("store.db*") if b"cust_88" in file.read_bytes()]
    verify(old)
    left = [each["run"] for each in cli_json("jobs", "list")["jobs"]]
    cli("audit", "erase", *(word for run in left for word in ("--run", run)), *WHY, status=0)
    assert "Refunded" not in everything_stored()
    verify(old)
