"""Lifetimes, the warning before an expiry, and renewal."""

import json
import shutil
import time

import pytest

import rulesctl
from rulesctl.bundle.envelope import DAY, show_time
from rulesctl.source import settings
from tests.release.support import put
from tests.support import cli


@pytest.fixture
def wait(team, monkeypatch):
    """Stops the clock, and gives a function that moves it on by so many days."""
    clock = [int(time.time())]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    return lambda days: clock.append(clock.pop() + int(days * DAY))


def days_left(team, **options):
    return (team.predicate(**options).expires - time.time()) / DAY


def test_a_new_channel_gets_90_days_and_says_so(team, wait):
    team.change(1)
    assert f"It expires at {show_time(time.time() + 90 * DAY)}." in team.run("publish").stdout
    wait(89)
    team.run("publish")
    assert days_left(team) == 90
    team.run("publish", "--channel", "staging", "--expires", "never")
    team.run("promote", "staging", "canary")
    assert days_left(team, channel="canary") == 90


def test_a_channel_without_expiry_gets_none_unasked(team, wait):
    team.change(1)
    first = team.run("publish", "--expires", "never")
    assert "It never expires." in first.stdout and not first.stderr
    assert "--expires 90d" in team.run("publish").stderr
    assert "No renewal is due" in team.run("renew", "--if-due").stdout
    assert team.predicate().expires is None
    team.run("renew", "--if-due", "--expires", "30d")
    assert days_left(team) == 30


def test_load_and_verify_warn_in_the_last_two_weeks(team, wait, caplog):
    team.release(1)

    def warned():
        caplog.clear()
        said = cli("verify", team.dest, "--trust", team.repo.trust, "--format", "json", status=0)
        assert json.loads(said.stdout) and team.load() and team.load()
        return said.stderr.count("rulesctl renew"), [each.name for each in caplog.records if "expires" in each.message]

    wait(75.9)
    assert warned() == (0, [])
    wait(0.2)
    assert warned() == (1, ["rulesctl"])
    wait(1)
    assert warned() == (1, ["rulesctl"])
    team.run("renew")
    assert warned() == (0, [])


def test_a_daily_schedule_keeps_a_rollback_alive(team, wait):
    good, bad = team.release(1, "--expires", "6d"), team.release(2)
    team.run("rollback", "--to", good)
    actions = []
    for _ in range(7):
        wait(1)
        team.new_machine()
        actions.append(json.loads(team.run("renew", "--if-due", "--format", "json").stdout)["action"])
    assert actions == ["kept", "kept", "renewed"] * 2 + ["kept"]
    assert (team.limit(), team.predicate().rollback, team.predicate().withdrawn) == (1, True, (bad,))
    assert "was rolled back" in team.run("publish", status=1).stderr


def test_renewal_never_releases_head(team, wait):
    assert "no release" in team.run("renew", status=1).stderr
    team.release(1)
    commit = team.predicate().commit
    team.change(2)
    wait(50)
    assert "HEAD has other rules" in team.run("renew", status=1).stderr
    team.run("renew", "--allow-behind")
    assert (team.limit(), team.predicate().commit, days_left(team)) == (1, commit, 90)
    wait(90)
    assert "expired" in team.run("renew", "--allow-behind", status=1).stderr


def test_a_release_that_was_put_back_gains_nothing_on_its_successor(team, wait, tmp_path, monkeypatch):
    good = team.release(1)
    team.release(2)
    bad = team.channel.read_bytes()
    wait(1)
    team.run("rollback", "--to", good)
    assert team.limit() == 1
    wait(50)
    team.channel.write_bytes(bad)
    team.new_machine()
    assert "put an old one back" in team.run("renew", status=1).stderr
    shutil.rmtree(team.dest / "releases")
    put(team.dest / f"releases/stable/{2**52}-{'0' * 64}.json", b"junk")
    team.run("renew")  # nothing is left to tell this machine of the rollback
    monkeypatch.setenv("RULESCTL_HOME", str(tmp_path / "state"))
    with pytest.raises(rulesctl.UntrustedBundle, match="older"):
        team.load()


@pytest.mark.parametrize("rolled_back", [False, True])
def test_a_renewal_waits_for_the_threshold(team, wait, rolled_back):
    team.add_keys("b", threshold=2)
    digest = team.release(1, by="ab")
    if rolled_back:
        team.release(2, by="ab")
        team.run("rollback", "--to", digest, by="ab")
    wait(50)
    assert "waits" in team.run("renew", "--if-due").stdout
    wait(1)
    assert "rulesctl sign" in team.run("renew", "--if-due", status=1).stderr
    assert days_left(team) == 39
    team.new_machine()
    assert "No rule or setting changed" in team.run("sign", by="b").stdout
    assert (team.limit(), days_left(team)) == (1, 89)


def test_a_renewal_pushes_aside_no_release_that_waits(team, wait):
    team.add_keys("b", threshold=2)
    good = team.release(1, by="ab")
    team.release(2, by="ab")
    team.run("rollback", "--to", good, "--expires", "1d")
    proposed = team.waiting.read_bytes()
    for keys in ("a", "ab"):
        assert "would replace it" in team.run("renew", by=keys, status=1).stderr
    assert team.waiting.read_bytes() == proposed
    wait(2)
    team.run("renew", by="ab")
    assert (team.limit(), days_left(team)) == (2, 90)


def test_a_signer_is_told_of_a_release_that_never_expires(team):
    team.add_keys("b", threshold=2)
    team.release(1, "--expires", "never")
    assert "never expires" in team.run("sign", by="b").stderr


def test_a_bundle_that_left_out_require_mission_false_can_still_be_renewed(team, monkeypatch):
    team.add_keys("b", threshold=2)
    team.repo.write("policy.yaml", {"kind": "Policy", "requireMission": False})
    with monkeypatch.context() as patch:
        policy = settings.Policy
        patch.setattr(settings, "Policy", lambda *fields: policy(*fields[:2]))
        digest = team.release(1, by="ab")
    team.run("renew")
    team.run("sign", by="b")
    assert team.load().digest == digest
    team.run("publish", by="ab")
    assert team.load().digest != digest and team.load().rulebook.policy.require_mission is False
