"""A channel whose commit was squashed, rebased or given up can move on, and still can't be wound back."""

import pytest

from tests.support import cli


def squash(repo):
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--squash", "feature")
    repo.commit("The feature")
    repo.git("branch", "-qD", "feature")


@pytest.fixture
def clone(team, tmp_path, monkeypatch):
    """Goes on in a fresh clone of main, on a machine that remembers nothing."""

    def make(*options, name="fresh"):
        team.repo.git(
            "clone", "-q", "--single-branch", "-b", "main", *options, team.repo.root.as_uri(), tmp_path / name
        )
        monkeypatch.chdir(tmp_path / name)
        team.new_machine()

    return make


@pytest.mark.parametrize("fresh", [False, True])
def test_a_squashed_branch_does_not_hold_the_channel(team, repo, clone, fresh):
    team.release(1)
    repo.git("switch", "-qc", "feature")
    second = team.release(2, "--channel", "staging")
    team.release(3, "--channel", "staging")
    squash(repo)
    if fresh:
        clone("--depth", 1, name="shallow")
        assert "--unshallow" in team.run("promote", "staging", "stable", "--force", status=2).stderr
        clone()
    team.run("renew", "--channel", "staging")
    team.run("promote", "staging", "stable", *(["--force"] if fresh else []))
    assert team.limit() == 3
    team.run("rollback", "--channel", "staging", "--to", second)
    assert "give --force" in team.run("publish", "--channel", "staging", status=1).stderr
    assert "leaves the channel" in team.run("publish", "--channel", "staging", "--force").stderr
    assert team.limit(channel="staging") == 3
    team.run("publish", "--channel", "staging")
    team.run("promote", "staging", "stable", "--force")
    assert team.predicate().commit == repo.git("rev-parse", "main")


def test_a_branch_that_was_amended_or_given_up(team, repo):
    team.change(1)
    repo.git("switch", "-qc", "feature")
    team.release(2)
    repo.git("commit", "-q", "--amend", "-m", "Reworded")
    team.run("publish", status=1)
    team.run("publish", "--force")
    repo.git("switch", "-q", "main")
    assert "rollback" in team.run("publish", "--force", status=1).stderr
    repo.git("branch", "-qD", "feature")
    team.run("publish", "--force")
    assert team.limit() == 1


@pytest.mark.parametrize("was_released", [False, True])
def test_force_does_not_let_a_stale_clone_wind_the_channel_back(team, clone, monkeypatch, tmp_path, was_released):
    with monkeypatch.context() as patch:
        if not was_released:
            patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        team.release(1) if was_released else team.change(1)
    clone()
    monkeypatch.chdir(team.repo.root)
    team.release(2)
    monkeypatch.chdir(tmp_path / "fresh")
    assert "rollback" in team.run("publish", "--force", status=1).stderr
    assert team.limit() == 2


def test_signers_can_move_on_from_a_squashed_branch_but_only_to_the_latest_rules(team, repo):
    team.add_keys("b", threshold=2)
    team.change(1)
    repo.git("switch", "-qc", "feature")
    second = team.release(2, by="ab")
    team.release(3, by="ab")
    squash(repo)
    for command in (["renew"], ["rollback", "--to", second]):
        team.run(*command)
        assert "has held it before" in team.run("sign", by="b").stdout
    assert team.limit() == 2
    team.run("publish", "--force")
    team.change(4)
    assert "not this branch's latest" in team.run("sign", "--force", by="b", status=1).stderr
    team.run("publish", "--force")
    assert "give --force" in team.run("sign", by="b", status=1).stderr
    team.run("sign", "--force", by="b")
    assert team.limit() == 4


def test_a_squashed_branch_whose_key_is_gone_too(team, repo):
    team.change(1)
    repo.git("switch", "-qc", "feature")
    team.release(2)
    squash(repo)
    team.add_keys("bc", threshold=2)
    cli("keys", "remove", "a", status=0)
    team.change(3)
    team.run("publish", "--force", by="b")
    assert "any may be looser" in team.run("sign", "--force", by="c").stderr
    assert team.limit() == 3


def test_a_rollback_to_a_squashed_commit_gives_no_role_back(team, repo):
    members = [{"email": f"{name}@corp.example", "roles": ["workspaceManager"]} for name in ("platform", "former")]
    repo.write("access.yaml", {"kind": "Access", "members": members})
    team.change(1)
    repo.git("switch", "-qc", "feature")
    digest = team.release(2)
    squash(repo)
    repo.write("access.yaml", {"kind": "Access", "members": members[:1]})
    repo.commit()
    assert "HEAD has taken away" in team.run("rollback", "--to", digest, status=1).stderr
