import json

import pytest

from rulesctl.diff import compare
from rulesctl.source.repository import Repository
from tests.support import as_yaml, cli, cli_json, cli_lines, field_rule, guardrail, judged, rule, shared


def certificates(limit, **keys):
    action = {"$actionType": "escalate"}
    return guardrail("big", [field_rule(value=limit)], action, "send_certificate", name="Large certificates", **keys)


def calls_file(repo, call):
    (repo.root / "calls.jsonl").write_text(json.dumps(call))
    return "calls.jsonl"


def changes(*arguments):
    return {each["id"]: (each["change"], each["direction"]) for each in cli_json("diff", *arguments)["changes"]}


@pytest.fixture
def base(repo):
    repo.write("big.yaml", certificates(100))
    repo.write("other.yaml", rule("other", tools=["pay"]))
    return repo.commit()


def test_raising_the_certificate_limit_needs_a_note(repo):
    calls = shared("data/airline-calls.jsonl")
    recorded = map(json.loads, calls.read_text().splitlines())
    touched = sum(each["tool"] == "send_certificate" and 100 < each["input"]["amount"] <= 500 for each in recorded)
    repo.write("missions/airline/big.yaml", certificates(100))
    base = repo.commit()
    repo.write("missions/airline/big.yaml", certificates(500))
    comment = cli("diff", base, "--replay", calls, "--format", "markdown", "--check", status=1).stdout
    assert comment.startswith("<!-- rulesctl-review -->\n")
    assert "input.amount is above 500 (was 100). **Loosens.**" in comment
    assert '`send_certificate {"amount": 101}` in mission airline: pause, now continue.' in comment
    assert touched
    assert f"The outcome changes for {touched} of 1,164 recorded calls." in comment
    repo.write("missions/airline/big.yaml", certificates(500, changeNote="Agents may settle more."))
    assert "Note: Agents may settle more." in cli("diff", base, "--check", status=0).stdout


def test_a_witness_gives_the_same_outcomes_in_eval(repo, base):
    repo.write("big.yaml", certificates(500))
    [change] = cli_json("diff", base, status=0)["changes"]
    [witness] = change["witnesses"]
    assert (change["file"], change["note"], witness["direction"]) == ("policies/big.yaml", "", "loosens")
    for limit, outcome in ((500, witness["now"]), (100, witness["was"])):
        repo.write("big.yaml", certificates(limit))
        assert cli_lines("eval", calls_file(repo, witness))[0][witness["phase"]]["outcome"] == outcome


@pytest.mark.parametrize(
    ("note", "status"),
    [("Old reason.", 1), (" Old\nreason.\n", 1), ("Old reason.\u200b", 1), (" ", 1), ("\u200b", 1), ("New reason.", 0)],
)
def test_only_a_new_note_counts(repo, note, status):
    repo.write("big.yaml", certificates(100, changeNote="Old reason."))
    base = repo.commit()
    repo.write("big.yaml", certificates(500, changeNote=note))
    cli("diff", base, "--check", status=status)


def test_tightening_needs_no_note(repo, base):
    repo.write("big.yaml", certificates(50))
    repo.write("missions/new/new.yaml", rule("new"), judged())
    assert set(changes(base, "--check").values()) == {("modified", "tightens"), ("added", "tightens")}
    cli("diff", base, "--check", status=0)


def test_reformatting_moving_and_notes_show_nothing(repo, base):
    (repo.policies / "big.yaml").unlink()
    moved = as_yaml(certificates(100.0, status="active", changeNote="Moved."))
    repo.write("money/é big.yml", ("\ufeff# A comment\n" + moved).replace("\n", "\r\n"))
    repo.write("README.md", "Not rules.")
    repo.write(".hidden/x.yaml", "{")
    assert cli("diff", base, "--check", status=0).stdout == "No rule or setting changed.\n"
    assert changes(base, repo.commit()) == {}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("fate", ["deleted", "emptied", "commented out", "big.yaml.off", ".big.yaml"])
def test_a_file_that_is_no_longer_read_shows_as_rules_removed(repo, base, fate, committed):
    file = repo.policies / "big.yaml"
    if fate in ("emptied", "commented out"):
        file.write_text("" if fate == "emptied" else "# id: big\n")
    else:
        file.unlink() if fate == "deleted" else file.rename(repo.policies / fate)
    arguments = [base, repo.commit()] if committed else [base]
    assert changes(*arguments) == {"big": ("removed", "loosens")}
    assert "status: inactive" in cli("diff", *arguments, "--check", status=1).stdout


def test_a_rule_moved_into_a_folder_named_like_the_trust_file_is_removed(repo, base):
    repo.trust.mkdir()
    (repo.policies / "big.yaml").rename(repo.trust / "big.yaml")
    assert changes(base) == changes(base, repo.commit()) == {"big": ("removed", "loosens")}


