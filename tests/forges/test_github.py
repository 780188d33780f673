import json
import os
import re
import shlex
import subprocess

import pytest
import yaml

import rulesctl
from rulesctl.starter.templates import render
from tests.forges.fake_forge import TOKEN
from tests.forges.fake_github import FakeGitHub
from tests.support import ROOT, RULESCTL, cli, doc_blocks, program, rule

MARKER = "<!-- rulesctl-review -->"


def limit(value, **keys):
    return rule("limit", "approvalRequired", {"field": "input.amount", "greaterThan": value}, tools=["pay"], **keys)


class Runner:
    """Sets a repository and the variables up as GitHub Actions would."""

    def __init__(self, repo, temp, monkeypatch, api):
        self.repo, self.temp, self.set, self.api = repo, temp, monkeypatch.setenv, api
        self.summary = temp / "summary.md"
        given = {"API_URL": api.url, "REPOSITORY": "corp/rules", "TOKEN": TOKEN, "STEP_SUMMARY": self.summary}
        for name, value in (given | {"EVENT_PATH": temp / "event.json"}).items():
            self.set(f"GITHUB_{name}", str(value))
        self.set("no_proxy", "127.0.0.1")
        repo.write("limit.yaml", limit(100))
        self.base = repo.commit()

    def event(self, name, ref="refs/heads/main", **payload):
        payload["repository"] = {"full_name": "corp/rules", "default_branch": "main"}
        (self.temp / "event.json").write_text(json.dumps(payload))
        self.summary.write_text("")
        for key, value in {"EVENT_NAME": name, "REF": ref, "SHA": self.repo.git("rev-parse", "HEAD")}.items():
            self.set(f"GITHUB_{key}", value)

    def propose(self, origin="corp/rules", head=None):
        sides = {
            "base": {"sha": self.base, "repo": {"full_name": "corp/rules"}},
            "head": {"sha": head or self.repo.commit(), "repo": origin and {"full_name": origin}},
        }
        self.event("pull_request", "refs/pull/7/merge", pull_request={"number": 7, **sides})

    def check(self, status, *flags, **proposal):
        self.propose(**proposal)
        return cli("github", "check", *flags, status=status).stdout

    def action(self, name, **inputs):
        """Runs an action's own shell steps, with this checkout in place of the copy that it would install."""
        shim = self.temp / "rulesctl/bin/rulesctl"
        shim.parent.mkdir(parents=True, exist_ok=True)
        shim.write_text(f'#!/bin/sh\nexec {shlex.join(RULESCTL)} "$@"\n')
        shim.chmod(0o755)
        action = yaml.safe_load((ROOT / f".github/actions/{name}/action.yml").read_text())
        assert inputs.keys() <= action["inputs"].keys()
        values = {key: each.get("default") for key, each in action["inputs"].items()} | {"token": TOKEN} | inputs
        for step in action["runs"]["steps"][2:]:
            env = {
                key: values[re.fullmatch(r"\${{ inputs\.(.*) }}", text)[1]] for key, text in step.get("env", {}).items()
            }
            env = os.environ | env | {"RUNNER_TEMP": str(self.temp)}
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]], env=env, capture_output=True, text=True
            )
            if done.returncode:
                break
        return done


@pytest.fixture
def runner(repo, tmp_path, monkeypatch):
    with FakeGitHub() as api:
        yield Runner(repo, tmp_path, monkeypatch, api)


def test_moving_the_folder_does_not_pass_the_gate(repo, runner):
    repo.write("limit.yaml", limit(500))
    repo.policies.rename(repo.root / "rules")
    assert "::error file=rules/limit.yaml,title=limit::Rule limit may loosen" in runner.check(1, "--policies", "rules")


def test_one_comment_follows_the_pull_request(repo, runner):
    runner.check(0)
    assert runner.api.comments == []
    repo.write("limit.yaml", limit(500))
    assert "::error file=policies/limit.yaml,title=limit::Rule limit may loosen" in runner.check(1)
    [comment] = runner.api.comments
    assert comment["body"].startswith(MARKER)
    assert all("Loosens" in text for text in (comment["body"], runner.summary.read_text()))
    repo.write("limit.yaml", limit(500, changeNote="Agreed with finance"))
    runner.check(0)
    assert "Agreed with finance" in comment["body"]
    runner.check(0)
    repo.write("limit.yaml", "kind: [")
    assert "::error file=policies/limit.yaml,line=" in runner.check(1)
    assert "could not be reviewed" in comment["body"]
    repo.write("limit.yaml", limit(100))
    runner.check(0)
    assert "No rule or setting changed" in comment["body"]
    assert [method for method, _ in runner.api.requests if method != "GET"] == ["POST", "PATCH", "PATCH", "PATCH"]


