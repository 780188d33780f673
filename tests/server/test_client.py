"""The client against a local job: each test of behaviour runs on both."""

import asyncio
import socket
import threading
import time
from contextlib import suppress
from datetime import date
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

import rulesctl
from rulesctl import limits
from rulesctl.client import Client
from rulesctl.model.errors import NotPermitted
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.trail import read_events
from tests.runtime.helpers import at_once, python
from tests.server.support import BIG, SMALL, Webhook
from tests.support import free_port


@pytest.fixture(params=["local", "remote"])
def host(request, shared_server):
    store, repo = shared_server.store, shared_server.repo
    if request.param == "local":
        start = partial(shared_server.site.channel.bundle.start_job, store=store)
        resume = partial(rulesctl.resume_job, trust=repo.trust, store=store)
    else:
        client = shared_server.client("any-agent")
        start, resume = client.start_job, client.resume_job

    def decide(*arguments, **more):
        assert shared_server.decide(*arguments, **more).status_code == 200

    return SimpleNamespace(start=start, resume=resume, decide=decide, store=store)


def test_outcomes_and_filters(host):
    job = host.start("shop")
    passed = job.before("pay", {**SMALL, "pin": "1234"})
    assert (passed.outcome, passed.input, passed.fired) == ("continue", SMALL, ["no-pin"])
    assert job.after("pay", SMALL, {"ssn": "1", "ok": True}).output == {"ok": True}
    stop = job.before("wipe", BIG)
    [result] = [each for each in stop.results if each.rule == "never"]
    assert (stop.outcome, stop.reason, result.paths, result.revision) == ("stop", "Rule never", ("input.amount",), 1)
    later = job.after("pay", SMALL, "text")
    assert (later.outcome, later.output, job.state) == ("stop", None, "stopped")


def test_what_no_filter_changed_stays_the_callers_own_object(host):
    odd = {"day": date(2027, 1, 1), "nan": float("nan"), "inf": -float("inf"), "half": "\ud83d", "big": 10**400}
    job = host.start()
    assert job.before("note", odd).input is odd and job.after("note", {}, odd).output is odd
    filtered = job.before("note", {**odd, "pin": 1}).input
    assert [repr(filtered[key]) for key in list(odd)[1:]] == [repr(value) for value in list(odd.values())[1:]]


def test_an_approval_is_good_for_that_step_once(host):
    job = host.start("shop")
    pause = job.before("pay", BIG, step_id="a")
    assert job.before("pay", BIG, step_id="a").checkpoint_id == pause.checkpoint_id
    assert job.wait(pause, timeout=0.03) is pause and "200" not in repr(pause.pending)
    host.decide(pause)
    assert job.before("pay", BIG, step_id="b").outcome == "pause"
    claimed = job.wait(pause)
    assert (claimed.outcome, claimed.checkpoint_id) == ("continue", pause.checkpoint_id) and claimed.input is BIG
    assert job.before("pay", BIG, step_id="a").outcome == "pause"


def test_arguments_changed_during_the_wait_are_checked_afresh(host):
    job, arguments = host.start(), dict(BIG)
    pause = job.before("pay", arguments)
    host.decide(pause)
    arguments["amount"] = 2000
    assert job.wait(pause).outcome == "pause"


def test_a_decision_from_elsewhere_is_claimed_from_the_stored_step(host):
    job = host.start()
    pause = replace(job.before("pay", {**BIG, "pin": "1"}), pending=None)
    with pytest.raises(rulesctl.Error, match="another job"):
        host.start().wait(pause)
    host.decide(pause)
    first, second = job.wait(pause), job.wait(pause)
    assert (first.outcome, first.input, second.outcome) == ("continue", BIG, "reject")


def test_callers_race_for_one_approval(host):
    job = host.start()
    pause = job.before("pay", BIG)
    host.decide(pause)
    assert sorted(at_once(6, lambda _: job.wait(pause).outcome)) == ["continue"] + ["pause"] * 5


