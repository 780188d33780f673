"""The Claude Code hook without a server, its failures, and its installer."""

import ast
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.hosts.world import FILTERED, KEY, PERSON, SSN, decide, paused
from tests.support import RULESCTL, cli, cli_json, cli_lines, doc_blocks, rule

BASH = {"stdout": "", "stderr": "", "interrupted": False}


def event(name="PreToolUse", tool="pay", input=None, **more):
    about = {"session_id": "s", "tool_use_id": "toolu_1", "hook_event_name": name}
    return json.dumps(about | {"tool_name": tool, "tool_input": input or {}} | more)


def declared():
    """The keys of each TypedDict in the SDK's types, read without importing it."""
    source = Path(find_spec("claude_agent_sdk").origin).with_name("types.py").read_text(encoding="utf-8")
    classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    return {
        each.name: {line.target.id.rstrip("_") for line in each.body if isinstance(line, ast.AnnAssign)}
        for each in classes
    }


@pytest.fixture(scope="module")
def keys():
    return declared()


@pytest.fixture
def hook(release, keys):
    def ask(*arguments, flags=release.flags, **more):
        reply = json.loads(cli("hook", "claude-code", *flags, input=event(*arguments, **more), status=0).stdout or "{}")
        assert reply.keys() <= keys["SyncHookJSONOutput"]
        said = reply.pop("hookSpecificOutput", {})
        assert not said or said.keys() <= keys[f"{said.pop('hookEventName')}HookSpecificOutput"]
        return reply | said

    return ask


def test_a_passing_call_gets_no_decision(hook):
    assert hook(input={"amount": 5}) == {}
    assert hook(input={"amount": 5, "pin": "1"}) == {"updatedInput": {"amount": 5}}
    assert hook("PostToolUse", tool_response=BASH) == hook("PostToolUseFailure", error="No.") == hook("Stop") == {}


def test_a_stop_ends_one_session_alone(hook):
    assert hook(input={"amount": 20_000})["continue"] is False
    assert hook()["permissionDecision"] == "deny"
    assert hook(session_id="another") == {}


def test_a_stop_outranks_the_loss_of_the_original_input(hook):
    assert "`master-pin` reads a part" in hook(input={"pin": "0000"})["permissionDecisionReason"]
    assert hook(input={"pin": "0000", "amount": 20_000})["continue"] is False
    assert hook(input={"pin": "0000"})["continue"] is False


def test_controls_and_scope(hook, release):
    flags = [*release.flags, "--mission", "shop", "--control", "mustPassViolation=reject"]
    assert hook(input={"amount": 20_000}, flags=flags).keys() == {"permissionDecision", "permissionDecisionReason"}
    assert (
        "keeps that scope"
        in cli("--policies", "p", "hook", "claude-code", *release.flags, input=event(), status=2).stderr
    )


def test_a_pause_asks_and_no_approval_in_the_store_counts(hook):
    asked = hook(input={"amount": 200, "pin": "1"})
    [pause] = paused()
    assert (asked["permissionDecision"], asked["updatedInput"]) == ("ask", {"amount": 200})
    assert pause.id in asked["permissionDecisionReason"]
    decide(pause)
    assert hook(input={"amount": 200, "pin": "1"})["permissionDecision"] == "ask"


def test_a_call_allowed_at_the_prompt_is_recorded_and_counted(hook):
    hook(input={"amount": 950})
    assert hook("PostToolUse", input={"amount": 950}, tool_response="paid") == {}
    assert paused() == []
    assert [each["by"] for each in cli_lines("audit", "list", "--kind", "action")] == ["the user of Claude Code"]
    assert "Over budget" in hook(input={"amount": 60})["permissionDecisionReason"]


def test_with_an_access_document_a_pause_is_denied(hook, release_with_access):
    assert hook(input={"amount": 200}, flags=release_with_access.flags)["permissionDecision"] == "deny"
    decide(*paused())
    assert hook(input={"amount": 200}, flags=release_with_access.flags)["permissionDecision"] == "deny"


