"""A tool runs at most once for each permission, and a call whose end is not known counts as unknown."""

import asyncio
import logging
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest

import rulesctl
from rulesctl.model.errors import Conflict
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.store import open_store
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import LARGE, at_once, decide, events, sql
from tests.runtime.test_store import gone
from tests.support import judged, rule

REFUNDED = {"tool": "refund", "same": ["order"]}
BIG = {"amount": 200}


def once(**more):
    return rule("once", check={"earlier": REFUNDED | more}, tools=["refund"], onViolation="reject")


def cap(of="input.amount", tools=("pay",)):
    check = {"total": {"tool": "pay", "of": of}, "greaterThan": 300}
    return rule("cap", check=check, tools=list(tools), onViolation="reject")


def outcome(job, tool="refund", **input):
    return job.before(tool, input).outcome


@dataclass
class Receipt:
    paid: int


@pytest.mark.parametrize("restarts", [False, True])
def test_a_repeat_gives_the_approved_output_and_does_not_pay_again(start, restarts):
    job, ran = start(rule("big", "approvalRequired", {"field": "output.paid", "greaterThan": 100})), []

    def pay(amount):
        ran.append(amount)
        return Receipt(amount)

    guarded = job.guard(pay, timeout=0)
    for _ in range(2):
        with pytest.raises(rulesctl.StepPaused) as paused:
            guarded(200)
    decide(paused.value.decision)
    if restarts:
        guarded = rulesctl.resume_job(job.run_id).guard(pay, timeout=0)
    assert guarded(200) == ({"paid": 200} if restarts else Receipt(200)) and ran == [200]


def test_parallel_calls_refund_an_order_once(start):
    job, ran = start(once()), []

    @job.guard
    def refund(order):
        ran.append(order)
        time.sleep(0.05)

    results = at_once(8, lambda n: refund("AB"[n % 2]))
    assert sorted(ran) == ["A", "B"] and sum(isinstance(each, rulesctl.StepRejected) for each in results) == 6
    assert sql("SELECT * FROM calls") == sql("SELECT * FROM pending_facts") == []


def test_a_call_that_was_killed_is_not_run_again(start):
    job = start(once())
    code = "import os, sys, rulesctl; rulesctl.resume_job(sys.argv[1]).guard(lambda order: os.kill(os.getpid(), 9), name='refund')('A')"  # noqa: E501
    assert subprocess.run([sys.executable, "-c", code, job.run_id]).returncode == -9
    assert [outcome(job, order=each) for each in "AB"] == ["reject", "continue"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, TimeoutError])
@pytest.mark.parametrize("where", [{}, {"where": {"field": "output.status", "equals": "refunded"}}])
def test_a_call_that_was_cut_short_or_raised_is_unknown(start, error, where):
    job = start(once(**where))

    @job.guard
    def refund(order):
        raise error

    with pytest.raises(error):
        refund("A")
    assert [outcome(job, order=each) for each in "AB"] == ["reject", "continue"]


def test_a_call_that_outlived_the_store_is_unknown(start, store):
    job, outage = start(once()), gone(store, None)
    with pytest.raises(rulesctl.StoreError):
        job.guard(lambda order: outage.__enter__(), name="refund")("A")
    outage.__exit__(None, None, None)
    assert outcome(job, order="A") == "reject"


def test_a_call_that_finished_without_refunding_may_be_tried_again(start):
    job = start(once(where={"field": "output.status", "equals": "refunded"}))
    refund = job.guard(lambda order, status: {"status": status}, name="refund")
    assert [refund("A", status)["status"] for status in ("declined", "refunded")] == ["declined", "refunded"]
    assert outcome(job, order="A") == "reject"


def test_its_input_alone_can_rule_out_an_unfinished_call(start):
    job = start(once(where={"field": "input.dry_run", "equals": False}))
    assert [outcome(job, order="A", dry_run=each) for each in (True, False, False)] == ["continue"] * 2 + ["reject"]


def test_a_call_is_not_its_own_earlier_step(start):
    job = start(once() | {"when": "both"})
    assert job.guard(lambda order: "done", name="refund")("A") == "done"
    assert outcome(job, order="B") == job.after("refund", {"order": "B"}, "done").outcome == "continue"


def test_the_latest_call_is_unknown_until_a_later_one_finishes(start):
    paid = {"tool": "get", "where": {"field": "output.paid", "equals": True}, "latest": True}
    job = start(rule(check={"not": {"earlier": paid}}, tools=["ship"], onViolation="reject"))
    get = job.guard(lambda: {"paid": True}, name="get")
    get()
    job.before("get", {"lost": 1})
    assert outcome(job, "ship") == "reject"
    get()
    assert outcome(job, "ship") == "continue"


@pytest.mark.parametrize("end", ["running", "raised", "lost"])
def test_a_total_of_outputs_is_unknown_without_an_output(start, end):
    job = start(cap("output.paid", ["send"]))
    decision = job.before("pay", {})
    if end == "raised":
        job.after("pay", {}, "Timed out", failed=True)
    elif end == "lost":
        job.abandon(CallState.LOST, decision.permit)
    assert outcome(job, "send") == "reject"


def test_a_suspended_call_is_unknown_to_all_but_its_own_replay(start):
    job = start(once())
    job.abandon(CallState.SUSPENDED, (first := job.before("refund", {"order": "A"}, step_id="a")).permit)
    with pytest.raises(Conflict):
        job.withdraw(first)
    outcomes = [job.before("refund", {"order": "A"}, step_id=each).outcome for each in "baa"]
    assert outcomes == ["reject", "continue", "reject"]


