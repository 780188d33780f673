"""Many jobs at once through two servers on one PostgreSQL, with one server killed part-way.

python benchmarks/server_load.py [--store postgresql://…] [--jobs 200] [--steps 25] [--format json]

Each job checks its steps back to back, under the example workspace's rules, and moves to the other server when its own
dies. Without --store, a throwaway PostgreSQL is started. Exits 1 if an acknowledged event is missing from the trail.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import quantiles
from typing import Any

from rulesctl import StoreError
from rulesctl.client import Client, RemoteJob
from rulesctl.runtime.audit.chains import verify
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.tokens import create_token
from rulesctl.runtime.store.trail import Filter, read_events

ROOT = Path(__file__).resolve().parent.parent
RULESCTL = [sys.executable, "-m", "rulesctl"]
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@corp.example", "-c", "commit.gpgSign=false"]
CALLS = [
    ("get_user_details", {"user_id": "u1"}, {"membership": "gold", "dob": "1990-04-05", "address": {"city": "Oslo"}}),
    ("get_reservation_details", {"reservation_id": "R1"}, {"reservation_id": "R1", "cabin": "business", "flights": []}),
    ("search_direct_flight", {"origin": "JFK", "destination": "SEA"}, [{"flight": n, "price": 120} for n in range(8)]),
    ("cancel_reservation", {"reservation_id": "R1"}, {"status": "cancelled"}),
]


def publish(repo: Path) -> None:
    shutil.copytree(ROOT / "policies", repo / "policies")
    run = partial(subprocess.run, cwd=repo, check=True, capture_output=True)
    run([*GIT, "init"])
    run([*RULESCTL, "keys", "generate", "--out", "../key.pem"])
    run([*GIT, "add", "."])
    run([*GIT, "commit", "-m", "Add the rules"])
    run([*RULESCTL, "publish", "../published", "--key", "../key.pem"])


@contextmanager
def server(repo: Path, store: str) -> Iterator[subprocess.Popen[str]]:
    command = [*RULESCTL, "serve", "--bundle", "../published", "--trust", "trust.json", "--port", "0"]
    environment = os.environ | {"RULESCTL_STORE": store}
    with subprocess.Popen(command, cwd=repo, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class Load:
    def __init__(self, clients: list[Client], victim: subprocess.Popen[str], jobs: int, steps: int) -> None:
        self.clients, self.victim, self.steps, self.halfway = clients, victim, steps, jobs * steps
        self.together = threading.Barrier(jobs)
        self.answers: list[tuple[float, float, str | None]] = []  # when it came, how long it took, and its checkpoint
        self.moved: list[str] = []

    def run_job(self, number: int) -> str:
        job = self.clients[number % 2].start_job("airline")
        self.together.wait(120)
        for step in range(self.steps):
            tool, input, output = CALLS[step % len(CALLS)]
            job = self._check(job, "before", tool, input)
            job = self._check(job, "after", tool, input, output)
        job = self.clients[1].resume_job(job.run_id)
        job.finish()
        return job.state

    def _check(self, job: RemoteJob, phase: str, *call: Any) -> RemoteJob:
        began = time.perf_counter()
        try:
            decision = getattr(job, phase)(*call)
        except StoreError:
            self.moved.append(job.run_id)
            job = self.clients[1].resume_job(job.run_id)
            decision = getattr(job, phase)(*call)
        assert decision.outcome == "continue", decision.reason
        self.answers.append((now := time.perf_counter(), now - began, decision.checkpoint_id))
        if len(self.answers) >= self.halfway:
            self.victim.kill()
        return job


def measure(store: str, folder: Path, jobs: int, steps: int) -> dict[str, Any]:
    publish(folder / "repo")
    _, token = create_token(open_store(store), "support-agent@corp.example", 3600)
    with server(folder / "repo", store) as first, server(folder / "repo", store) as second:
        clients = [Client(each.stdout.readline().split()[-1], token) for each in (first, second) if each.stdout]
        load = Load(clients, first, jobs, steps)
        with ThreadPoolExecutor(jobs) as pool:
            states = list(pool.map(load.run_job, range(jobs)))
    recorded = {event.id for event in read_events(open_store(store), Filter(kind="checkpoint"))}
    seconds = max(at for at, _, _ in load.answers) - min(at - took for at, took, _ in load.answers)
    cuts = quantiles([took * 1000 for _, took, _ in load.answers], n=100, method="inclusive")
    return {
        "jobs": jobs,
        "completed": states.count("completed"),
        "moved": len(set(load.moved)),
        "acknowledged": len(load.answers),
        "lost": sum(checkpoint not in recorded for _, _, checkpoint in load.answers),
        "chainsIntact": not verify(open_store(store)).damage,
        "checkpointsPerSecond": round(len(load.answers) / seconds),
        "p50Milliseconds": round(cuts[49], 1),
        "p99Milliseconds": round(cuts[98], 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", help="an empty PostgreSQL database")
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--steps", type=int, default=25, help="for each job; a step has two checkpoints")
    parser.add_argument("--format", choices=["text", "json"], default="text")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder, store = Path(stack.enter_context(tempfile.TemporaryDirectory())), arguments.store
        os.environ["RULESCTL_HOME"] = str(folder / "state")
        if store is None:
            sys.path.insert(0, str(ROOT))
            from tests.postgres import Postgres

            store = stack.enter_context(Postgres()).new_store()
        report = measure(store, folder, arguments.jobs, arguments.steps)
    lines = (f"{name:<22}{value}" for name, value in report.items())
    print(json.dumps(report) if arguments.format == "json" else "\n".join(lines))
    sys.exit(1 if report["lost"] or not report["chainsIntact"] else 0)


if __name__ == "__main__":
    main()