def test_a_folder_above_the_policies_that_became_a_symlink_is_refused(repo, base, tmp_path):
    for folder in ("app", "lax"):
        (repo.root / folder).mkdir()
    repo.git("mv", "policies", "app")
    base = repo.commit()
    (tmp_path / "link").symlink_to(repo.root)
    assert changes(base, "--policies", tmp_path / "link/app/policies") == {}
    repo.git("mv", "app/policies", "lax")
    repo.git("rm", "-qf", "lax/policies/big.yaml")
    (repo.root / "app").rmdir()
    (repo.root / "app").symlink_to("lax")
    assert "app is a symlink" in cli("diff", base, repo.commit(), "--policies", "app/policies", status=1).stderr


def test_an_inactive_rule_may_be_deleted(repo, base):
    repo.write("big.yaml", certificates(100, status="inactive", changeNote="Retired."))
    cli("diff", base, "--check", status=0)
    retired = repo.commit()
    (repo.policies / "big.yaml").unlink()
    assert changes(retired) == {"big": ("removed", "equivalent")}


def test_it_compares_from_the_merge_base(repo, base):
    repo.git("switch", "-qc", "topic")
    repo.write("big.yaml", certificates(500))
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("later.yaml", rule("later"))
    repo.commit()
    repo.write("other.yaml", "uncommitted: {")
    assert changes("main", "topic") == {"big": ("modified", "loosens")}


def test_a_shallow_clone_needs_only_the_merge_base(repo, base, tmp_path):
    repo.commit()
    repo.write("big.yaml", certificates(500))
    repo.commit()
    repo.git("clone", "-q", "--depth=2", repo.root.as_uri(), tmp_path / "clone")
    assert changes("HEAD~1", "--policies", tmp_path / "clone/policies") == {"big": ("modified", "loosens")}


def test_unrelated_files_are_not_read(repo, base):
    repo.write("other.yaml", rule("other", check={"field": "input.to", "equals": "a"}, tools=["mail"]))
    base = repo.commit()
    repo.write("big.yaml", certificates(500))
    repository = Repository(repo.policies)
    compare(repository, base, repo.commit())
    assert {path for path, _ in repository._read} == {"big.yaml"}


BAD_CUTOFF = {"type": "rate", "levels": [{"name": n, "criteria": n} for n in "ab"], "cutoff": "c", "pass": "atOrAbove"}
BROKEN = ["id: [", as_yaml(rule("fix", severity="high")), as_yaml(judged("fix", check=BAD_CUTOFF)), b"\xff\xfe\xff"]


@pytest.mark.parametrize("broken", BROKEN)
def test_a_base_that_does_not_lint_does_not_block_its_repair(repo, base, broken):
    repo.write("fix.yaml", broken)
    base = repo.commit()
    repo.write("fix.yaml", rule("fix"))
    said = cli("diff", base, "--check", "--replay", calls_file(repo, {"tool": "a", "input": {"amount": 101}}), status=0)
    assert "policies/fix.yaml does not lint in the base" in said.stdout
    assert "changes for 1 of 1 recorded call." in said.stdout


def test_repairing_a_repeated_id_removes_nothing(repo, base):
    repo.write("a-copy.yaml", certificates(10))
    base = repo.commit()
    repo.write("a-copy.yaml", certificates(10) | {"id": "small"})
    assert changes(base) == {"small": ("added", "tightens")}


@pytest.mark.parametrize("broken", [*BROKEN, as_yaml(rule("twice"), rule("twice"))])
def test_a_head_that_cannot_be_read_is_refused(repo, base, broken):
    repo.write("big.yaml", broken)
    assert "policies/big.yaml:" in cli("diff", base, status=1).stderr
    assert "policies/big.yaml:" in cli("diff", base, repo.commit(), status=1).stderr


def test_a_symlink_is_refused(repo, base):
    (repo.policies / "link").symlink_to(repo.root)
    assert "symlink" in cli("diff", base, status=1).stderr
    assert "symlink" in cli("diff", base, repo.commit(), status=1).stderr


def test_bad_arguments(repo, base):
    assert "There is no commit `nope`" in cli("diff", "nope", status=2).stderr
    assert "There is no commit `--all`" in cli("diff", "--", "--all", status=2).stderr
    assert "--replay" in cli("diff", base, "--show-values", status=2).stderr
    repo.git("switch", "-q", "--orphan", "apart")
    repo.write("a.yaml", rule())
    repo.commit()
    assert "no commit in common" in cli("diff", base, status=2).stderr


def policy(**keys):
    return {"kind": "Policy", **keys}


def access(*roles, **keys):
    return {"kind": "Access", "members": [{"email": "lead@corp.example", "roles": list(roles), **keys}]}


