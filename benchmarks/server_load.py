"""Many jobs at once through two servers on one PostgreSQL, with one server killed part-way.

python benchmarks/server_load.py [--against CHECKOUT] [--client] [--store postgresql://…] [--format json]

Each job checks its steps back to back, under the example workspace's rules, and moves to the other server when its own
dies. Without --store, a throwaway PostgreSQL is started. Exits 1 if an acknowledged event is missing from the trail.
With --against, another version takes turns with this one, and both serve that version's example rules.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median_low, quantiles
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from rulesctl import StoreError
from rulesctl.client import Client

ROOT = Path(__file__).resolve().parent.parent
RULESCTL = [sys.executable, "-m", "rulesctl"]
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@corp.example", "-c", "commit.gpgSign=false"]
CALLS = [
    ("get_user_details", {"user_id": "u1"}, {"membership": "gold", "dob": "1990-04-05", "address": {"city": "Oslo"}}),
    ("get_reservation_details", {"reservation_id": "R1"}, {"reservation_id": "R1", "cabin": "business", "flights": []}),
    ("search_direct_flight", {"origin": "JFK", "destination": "SEA"}, [{"flight": n, "price": 120} for n in range(8)]),
    ("cancel_reservation", {"reservation_id": "R1"}, {"status": "cancelled"}),
]


class BareClient:
    """Stands in for `Client`. It costs the same for any version, and leaves the processors to the servers."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = urlsplit(url), token

    def start_job(self, mission: str) -> "BareJob":
        return BareJob(self, "", {"mission": mission})

    def resume_job(self, run_id: str) -> "BareJob":
        return BareJob(self, f"/{run_id}/resume", {})


class BareJob:
    def __init__(self, client: BareClient, path: str, body: dict[str, Any]) -> None:
        self._headers = f"Host: {client.url.netloc}\r\nAuthorization: Bearer {client.token}\r\n"
        self._line = socket.create_connection((client.url.hostname, client.url.port))
        self.run_id = self._post(path, body)["run"]

    def before(self, tool: str, input: Any) -> SimpleNamespace:
        return self._check("before", {"tool": tool, "input": input})

    def after(self, tool: str, input: Any, output: Any) -> SimpleNamespace:
        return self._check("after", {"tool": tool, "input": input, "output": output})

    def finish(self) -> None:
        self.state = self._post(f"/{self.run_id}/finish", {})["state"]

    def _check(self, phase: str, body: dict[str, Any]) -> SimpleNamespace:
        answer = self._post(f"/{self.run_id}/{phase}", body)
        return SimpleNamespace(checkpoint_id=answer["checkpoint"], **answer)

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        text, answer = json.dumps(body), b""
        request = f"POST /v1/jobs{path} HTTP/1.1\r\n{self._headers}Content-Length: {len(text)}\r\n\r\n{text}"
        try:
            self._line.sendall(request.encode())
            while more := self._line.recv(65536):
                head, _, data = (answer := answer + more).partition(b"\r\n\r\n")
                if data and len(data) == int(re.search(rb"content-length: (\d+)", head)[1]):
                    assert head.startswith(b"HTTP/1.1 200"), data
                    return json.loads(data)
        except ConnectionError:
            pass
        raise StoreError("The server has gone.")


def publish(repo: Path, policies: Path) -> None:
    shutil.copytree(policies, repo / "policies")
    run = partial(subprocess.run, cwd=repo, check=True, capture_output=True)
    run([*GIT, "init"])
    run([*RULESCTL, "keys", "generate", "--out", "../key.pem"])
    run([*GIT, "add", "."])
    run([*GIT, "commit", "-m", "Add the rules"])
    run([*RULESCTL, "publish", "../published", "--key", "../key.pem"])


@contextmanager
def server(repo: Path) -> Iterator[subprocess.Popen[str]]:
    command = [*RULESCTL, "serve", "--bundle", "../published", "--trust", "trust.json", "--port", "0"]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class Load:
    def __init__(self, clients: list[Any], victim: subprocess.Popen[str], jobs: int, steps: int) -> None:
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

    def _check(self, job: Any, phase: str, *call: Any) -> Any:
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