def test_a_session_outlives_its_source(hook, release, tmp_path):
    flags = ["--bundle", shutil.copytree(release.dest, tmp_path / "copy"), "--trust", release.trust]
    assert hook(flags=flags) == {}
    shutil.rmtree(tmp_path / "copy")
    assert hook(input={"amount": -1}, flags=flags)["permissionDecision"] == "deny"
    cli("hook", "claude-code", *flags, input=event(session_id="new"), status=2)


TEXT = json.dumps(PERSON)


@pytest.mark.parametrize(
    "response",
    [
        TEXT,
        PERSON,
        json.dumps({"result": TEXT}),
        [{"type": "text", "text": TEXT}, {"type": "image", "source": {"type": "base64", "data": "iVBORw0KGgo="}}],
        {"content": [{"type": "resource", "resource": {"uri": "a://b", "text": TEXT}}], "structuredContent": PERSON},
    ],
)
def test_an_mcp_result_is_filtered_in_each_form(hook, response):
    updated = hook("PostToolUse", "mcp__hr__fetch", tool_response=response)["updatedToolOutput"]
    assert type(updated) is type(response)
    assert SSN not in str(updated) and "1815" not in str(updated) and FILTERED["family"][0]["name"] in str(updated)


def test_a_built_in_tool_keeps_its_shape(hook):
    assert hook("PostToolUse", "Bash", tool_response=BASH | {"stdout": KEY, "ssn": SSN}) == {
        "updatedToolOutput": BASH | {"stdout": "[key]", "ssn": ""}
    }
    assert hook("PostToolUse", "Bash", tool_response=BASH | {"byKey": {KEY: 1}}) == {
        "updatedToolOutput": BASH | {"byKey": {"[key]": 1}}
    }
    for word in ("CLASSIFIED", "SENSITIVE", "FATAL"):
        read = {"type": "text", "file": {"filePath": "/a", "content": word, "numLines": 1}}
        reply = hook("PostToolUse", "Read", tool_response=read)
        assert reply["updatedToolOutput"] == {"type": "text", "file": {"filePath": "", "content": "", "numLines": 0}}
        assert (reply["decision"], "continue" in reply) == ("block", word == "FATAL")


@pytest.mark.parametrize(
    "input",
    [
        "",
        "garbage",
        b"\xff\xfe",
        "[]",
        "{}",
        "[" * 100_000,
        event("Novel"),
        event(tool=5),
        event(session_id=""),
        event(input=[1]),
    ],
    ids=range(10),
)
def test_garbage_blocks(release, input):
    assert "blocked" in cli("hook", "claude-code", *release.flags, input=input, status=2).stderr


def run(flags, input, **options):
    command = [*RULESCTL, "hook", "claude-code", *flags]
    return subprocess.run(command, input=input, capture_output=True, text=True, timeout=60, **options)


def assert_blocks(flags, cause):
    before = run(flags, event())
    assert before.returncode == 2 and cause in before.stderr, before.stderr
    after = run(flags, event("PostToolUse", "Bash", tool_response=BASH | {"stdout": KEY}))
    reply = json.loads(after.stdout)
    assert (after.returncode, reply["hookSpecificOutput"]["updatedToolOutput"]) == (0, BASH)
    assert cause in reply["reason"]


def test_bad_flags_and_a_missing_bundle_block(release):
    assert_blocks(["--bundel", "x"], "No such option")
    assert_blocks(["--bundle", "missing", "--trust", release.trust], "missing")


