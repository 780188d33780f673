"""Every outcome in every host: what the tool received, and what the model saw."""

import json
import os
from pathlib import Path

import pytest

from tests.hosts import drivers
from tests.hosts.hook_drivers import HOOKS, Hook
from tests.hosts.world import FILTERED, KEY, SSN, decide, paused, received, shown_to_approver

HOSTS = {
    "langchain": drivers.LangChain,
    "langchain-async": drivers.LangChainAsync,
    "openai": drivers.OpenAI,
    "pydantic": drivers.Pydantic,
    "adk": drivers.Google,
    "mcp": drivers.Proxy,
}
ON_A_SERVER = ["mcp-server", *(f"{name}-server" for name in HOOKS)]
FRAMEWORKS_ON_A_SERVER = ["langchain-server", "openai-server", "pydantic-server"]
# Without a server the hook trusts no approval; test_hook.py has what it does instead.
with_approvals = pytest.mark.parametrize("host", [*HOSTS, *ON_A_SERVER], indirect=True)


@pytest.fixture(params=[*HOSTS, *HOOKS, "mcp-server", "claude-code-server"])
def host(request, release, open_job, tmp_path):
    kind, flags = request.param.removesuffix("-server"), release.flags
    if kind != request.param:
        server = request.getfixturevalue("server")
        flags, open_job = ["--server", server.url], lambda: server.client().start_job(run_id="run")
    return HOOKS[kind](flags, open_job, tmp_path) if kind in HOOKS else HOSTS[kind](open_job, tmp_path)


def pay(amount, **more):
    return "pay", {"amount": amount, **more}


def fetch(what):
    return "fetch", {"what": what}


def assert_waits(host, pause):
    assert host.suspended if host.interrupts else any(pause.id in text for text in host.seen)


def test_continue_with_input_and_output_filtered(host):
    host.run([pay(5)], [pay(6, pin="1234")], [fetch("person")])
    assert received() == [pay(5), pay(6), fetch("person")]
    assert host.seen[:2] == ["paid 5", "paid 6"]
    assert json.loads(host.seen[2].replace("'", '"')) == FILTERED


def test_reject_and_withheld_output_let_the_agent_go_on(host):
    host.run([pay(-1)], [pay(-2)], [fetch("classified")], [pay(5)])
    assert received() == [fetch("classified"), pay(5)]
    assert host.seen == [
        *["The rules did not let this call run: Negative."] * 2,
        "The tool ran, and the rules withheld its output: Not for agents.",
        "paid 5",
    ]


@pytest.mark.parametrize(
    ("call", "ran"), [(pay(20_000), []), (fetch("fatal"), [fetch("fatal")])], ids=["before", "after"]
)
def test_stop(host, call, ran):
    host.run([call], [pay(5)])
    assert host.stopped
    assert received() == ran
    assert "FATAL" not in str(host.seen)
    assert host.open_job().before(*pay(5)).outcome == "stop"


@with_approvals
def test_pause_restart_approve_runs_the_tool_once(host):
    host.run([pay(200, pin="1234")])
    [pause] = paused()
    assert_waits(host, pause)
    host.resume()
    assert (paused(), received()) == ([pause], [])
    decide(pause)
    host.resume()
    assert received() == [pay(200)]
    assert host.seen == ["paid 200"]
    assert not host.suspended


@pytest.mark.parametrize("host", [name for name, kind in HOSTS.items() if kind.interrupts], indirect=True)
def test_an_approval_from_the_framework_alone_is_none(host):
    host.run([pay(200)]).resume(claim=True)
    assert received() == []
    assert len(paused()) == 1


@with_approvals
@pytest.mark.parametrize("keep_going", [False, True])
def test_deny(host, keep_going):
    host.run([pay(200)])
    decide(*paused(), "deny", keep_going=keep_going)
    host.resume()
    assert received() == []
    assert host.stopped != keep_going
    assert not keep_going or "Denied by lead@corp.example: Looked at it" in host.seen[0]


@with_approvals
def test_arguments_changed_after_approval_pause_again(host):
    host.run([pay(200)])
    [first] = paused()
    decide(first)
    host.resume(arguments={"amount": 900})
    [second] = paused()
    assert received() == []
    assert second.id != first.id
    assert_waits(host, second)