def test_a_denial_rejects_the_step_or_stops_the_job(host):
    job = host.start()
    first, second = (job.before("pay", BIG, step_id=name) for name in "ab")
    host.decide(first, "deny", **{"continue": True})
    assert [job.wait(first).outcome, job.wait(first).outcome] == ["reject", "reject"]
    host.decide(second, "deny")
    assert job.wait(second).outcome == "stop"


def test_guard_and_the_with_block(host):
    with host.start(controls={"mustPassViolation": "reject"}) as job:
        pay = job.guard(lambda amount, pin=None: {"pin": pin, "ssn": "1"}, name="pay", timeout=0)
        assert pay(5, pin="1234") == {"pin": None}
        with pytest.raises(rulesctl.StepRejected):
            job.guard(lambda amount: None, name="wipe")(200)
        with pytest.raises(rulesctl.StepPaused) as paused:
            pay(200)
        with pytest.raises(rulesctl.JobRefused, match="paused"):
            job.finish()
    host.decide(paused.value.decision)
    with host.resume(job.run_id):
        assert pay(200) == {"pin": None}
    assert (job.state, job.before("pay", SMALL).outcome) == ("completed", "stop")
    assert host.resume(job.run_id).before("pay", SMALL).outcome == "continue"


def test_one_steps_context_does_not_outlive_it(host):
    job = host.start(context={"tier": "free"})
    outcomes = [job.before("upgrade", {}, context=each).outcome for each in (None, {"tier": "paid"}, None)]
    assert outcomes == ["reject", "continue", "reject"]
    assert host.resume(job.run_id).before("upgrade", {}).outcome == "reject"


@pytest.mark.parametrize("run_id", ["a/b/before", "..", "100%2F é?#"])
def test_any_run_id(host, run_id):
    assert host.start(run_id=run_id).before("pay", SMALL).outcome == "continue"
    assert host.resume(run_id).state == "running"


def test_refusals(host):
    with pytest.raises(rulesctl.JobRefused, match="did you mean `shop`"):
        host.start("shopp")
    with pytest.raises(rulesctl.JobRefused, match="does not permit"):
        host.start(controls={"controllerFailure": "stop"})
    with pytest.raises(rulesctl.JobRefused, match="needs the `after`"):
        host.start(phases=["before"])
    for phases in ("before", ""):
        with pytest.raises(rulesctl.JobRefused, match="`phases` lists"):
            host.start(phases=phases)
    with pytest.raises(rulesctl.JobRefused, match="keeps that scope"):
        host.start("bank", run_id=host.start("shop").run_id)
    with pytest.raises(rulesctl.JobRefused, match="no job"):
        host.resume("never")
    for tool in ("", "a\nb", 7, object()):
        with pytest.raises(rulesctl.PayloadError):
            host.start().before(tool, {})


def test_a_job_waits_for_a_capable_host(host):
    controls = {"unsupportedController": "wait"}
    weak = host.start(controls=controls, phases=["before"])
    assert (weak.state, weak.before("pay", SMALL).outcome, weak.state) == ("waiting", "reject", "waiting")
    capable = host.start(controls=controls, run_id=weak.run_id)
    assert [each.before("pay", SMALL).outcome for each in (capable, weak)] == ["continue", "reject"]


@pytest.mark.parametrize("size", [0, limits.PAYLOAD_BYTES])
def test_an_output_that_cannot_be_read_is_recorded_and_counts_as_unknown(host, size):
    job = host.start()
    with pytest.raises(rulesctl.PayloadError):
        job.after("read", {}, "x" * (size + 1) if size else object())
    assert [each.outcome for each in read_events(host.store, Filter(run=job.run_id))] == [None, "reject"]
    assert job.before("send", {}).outcome == "stop"


def test_a_host_rejects_a_step_that_it_cannot_show(host):
    job = host.start()
    assert job.reject_unreadable("read", "before").outcome == "reject"
    assert job.before("send", {}).outcome == "continue"
    assert job.reject_unreadable("read", "after", step_id="a").outcome == "reject"
    assert job.before("send", {}).outcome == "stop"


