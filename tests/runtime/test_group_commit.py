"""Checkpoints that wait for the store share a transaction and a sync, and nothing else."""

import signal
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from rulesctl import StoreError, limits
from rulesctl.runtime.audit.chains import verify
from rulesctl.runtime.store import batches, open_store, sqlite
from rulesctl.runtime.store.batches import on_run
from rulesctl.runtime.store.runs import Run
from rulesctl.testing import load_unsigned
from tests.runtime.helpers import LARGE, decide, events, sql
from tests.support import cli, rule

CAP = rule(
    "cap",
    check={"total": {"tool": "spend", "of": "input.amount"}, "greaterThan": 10},
    tools=["spend"],
    onViolation="reject",
)


@pytest.fixture(autouse=True)
def whole_batches(monkeypatch):
    """A busy machine cuts no batch short."""
    monkeypatch.setattr(batches, "BATCH_SECONDS", 60)


def together(store, *calls):
    """Lets the calls queue up, in order, behind every turn to write. Gives their results or error types."""
    turns = store.backend.writers
    assert all(store.take_turn() for _ in range(turns))
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = []
        for call in calls:
            futures.append(pool.submit(call))
            while len(store.turns._queue) < len(futures):
                time.sleep(0.001)
        store.turns.give_back()
        results = [type(each.exception()) if each.exception() else each.result() for each in futures]
    for _ in range(turns - 1):
        store.turns.give_back()
    return results


def ending(job, then=lambda run: None):
    """A call that ends the job, does something more in the same transaction, and gives the state that others see."""

    def work(run):
        run.end("failed")
        then(run)

    return lambda: on_run(job.store, job.run_id, work) or job.state


def raising(kind):
    def work(run):
        raise kind

    return work


def test_they_share_one_commit_and_none_returns_before_it(start):
    first, second, third = (start(LARGE) for _ in range(3))
    seen = []
    last = ending(third, lambda run: seen.append(first.state))
    assert together(first.store, ending(first), ending(second), last) == ["failed"] * 3
    assert seen == ["running"]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("work", "raised"),
    [
        (raising(ValueError), ValueError),
        (lambda run: run.connection.execute("INSERT INTO runs SELECT * FROM runs"), StoreError),
    ],
)
def test_a_failure_takes_back_only_its_own_work(start, place, work, raised):
    jobs = [start(LARGE) for _ in range(3)]
    results = together(jobs[0].store, *(ending(job, work) if job is jobs[place] else ending(job) for job in jobs))
    assert results == [raised if number == place else "failed" for number in range(3)]
    assert jobs[place].state == "running" and len(events(kind="end")) == 2


def test_an_interrupt_of_the_thread_that_does_the_batch_costs_the_others_nothing(start):
    first, second = start(LARGE), start(LARGE)
    assert together(first.store, ending(first, raising(KeyboardInterrupt)), ending(second)) == [
        KeyboardInterrupt,
        "failed",
    ]
    assert first.state == "running"


