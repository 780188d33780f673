"""A client's jobs while the server restarts, moves to a new release, or is of a newer version."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import rulesctl
from rulesctl.client import Client
from rulesctl.hosts.opening import Target
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.tokens import create_token
from rulesctl.server import wire
from tests.runtime.helpers import decide
from tests.server.support import BIG, SMALL, eventually, serve_command, serving, write_workspace
from tests.support import free_port, rule


def test_a_wait_outlasts_a_restart_of_the_server(published, caplog):
    token, port = create_token(open_store(), "agent@corp.example", 3600)[1], str(free_port())
    with ThreadPoolExecutor() as pool:
        with serve_command(published, "--port", port) as (process, url):
            job = Client(url, token).start_job("shop")
            pause = job.before("pay", BIG)
            paying = pool.submit(job.guard(lambda amount: "paid", name="pay", timeout=60), 200)
            eventually(lambda: "waits for a person" in caplog.text)
            process.kill()
        eventually(lambda: "Still waiting" in caplog.text)
        with serve_command(published, "--port", port):
            decide(pause)
            assert paying.result() == "paid"


def test_what_a_newer_server_adds_to_its_answers_is_left_out(served, monkeypatch):
    def with_more(value):
        if isinstance(value, dict):
            return {key: item if key == "input" else with_more(item) for key, item in value.items()} | {"new": 1}
        return list(map(with_more, value)) if isinstance(value, list) else value

    encode = wire.encode
    monkeypatch.setattr(wire, "encode", lambda value: encode(with_more(wire.decode(encode(value)))))
    job = served.client().start_job("shop")
    assert job.before("pay", BIG).results[0].rule == "large"
    assert "output.ssn" in [each.field for each in job.output_paths("read")]
    assert job.guard(lambda amount, pin="": pin, name="pay")(5, "1234") == ""


def test_an_ended_jobs_id_is_refused_once_the_channel_has_moved(repo, tmp_path, monkeypatch):
    write_workspace(repo)
    repo.publish()
    with serving(repo, tmp_path / "store.db") as server:
        client = server.client()
        client.start_job("shop", run_id="done").finish()
        client.start_job("shop", run_id="stopped").before("wipe", BIG)
        client.start_job("shop", run_id="running")
        repo.write("new.yaml", rule("new", check={"always": True}))
        repo.publish()
        with pytest.raises(rulesctl.JobRefused, match="resume_job"):
            client.start_job("shop", run_id="done")
        assert client.start_job("shop", run_id="running").before("pay", SMALL).outcome == "continue"
        monkeypatch.setenv("RULESCTL_TOKEN", server.token("agent"))
        hosted = Target(server.url, None, None, "stable", None, "shop", None, {}).open("stopped")
        assert hosted.before("pay", SMALL).outcome == "stop"
