"""The rules repository and the channels of 0.1.0."""

import json
import subprocess

import rulesctl
from rulesctl.bundle.contents import encode_bundle
from rulesctl.release.building import rebuild
from rulesctl.source.repository import Repository
from tests.support import cli, cli_json
from tests.upgrade.site import FIXTURE, differences


def test_revisions_keep_their_numbers_and_notes(old_repo):
    for name, logged in json.loads((FIXTURE / "revisions.json").read_text()).items():
        assert differences(logged, cli_json("log", name)) == []


def test_each_channel_loads_and_its_commit_builds_the_same_bytes(old_repo):
    for channel, limit in (("stable", 100), ("staging", 150)):
        bundle = rulesctl.load(old_repo.dest, trust=old_repo.trust, channel=channel)
        shown = cli_json("verify", old_repo.dest, "--trust", old_repo.trust, "--channel", channel)
        built = rebuild(Repository(old_repo.root / "policies"), shown["commit"], bundle.digest)
        assert built.data == bundle.data == encode_bundle(bundle.rulebook)
        fired = [bundle.evaluate("refund", {"amount": limit + more}, mission="shop").fired for more in (0, 1)]
        assert ["large" in each for each in fired] == [False, True]
        assert bundle.evaluate("staff", {}, [{"salary": 1}], mission="shop").output == [{}]


def test_the_channels_go_on_under_a_new_key(old_repo):
    """The old key is gone, so a rollback has to rebuild its target."""
    signed = ("--key", "../new.pem")
    before = rulesctl.load(old_repo.dest, trust=old_repo.trust)
    [lost] = cli_json("keys", "list")["keys"]
    cli("keys", "generate", "--out", "../new.pem", status=0)
    cli("keys", "remove", lost["name"], status=0)
    subprocess.run(["git", "commit", "-qam", "Replace the key"], check=True)
    assert cli_json("publish", old_repo.dest, *signed, "--channel", "staging")["expires"] is None
    cli("promote", old_repo.dest, "staging", "stable", *signed, status=0)
    numbers = {
        name: each.number for name, each in rulesctl.load(old_repo.dest, trust="trust.json").rulebook.revisions.items()
    }
    assert numbers == {name: each.number for name, each in before.rulebook.revisions.items()} | {"large": 3}
    cli("rollback", old_repo.dest, "--to", before.digest, *signed, status=0)
    assert rulesctl.load(old_repo.dest, trust="trust.json").data == before.data
