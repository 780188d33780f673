import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

import rulesctl
from tests.forges.fake_forge import TOKEN
from tests.forges.fake_gitlab import BOT, FakeGitLab
from tests.forges.test_github import MARKER, limit
from tests.support import ROOT, RULESCTL, cli, cli_json, doc_blocks, rule

MANAGER = {"email": "platform@corp.example", "github": "@stranger", "roles": ["workspaceManager"]}


class Runner:
    """Sets a repository and the variables up as GitLab CI/CD would."""

    def __init__(self, repo, temp, monkeypatch, api):
        self.repo, self.temp, self.patch, self.api = repo, temp, monkeypatch, api
        self.report = temp / "quality.json"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RULESCTL_GITLAB_TOKEN", TOKEN)
        repo.write("limit.yaml", limit(100))
        self.base = repo.commit()

    def pipeline(self, source, **given):
        for name in [name for name in os.environ if name.startswith("CI_")]:
            self.patch.delenv(name)
        always = {"PIPELINE_SOURCE": source, "DEFAULT_BRANCH": "main", "API_V4_URL": f"{self.api.url}/api/v4"}
        for name, value in (always | {"COMMIT_SHA": self.repo.git("rev-parse", "HEAD")} | given).items():
            self.patch.setenv(f"CI_{name}", value)

    def on_main(self, source="push", **given):
        self.pipeline(source, **{"COMMIT_BRANCH": "main", "COMMIT_REF_PROTECTED": "true"} | given)

    def propose(self, **given):
        self.repo.commit()
        about = {"IID": "7", "PROJECT_ID": "42", "SOURCE_PROJECT_ID": "42", "DIFF_BASE_SHA": self.base}
        about |= {"TARGET_BRANCH_SHA": ""} | given
        self.pipeline("merge_request_event", **{f"MERGE_REQUEST_{name}": value for name, value in about.items()})

    def check(self, status, *flags, **given):
        self.propose(**given)
        return cli("gitlab", "check", "--code-quality", self.report, *flags, status=status).stdout

    def run(self):
        """Runs the written jobs whose rules match, with this checkout in place of the copy that they install."""
        shim = self.temp / "venv/bin/rulesctl"
        shim.parent.mkdir(parents=True, exist_ok=True)
        shim.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(RULESCTL)} "$@"\n')
        shim.chmod(0o755)
        jobs = yaml.safe_load((self.repo.root / ".gitlab-ci.yml").read_text())
        env = os.environ | {"venv": str(self.temp / "venv")}
        return {
            name: subprocess.run(["bash", "-ec", "\n".join(job["script"])], env=env, capture_output=True, text=True)
            for name, job in jobs.items()
            if any(holds(each["if"]) for each in job.get("rules", ()))
        }


def holds(condition):
    """GitLab's expressions are, as far as the jobs use them, the shell's."""
    return subprocess.run(["bash", "-c", "[[ " + re.sub(r"\$\w+", r'"\g<0>"', condition) + " ]]"]).returncode == 0


@pytest.fixture
def runner(repo, tmp_path, monkeypatch):
    with FakeGitLab() as api:
        yield Runner(repo, tmp_path, monkeypatch, api)


def test_one_note_follows_the_merge_request(repo, runner):
    runner.check(0)
    assert (runner.api.comments, json.loads(runner.report.read_text())) == ([], [])
    repo.write("limit.yaml", limit(500))
    assert "Loosens" in runner.check(1)
    [finding], [note] = json.loads(runner.report.read_text()), runner.api.comments
    assert finding["location"] == {"path": "policies/limit.yaml", "lines": {"begin": 1}}
    assert note["body"].startswith(MARKER)
    repo.write("limit.yaml", limit(500, changeNote="Agreed with finance"))
    runner.check(0)
    runner.check(0)
    assert "Agreed with finance" in note["body"]
    repo.write("limit.yaml", "kind: [")
    runner.check(1)
    assert "could not be reviewed" in note["body"]
    assert [method for method, _ in runner.api.requests if method != "GET"] == ["POST", "PUT", "PUT"]


