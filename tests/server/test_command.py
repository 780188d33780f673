"""`rulesctl serve` as a process, and the examples of docs/server.md."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rulesctl
from rulesctl.client import Client
from tests.server.support import BIG, Webhook, certificate_for_localhost, eventually, serve_command
from tests.support import ROOT, cli, doc_blocks, program


def test_the_manuals_examples(repo):
    program("curl")
    repo.copy_example()
    repo.publish()
    start, *blocks = doc_blocks("docs/server.md", "sh")
    [python] = doc_blocks("docs/server.md", "python")
    assert (
        start == "rulesctl serve --bundle ../published --trust trust.json --port 8080\n"
    )  # as `serve_command` runs it
    with Webhook() as hook, serve_command(repo, "--notify", hook.url, "--poll", "0.1") as (_, url):
        script = "\n".join([*blocks, f"python - <<'END'\n{python}END"]).replace("http://127.0.0.1:8080", url)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "no_proxy": "*"}
        done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True, timeout=100)
        assert done.returncode == 0, done.stdout + done.stderr
        *_, waited, finished = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
        assert (waited["outcome"], finished["state"]) == ("continue", "completed")

        token = cli("tokens", "create", "support-agent@corp.example").stdout
        pause = Client(url, token).start_job("airline").before("send_certificate", BIG)
        eventually(lambda: any(f"{url}/checkpoints/{pause.checkpoint_id}" in post["text"] for post in hook.posts))
        repo.write("missions/new/scope.yaml", {"kind": "Scope"})
        repo.publish()
        eventually(lambda: len(cli("audit", "list", "--kind", "release").output.splitlines()) == 2)


def test_https_and_a_stop_that_answers_those_who_wait(published, tmp_path, monkeypatch):
    certificate, key = certificate_for_localhost(tmp_path)
    token = cli("tokens", "create", "agent@corp.example").stdout
    with serve_command(published, "--tls", certificate, key) as (process, url), ThreadPoolExecutor() as pool:
        url = url.replace("127.0.0.1", "localhost")
        with pytest.raises(rulesctl.StoreError, match="certificate"):
            Client(url, token).start_job("shop")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        job = Client(url, token).start_job("shop")
        wait = {"checkpoint": job.before("pay", BIG).checkpoint_id, "timeout": 60}
        waiting = pool.submit(job._post, "wait", wait)
        Client(url, token).resume_job(job.run_id)
        process.terminate()
        assert waiting.result()["outcome"] == "pause"


def test_what_stops_it_from_starting_is_named(published, tmp_path, monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])
    given = ["serve", "--bundle", published.dest, "--trust", published.trust]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "never used unverified": given[:3],
            "Can't listen": [*given, "--port", taken.getsockname()[1]],
            "has no release": [*given, "--channel", "beta"],
            "certificate": [*given, "--tls", published.trust, published.trust],
            "starts with https://": [*given, "--notify", "hooks.invalid/SECRET"],
            "without a path": [*given, "--public-url", "https://corp.example/rules"],
        }
        for words, arguments in cases.items():
            output = cli(*arguments, status=2).output
            assert words in output and "SECRET" not in output


def test_the_benchmark_loses_nothing_when_a_server_is_killed(postgres):
    arguments = ["--store", postgres.new_store(), "--jobs", "8", "--steps", "10", "--format", "json"]
    command = [sys.executable, ROOT / "benchmarks" / "server_load.py", *arguments]
    report = json.loads(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)
    assert (report["lost"], report["chainsIntact"], report["completed"]) == (0, True, 8) and report["moved"] > 0
