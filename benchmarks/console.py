"""The console's pages, on a store with a million events and 5,000 waiting steps.

python benchmarks/console.py [--postgres URL] [--events N] [--waiting N]
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import httpx2
from measure import RULESCTL, commit_and_publish, isolate, seconds_for
from msgspec.structs import replace

import rulesctl
from rulesctl.runtime.store import open_store, runs
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.tokens import create_token
from rulesctl.runtime.store.trail import BLOCK, read_events
from rulesctl.runtime.timestamps import timestamp

TOOLS = [f"tool_{number}" for number in range(100)]


def write_rules(folder):
    def rule(id, tool, severity, above, **keys):
        check = {"type": "match", "field": "input.amount", "greaterThan": above}
        return {"kind": "Rule", "id": id, "name": id, "tools": [tool], "severity": severity, "check": check, **keys}

    rules = [{"kind": "Rule", "id": "no-pin", "name": "no-pin", "remove": ["input.pin"]}]
    rules += [rule("large", "pay", "approvalRequired", 100), rule("unused", "wipe", "warning", 0)]
    rules += [rule(f"cap-{tool}", tool, "mustPass", 900, onViolation="reject") for tool in TOOLS]
    rules += [rule(f"watch-{tool}", tool, "approvalRequired", 800, status="shadow") for tool in TOOLS]
    folder.mkdir(parents=True)
    (folder / "rules.json").write_text(json.dumps(rules))
    members = [{"email": "lead@corp.example", "roles": ["workspaceManager"]}]
    (folder / "access.yaml").write_text(json.dumps({"kind": "Access", "members": members}))


def fill(bundle, location, events, waiting):
    """A real job's events, recorded again and again over the last thirty days. Then real pauses."""
    chance, job, store = random.Random(1), bundle.start_job(store=location), open_store(location)
    for _ in range(3000):
        job.before(chance.choice(TOOLS), {"amount": chance.randrange(1000)})
    samples = [(each.body, each.outcome, each.fired) for each in read_events(store, Filter(kind="checkpoint"))]
    clock, began = runs.now, datetime.now(UTC) - timedelta(days=30)
    for first in range(0, events, 1000):
        runs.now = lambda first=first: timestamp(began + timedelta(days=30) * first / events)
        with store.write() as connection:
            for number in range(first, first + 1000, 20):
                run = runs.Run(connection, f"old-{number}", create=True)
                for body, outcome, fired in chance.sample(samples, 20):
                    run.record(replace(body, step_id=str(number)), outcome=outcome, fired=fired)
    runs.now = clock
    for number in range(waiting):
        job = bundle.start_job(store=location, run_id=f"chat-{number}")
        pause = job.before("pay", {"amount": 101 + number, "customer": f"cust_{number}", "memo": "word " * 40})
    return pause.checkpoint_id


def wait_for_counts(store, events):
    while True:
        with store.read() as connection:
            if connection.execute("SELECT count(*) FROM counted_blocks").fetchone()[0] >= events // BLOCK:
                return
        time.sleep(0.2)


def time_pages(browser, id):
    paths = ["/", "/?number=200", "/?view=list", "/?search=cust_4711", "/pulse", f"/checkpoints/{id}", f"/events/{id}"]
    paths += ["/rules", "/rule?id=large", "/jobs", "/jobs?state=stopped", "/job?run=chat-7", "/halts", "/controller"]
    paths += [f"/activity?period={period}" for period in ("1h", "24h", "7d", "90d")]
    queries = ["", "kind=release", "outcome=reject", "rule=unused", "rule=cap-tool_7&effect=fired", "result=denied"]
    for path in [*paths, *(f"/audit?{query}" for query in [*queries, "until=2020-01-01"])]:
        rounds = [seconds_for(lambda path=path: browser.get(path).raise_for_status()) for _ in range(5)]
        print(f"{path:<48}{median(rounds) * 1000:>8,.0f} ms, at worst {max(rounds) * 1000:,.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="An empty database. Default: a SQLite file.")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--waiting", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        repo, location = Path(scratch, "repo"), options.postgres or f"{scratch}/store.db"
        write_rules(repo / "policies")
        commit_and_publish(repo)
        source, trust = f"{repo}-published", repo / "trust.json"
        id = fill(rulesctl.load(source, trust=trust), location, options.events, options.waiting)
        command = [RULESCTL, "serve", "--bundle", source, "--trust", trust, "--store", location, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = httpx2.Client(base_url=server.stdout.readline().split()[-1], trust_env=False, timeout=120)
                counting = seconds_for(lambda: wait_for_counts(open_store(location), options.events))
                print(f"The server counted the trail in {counting:.1f} s.")
                proof = re.search(r'name="csrf" value="(\w+)"', browser.get("/sign-in").text)[1]
                token = create_token(open_store(location), "lead@corp.example", 3600)[1]
                browser.post("/sign-in", data={"csrf": proof, "token": token})
                time_pages(browser, id)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
