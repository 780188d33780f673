"""Prunes a large trail while a job goes on, and reports the memory used and the job's slowest checkpoint.

python benchmarks/retention.py [--postgres URL] [--events N]
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from time import sleep

from measure import RULESCTL, cost_of, isolate, seconds_for

from rulesctl.runtime.events import Checked, to_json
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.runs import EVENT_COLUMNS, chain_hash
from rulesctl.runtime.timestamps import now
from rulesctl.testing import load_unsigned

RULE = {"kind": "Rule", "id": "r", "name": "r", "remove": ["input.pin"]}


def rows(events):
    """Each table's rows as jobs would have written them. Half of the events are in one run, the rest in runs of 20."""
    time = now()
    for number, length in enumerate([events // 2, *[20] * (events // 40)]):
        run, head = f"run-{number}", ""
        for position in range(1, length + 1):
            body = Checked("pay", "before", "0" * 64, payload={"input": {"customer": f"cust_{number}", "n": position}})
            columns = (run, position, time, body.kind, "continue", None, None, "[]", to_json(body))
            yield f"events ({EVENT_COLUMNS.removeprefix('id, ')})", (*columns, head := chain_hash(head, columns))
        yield "runs", (run, "completed", "", None, length, head)


def fill(store, events):
    """Many rows to a statement, since one at a time would take longer than all the rest."""
    left = rows(events)
    while some := list(islice(left, 1000)):
        with store.write(create=True) as connection:
            for table, group in groupby(sorted(some, key=itemgetter(0)), itemgetter(0)):
                values = [row for _, row in group]
                marks = ", ".join([f"({', '.join('?' * len(values[0]))})"] * len(values))
                connection.execute(f"INSERT INTO {table} VALUES {marks}", [each for row in values for each in row])


def beside_a_job(job, *command):
    with ThreadPoolExecutor(1) as pool:
        cost, slowest = pool.submit(cost_of, RULESCTL, "audit", *command), 0.0
        while not cost.done():
            slowest = max(slowest, seconds_for(lambda: job.before("pay", {})))
            sleep(0.01)
    seconds, megabytes = cost.result()
    print(f"{command[0]}: {seconds:.1f} s, {megabytes:.0f} MB; the slowest checkpoint took {slowest * 1000:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="An empty database. Default: a SQLite file.")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        isolate(folder)
        os.environ |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "user.email",
            "GIT_CONFIG_VALUE_0": "a@corp.example",
        }
        location = options.postgres or f"{folder}/store.db"
        fill(open_store(location), options.events)
        moment = datetime.now(UTC).isoformat()
        Path(folder, "policies").mkdir()
        Path(folder, "policies/rules.json").write_text(json.dumps(RULE))
        job = load_unsigned(f"{folder}/policies").start_job(store=location)
        beside_a_job(
            job, "erase", "--containing", f"cust_{options.events // 40}", "--reason", "Asked for", "--store", location
        )
        beside_a_job(job, "prune", "--before", moment, "--store", location)


if __name__ == "__main__":
    main()