@pytest.mark.parametrize("user", [None, {"login": "release-account", "type": "User"}])
def test_a_copy_by_someone_else_is_left_alone_on_any_page(repo, runner, user):
    api = runner.api
    api.user = user or api.user
    repo.write("limit.yaml", limit(50))
    runner.check(0)
    body = api.comments.pop()["body"]
    for _ in range(150):
        api.add(body, {"login": "someone", "type": "User"})
    api.add("From a deleted account", None)
    for value in (40, 30):
        repo.write("limit.yaml", limit(value))
        runner.check(0)
    assert [each["body"] for each in api.comments[:150]] == [body] * 150
    assert len(api.comments) == 152
    assert "above 30" in api.comments[-1]["body"]


def test_each_folder_has_its_comment(repo, runner):
    repo.write("limit.yaml", limit(50))
    repo.write("../bot/policies/limit.yaml", limit(9))
    for flags in [(), ("--policies", "bot/policies")] * 2:
        runner.check(0, *flags)
    assert len(runner.api.comments) == 2


@pytest.mark.parametrize("origin", ["someone/rules", None])
def test_a_fork_gets_the_summary_and_the_gate(repo, runner, origin):
    repo.write("limit.yaml", limit(500))
    runner.check(1, origin=origin)
    assert runner.api.requests == []
    assert "Loosens" in runner.summary.read_text()


@pytest.mark.parametrize(
    ("answer", "status", "said"), [(403, 0, "::warning"), (500, 1, "HTTP 500"), (307, 1, "HTTP 307")]
)
def test_a_refused_comment_is_reported(repo, runner, answer, status, said):
    runner.api.write_status = answer
    repo.write("limit.yaml", limit(50))
    printed = runner.check(status)
    assert said in printed
    assert "Tightens" in runner.summary.read_text()
    assert TOKEN not in printed + runner.summary.read_text()
    assert all(path != "/moved" for _, path in runner.api.requests)


def test_what_reached_the_base_since_is_not_the_pull_requests(repo, runner):
    repo.write("limit.yaml", limit(500))
    newer = repo.commit()
    repo.git("checkout", "-q", runner.base)
    repo.write("other.yaml", rule("other"))
    head = repo.commit()
    repo.git("checkout", "-q", newer)
    assert "does not hold the pull request's last commit" in runner.check(1, head=head)
    repo.git("merge", "-q", "--no-ff", "--no-edit", head)
    runner.check(0, head=head)
    assert "1 change" in runner.api.comments[0]["body"]


def test_a_broken_base_does_not_block_its_repair(repo, runner):
    repo.write("limit.yaml", "kind: [")
    runner.base = repo.commit()
    repo.write("limit.yaml", limit(100))
    assert "Review: passed" in runner.check(0)


def test_a_merge_queue_is_gated_and_a_push_is_not(repo, runner):
    repo.write("limit.yaml", limit(500))
    repo.commit()
    runner.event("merge_group", merge_group={"base_sha": runner.base})
    cli("github", "check", status=1)
    runner.event("push")
    cli("github", "check", status=0)
    assert runner.api.requests == []


def test_tests_coverage_and_owners_each_fail_the_check(repo, runner):
    assert "Tests: failed" in runner.check(1, "--min-coverage", 100)
    repo.write(
        "access.yaml", {"kind": "Access", "members": [{"email": "a@corp.example", "roles": ["workspaceManager"]}]}
    )
    runner.base = repo.commit()
    assert "CODEOWNERS: failed" in runner.check(1)
    runner.check(0, "--codeowners", "false")
    cli("codeowners", status=0)
    runner.check(0)
    name = "```\n::add-mask::x <img>"
    repo.write("test.yaml", {"kind": "Test", "cases": [{"name": name, "tool": "pay", "expect": {"outcome": "stop"}}]})
    printed = runner.check(1)
    assert "Tests: failed" in printed
    assert "\n::add-mask" not in printed
    assert "## Tests\n\n````\npolicies/test.yaml:4: failed: ``` ::add-mask" in runner.summary.read_text()


def test_outside_actions_the_error_says_so(repo):
    assert "this is not GitHub Actions" in cli("github", "check", status=2).stderr


