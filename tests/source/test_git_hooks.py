"""Commands give the same answers from a real git hook as from a shell."""

import shlex
import subprocess

import pytest

from tests.support import RULESCTL, cli, rule


@pytest.fixture
def tree(repo, tmp_path):
    """A linked worktree, on a branch of its own."""
    repo.write("limit.yaml", rule())
    repo.write(
        "access.yaml", {"kind": "Access", "members": [{"email": "a@corp.example", "roles": ["workspaceManager"]}]}
    )
    cli("codeowners", status=0)
    repo.publish()
    repo.git("worktree", "add", "-q", tmp_path / "tree")
    (tmp_path / "tree/README.md").write_text("Rules")
    repo.git("-C", tmp_path / "tree", "add", "-A")
    return tmp_path / "tree"


def commit(repo, tree, *commands, folder=".", options=()):
    hook = repo.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    lines = [shlex.join([*RULESCTL, *map(str, command)]) for command in commands]
    hook.write_text("\n".join(["#!/bin/sh -e", f"cd {folder}", *lines, ""]))
    hook.chmod(0o755)
    return subprocess.run(["git", *options, "commit", "-am", "Change"], cwd=tree, capture_output=True, text=True)


def test_a_new_key_does_not_pass_the_hook(repo, tree, tmp_path):
    cli("keys", "generate", "--out", tmp_path / "new.pem", "--policies", tree / "policies", status=0)
    done = commit(repo, tree, ["diff", "main", "--check"])
    assert done.returncode == 1
    assert "now trusts the key" in done.stderr


def test_every_command_that_runs_git_works_in_the_hook(repo, tree, tmp_path):
    done = commit(
        repo,
        tree,
        ["diff", "main", "--check"],
        ["show", "r@1"],
        ["codeowners", "--check"],
        ["publish", repo.dest, "--key", repo.key],
        ["renew", repo.dest, "--key", repo.key],
        ["keys", "generate", "--out", tmp_path / "new.pem"],
        ["init"],
        folder="policies",
        options=["--glob-pathspecs"],
    )
    assert done.returncode == 0, done.stderr
    assert "No rule or setting changed" in done.stderr
    assert (tree / ".github/workflows/rules-check.yml").exists()


def test_a_key_is_still_kept_out_of_the_worktree(repo, tree):
    assert "Git would track" in commit(repo, tree, ["keys", "generate", "--out", "policies/key.pem"]).stderr


def test_a_tree_with_no_git_folder_is_found_by_its_variables(repo, tmp_path, monkeypatch):
    repo.write("limit.yaml", rule())
    repo.commit()
    (repo.root / ".git").rename(tmp_path / "elsewhere.git")
    monkeypatch.setenv("GIT_DIR", "../elsewhere.git")
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    repo.write("limit.yaml", rule(status="inactive"))
    assert "loosens: r in policies/limit.yaml" in cli("diff", "main", "--check", status=1).stdout