@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        (policy(), policy(mustPassViolation={"default": "reject"}), "loosens"),
        (policy(), policy(mustPassViolation={"default": "stop", "alternatives": ["reject"]}), "loosens"),
        (policy(mustPassViolation={"default": "reject"}), policy(mustPassViolation={"default": "pause"}), "both"),
        (policy(), policy(controllerFailure={"default": "stop"}, requireMission=True), "tightens"),
        (policy(), policy(unsupportedController={"default": "wait"}, requireMission=True), "both"),
        (policy(), policy(recordPayloads=True), "unknown"),
        ({"kind": "Controller"}, {"kind": "Controller", "baseUrl": "https://jev.corp.example"}, "unknown"),
        (access("auditor"), access("auditor", "policyMaker"), "loosens"),
        (access("workspaceManager"), access("policyMaker"), "tightens"),
        (access("policyMaker"), access("policyMaker", missions=["a"]), "tightens"),
        (access("policyMaker", github="@corp/a"), access("policyMaker", github="@corp/b"), "both"),
    ],
)
def test_settings(repo, base, old, new, direction):
    name = old["kind"].lower()
    repo.write(f"{name}.yaml", old)
    base = repo.commit()
    repo.write(f"{name}.yaml", new)
    assert changes(base) == {name: ("modified", direction)}
    cli("diff", base, "--check", status=int(direction != "tightens"))
    repo.write(f"{name}.yaml", new | {"changeNote": "Agreed."})
    cli("diff", base, "--check", status=0)


def test_deleting_a_setting(repo, base):
    repo.write("policy.yaml", policy(requireMission=True))
    repo.write("access.yaml", access("auditor"))
    base = repo.commit()
    repo.git("rm", "-q", "policies/policy.yaml", "policies/access.yaml")
    assert changes(base) == {"policy": ("removed", "loosens"), "access": ("removed", "both")}


def test_witnesses_use_the_unchanged_policy(repo, base):
    repo.write("policy.yaml", policy(approvalRequiredViolation={"default": "stop"}))
    base = repo.commit()
    repo.write("big.yaml", certificates(500))
    assert "stop, now continue" in cli("diff", base).stdout


def test_scopes(repo, base):
    repo.write("policy.yaml", policy(requireMission=True))
    repo.write("missions/a/rule.yaml", rule("in-a"))
    base = repo.commit()
    for folder in ("a", "a/jobs/chat", "b"):
        repo.write(f"missions/{folder}/scope.yaml", {"kind": "Scope"})
    assert changes(base) == {"missions/b": ("added", "loosens"), "missions/a/jobs/chat": ("added", "equivalent")}
    cli("diff", base, "--check", status=1)
    repo.write("missions/b/scope.yaml", {"kind": "Scope", "description": "Read-only reports."})
    cli("diff", base, "--check", status=0)
    base = repo.commit()
    repo.git("rm", "-qr", "policies/missions/b")
    assert changes(base) == {"missions/b": ("removed", "tightens")}


def test_trust(repo, base, tmp_path):
    for name in "ab":
        cli("keys", "generate", "--out", tmp_path / f"{name}.pem", status=0)
    assert changes(base) == {"trust": ("added", "loosens")}
    trust = json.loads(repo.trust.read_text()) | {"changeNote": "First keys."}
    one, other = trust["keys"]
    repo.trust.write_text(json.dumps(trust | {"keys": [one], "minSequence": {"stable": 5}}))
    base, trust = repo.commit(), json.loads(repo.trust.read_text())
    for edit, direction in [
        ({"keys": [one, other]}, "loosens"),
        ({"keys": [one | {"publicKey": other["publicKey"]}]}, "both"),
        ({"threshold": 2}, "tightens"),
        ({"minSequence": {}}, "loosens"),
        ({"workspace": "another"}, "both"),
    ]:
        repo.trust.write_text(json.dumps(trust | edit))
        assert changes(base) == {"trust": ("modified", direction)}
        cli("diff", base, "--check", status=int(direction != "tightens"))
    repo.trust.write_text(json.dumps(trust | {"keys": [one, other], "changeNote": "A second signer."}))
    cli("diff", base, repo.commit(), "--check", status=0)
    repo.trust.unlink()
    assert changes(base) == {"trust": ("removed", "unknown")}


def test_a_draft_that_opens_a_mission_loosens(repo, base):
    repo.write("policy.yaml", policy(requireMission=True))
    repo.write("missions/a/rule.yaml", rule("in-a"))
    base = repo.commit()
    for mission in "ab":
        repo.write(f"missions/{mission}/draft.yaml", rule(f"draft-{mission}", status="draft"))
    drafts = dict.fromkeys(["draft-a", "draft-b"], ("added", "equivalent"))
    assert changes(base) == drafts | {"missions/b": ("added", "loosens")}


def test_rule_text_is_no_workflow_command_in_any_output(repo, base):
    repo.write("odd.yaml", rule("odd") | {"##[error]k\n::error::y": 1})
    for command in (["diff", base], ["lint"], ["lint", "--format", "json"], ["list"]):
        printed = cli(*command, status=1).output
        assert "error]k" in printed and "##[" not in printed and "\n::" not in printed
