"""Following the channel, and sharing a store between servers."""

import json
import shutil
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from types import SimpleNamespace

import pytest

import rulesctl
from rulesctl.model.errors import NotPermitted
from rulesctl.runtime.jobs import following
from tests.server.support import BIG, MEMBERS, SMALL, serving, write_access, write_workspace
from tests.support import cli, rule

STRICT = rule("strict", check={"field": "input.amount", "greaterThan": 1}, onViolation="reject")


@pytest.fixture
def repo(repo):
    write_workspace(repo)
    repo.publish()
    return repo


def test_new_jobs_get_the_newest_release_and_a_bad_one_changes_nothing(repo, tmp_path, caplog):
    with serving(repo, tmp_path / "store.db") as served:
        client, channel = served.client(), repo.dest / "channels" / "stable.json"
        old, replayed = client.start_job("shop"), channel.read_bytes()
        repo.write("strict.yaml", STRICT)
        repo.publish()
        assert [job.before("pay", SMALL).outcome for job in (old, client.start_job("shop"))] == ["continue", "reject"]
        good = channel.read_bytes()
        for bad, words in (
            (b"<html>", "web page"),
            (replayed, "older"),
            (good.replace(b'"sig":"', b'"sig":"AAAA'), "signatures"),
        ):
            channel.write_bytes(bad)
            assert client.start_job("shop").before("pay", SMALL).outcome == "reject"
            assert words in served.ask("auditor", "GET", "/v1/rules").json()["problem"] and words in caplog.text
        assert "newest release can't be used" in served.console("auditor").words("/")
        channel.write_bytes(good)
        served.site.channel.refresh()
        assert served.site.channel.problem == ""
    with serving(repo, tmp_path / "store.db") as restarted:
        shutil.rmtree(repo.dest)
        for take_up in (restarted.client().resume_job, lambda run: restarted.client().start_job("shop", run_id=run)):
            assert take_up(old.run_id).before("pay", SMALL).outcome == "continue"


def test_a_remote_source_is_followed(repo, tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=repo.dest)) as site:
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        with serving(repo, tmp_path / "store.db", f"http://127.0.0.1:{site.server_port}") as served:
            repo.write("strict.yaml", STRICT)
            repo.publish()
            served.site.channel.refresh()
            site.shutdown()
            site.server_close()
            served.site.channel.refresh()
            assert "can't be reached" in served.site.channel.problem
            assert served.client().start_job("shop").before("pay", SMALL).outcome == "reject"


def test_no_job_starts_on_a_release_that_has_expired_or_lost_its_key(repo, tmp_path, monkeypatch):
    cli("publish", repo.dest, "--key", repo.key, "--expires", "1d", status=0)
    with serving(repo, tmp_path / "store.db") as served:
        client, later = served.client(), time.time() + 2 * 86400
        running = client.start_job("shop")
        with monkeypatch.context() as patch:
            patch.setattr(following, "time", SimpleNamespace(time=lambda: later, monotonic=time.monotonic))
            with pytest.raises(rulesctl.UntrustedBundle, match="expired"):
                client.start_job("shop")
            assert running.before("pay", SMALL).outcome == "continue"
        cli("keys", "generate", "--out", tmp_path / "new.pem", status=0)
        trust, old = json.loads(repo.trust.read_text()), served.site.channel.bundle.trust.keys[0].id
        repo.trust.write_text(json.dumps({**trust, "keys": [key for key in trust["keys"] if key["id"] != old]}))
        with pytest.raises(rulesctl.UntrustedBundle, match="signatures"):
            client.start_job("shop")


def test_two_servers_share_jobs_and_go_by_the_newest_roles(repo, store):
    with serving(repo, store) as first, serving(repo, store) as second:
        job, console = first.client().start_job("shop", context={"tier": "free"}), second.console("lead")
        pause, moved = job.before("pay", BIG), second.client().resume_job(job.run_id)
        assert moved.before("upgrade", {}).outcome == "reject"
        assert second.decide(pause, name="lead").status_code == 200
        assert [each.wait(pause).outcome for each in (moved, job)] == ["continue", "pause"]
        write_access(repo, {name: each for name, each in MEMBERS.items() if name not in ("lead", "agent")})
        repo.publish()
        first.site.channel.refresh()
        assert second.site.channel.bundle.digest != first.site.channel.bundle.digest
        assert second.ask("lead", "GET", "/v1/checkpoints").status_code == console.get("/").status_code == 403
        assert console.submit("/sign-out").status_code == 303
        with pytest.raises(NotPermitted):
            moved.before("pay", SMALL)


def test_a_job_of_another_channel_is_out_of_reach(repo, tmp_path):
    cli("publish", repo.dest, "--key", repo.key, "--channel", "canary", status=0)
    with serving(repo, tmp_path / "store.db") as served:
        job = rulesctl.load(repo.dest, repo.trust, "canary").start_job("shop", store=served.store)
        with pytest.raises(rulesctl.JobRefused, match="channel"):
            served.client().resume_job(job.run_id)


def test_a_context_that_the_store_may_not_keep_comes_with_each_step(repo, tmp_path):
    repo.write("pin.yaml", rule("pin", check={"field": "context.pin", "equals": "1234"}, onViolation="reject"))
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        job = served.client().start_job("shop", context={"pin": "1234"})
        assert job.before("pay", SMALL).outcome == "reject"
        bare = served.ask("agent", "POST", f"/v1/jobs/{job.run_id}/before", {"tool": "pay", "input": {}})
        assert bare.status_code == 409 and "context.pin" in bare.text
        job.finish()
        assert job.state == "completed"


def test_without_an_access_document_nobody_comes_in(repo, tmp_path):
    (repo.policies / "access.yaml").unlink()
    repo.publish()
    with serving(repo, tmp_path / "store.db") as served:
        assert served.ask("manager", "GET", "/v1/checkpoints").status_code == 403