def test_only_our_note_is_edited_even_past_a_short_page(repo, runner):
    repo.write("limit.yaml", limit(50))
    runner.check(0)
    body = runner.api.comments.pop()["body"]
    runner.api.add(body, BOT, system=True)
    for number in range(220):
        runner.api.add(body, {"id": 1, "username": BOT["username"]}, internal=number % 2 == 0)
    for value in (40, 30):
        repo.write("limit.yaml", limit(value))
        runner.check(0)
    assert [each["body"] for each in runner.api.comments[:-1]] == [body] * 221
    assert "above 30" in runner.api.comments[-1]["body"]


def test_users_text_stays_text_in_a_note_of_any_size(repo, runner):
    text = "/merge\n/approve\r/close @all !12 &3 %v1 #4 {+a+} " + "é" * 900
    repo.write("many.yaml", *(rule(f"r{number}", name=text[:150], changeNote=text) for number in range(150)))
    runner.check(0)
    [note] = runner.api.comments
    assert "Not shown, for want of room" in note["body"]
    assert not re.search(r"@all|!12|&amp;3|%v1|#4|\{\+", note["body"])
    repo.write("a\n/merge\n.yaml", "kind: [")
    assert "Comment: passed" in runner.check(1)
    assert "could not be reviewed" in note["body"]


def test_a_fork_gets_the_log_and_the_gate(repo, runner):
    repo.write("limit.yaml", limit(500))
    assert "Loosens" in runner.check(1, SOURCE_PROJECT_ID="43")
    assert runner.api.requests == []


@pytest.mark.parametrize(
    ("token", "answer", "status", "said"),
    [("", None, 0, "protected"), (TOKEN, 403, 0, "`api` scope"), ("old", None, 1, "expired"), (TOKEN, 307, 1, "307")],
)
def test_a_note_that_can_not_be_written_is_reported(repo, runner, monkeypatch, token, answer, status, said):
    monkeypatch.setenv("RULESCTL_GITLAB_TOKEN", token)
    runner.api.write_status = answer
    repo.write("limit.yaml", limit(50))
    printed = runner.check(status)
    assert all(each in printed for each in (said, "Tightens"))
    assert TOKEN not in printed
    assert all(path != "/moved" for _, path in runner.api.requests)


def test_a_trial_merge_is_compared_with_the_targets_tip(repo, runner):
    repo.write("limit.yaml", limit(500))
    newer = repo.commit()
    repo.write("other.yaml", rule("other"))
    runner.check(0, TARGET_BRANCH_SHA=newer)
    assert "1 change" in runner.api.comments[0]["body"]