def test_a_withdrawn_call_gives_back_its_approval_and_its_room_once(start):
    job = start(LARGE, cap())
    decide(pause := job.before("pay", BIG))
    job.withdraw(first := job.wait(pause))
    second = job.before("pay", BIG)
    assert (second.outcome, second.checkpoint_id) == ("continue", pause.checkpoint_id)
    job.withdraw(first)
    job.after("pay", BIG, "paid")
    job.withdraw(second)
    assert [outcome(job, "pay", amount=each) for each in (101, 100)] == ["reject", "continue"]
    assert [(each["state"], each["checkpoint"]) for each in events(kind="call")] == [("withdrawn", pause.checkpoint_id)]


@pytest.mark.parametrize("way", ["guard", "wait"])
def test_a_cancelled_caller_never_spends_an_approval_without_running(start, way):
    job, rng, ran = start(LARGE), random.Random(1), []

    async def pay(amount):
        ran.append(amount)

    async def by_hand(amount):
        if (await job.wait_async(await job.before_async("pay", {"amount": amount}), 0)).outcome == "continue":
            await pay(amount)

    call = job.guard(pay, timeout=0) if way == "guard" else by_hand

    async def main():
        for amount in range(200, 240):
            decide(job.before("pay", {"amount": amount}))
            task = asyncio.create_task(call(amount))
            await asyncio.sleep(rng.uniform(0, 0.004))
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            if amount not in ran:
                await call(amount)

    asyncio.run(main())
    assert ran == list(range(200, 240))


def test_asking_ahead_claims_nothing_and_asks_the_controller_once(start, controller):
    controller.default = {"noul": 0.0}
    job, small = start(LARGE, judged()), Request("pay", {"amount": 1})
    assert job.ask_ahead(small) is None and events(kind="checkpoint") == []
    assert job.check(small).outcome == "continue" and len(controller.requests) == 1
    decide(job.ask_ahead(Request("pay", BIG)))
    assert job.ask_ahead(Request("pay", BIG)) is None and job.before("pay", BIG).outcome == "continue"


def test_arguments_changed_during_a_guards_wait_do_not_run(start):
    job, ran, order = (
        start(rule("large", "approvalRequired", {"field": "input.order.amount", "greaterThan": 100})),
        [],
        dict(BIG),
    )
    pay = job.guard(lambda order: ran.append(order), name="pay", timeout=1)

    def approve_then_change():
        while not (paused := events(outcome="pause")):
            time.sleep(0.01)
        order["amount"] = 5000
        decide(rulesctl.Decision("pause", [], None, checkpoint_id=paused[0]["id"]))

    threading.Thread(target=approve_then_change).start()
    with pytest.raises(rulesctl.StepPaused) as paused:
        pay(order)
    assert ran == [] and paused.value.decision.input == {"order": {"amount": 5000}}


def test_a_wait_says_how_to_decide_and_outlasts_a_restart_of_postgresql(repo, postgres, monkeypatch, caplog):
    monkeypatch.setenv("RULESCTL_STORE", postgres.new_store())
    repo.write("r.yaml", LARGE)
    job = load_unsigned().start_job()
    pause = job.before("pay", BIG)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(job.wait, pause, 60)
        postgres.stop()
        try:
            assert job.wait(pause, 0.1) is pause
        finally:
            postgres.start()
        decide(pause)
        assert waiting.result().outcome == "continue"
    open_store().close()
    told = [each for each in caplog.records if f"rulesctl approvals approve {pause.checkpoint_id}" in each.getMessage()]
    assert [each.levelno for each in told] == [logging.WARNING] * 2  # one line for each of the two waits


BIG_OUTPUT = rule("big", "approvalRequired", {"field": "output.paid", "greaterThan": 100})


def test_identical_calls_whose_outputs_both_pause_each_get_their_own_pause(start):
    job = start(BIG_OUTPUT)
    assert outcome(job, "pay") == outcome(job, "pay") == "continue"
    first, second = (job.after("pay", {}, {"paid": 200}) for _ in range(2))
    assert first.outcome == second.outcome == "pause" and first.checkpoint_id != second.checkpoint_id
    decide(second)
    assert job.wait(first, 0).outcome == "pause" and job.wait(second, 0).output == {"paid": 200}
    decide(first)
    assert job.wait(first, 0).output == {"paid": 200}


@pytest.mark.parametrize("fate", ["withdrawn", "made up"])
def test_a_permit_whose_fate_is_unknown_does_not_hide_a_call(start, fate):
    job, permit = start(once()), "0" * 32
    if fate == "withdrawn":
        job.withdraw(decision := job.before("refund", {"order": "A"}))
        permit = decision.permit
    job.check(Request("refund", {"order": "A"}, "done", permit=permit))
    assert outcome(job, order="A") == "reject"


def test_the_end_of_a_run_deletes_the_rows_of_outputs_that_were_handed_over(start):
    job = start(BIG_OUTPUT)
    decide(pause := job.after("pay", {}, {"paid": 200}))
    assert job.wait(pause).outcome == "continue" and len(sql("SELECT * FROM calls")) == 1
    job.finish()
    assert not sql("SELECT * FROM calls")