def test_a_paused_output_is_found_by_its_call_and_claimed_once(host):
    job = host.start()
    pause = job.after("report", {"year": 1, "pin": "1"}, {"draft": True, "ssn": "1"}, step_id="a")
    again = host.resume(job.run_id)
    assert again.paused_output("report", {"year": 2}, step_id="a") is again.paused_output("report", {"year": 1}) is None
    host.decide(pause)
    found = again.paused_output("report", {"year": 1, "pin": "1"}, step_id="a")
    assert (found.outcome, found.checkpoint_id, found.output) == ("pause", pause.checkpoint_id, None)
    assert again.wait(found).output == {"draft": True}
    assert again.paused_output("report", {"year": 1}, step_id="a") is None


def test_the_paths_into_a_tools_output(host):
    assert host.start().output_paths("read") == [("output.secret", None, False), ("output.ssn", "no-ssn", False)]


def test_a_guarded_call_that_is_cancelled_is_recorded(host):
    job = host.start()

    @job.guard
    async def read():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(read())
    summaries = [each.body.summary for each in read_events(host.store, Filter(run=job.run_id))]
    assert summaries[2:] == ["read: lost"]


def test_guard_takes_one_name_to_ignore(host):
    assert host.start().guard(lambda db, d: d, name="note", ignore="db")(object(), 1) == 1


def test_a_step_too_large_for_the_server_counts_as_unknown(served):
    job = served.client().start_job("shop")
    with pytest.raises(rulesctl.PayloadError, match="8 MiB"):
        job.after("read", {}, "x" * limits.REQUEST_BYTES)
    assert job.before("send", {}).outcome == "stop"


def test_the_async_twins(served):
    async def main():
        async with await served.client().start_job_async("shop") as job:
            pause = await job.before_async("pay", BIG)
            waiting = asyncio.create_task(job.wait_async(pause))
            await asyncio.sleep(0.03)
            served.decide(pause)
            assert (await waiting).outcome == "continue"
        return job.state

    assert asyncio.run(main()) == "completed"


def test_the_token_comes_from_the_environment(served, monkeypatch):
    with pytest.raises(rulesctl.Error, match="RULESCTL_TOKEN"):
        Client(served.url)
    monkeypatch.setenv("RULESCTL_TOKEN", served.token("agent") + "\n")
    assert Client(served.url + "/").start_job("shop").state == "running"
    with pytest.raises(NotPermitted, match="unknown"):
        Client(served.url, "wrong").start_job("shop")


def test_a_server_that_is_down_silent_or_something_else_raises_store_error():
    with socket.create_server(("127.0.0.1", 0)) as silent, Webhook() as other:
        ports = {"refused": free_port(), "timed out": silent.getsockname()[1], "not as a rulesctl": other.server_port}
        for words, port in ports.items():
            with pytest.raises(rulesctl.StoreError, match=words):
                Client(f"http://127.0.0.1:{port}", "token", timeout=0.3).start_job()


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\nRulesctl-Api: 1\r\n\r\n"])
def test_an_answer_that_drips_ends_at_the_deadline(start):
    def drip():
        with listener.accept()[0] as line, suppress(OSError):
            line.sendall(start)
            for _ in range(1000):
                line.sendall(b" ")
                time.sleep(0.02)
            finished.set()

    finished = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=drip)).start()
        with pytest.raises(rulesctl.StoreError, match="timed out"):
            Client(f"http://127.0.0.1:{listener.getsockname()[1]}", "token", timeout=0.2).start_job()
        thread.join()
    assert not finished.is_set()


@pytest.mark.parametrize(
    "url", ["rules.corp.example", "ftp://a", "https://a:b@c", "http://a:x", "http://rules.invalid"]
)
def test_a_url_that_is_unusable_or_unsafe_is_refused_before_any_request(url):
    with pytest.raises(rulesctl.Error, match="https://"):
        Client(url, "token")


def test_the_client_imports_nothing_costly():
    costly = ("fastapi", "httpx2", "cryptography", "re2", "sqlite3", "asyncio", "click", "rulesctl.server")
    assert python(f"import sys, rulesctl.client; print([name for name in {costly} if name in sys.modules])") == "[]\n"