@pytest.mark.parametrize(("depth", "said"), [(1, "GIT_DEPTH"), (2, "Loosens")])
def test_a_shallow_clone_passes_nothing_unseen(repo, runner, tmp_path, monkeypatch, depth, said):
    repo.write("limit.yaml", limit(500))
    runner.propose()
    repo.git("clone", "-q", f"--depth={depth}", repo.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert said in cli("gitlab", "check", status=1).stdout


def test_only_the_protected_default_branch_counts_as_merged(repo, runner):
    for given, said in [
        ({"source": "merge_request_event"}, "nobody has merged"),
        ({"COMMIT_BRANCH": "topic"}, "not the default branch"),
        ({"COMMIT_BRANCH": "", "COMMIT_TAG": "main"}, "A tag is not"),
        ({"COMMIT_REF_PROTECTED": "false"}, "not protected"),
        ({"COMMIT_SHA": "0" * 40}, "not the commit"),
    ]:
        runner.on_main(**given)
        assert said in cli("gitlab", "merged", status=1).stderr


def test_the_written_jobs_check_publish_and_renew(repo, runner, monkeypatch):
    folder = "it's $HOME/policies"
    repo.git("mv", "policies", "rules")
    (repo.root / folder).parent.mkdir()
    repo.git("mv", "rules", folder)
    cli("init", "--ci", "gitlab", "--policies", folder, status=0)
    cli("keys", "generate", "--out", repo.key, "--policies", folder, status=0)
    runner.base = repo.commit()
    monkeypatch.setenv("RULESCTL_DEST_IT_S_HOME", str(repo.dest))
    repo.write(f"../{folder}/limit.yaml", limit(50))
    runner.propose()
    assert {name: done.returncode for name, done in runner.run().items()} == {"rules-it-s-HOME-check": 0}
    assert json.loads(Path("gl-code-quality-report.json").read_text()) == []
    assert "Tightens" in runner.api.comments[0]["body"]
    runner.on_main("web")
    assert "not of type File" in runner.run()["rules-it-s-HOME-publish"].stdout
    monkeypatch.setenv("RULESCTL_SIGNING_KEY", str(repo.key))
    runner.on_main()
    assert [done.returncode for done in runner.run().values()] == [0, 0]
    assert rulesctl.load(repo.dest, trust=repo.trust).evaluate("pay", {"amount": 51}).outcome == "pause"
    runner.on_main("schedule")
    [renewal] = runner.run().values()
    assert "No renewal is due" in renewal.stdout
    runner.on_main(COMMIT_BRANCH="topic")
    assert runner.run() == {}


def test_a_pipeline_that_exists_is_kept_and_lends_a_stage(repo):
    mine = "stages: [.pre, verify, ship]\njob:\n  script: !reference [.a, script]\n"
    repo.write("../.gitlab-ci.yml", mine)
    assert any("include: [.gitlab/rules.yml]" in step for step in cli_json("init", status=0)["next"])
    assert (repo.root / ".gitlab-ci.yml").read_text() == mine
    assert yaml.safe_load((repo.root / ".gitlab/rules.yml").read_text())[".rules"]["stage"] == "verify"
    assert not (repo.root / ".github").exists()
    assert cli_json("init", status=0)["created"] == []


def test_codeowners_has_a_section_and_gitlabs_names(repo, runner):
    cli("init", "--ci", "gitlab", status=0)
    repo.write("access.yaml", next(each for each in doc_blocks("docs/gitlab.md", "yaml") if "kind: Access" in each))
    runner.base = repo.commit()
    assert "CODEOWNERS: failed" in runner.check(1)
    cli("codeowners", status=0)
    assert [(repo.root / ".gitlab/CODEOWNERS").read_text()] == doc_blocks("docs/gitlab.md", "text")
    runner.check(0)
    repo.write("../CODEOWNERS", "^[Optional]\n* @corp/all\n")  # GitLab reads this one first
    runner.check(1)
    repo.write("access.yaml", {"kind": "Access", "members": [MANAGER]})
    assert cli_json("codeowners", status=0)["owners"]["/CODEOWNERS"] == [MANAGER["email"]]
    runner.base = repo.commit()
    repo.write("access.yaml", {"kind": "Access", "members": [MANAGER | {"gitlab": "@stranger"}]})
    assert "Loosens" in runner.check(1, "--codeowners", "false")


def test_code_quality_fingerprints_are_distinct_and_outlive_a_moved_line(repo):
    def report():
        return json.loads(cli("lint", "--format", "gitlab").stdout)

    repo.write("a.yaml", limit(1))
    assert report() == []
    text = "- {kind: Rule}\n- {kind: Rule}\n"
    repo.write("a.yaml", text)
    before = report()
    repo.write("a.yaml", f"# moved\n{text}")
    assert len({each["fingerprint"] for each in before}) == len(before) > 1
    assert [each["fingerprint"] for each in report()] == [each["fingerprint"] for each in before]
    assert before[0].keys() == {"description", "check_name", "fingerprint", "severity", "location"}
