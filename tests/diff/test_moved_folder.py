"""A change that moves the policies folder is compared with the folder that it was."""

import json
import shutil

import pytest

from tests.support import cli, cli_json, rule

LOOSENED = {"limit": ("modified", "loosens"), "other": ("removed", "loosens")}


def limit(value):
    return rule("limit", check={"field": "input.amount", "greaterThan": value})


def start(repo, folder="policies", *, key=False):
    repo.write(f"../{folder}/limit.yaml", limit(100))
    repo.write(f"../{folder}/more/other.yaml", rule("other", tools=["pay"]))
    if key:
        cli("keys", "generate", "--out", repo.key, "--policies", folder, status=0)
    return repo.commit("Start")


def move(repo, old, new):
    (repo.root / old).rename(repo.root / "moving")
    (repo.root / new).parent.mkdir(parents=True, exist_ok=True)
    (repo.root / "moving").rename(repo.root / new)


def loosen(repo, folder, name="limit.yaml"):
    (repo.root / folder / "limit.yaml").unlink()
    (repo.root / folder / "more/other.yaml").unlink()
    repo.write(f"../{folder}/{name}", limit(500))


def changes(folder, *commits, status=1):
    review = cli_json("diff", *commits, "--check", "--policies", folder, status=status)
    return {each["id"]: (each["change"], each["direction"]) for each in review["changes"]}


@pytest.mark.parametrize(
    ("old", "new", "name", "key"),
    [
        ("policies", "agent/policies", "limit.yaml", False),
        ("policies", "rules", "renamed.yaml", True),
        ("policies", "policies/inner", "limit.yaml", True),
        ("a/guards", "b/checks", "renamed.yaml", False),
    ],
)
def test_a_move_hides_no_loosening(repo, old, new, name, key):
    base = start(repo, old, key=key)
    move(repo, old, new)
    assert changes(new, base, status=0) == {}
    loosen(repo, new, name)
    assert changes(new, base) == LOOSENED
    assert changes(new, base, repo.commit()) == LOOSENED
    assert f"moved to {new}/ from {old}/" in cli("diff", base, "--policies", new).output


def test_a_part_of_the_folder_does_not_pass_for_all_of_it(repo):
    base = start(repo)
    move(repo, "policies/more", "rules")
    assert changes("rules", base) == {"limit": ("removed", "loosens")}


def test_a_copy_is_new_until_the_trust_file_names_it(repo):
    base = start(repo, key=True)
    shutil.copytree(repo.policies, repo.root / "rules")
    loosen(repo, "rules")
    assert changes("rules", base, status=0) == {"limit": ("added", "tightens")}
    repo.trust.write_text(json.dumps(json.loads(repo.trust.read_text()) | {"policies": "rules"}))
    assert changes("rules", base) == LOOSENED


def test_folders_that_move_together_are_told_apart_or_refused(repo):
    start(repo, "services/a/policies")
    base = start(repo, "services/b/policies")
    move(repo, "services", "apps")
    loosen(repo, "apps/a/policies")
    assert changes("apps/a/policies", base) == LOOSENED
    assert changes("apps/b/policies", base, status=0) == {}
    move(repo, "apps/a", "apps/c")
    assert "Move one folder" in cli("diff", base, "--policies", "apps/c/policies", status=1).stderr


def test_a_trust_file_that_moves_too_is_compared_with_its_old_self(repo, tmp_path):
    base = start(repo, key=True)
    move(repo, "policies", "agent/policies")
    move(repo, "trust.json", "agent/trust.json")
    assert changes("agent/policies", base, status=0) == {}
    cli("keys", "generate", "--out", tmp_path / "new.pem", "--policies", "agent/policies", status=0)
    assert changes("agent/policies", base) == {"trust": ("modified", "loosens")}


def test_a_move_under_another_trust_file_shows_its_keys(repo, tmp_path):
    (repo.root / "agent").mkdir()
    cli("keys", "generate", "--out", tmp_path / "other.pem", "--trust", "agent/trust.json", status=0)
    base = start(repo, key=True)
    move(repo, "policies", "agent/policies")
    assert changes("agent/policies", base) == {"trust": ("modified", "both")}


def test_revisions_and_releases_go_on_through_a_move_and_back(repo, tmp_path, monkeypatch):
    start(repo)
    repo.publish()
    move(repo, "policies", "agent/policies")
    move(repo, "trust.json", "agent/trust.json")
    loosen(repo, "agent/policies")
    monkeypatch.chdir("agent")
    monkeypatch.setenv("RULESCTL_HOME", str(tmp_path / "another-machine"))
    cli("keys", "generate", "--out", tmp_path / "next.pem", status=0)
    cli("keys", "remove", "repo", status=0)
    repo.commit("Move")
    assert "earlier trust file" in cli("publish", repo.dest, "--key", tmp_path / "next.pem", status=0).stderr
    monkeypatch.chdir(repo.root)
    move(repo, "agent/policies", "policies")
    repo.commit("Move back")
    assert "500" in cli("show", "limit@2", status=0).stdout
    assert "Move back" not in cli("log", status=0).stdout