def test_the_check_action_as_the_page_gives_it(repo, runner):
    cases = [
        {"name": outcome, "tool": "pay", "input": {"amount": amount}, "expect": {"outcome": outcome}}
        for amount, outcome in ((1, "continue"), (900, "pause"))
    ]
    repo.write("test.yaml", {"kind": "Test", "cases": cases})
    repo.write("limit.yaml", limit(500, changeNote="Agreed"))
    repo.write("../calls.jsonl", '{"tool": "pay", "input": {"amount": 200}}\n{"tool": "pay", "input": {}}\n')
    runner.propose()
    [step] = yaml.safe_load(doc_blocks("docs/github.md", "yaml")[0])
    done = runner.action("check", **step["with"])
    assert done.returncode == 0, done
    assert "1 of 2 recorded calls" in runner.api.comments[0]["body"]


def test_the_publish_action_releases_a_merge(repo, runner):
    cli("keys", "generate", "--out", repo.key, status=0)
    inputs = {"destination": str(repo.dest), "signing-key": repo.key.read_text()}
    runner.propose()
    assert "nobody has merged" in runner.action("publish", **inputs).stderr
    assert not repo.dest.exists()
    runner.event("push")
    assert runner.action("publish", **inputs).returncode == 0
    assert rulesctl.load(repo.dest, trust=repo.trust).evaluate("pay", {"amount": 101}).outcome == "pause"


def test_the_publish_action_only_renews_on_a_schedule(repo, runner):
    cli("keys", "generate", "--out", repo.key, status=0)
    inputs = {"destination": str(repo.dest), "signing-key": repo.key.read_text()}
    runner.event("push")
    assert runner.action("publish", **inputs, expires="never").returncode == 0
    good = rulesctl.load(repo.dest, trust=repo.trust).digest
    repo.write("limit.yaml", limit(500))
    repo.publish()
    cli("rollback", repo.dest, "--to", good, "--key", repo.key, status=0)
    runner.event("schedule")
    assert "Renewed" in runner.action("publish", **inputs, expires="30d").stdout
    assert "No renewal is due" in runner.action("publish", **inputs).stdout
    bundle = rulesctl.load(repo.dest, trust=repo.trust)
    predicate = bundle.release.statement.predicate
    assert (bundle.digest, predicate.expires - predicate.issued) == (good, 30 * 86_400)


def test_only_the_default_branchs_own_commit_counts_as_merged(repo, runner):
    runner.event("pull_request_target")
    cli("github", "merged", status=1)
    runner.event("workflow_dispatch", "refs/heads/topic")
    assert "not the default branch" in cli("github", "merged", status=1).stderr
    runner.event("schedule")
    cli("github", "merged", status=0)
    repo.commit()
    assert "not the commit that started" in cli("github", "merged", status=1).stderr


def test_actionlint_passes_this_projects_workflows():
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    done = subprocess.run([program("actionlint"), *workflows], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_publish_workflow_is_the_starters():
    values = {
        "actions": "./.github/actions",
        "version": "",
        "policies": "policies",
        "suffix": "",
        "variable": "RULESCTL_DEST",
    }
    rendered = render("repo/.github/workflows/rules-publish.yml.j2", **values)
    assert (ROOT / ".github/workflows/rules-publish.yml").read_text() == rendered


def test_every_action_is_pinned_and_only_publishing_may_sign_in():
    files = [*ROOT.glob(".github/**/*.yml"), *ROOT.glob("rulesctl/starter/repo/.github/**/*.j2")]
    used = {each for path in files for each in re.findall(r"uses: (\w.*)", path.read_text())}
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40} # v[\d.]+", each) for each in used)
    assert len(used) == len({each.partition("@")[0] for each in used})
    assert {path.name.partition(".")[0] for path in files if "id-token: write" in path.read_text()} == {"rules-publish"}


def test_no_script_has_an_expression_pasted_into_it():
    for path in (ROOT / ".github/actions").glob("*/action.yml"):
        assert all("${{" not in step.get("run", "") for step in yaml.safe_load(path.read_text())["runs"]["steps"])


def test_the_pre_commit_hooks_run(repo):
    repo.copy_example()
    cli("codeowners", status=0)
    hooks = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    [used] = yaml.safe_load(doc_blocks("docs/github.md", "yaml")[-1])["repos"]
    assert [hook["id"] for hook in used["hooks"]] == list(hooks)
    for hook in hooks.values():
        cli(*shlex.split(hook["entry"])[1:], "--policies", "policies", status=0)
