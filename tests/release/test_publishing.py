import json
import pickle
import shutil
import time

import pytest
import yaml

from rulesctl.bundle.contents import decode_bundle, encode_bundle
from rulesctl.lint import read_clean
from tests.release.support import limit_rule
from tests.support import ROOT, cli, cli_json, rule

DAY = 86_400


def test_publish_then_verify(team, repo):
    before = int(time.time())
    digest = team.release(7)
    facts = cli_json("verify", team.dest, "--trust", repo.trust, "--digest", digest)
    assert (facts["digest"], facts["commit"], facts["rules"]) == (digest, repo.git("rev-parse", "HEAD"), 1)
    assert before <= facts["sequence"] <= time.time()
    assert facts["signers"][0]["name"] == "a"
    assert team.load().rulebook.revisions["limit"].note == "Set the limit to 7"
    cli("verify", team.dest, "--trust", repo.trust, "--digest", "0" * 64, status=1)
    cli("verify", team.dest, "--trust", repo.trust, "--channel", "canary", status=2)


def test_two_clones_build_the_same_bytes(team, repo, tmp_path, monkeypatch):
    team.change(1)
    repo.write("missions/café/é.yaml", rule("big", name="Größe", check={"field": "input.n", "greaterThan": 2**70}))
    digest = team.release(2)
    repo.git("clone", "-q", "-c", "core.autocrlf=true", "-c", "i18n.logOutputEncoding=latin1", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    cli("publish", tmp_path / "other", "--key", team.key("a"), status=0)
    data = (tmp_path / f"other/bundles/{digest}.json").read_bytes()
    assert data == team.load().data
    assert data == json.dumps(json.loads(data), sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def test_reformatting_or_moving_changes_no_digest(team, repo):
    digest = team.release(1)
    (repo.policies / "limit.yaml").unlink()
    repo.write("money/cap.yml", "# Why.\r\n" + yaml.safe_dump(limit_rule(1) | {"status": "active"}))
    assert repo.commit("Tidy") != team.predicate().commit
    team.run("publish")
    assert team.load().digest == digest


def test_a_bundle_holds_exactly_the_rules_and_has_one_spelling():
    rulebook = read_clean(ROOT / "policies").rulebook
    data = encode_bundle(rulebook)
    assert decode_bundle(data).contents() == rulebook.contents()
    assert encode_bundle(pickle.loads(pickle.dumps(rulebook))) == data  # equal values, but other objects


def test_what_is_uncommitted_unsound_or_failing_is_not_published(team, repo):
    team.change(1)
    repo.write("new.yaml", rule("new") | {"severity": "grave"})
    assert "uncommitted changes, such as new.yaml" in team.run("publish", status=2).stderr
    repo.commit()
    assert "grave" in team.run("publish", status=1).stderr
    case = {"name": "five is fine", "tool": "pay", "input": {"amount": 5}, "expect": {"outcome": "continue"}}
    repo.write("new.yaml", {"kind": "Test", "cases": [case]})
    repo.commit()
    assert "five is fine" in team.run("publish", status=1).stderr
    assert not team.dest.exists()


def test_a_shallow_clone_is_refused(team, repo, tmp_path, monkeypatch):
    team.change(1)
    team.change(2)
    repo.git("clone", "-q", "--depth", 1, repo.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "git fetch --unshallow" in team.run("publish", status=2).stderr


def test_a_commit_must_descend_from_the_channels(team, repo):
    first = team.change(1)
    team.release(2)
    repo.git("switch", "-qc", "side", first)
    team.change(3)
    assert "does not descend" in team.run("publish", "--force", status=1).stderr
    assert team.limit() == 2


def test_a_key_that_is_not_trusted_publishes_nothing(team, tmp_path):
    team.change(1)
    cli("keys", "generate", "--out", team.key("z"), "--trust", tmp_path / "other.json", status=0)
    assert "not in the trust file" in team.run("publish", by="z", status=1).stderr
    assert not team.dest.exists()


def test_publishing_again_renews_and_a_channel_keeps_its_lifetime(team, repo, monkeypatch):
    digest, start = team.release(1, "--expires", "30d"), time.time()
    monkeypatch.setattr(time, "time", lambda: start + 31 * DAY)
    assert "expired" in cli("verify", team.dest, "--trust", repo.trust, status=1).stderr
    team.run("publish")
    assert (team.load().digest, team.predicate().expires) == (digest, int(start) + 61 * DAY)
    team.run("publish", "--expires", "never")
    assert team.predicate().expires is None
    assert "such as 30d" in team.run("publish", "--expires", "30", status=2).stderr


def test_the_sequence_rises_whatever_the_clock_does(team, repo, monkeypatch):
    team.change(1)
    found = []
    for now in (5_000_000_000, 5_000_000_000, 1_000):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        team.new_machine()
        team.run("publish")
        found.append(team.predicate().sequence - 5_000_000_000)
    assert found == [0, 1, 2]
    repo.trust.write_text(json.dumps(json.loads(repo.trust.read_text()) | {"minSequence": {"stable": 2**53}}))
    team.run("publish")
    assert team.predicate().sequence == 2**53
    assert "new workspace id" in team.run("publish", status=1).stderr


def test_promotion_moves_a_bundle_forward_only(team):
    team.release(1, "--channel", "staging", "--expires", "2d")
    team.change(2)
    team.run("promote", "staging", "stable")
    assert team.limit() == 1
    assert team.predicate().expires - team.predicate().issued == 90 * DAY
    team.run("publish")
    assert "does not descend" in team.run("promote", "staging", "stable", status=1).stderr
    assert "no release" in team.run("promote", "canary", "stable", status=1).stderr
    team.run("promote", "stable", "stable", status=2)
    assert team.limit() == 2


def test_an_expired_release_is_not_promoted(team):
    team.release(1, "--channel", "staging")
    team.rewrite(team.dest / "channels/staging.json", "a", expires=1)
    team.new_machine()
    assert "expired" in team.run("promote", "staging", "stable", status=1).stderr


def test_a_rolled_back_bundle_needs_force(team, repo):
    first, second, third = team.release(1), team.release(2), team.release(3)
    team.run("rollback", "--to", first[:12])
    assert team.limit() == 1
    rows = cli_json("rollback", team.dest, "--list")["releases"]
    assert [(row["digest"], row["withdrawn"]) for row in rows] == [
        (first, False),
        (third, True),
        (second, True),
        (first, False),
    ]
    team.run("rollback", "--to", first, "--expires", "1d")  # how a rollback is renewed
    shutil.rmtree(team.dest / "releases")  # the record is in the signed release, and goes with nothing else
    team.new_machine()
    repo.commit("Touch no rule")
    assert "was rolled back" in team.run("publish", status=1).stderr
    team.run("publish", "--channel", "staging")
    assert "was rolled back" in team.run("promote", "staging", "stable", status=1).stderr
    team.run("publish", "--force")
    assert (team.limit(), team.predicate().withdrawn) == (3, (second,))


def member(*roles, **others):
    return {"email": "lead@corp.example", "roles": list(roles)} | others


@pytest.mark.parametrize(
    ("then", "now", "complaint"),
    [
        ([member("policyMaker")], [], "`policyMaker` to lead@corp.example"),
        ([member("policyMaker", "auditor")], [member("auditor")], "`policyMaker`"),
        ([member("auditor")], [member("auditor", missions=["a"])], "`auditor`"),
        ([member("auditor", missions=["a", "b"])], [member("auditor", missions=["a"])], "in b"),
        (None, [], "whoever can write the store"),
        ([member("auditor", missions=["a"])], [member("auditor")], None),
        ([], [member("policyMaker")], None),
    ],
)
def test_a_rollback_gives_nobody_a_role_back(team, repo, then, now, complaint):
    for mission in "ab":
        repo.write(f"missions/{mission}/scope.yaml", {"kind": "Scope"})
    manager, digests = {"email": "platform@corp.example", "roles": ["workspaceManager"]}, []
    for limit, members in ((1, then), (2, now)):
        if members is not None:
            repo.write("access.yaml", {"kind": "Access", "members": [manager, *members]})
        digests.append(team.release(limit))
    result = team.run("rollback", "--to", digests[0], status=1 if complaint else 0)
    assert (complaint or "") in result.stderr
    assert team.limit() == (2 if complaint else 1)


def test_a_web_address_or_an_unknown_scheme_is_no_destination(team):
    team.change(1)
    for team.dest, complaint in (("http://127.0.0.1/rules", "only be read"), ("nfs://rules", "does not know nfs://")):
        assert complaint in team.run("publish", status=2).stderr
