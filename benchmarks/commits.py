"""What recording costs on SQLite: a job beside bare synced commits, and sixteen threads beside one.

python benchmarks/commits.py [--folder ON-THE-DISK-TO-MEASURE] [--seed N]
"""

import argparse
import logging
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import workloads
from measure import isolate, seconds_for

from rulesctl.testing import load_unsigned

THREADS, TURNS = 16, 9


def check(job, calls):
    for call in calls:
        job.before(call["tool"], call["input"])
        job.after(call["tool"], call["input"], call["output"])
    assert job.state == "running"


def bare_commits(path):
    """Each inserts one row of an event's size, with SQLite's defaults but for a write-ahead log that is synced."""
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "CREATE TABLE events (id INTEGER PRIMARY KEY, body TEXT)"
    )

    def commit(calls):
        for _ in range(2 * len(calls)):
            database.execute("INSERT INTO events (body) VALUES (?)", ("x" * 300,))

    return commit


def main(scratch, seed):
    isolate(scratch)
    logging.getLogger("rulesctl").addHandler(logging.NullHandler())
    calls = workloads.made_up_calls(seed)
    workloads.write_rules(workloads.on_fields(calls, 1000, seed), scratch / "policies")
    bundle = load_unsigned(scratch / "policies")
    jobs = [bundle.start_job(store=scratch / "store.db") for _ in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        ways = {
            "two bare commits": partial(bare_commits(scratch / "bare.db"), calls),
            "a job's two checkpoints": partial(check, jobs[0], calls),
            f"the same on {THREADS} threads": lambda: list(
                pool.map(check, jobs, [calls[first::THREADS] for first in range(THREADS)])
            ),
        }
        costs = {name: [] for name in ways}
        for _ in range(1 + TURNS):
            for name, work in ways.items():
                began = time.process_time()
                costs[name].append((seconds_for(work), time.process_time() - began))
    medians = {name: [median(each) / len(calls) for each in zip(*costs[name][1:], strict=True)] for name in ways}
    for name, (seconds, processor) in medians.items():
        print(f"{name:<26}{seconds * 1e6:>8,.0f} µs, of which {processor * 1e6:,.0f} on a processor")
    bare, alone, together = (seconds for seconds, _ in medians.values())
    print(f"A job takes {alone / bare:.2f} times as long as bare commits.")
    print(f"{THREADS} threads make {alone / together:.2f}x the checkpoints of one: {2 / together:,.0f} a second.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", help="default: the temporary folder, which must not be in memory")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        main(Path(folder), options.seed)
