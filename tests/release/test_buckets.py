"""S3, against moto's server on loopback. The endpoint and the credentials are always set."""

import sys
import urllib.request
import uuid
from functools import partialmethod

import pytest
from moto.server import ThreadedMotoServer
from werkzeug.serving import BaseWSGIServer

import rulesctl
from rulesctl.bundle.buckets import Bucket
from rulesctl.bundle.loading import StaleRelease
from tests.support import cli


@pytest.fixture
def s3(monkeypatch):
    # Stopping waits for the next poll, which is half a second unless told otherwise.
    monkeypatch.setattr(BaseWSGIServer, "serve_forever", partialmethod(BaseWSGIServer.serve_forever, 0.01))
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint, name = f"http://127.0.0.1:{server.get_host_and_port()[1]}", uuid.uuid4().hex
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1"}
    for setting, value in settings.items():
        monkeypatch.setenv(f"AWS_{setting}", value)
    urllib.request.urlopen(urllib.request.Request(f"{endpoint}/{name}", method="PUT")).close()
    server.url = f"s3://{name}/rules"
    server.go_down = lambda: (server.stop(), server._server.server_close())
    yield server
    server.go_down()


def test_a_swap_is_conditional_at_the_server(s3, monkeypatch):
    ours, theirs = Bucket(s3.url, 30), Bucket(s3.url, 30)
    assert ours.read("x", 9) is None
    assert (ours.swap("x", None, b"one"), ours.swap("x", None, b"two"), ours.swap("x", b"on", b"two")) == (1, 0, 0)
    assert (ours.swap("x", b"one", b"three"), ours.read("x", 2)) == (True, b"thr")
    get = ours._get
    monkeypatch.setattr(ours, "_get", lambda key, most: [get(key, most), theirs.write(key, b"theirs")][0])
    assert (ours.swap("x", b"three", b"ours"), ours.swap("y", None, b"ours")) == (False, False)
    assert theirs.read("x", 9) == theirs.read("y", 9) == b"theirs"


def test_a_missing_bucket_or_extra_is_named(s3, team, monkeypatch):
    team.change(1)
    team.dest = "s3://no-such-bucket"
    assert "s3://no-such-bucket" in team.run("publish", status=2).stderr
    monkeypatch.delitem(sys.modules, "rulesctl.bundle.buckets")
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "`storage` extra" in team.run("publish", status=2).stderr


def test_one_workspace_through_signing_promotion_rotation_and_rollback(s3, team, repo, tmp_path):
    team.dest, store = s3.url, str(tmp_path / "jobs.db")
    team.add_keys("bc", threshold=2)

    def through_staging(limit, first, second):
        digest = team.release(limit, "--channel", "staging", "--expires", "30d", by=first)
        team.run("sign", by=second)
        assert team.limit(channel="staging") == limit
        team.run("promote", "staging", "stable", by=second)
        team.run("sign", by=first)
        assert team.load().digest == digest
        return digest

    def allows(job, amount):
        return job.before("pay", {"amount": amount}).outcome == "continue"

    repo.write("policy.yaml", {"kind": "Policy", "mustPassViolation": {"default": "reject"}})
    good = through_staging(100, "a", "b")
    bad = through_staging(500, "b", "c")
    job = team.load().start_job(run_id="long", store=store)
    assert (allows(job, 500), allows(job, 501)) == (True, False)

    old_trust = tmp_path / "old-trust.json"
    old_trust.write_bytes(repo.trust.read_bytes())
    team.add_keys("d")
    repo.commit("Add a key")
    team.run("publish", by="abd")
    cli("keys", "remove", "a", status=0)
    repo.commit("Remove a key")
    assert team.load().digest == rulesctl.load(team.dest, trust=old_trust).digest == bad

    team.new_machine()
    team.run("rollback", "--to", good, by="d")
    team.run("sign", by="a", status=1)
    assert team.limit() == 500
    team.run("sign", by="c")
    assert not allows(team.load().start_job(store=store), 101)
    assert "was rolled back" in team.run("publish", by="cd", status=1).stderr

    s3.go_down()
    with pytest.warns(StaleRelease):
        assert team.load().digest == good
    for running in (job, rulesctl.resume_job("long", trust=repo.trust, store=store)):
        assert (allows(running, 500), allows(running, 501)) == (True, False)


def test_renewal_sees_a_later_release_in_a_bucket(s3, team):
    team.dest, bucket = s3.url, Bucket(s3.url, 30)
    team.release(1)
    first = bucket.read("channels/stable.json", 10_000)
    team.run("renew")
    older, newer = sorted(bucket.names("releases/stable"))
    assert bucket.names("releases/stable", after=older) == [newer]
    bucket.write("channels/stable.json", first)
    team.new_machine()
    assert "put an old one back" in team.run("renew", status=1).stderr
