"""Prunes a large trail while a job goes on, and reports the memory used and the job's slowest checkpoint.

python benchmarks/retention.py [--postgres URL] [--events N]
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from time import sleep

from measure import RULESCTL, cost_of, isolate, seconds_for

from rulesctl.runtime.events import Checked
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.runs import Run
from rulesctl.testing import load_unsigned

RULE = {"kind": "Rule", "id": "r", "name": "r", "remove": ["input.pin"]}


def fill(store, events):
    """Half of the events are in one run, and the rest in runs of twenty."""
    for number, length in enumerate([events // 2, *[20] * (events // 40)]):
        with store.write(create=True) as connection:
            run = Run(connection, f"run-{number}", create=True)
            for step in range(length):
                payload = {"input": {"customer": f"cust_{number}", "step": step}}
                run.record(Checked("pay", "before", "0" * 64, payload=payload), outcome="continue")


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
        beside_a_job(job, "erase", "--containing", "cust_24999", "--reason", "Asked for", "--store", location)
        beside_a_job(job, "prune", "--before", moment, "--store", location)


if __name__ == "__main__":
    main()
