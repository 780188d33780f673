import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from rulesctl.runtime.approvals import Person, act
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.trail import read_events
from tests.support import rule

LARGE = rule("large", "approvalRequired", tools=["pay"])
TABLES = ("bundles", "releases", "runs", "jobs", "events", "pauses", "facts", "calls", "pending_facts", "tallies")


def decide(decision, action="approve", email="lead@corp.example", **options):
    return act(open_store(), decision.checkpoint_id, action, Person(email, operator=True), "Looked at it", **options)


def events(**wanted):
    return [event.as_record() for event in read_events(open_store(), Filter(**wanted))]


def sql(query, *values):
    with open_store().write() as connection:
        return connection.execute(query, values).fetchall()


def everything_stored():
    return repr([sql(f"SELECT * FROM {table}") for table in TABLES])


def at_once(count, work):
    """Gives what each call returned or raised."""
    barrier = threading.Barrier(count)

    def run(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        futures = [pool.submit(run, number) for number in range(count)]
    return [future.exception() or future.result() for future in futures]


def python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