def measure(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """On the version that this process imports, and the store that RULESCTL_STORE names."""
    publish(repo := folder / "repo", options.policies)

    def command(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*RULESCTL, *arguments], cwd=repo, stdout=subprocess.PIPE, text=True)

    token = command("tokens", "create", "support-agent@corp.example", "--for", "jobs").stdout.strip()
    with server(repo) as first, server(repo) as second:
        kind = Client if options.client else BareClient
        clients = [kind(each.stdout.readline().split()[-1], token) for each in (first, second) if each.stdout]
        load = Load(clients, first, options.jobs, options.steps)
        with ThreadPoolExecutor(options.jobs) as pool:
            states = list(pool.map(load.run_job, range(options.jobs)))
    listed = command("audit", "list", "--kind", "checkpoint", "--format", "json").stdout
    recorded = {json.loads(line)["id"] for line in listed.splitlines()}
    seconds = max(at for at, _, _ in load.answers) - min(at - took for at, took, _ in load.answers)
    cuts = quantiles([took * 1000 for _, took, _ in load.answers], n=100, method="inclusive")
    return {
        "jobs": options.jobs,
        "completed": states.count("completed"),
        "moved": len(set(load.moved)),
        "acknowledged": len(load.answers),
        "lost": sum(checkpoint not in recorded for _, _, checkpoint in load.answers),
        "chainsIntact": command("audit", "verify").returncode == 0,
        "checkpointsPerSecond": round(len(load.answers) / seconds),
        "p50Milliseconds": round(cuts[49], 1),
        "p99Milliseconds": round(cuts[98], 1),
    }


def compare(options: argparse.Namespace, new_store: Callable[[], str]) -> list[dict[str, Any]]:
    """The reports of this version and the other, each from the turn with its median speed."""
    command = [sys.executable, __file__, "--format", "json", "--policies", options.against / "policies"]
    command += ["--jobs", str(options.jobs), "--steps", str(options.steps), *["--client"] * options.client]
    turns: dict[Path, list[dict[str, Any]]] = {ROOT: [], options.against.resolve(): []}
    for _ in range(options.turns):
        for code, reports in turns.items():
            environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(code), os.environ.get("PYTHONPATH", "")])}
            reports.append(json.loads(subprocess.check_output([*command, "--store", new_store()], env=environment)))
    speeds = ({each["checkpointsPerSecond"]: each for each in reports} for reports in turns.values())
    return [by_speed[median_low(by_speed)] for by_speed in speeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--store", help="an empty PostgreSQL database")
    where.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version's folder")
    parser.add_argument("--turns", type=int, default=1, help="for each version")
    parser.add_argument("--client", action="store_true", help="use each version's own client, not bare HTTP")
    parser.add_argument("--policies", type=Path, default=ROOT / "policies", help=argparse.SUPPRESS)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--steps", type=int, default=25, help="for each job; a step has two checkpoints")
    parser.add_argument("--format", choices=["text", "json"], default="text")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, store = Path(stack.enter_context(tempfile.TemporaryDirectory())), options.store
        if not store:
            sys.path.insert(0, str(ROOT))
            from tests.postgres import Postgres

            store = (postgres := stack.enter_context(Postgres())).new_store()
        os.environ |= {"RULESCTL_HOME": str(folder / "state"), "RULESCTL_STORE": store}
        reports = compare(options, postgres.new_store) if options.against else [measure(folder, options)]
    if options.format == "json":
        print(*map(json.dumps, reports), sep="\n")
    else:
        for name in reports[0]:
            values = [report[name] for report in reports]
            ratio = f"{values[0] / values[1]:>10.2f}x" if options.against and "econd" in name else ""
            print(f"{name:<22}{''.join(f'{value!s:>10}' for value in values)}{ratio}")
    sys.exit(any(report["lost"] or not report["chainsIntact"] for report in reports))


if __name__ == "__main__":
    main()
