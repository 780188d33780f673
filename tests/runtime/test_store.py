"""The store under crashes, races and outages."""

import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

import rulesctl
from rulesctl import limits
from rulesctl.runtime.approvals import Person, act, waiting
from rulesctl.runtime.audit.chains import verify
from rulesctl.runtime.store import open_store, schema
from rulesctl.testing import load_unsigned
from tests.postgres import PASSWORD
from tests.runtime.helpers import LARGE, at_once, events, python, sql
from tests.support import cli, free_port, program, rule, trials

# Forks workers and kills each at a random moment, so that no round pays for Python's start.
KILLER = """
import itertools, os, random, signal, sys, threading, time, rulesctl
from rulesctl.runtime.store import open_store
bundle = rulesctl.load(sys.argv[1], trust="trust.json")
bundle.start_job(run_id="shared")
rng = random.Random(1)
def work(job, name):
    for step in itertools.count():
        decision = job.before("pay", {"amount": 200 if step % 5 == 0 else 1}, step_id=f"{name}.{step}")
        os.write(1, f"{decision.checkpoint_id} {decision.outcome}\\n".encode())
        os.write(starting, b".")
for round in range(int(sys.argv[2])):
    started, starting = os.pipe()
    if (child := os.fork()) == 0:
        job = bundle.start_job(run_id=rng.choice(["shared", f"run-{round}"]))
        for thread in range(3 * (round % 2)):  # whose commits are shared
            threading.Thread(target=work, args=(job, f"{round}.{thread}")).start()
        work(job, round)
    if round % 5 == 0:  # so that some decisions are returned on a slow machine too
        os.read(started, 1)
    time.sleep(rng.uniform(0.005, 0.09))
    os.kill(child, signal.SIGKILL)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
    os.close(started), os.close(starting)
"""

WRITER = """
import sys, rulesctl
bundle = rulesctl.load(sys.argv[1], trust="trust.json")
jobs = [bundle.start_job(run_id="shared"), bundle.start_job()]
print(*(job.before("pay", {"amount": 1}).checkpoint_id for _ in range(25) for job in jobs))
"""


def test_kill_9_loses_no_returned_decision(repo, store):
    repo.write("r.yaml", LARGE)
    repo.publish()
    returned = dict(line.split() for line in python(KILLER, repo.dest, trials(25)).splitlines())
    assert returned and returned.items() <= {each["id"]: each["outcome"] for each in events(kind="checkpoint")}.items()
    assert verify(open_store()).damage == []
    paused = [each.pause for each in waiting(open_store())]
    assert {each.id for each in paused} >= {name for name, outcome in returned.items() if outcome == "pause"}
    for pause in {each.run: each for each in paused}.values():
        assert act(open_store(), pause.id, "approve", Person("lead@corp.example", operator=True), "Fine") == "continue"


def test_eight_processes_write_at_once_to_a_new_store(repo, store):
    repo.write("r.yaml", rule())
    repo.publish()
    returned = " ".join(at_once(8, lambda n: python(WRITER, repo.dest))).split()
    assert len(returned) == 400 and sorted(returned) == sorted(each["id"] for each in events(kind="checkpoint"))
    assert verify(open_store()).damage == [] and len(events(kind="release")) == 1 and len(events(kind="start")) == 9


@contextmanager
def full(store, job):
    if "://" in store:  # what a server out of disk answers
        sql("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
        sql("CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()")
        yield
        sql("DROP TRIGGER no_room ON events")
    else:
        sql("PRAGMA max_page_count = 1")
        yield
        sql("PRAGMA max_page_count = 100000")


@contextmanager
def locked(store, job):
    with closing(psycopg.connect(store) if "://" in store else sqlite3.connect(store)) as other:
        other.execute("UPDATE runs SET state = state")
        yield


@contextmanager
def gone(store, job):
    if "://" in store:
        sql("ALTER TABLE events RENAME TO elsewhere")
        yield
        sql("ALTER TABLE elsewhere RENAME TO events")
    else:
        Path(store).rename(f"{store}.moved")
        yield
        Path(f"{store}.moved").rename(store)


@pytest.mark.parametrize("outage", [full, locked, gone])
def test_with_the_store_out_the_tool_does_not_run(start, store, monkeypatch, outage):
    monkeypatch.setattr(limits, "STORE_SECONDS", 2.0)
    job, ran = start(rule("w" * 400, "warning", message="long " * 2000)), []
    pay = job.guard(lambda amount: ran.append(amount), name="pay")
    with outage(store, job), pytest.raises(rulesctl.StoreError):
        pay(200)
    assert ran == []
    pay(1)
    assert ran == [1] and verify(open_store()).damage == []


def test_postgresql_frozen_stopped_and_back(repo, postgres, monkeypatch):
    monkeypatch.setattr(limits, "STORE_SECONDS", 2.0)
    repo.write("r.yaml", rule())
    store = open_store(postgres.new_store())
    job = load_unsigned().start_job(store=store)
    with store.read() as connection:
        [backend] = connection.execute("SELECT pg_backend_pid()").fetchone()
    os.kill(backend, signal.SIGSTOP)
    try:
        assert job.before("pay", {}).outcome == "continue"  # on a new connection, once the wait is over
    finally:
        os.kill(backend, signal.SIGCONT)
    postgres.stop()
    try:
        with pytest.raises(rulesctl.StoreError) as caught:
            job.before("pay", {})
    finally:
        postgres.start()
    assert PASSWORD not in str(caught.value) and job.before("pay", {}).outcome == "continue"


def test_the_default_store_needs_no_set_up_and_is_private(repo, tmp_path):
    assert "Nothing waits" in cli("approvals", "list", status=0).output
    repo.write("r.yaml", rule())
    load_unsigned().start_job().before("pay", {})
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "state").glob("store.db*")} == {0o600}