@with_approvals
def test_of_parallel_calls_only_the_approved_one_runs(host):
    host.run([pay(200), pay(300), pay(5)])
    by_amount = {shown_to_approver(each)["amount"]: each for each in paused()}
    decide(by_amount[300])
    host.resume()
    assert received() == [pay(5), pay(300)]
    assert paused() == [by_amount[200]]
    decide(by_amount[200])
    host.resume()
    assert received() == [pay(5), pay(300), pay(200)]
    assert sorted(host.seen) == ["paid 200", "paid 300", "paid 5"]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("host", [*HOSTS, *ON_A_SERVER, *FRAMEWORKS_ON_A_SERVER], indirect=True)
def test_a_pause_after_the_call_never_runs_it_twice(host, restart):
    host.run([fetch("sensitive")])
    [pause] = paused()
    host.repeat(restart)
    assert paused() == [pause]
    assert "SENSITIVE" not in str(host.seen)
    decide(pause)
    host.repeat(restart)
    assert received() == [fetch("sensitive")]
    assert "SENSITIVE papers" in host.seen[-1]
    assert SSN not in str(host.seen)


@with_approvals
def test_an_approved_output_comes_back_without_a_second_run(host):
    settle = ("settle", {"amount": 200})
    host.run([settle])
    decide(*paused())
    assert '{"paid":200}' in host.repeat().seen[-1].replace("'", '"').replace(" ", "")
    assert (received(), paused()) == ([settle], [])


def refund(how="", order_id=1):
    return "refund", {"order_id": order_id, "how": how}


def test_parallel_calls_do_not_all_pass_a_rule_that_allows_one(host):
    host.run([refund("slowly")] * 3 + [refund(order_id=2)])
    assert sorted(arguments["order_id"] for _, arguments in received()) == [1, 2]
    assert sum("Refund once" in text for text in host.seen) == 2


def test_a_call_that_was_let_through_and_lost_is_unknown(host):
    assert host.open_job().before(*refund()).outcome == "continue"
    host.run([refund()])
    assert received() == [] and "Refund once" in host.seen[0]


@pytest.mark.parametrize(("how", "runs"), [("time out", 1), ("decline", 2)])
def test_a_call_that_raised_is_unknown_whatever_is_asked_of_its_output(host, how, runs):
    host.run([refund(how)], [refund()])
    assert len(received()) == runs


@pytest.mark.parametrize("host", [*HOSTS, "mcp-server", *FRAMEWORKS_ON_A_SERVER], indirect=True)
def test_a_call_is_checked_as_it_will_run_once_a_filter_has_changed_it(host):
    host.run([("purge", {"dry_run": True})])
    [pause] = paused()
    assert received() == []
    decide(pause)
    host.resume()
    assert received() == [("purge", {"dry_run": False})]


def test_an_error_is_masked_and_is_no_finished_step(host):
    host.run([fetch("error")], [("publish", {})])
    assert received() == [fetch("error")]
    if isinstance(host, Hook) and not host.changes_errors:
        if host.name != "claude-code":
            pytest.skip("It hands the model an MCP tool's error whatever a hook says, as its page tells")
        assert host.stopped and KEY not in str(host.seen)  # the turn ends before the model reads it
    else:
        assert "could not log in with [key]" in host.seen[0] and KEY not in str(host.seen)
        assert "Fetch first" in host.seen[1]


def test_each_call_counts_once_towards_a_total(host):
    host.run(*[[pay(100)]] * 2)
    job = host.open_job()
    assert [job.before(*pay(100)).outcome for _ in range(9)] == ["continue"] * 8 + ["reject"]


def test_rules_see_a_default_that_the_tool_would_fill_in(host):
    if isinstance(host, Hook):
        pytest.skip("A hook is shown no schema")
    host.run([("wipe", {})], [("wipe", {"everything": False})])
    assert received() == [("wipe", {"everything": False})]


def test_a_rule_checked_after_the_call_reads_the_original_input(host):
    host.run([("unlock", {"pin": "0000"})], [("unlock", {"pin": "1234"})])
    assert "opened" not in host.seen[0] and host.seen[1] == "opened"
    # The hook has only the filtered input by then, so it does not let the first call run.
    assert len(received()) == (1 if isinstance(host, Hook) else 2)


def test_the_store_down(host):
    job, path = host.open_job(), Path(os.environ["RULESCTL_STORE"])
    host.open_job = lambda: job
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    path.mkdir()
    host.run([pay(5)])
    assert received() == []
    assert "store" in f"{host.ended} {host.seen}".lower()