def test_a_commit_that_fails_confirms_nobody_and_is_not_tried_again(start):
    first, second = start(LARGE), start(LARGE)
    tries = []

    def refuse_commits(run):
        tries.append(run.id)
        if not run.connection.for_update:
            run.connection._database.set_authorizer(lambda action, what, *_: sqlite3.SQLITE_DENY * (what == "COMMIT"))
        else:
            run.connection.execute("CREATE TABLE marks (mark int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
            run.connection.execute("INSERT INTO marks VALUES (1), (1)")

    assert together(first.store, ending(first), ending(second, refuse_commits)) == [StoreError] * 2
    assert len(tries) == 1 and first.state == second.state == "running"
    assert together(first.store, ending(first)) == ["failed"]


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_when_sqlite_gives_the_whole_batch_up_the_others_are_done_again(start):
    def give_up(run):  # as it may on a full disk
        run.connection.execute("INSERT OR ROLLBACK INTO runs SELECT * FROM runs")

    first, second, third = (start(LARGE) for _ in range(3))
    results = together(first.store, ending(first), ending(second, give_up), ending(third))
    assert results == ["failed", StoreError, "failed"]
    assert second.state == "running" and len(events(kind="end")) == 2


def test_a_slow_batch_commits_what_it_has_and_leaves_the_rest(start, monkeypatch):
    first, second = start(LARGE), start(LARGE)
    monkeypatch.setattr(batches, "BATCH_SECONDS", 0.01)
    tasks = [batches.Task(job.run_id, lambda run: time.sleep(0.02)) for job in (first, second)]
    batches.do_together(first.store, tasks)
    assert not tasks[1].is_done
    assert together(first.store, ending(first, lambda run: time.sleep(0.02)), ending(second)) == ["failed"] * 2


def test_a_long_wait_does_not_give_one_tasks_error_to_the_others(start, monkeypatch):
    first, second, lock = start(LARGE), start(LARGE), batches.lock_free_runs
    monkeypatch.setattr(limits, "STORE_SECONDS", 0.3)
    monkeypatch.setattr(batches, "lock_free_runs", lambda *given: time.sleep(0.3) or lock(*given))
    tasks = [batches.Task(first.run_id, str), batches.Task(second.run_id, raising(StoreError("about the second")))]
    batches.do_together(first.store, tasks)
    assert [task.failure for task in tasks] == [None, None]


def test_what_a_signals_handler_raises_reaches_the_main_thread(start, monkeypatch):
    mine, other = start(LARGE), start(LARGE)
    store, take_turn, signals = mine.store, mine.store.take_turn, [signal.SIGUSR1]

    def take_turn_ahead_of_another(task=None):
        monkeypatch.setattr(store, "take_turn", take_turn)
        assert all(take_turn() for _ in range(store.backend.writers))
        waiting.append(pool.submit(ending(other)))
        while not store.turns._queue:
            time.sleep(0.001)
        return True

    waiting, before = [], signal.signal(signal.SIGUSR1, lambda *_: raising(LookupError)(None))
    monkeypatch.setattr(store, "take_turn", take_turn_ahead_of_another)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(LookupError):
            ending(mine, lambda run: signals and signal.raise_signal(signals.pop()))()
    finally:
        signal.signal(signal.SIGUSR1, before)
        for _ in range(store.backend.writers - 1):
            store.turns.give_back()
    assert (mine.state, waiting[0].result()) == ("running", "failed")


def test_each_checkpoint_of_a_run_sees_those_before_it_in_the_batch(start):
    job = start(LARGE, CAP)
    decide(job.before("pay", {"amount": 200}))
    spend, pay = (
        (lambda: job.before("spend", {"amount": 4}).outcome),
        lambda: job.before("pay", {"amount": 200}).outcome,
    )
    outcomes = together(job.store, spend, pay, spend, pay, spend)
    assert outcomes == ["continue", "continue", "continue", "pause", "reject"]
    assert not verify(job.store).damage


def check_a_batch_of_odd_jobs(repo, store):
    repo.write("rules.yaml", LARGE)
    bundle = load_unsigned(repo.policies)
    names = ["NULL", 'a"b', "a\\", "{a,b}", "é '?%s"]
    jobs = [bundle.start_job(run_id=name, store=store) for name in names]
    paused = together(jobs[0].store, *(lambda job=job: job.before("pay", {"amount": 200, "to": "\0é"}) for job in jobs))
    for name, decision in zip(names, paused, strict=True):
        shown = cli("approvals", "show", decision.checkpoint_id, "--store", store, status=0)
        assert decision.outcome == "pause" and name in shown.output
    assert not verify(jobs[0].store).damage
    jobs[0].store.close()


def test_names_and_steps_stay_text(repo, store):
    check_a_batch_of_odd_jobs(repo, store)


def test_behind_pgbouncer(repo, postgres):
    with postgres.pooled() as url:
        check_a_batch_of_odd_jobs(repo, url)


def test_with_a_role_that_may_use_only_the_tables(repo, postgres):
    url, role = postgres.new_store(), f"r{uuid.uuid4().hex}"
    schema = url.rpartition("%3D")[2]
    with open_store(url).write(create=True):
        pass
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA {schema} TO {role}")
        connection.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}")
    check_a_batch_of_odd_jobs(repo, url.replace("//rules:", f"//{role}:"))
    open_store(url).close()


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_run_that_another_server_has_locked_holds_only_itself_up(start, store):
    locked, free = start(LARGE), start(LARGE)
    other = open_store(store).backend.connect(create=False)
    other.begin(write=True)
    Run(other, locked.run_id)

    def end_and_unlock():
        states = ending(free)(), locked.state
        other.close()
        return states

    assert together(free.store, ending(locked), end_and_unlock) == ["failed", ("failed", "running")]
    assert sql("SELECT count(*) FROM events WHERE kind = 'end'") == [(2,)]


@pytest.fixture
def shared(tmp_path):
    store = open_store(tmp_path / "store.db")
    with store.write(create=True) as connection:
        connection.execute("CREATE TABLE marks (mark PRIMARY KEY)")
    return store


def committed(store):
    with closing(sqlite3.connect(store.backend.name)) as other:
        return {mark for (mark,) in other.execute("SELECT mark FROM marks")}


def test_writers_wait_a_rewrite_out_but_not_for_one_that_has_died(shared, monkeypatch):
    monkeypatch.setattr(limits, "STORE_SECONDS", 0.5)
    shared.close()

    def write(mark):
        with shared.write() as connection:
            connection.execute("INSERT INTO marks VALUES (?)", (mark,))

    def connect_slowly(*arguments):
        connection = connect(*arguments)
        execute = connection.execute

        def slow_execute(query, *values):
            if query == "VACUUM":
                execute("BEGIN IMMEDIATE")
                writes.extend(pool.submit(write, mark) for mark in range(3))
                time.sleep(1.2)
                execute("COMMIT")
            return execute(query, *values)

        connection.execute = slow_execute
        return connection

    connect, writes = sqlite._Connection, []
    monkeypatch.setattr(sqlite, "_Connection", connect_slowly)
    with ThreadPoolExecutor(3) as pool:
        shared.scrub(whatever_it_takes=True)
    assert [each.exception() for each in writes] == [None] * 3 and committed(shared) == {0, 1, 2}
    with closing(sqlite3.connect(shared.backend.name)) as other, pytest.raises(StoreError, match="locked"):
        other.execute("BEGIN IMMEDIATE")
        write(4)