def test_a_wrong_location_is_an_error_and_not_an_empty_trail(tmp_path):
    (tmp_path / "text.db").write_text("not a database, but long enough to be looked at" * 10)
    urls = [
        f"postgresql://u:{PASSWORD}@127.0.0.1:{free_port()}/x",
        f"postgresql://u:{PASSWORD}@[",
        f"mysql://u:{PASSWORD}@localhost",
    ]
    for location in (tmp_path / "typo.db", tmp_path / "text.db", tmp_path, *urls):
        assert PASSWORD not in cli("audit", "verify", "--store", location, status=2).output
    assert not (tmp_path / "typo.db").exists()


def test_a_migration_runs_whole_or_not_at_all_and_a_newer_store_is_refused(start, monkeypatch):
    job, current = start(rule()), schema.MIGRATIONS

    def reopened_with(*migrations):
        open_store().close()
        monkeypatch.setattr(schema, "MIGRATIONS", [*current, *migrations])
        return job.before("pay", {}).outcome

    with pytest.raises(rulesctl.StoreError):
        reopened_with(["CREATE TABLE later (n INTEGER)", "NOT SQL"])
    assert reopened_with(["CREATE TABLE later (n INTEGER)"]) == "continue" and sql("SELECT * FROM later") == []
    with pytest.raises(rulesctl.StoreError, match="Upgrade rulesctl"):
        reopened_with()


# The parent leaves, as a daemon's does, while threads of its own are at work. The child then writes, and is killed.
DAEMON = """
import os, sys, threading, time, rulesctl
job = rulesctl.resume_job(sys.argv[1])
job.before("pay", {"amount": 100})
busy = [threading.Thread(target=lambda: [job.before("read", {}) for _ in range(50)]) for _ in range(4)]
for thread in busy:
    thread.start()
parent = os.getpid()
if os.fork() == 0:
    while os.getppid() == parent:
        time.sleep(0.01)
    print(*(job.before("pay", {"amount": 100}).checkpoint_id for _ in range(4)), flush=True)
    os._exit(0)
for thread in busy:
    thread.join()
job.store.close()
"""


def test_a_forked_child_loses_nothing_when_its_parent_exits(start):
    job = start(rule(check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 500}, tools=["pay"]))
    open_store().close()
    returned = python(DAEMON, job.run_id).split()
    assert len(returned) == 4 and set(returned) <= {each["id"] for each in events(kind="checkpoint")}
    assert job.before("pay", {"amount": 1}).outcome == "stop" and verify(open_store()).damage == []


@pytest.mark.parametrize("name", ["facts", "sqlite_autoindex_facts_1", "events"])
def test_verify_notices_a_damaged_file(repo, tmp_path, name):
    repo.write("r.yaml", rule(check={"total": {"tool": "pay"}, "greaterThan": 5}))
    load_unsigned().start_job(store=(file := tmp_path / "store.db")).before("pay", {})
    open_store(file).close()
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        [(start,)] = database.execute(query, (name,))
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(bytes(64))
    assert "The store: the file is damaged" in cli("audit", "verify", "--store", file, status=1).output


def test_every_decision_is_synced(repo, tmp_path):
    repo.write("r.yaml", rule())
    job = load_unsigned().start_job()
    code = "import rulesctl, sys; j = rulesctl.resume_job(sys.argv[1]); [j.before('pay', {}) for _ in range(100)]"
    trace = [program("strace"), "-f", "-o", tmp_path / "trace", "-e", "trace=fsync,fdatasync"]
    subprocess.run([*trace, sys.executable, "-c", code, job.run_id], check=True)
    assert (tmp_path / "trace").read_text().count("sync(") >= 100


def test_behind_a_pooler_in_transaction_mode(repo, postgres):
    repo.write("r.yaml", rule(check={"total": {"tool": "pay"}, "greaterThan": 150}, onViolation="reject"))
    with postgres.pooled() as url:
        job = load_unsigned().start_job(store=url)
        outcomes = at_once(8, lambda n: [job.before("pay", {}).outcome for _ in range(25)])
        open_store(url).close()
        assert sorted(each for some in outcomes for each in some) == ["continue"] * 150 + ["reject"] * 50
        for _ in range(4):
            with psycopg.connect(url) as other:
                assert other.execute("SHOW statement_timeout").fetchone() == ("0",)


@pytest.mark.parametrize("on_a_thread", [False, True])
def test_text_stays_text_in_statements_that_travel_together(start, on_a_thread):
    job = start(rule(check={"earlier": {"tool": "pay"}}, tools=["other"]))
    texts = ["it's", "a\\'b", "100% ?", "$1; --", "naïve 日本語"]

    def call(_):
        return [job.before("pay", {}, step_id=text).outcome for text in texts]

    assert (at_once(1, call)[0] if on_a_thread else call(0)) == ["continue"] * len(texts)
    assert sorted(sql("SELECT step_id FROM calls")) == [(text,) for text in sorted(texts)]