def test_an_import_error_blocks(release, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise ImportError('msgspec is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert_blocks(release.flags, "msgspec is broken")


def test_a_stall_blocks(hook, release):
    hook()
    with closing(sqlite3.connect(os.environ["RULESCTL_STORE"])) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert_blocks([*release.flags, "--timeout", "1"], "took over 1 s")
    command = [*RULESCTL, "hook", "claude-code", *release.flags, "--timeout", "0.3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as never_fed:
        assert never_fed.wait(20) == 2


def test_the_docs_example(repo, tmp_path):
    repo.write("rules.yaml", doc_blocks("docs/hosts/claude-code.md", "yaml")[0])
    repo.publish()
    (repo.root / "published").symlink_to(repo.dest)
    cli(*shlex.split(doc_blocks("docs/hosts/claude-code.md", "sh")[0])[1:], status=0)
    hooks = json.loads((repo.root / ".claude/settings.json").read_text())["hooks"]
    assert {"PreToolUse", "PostToolUse", "PreSkillShellCommand", "UserPromptSubmit"} < hooks.keys()
    [installed] = hooks["PreToolUse"][0]["hooks"]
    assert installed["timeout"] > 25 and installed["onFailure"] == "block"
    # In a folder where the agent has left a package of the same name.
    (tmp_path / "rulesctl.py").write_text("")
    push = event(tool="Bash", input={"command": "git push --force"})
    options = {"shell": True, "cwd": tmp_path, "input": push, "capture_output": True, "text": True}
    assert "No force pushes" in subprocess.run(installed["command"], **options).stdout
    assert subprocess.run(f"/gone{installed['command']}", **options).returncode == 2


def test_install_keeps_the_rest_and_replaces_itself(release, tmp_path):
    theirs = {"type": "command", "command": "./format.sh"}
    old = {"type": "command", "command": "rulesctl hook claude-code --bundle old"}
    given = {"model": "é", "hooks": {"Setup": [], "PreToolUse": [{"matcher": "Edit", "hooks": [theirs, old]}]}}
    real, link = tmp_path / "real.json", tmp_path / "settings.json"
    real.write_bytes(json.dumps(given, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o600)
    link.symlink_to(real)
    install = ["hook", "install", "claude-code", *release.flags, "--settings", link]
    assert [cli_json(*install)["changed"] for _ in range(2)] == [True, False]
    merged = json.loads(real.read_bytes())
    assert (merged["model"], merged["hooks"]["Setup"]) == ("é", [])
    assert [group["matcher"] for group in merged["hooks"]["PreToolUse"]] == ["Edit", "*"]
    assert merged["hooks"]["PreToolUse"][0]["hooks"] == [theirs]
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and b'\r\n\t"model"' in real.read_bytes()


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ('{"a": 1,}', [], "is not JSON"),
        ('{"a": 1, "a": 2}', [], "repeated"),
        ('{"hooks": []}', [], "must hold an object"),
        ('{"hooks": {"PreToolUse": {}}}', [], "must list objects"),
        ('{"disableAllHooks": true}', [], "would never run"),
        ("{}", ["--store", "postgresql://me:secret@db.corp.example/rules"], "holds a password"),
        ("{}", ["--mission", "unknown"], "does not run"),
    ],
)
def test_install_leaves_the_file_when_it_can_not_finish(release, tmp_path, content, more, message):
    (settings := tmp_path / "settings.json").write_text(content)
    done = cli("hook", "install", "claude-code", *release.flags, "--settings", settings, *more, status=2)
    assert message in done.stderr
    assert settings.read_text() == content


def test_a_call_at_the_prompt_is_unknown_until_it_has_run(hook, repo):
    refunded = {"earlier": {"tool": "refund", "where": {"field": "output", "equals": "refunded"}}}
    repo.write("r.yaml", rule("ask", "approvalRequired"), rule("once", check=refunded, onViolation="reject"))
    repo.publish()
    call = {"input": {"amount": 200}, "flags": ["--bundle", repo.dest, "--trust", repo.trust], "tool_name": "refund"}
    assert [hook(**call)["permissionDecision"] for _ in range(2)] == ["ask", "deny"]
    hook("PostToolUse", **call, tool_response="declined")
    assert hook(**call)["permissionDecision"] == "ask"
