"""A migration that is killed at any point loses nothing, alone or beside others."""

import os
import signal
import time
from contextlib import closing
from itertools import count

import rulesctl
from rulesctl.runtime.store import open_store, schema, transactions
from tests.runtime.helpers import python
from tests.support import ROOT, cli

TABLES = ("bundles", "releases", "runs", "jobs", "events", "pauses", "facts", "tokens", "sessions", "rulesctl_schema")


class Doomed:
    """A connection whose process is killed after so many of its calls."""

    def __init__(self, connection, calls, linger):
        self._connection, self._left, self._linger, self.types = connection, calls, linger, connection.types

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._connection, name)(*arguments, **options)
            self._left -= 1
            if self._left == 0:
                time.sleep(self._linger)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call


def migrate_in_a_child(calls=0, linger=0):
    if child := os.fork():
        return child
    transactions.migrate = lambda connection, *more: schema.migrate(Doomed(connection, calls, linger), *more)
    open_store().ping()
    os._exit(0)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def rows():
    """Read without migrating."""
    with closing(open_store().backend.connect(create=False)) as connection:
        found = {table: sorted(connection.execute(f"SELECT * FROM {table}").fetchall()) for table in TABLES}
        return found | {"halts": connection.has_table("halts")}


def assert_migrated(before):
    after = rows()
    assert after["rulesctl_schema"] == [(len(schema.MIGRATIONS),)] and after["halts"]
    for table in TABLES[:-1]:
        assert [new[: len(old)] for old, new in zip(before[table], after[table], strict=True)] == before[table]


def kill_at_each_point():
    before = rows()
    for calls in count(1):
        assert status_of(migrate_in_a_child(calls)) == -signal.SIGKILL
        if rows() != before:  # it was killed just after its commit
            assert_migrated(before)
            print(calls)
            return


def race():
    """The first takes the lock, and is killed halfway while three others wait for it."""
    before, doomed = rows(), migrate_in_a_child(calls=15, linger=0.5)
    time.sleep(0.2)
    others = [migrate_in_a_child() for _ in range(3)]
    assert [status_of(each) for each in others] == [0, 0, 0]
    os.waitpid(doomed, 0)
    assert_migrated(before)


def in_a_process(function):
    """One without the test run's threads, so that it can fork."""
    return python(f"import sys; sys.path.insert(0, sys.argv[1]); import {__name__} as m; m.{function.__name__}()", ROOT)


def assert_usable(old):
    cli("audit", "verify", "--seal", old.seal, status=0)
    job = rulesctl.resume_job("running", trust="trust.json")
    assert job.paused_output("report", {"month": 1}, step_id="output").checkpoint_id == old.checkpoints["output"]


def test_killed_after_each_statement(old):
    assert int(in_a_process(kill_at_each_point)) > len(schema.MIGRATIONS[1])
    assert_usable(old)


def test_several_processes_at_once(old):
    in_a_process(race)
    assert_usable(old)
