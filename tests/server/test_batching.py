"""A busy server does the requests of many jobs together, and answers each as it would alone."""

import asyncio
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulesctl import JobRefused, limits
from rulesctl.runtime.audit.chains import verify
from rulesctl.runtime.jobs.checkpoints import Decider
from rulesctl.runtime.store.batches import Task
from rulesctl.runtime.store.runs import Run
from rulesctl.server import batching
from rulesctl.server.gathering import Gatherer
from tests.runtime.helpers import at_once
from tests.server.support import BIG, SMALL, eventually


@pytest.fixture
def sizes(monkeypatch):
    """Every request is gathered. Gives the size of each batch."""
    seen, do_together = [], batching.do_together
    monkeypatch.setattr(batching, "_FEW", 0)
    monkeypatch.setattr(
        batching, "do_together", lambda store, tasks: seen.append(len(tasks)) or do_together(store, tasks)
    )
    return seen


def checkpoints_counted(server):
    page = server.ask("auditor", "GET", "/metrics").text
    return sum(map(float, re.findall(r"(?m)^rulesctl_checkpoints_total\S* (\S+)$", page)))


def test_each_job_gets_its_own_answers(shared_server, sizes):
    server, counted = shared_server, checkpoints_counted(shared_server)
    server.token("manager")
    client = server.client("any-agent")

    def work(number):
        job, secret = client.start_job("shop"), number % 2 == 0
        assert job.before("read", {"pin": 1, "n": number}).input == {"n": number}
        assert job.after("read", {"n": number}, {"secret": secret, "ssn": "1"}).output == {"secret": secret}
        paused = job.before("pay", BIG)
        with pytest.raises(JobRefused, match=paused.checkpoint_id):
            job.finish()
        assert server.decide(paused).status_code == 200
        assert client.resume_job(job.run_id).before("pay", BIG).outcome == "continue"
        outcome = job.before("send", SMALL).outcome
        job.finish()
        return outcome, job.state

    assert at_once(24, work) == [("stop", "stopped"), ("continue", "completed")] * 12
    assert max(sizes) > 1 and not verify(server.store).damage
    assert checkpoints_counted(server) == counted + 24 * 5


def test_an_approval_is_claimed_once(shared_server, sizes):
    job, paused = shared_server.pause()
    shared_server.decide(paused)
    assert sorted(at_once(12, lambda _: job.before("pay", BIG).outcome)) == ["continue"] + ["pause"] * 11


def test_a_bad_request_fails_alone(shared_server, sizes):
    run, other = (shared_server.client("any-agent").start_job(mission).run_id for mission in ("shop", "bank"))
    shared_server.token("agent")
    deep = {}
    for _ in range(limits.PAYLOAD_DEPTH + 50):
        deep = {"a": deep}
    asked = [(run, SMALL), (other, SMALL), ("no-such-run", SMALL), (run, deep)]

    def ask(number):
        id, input = asked[number % 4]
        return shared_server.ask("agent", "POST", f"/v1/jobs/{id}/before", {"tool": "pay", "input": input}).status_code

    alone = [ask(number) for number in range(4)]
    assert alone[0] == 200 and min(alone[1:]) >= 400
    assert at_once(24, ask) == alone * 6


def test_a_new_token_that_waits_to_write_holds_no_reader_up(served):
    path = f"/v1/jobs/{served.client().start_job('shop').run_id}"
    served.token("any-agent")
    with ThreadPoolExecutor(8) as pool, served.store.write():
        new = []
        for _ in range(8):
            new.append(pool.submit(served.ask, "any-agent", "GET", path))
            eventually(lambda: len(served.store.turns._queue) == len(new))
        assert served.ask("agent", "GET", path, timeout=5).status_code == 200
    assert [each.result().status_code for each in new] == [200] * 8


def test_an_erased_job_is_not_resumed(shared_server, sizes):
    client = shared_server.client()
    job = client.start_job("shop")
    job.finish()
    with shared_server.store.write() as connection:
        Run(connection, job.run_id).erase("manager@corp.example", "Asked for")
    with pytest.raises(JobRefused, match="erased"):
        client.resume_job(job.run_id)


def test_the_duration_includes_the_rules(served, sizes, monkeypatch):
    job, early = served.client().start_job("shop"), Decider._early
    monkeypatch.setattr(Decider, "_early", lambda *given: time.sleep(0.1) or early(*given))
    job.before("pay", SMALL)
    page = served.ask("auditor", "GET", "/metrics").text
    assert float(re.search(r"(?m)^rulesctl_checkpoint_duration_seconds_sum\S* (\S+)$", page)[1]) >= 0.1


def test_tasks_that_are_slow_to_make_are_left_to_go_alone(served, monkeypatch):
    run = served.client().start_job("shop").run_id
    monkeypatch.setattr(batching, "BATCH_SECONDS", 0.01)
    assert served.site.batching._do_all([lambda: time.sleep(0.02) or Task(run, str)] * 3)[1:] == [None, None]


def test_no_result_is_older_than_its_request_and_a_slow_call_holds_nobody_up():
    release, calls = threading.Event(), []

    def work(items):
        calls.append(items)
        assert "slow" not in items or release.wait(30)
        return [item.upper() for item in items]

    async def ask():
        gatherer = Gatherer(work, asyncio.to_thread, most_calls=2)
        slow = gatherer.result_for("slow")
        while not calls:
            await asyncio.sleep(0.001)
        others = await asyncio.gather(gatherer.result_for("a"), gatherer.result_for("b"))
        release.set()
        return [await slow, *others]

    assert asyncio.run(ask()) == ["SLOW", "A", "B"] and calls == [["slow"], ["a", "b"]]
