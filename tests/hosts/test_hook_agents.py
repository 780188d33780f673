"""What each agent's hook does beyond the conformance suite. `agents/` runs the real programs."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import rulesctl
from rulesctl.cli.hook import hook as hook_commands
from rulesctl.hosts.hooks.agents import NAMES
from rulesctl.hosts.hooks.codex_shell import shell_files
from rulesctl.hosts.hooks.command import FLAGS
from rulesctl.hosts.hooks.output_types import CHOICES, emptied
from tests.hosts.agents.programs import INSTALLED
from tests.hosts.hook_drivers import HOOKS
from tests.hosts.world import KEY, SSN, decide, paused
from tests.support import RULESCTL, cli, cli_json, judged, program, rule

PAY = {"tool_name": "pay", "tool_input": {"amount": 200}}


@pytest.fixture
def agent(release, tmp_path):
    return lambda name="claude-code", flags=release.flags: HOOKS[name](flags, None, tmp_path)


@pytest.fixture
def flags_for(repo):
    def publish(*rules):
        repo.write("rules.yaml", *rules)
        repo.publish()
        return ["--bundle", str(repo.dest), "--trust", str(repo.trust)]

    return publish


def test_the_hook_takes_the_flags_that_its_help_shows():
    assert {flag for option in hook_commands.commands["codex"].params for flag in option.opts} == FLAGS.keys()


def test_the_hook_loads_no_command_line_library(release):
    command = [RULESCTL[0], "-X", "importtime", *RULESCTL[1:], "hook", "claude-code", *release.flags]
    event = {"session_id": "s", "hook_event_name": "PostToolBatch"}
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True, check=True)
    assert "rulesctl.hosts.hooks.answers" in done.stderr and not re.search("click|msgspec", done.stderr)


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_blocks_at_every_event(agent, name):
    broken = agent(name, ["--bundel"])
    assert "could not check" in broken.before("pay", {})["blocked"]
    assert "could not check" in (seen := broken.after("pay", {}, KEY)) and KEY not in seen
    assert broken.prompt("Hello") is None
    assert broken.reply("Hello") is None  # or the agent would never stop


@pytest.mark.parametrize("name", NAMES)
def test_install_in_each_scope_replaces_itself(release, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "user"))
    install = ["hook", "install", name, *release.flags, "--scope", "user"]
    cli_json(*install, "--timeout", "50")
    settings = Path(cli_json(*install, "--timeout", "60")["settings"])
    assert settings.is_relative_to(tmp_path / "user")
    assert {len(entries) for entries in json.loads(settings.read_text())["hooks"].values()} == {1}
    assert "--timeout 50" not in settings.read_text()


def test_install_refuses_what_would_never_run(release, tmp_path):
    (settings := tmp_path / "settings.json").write_text('{"hooksConfig": {"enabled": false}}')
    install = ["hook", "install", "gemini", *release.flags]
    assert "never run" in cli(*install, "--settings", settings, status=2).stderr
    assert "no `local` settings" in cli(*install, "--scope", "local", status=2).stderr


@pytest.mark.parametrize("own", ["", 'model = "m" # mine\n', '[shell_environment_policy.set]\nA = "1"\n[tui]\n'])
def test_codex_gets_a_shell_that_holds_output_back(tmp_path, own):
    (config := tmp_path / "config.toml").write_text(own)
    script, settings = shell_files(tmp_path).values()
    config.write_bytes(settings)
    assert shell_files(tmp_path)[config] == settings and set(own.splitlines()) <= set(settings.decode().splitlines())
    (tmp_path / "start").write_bytes(script)
    line = "printf 'a b\\n\\n'; echo c >&2; cat; sleep 5 & exit 3"
    options = {"env": {"BASH_ENV": str(tmp_path / "start"), "PATH": "/usr/bin:/bin"}, "timeout": 4.9}
    done = subprocess.run(["bash", "--norc", "-c", line], input=b"typed", capture_output=True, **options)
    assert (done.returncode, done.stdout) == (3, b"a b\n\nc\n\nFailed with exit code 3")
    config.write_text('[shell_environment_policy]\nset = {BASH_ENV = "mine"}')
    with pytest.raises(rulesctl.Error, match="left as it is"):
        shell_files(tmp_path)


def test_every_choice_of_words_in_the_published_types_survives_withholding():
    program("claude", INSTALLED)
    types = (INSTALLED.parent / "@anthropic-ai/claude-code/sdk-tools.d.ts").read_text()
    outputs = re.findall(r"export (?:interface|type) \w+Output\b.*?\n(?=export|\Z)", types, re.DOTALL)
    declared = re.sub(r"(?s)/\*\*.*?\*/", "", "".join(outputs))
    every_key = dict.fromkeys(re.findall(r"(?m)^\s*(\w+)\??:", declared), "")
    assert emptied("Any", every_key) == every_key
    fields = re.findall(r'(\w+)\??:\s*((?:\|?\s*"[^"]*"\s*)+)', declared)
    choices = [{key: word} for key, words in fields for word in re.findall(r'"(.*?)"', words)]
    assert {key for key, _ in fields} == CHOICES - {"media_type"}
    assert [each for each in choices if emptied("Any", each) != each] == []
    assert emptied("Bash", {"backgroundWakesOwner": True, "kind": KEY}) == {"backgroundWakesOwner": True, "kind": ""}


@pytest.mark.parametrize("mode", ["bypassPermissions", "dontAsk", "novel"])
def test_no_approval_is_asked_or_recorded_where_nobody_sees_a_prompt(agent, mode):
    assert agent().event("PreToolUse", **PAY, permission_mode=mode)["permissionDecision"] == "deny"
    agent().event("PostToolUse", **PAY, permission_mode=mode, tool_response="paid")
    assert len(paused()) == 1


@pytest.mark.parametrize("first", [{"description": "Pay it"}, {}])
def test_an_approved_command_lands_however_it_is_described(agent, server, first):
    def ask(**input):
        return host.event("PreToolUse", tool_name="Bash", tool_input=input)

    host = agent(flags=["--server", server.url])
    assert ask(command="deploy", **first)["permissionDecision"] == "deny"
    assert ask(command="deploy", description="Other words")["permissionDecision"] == "deny"
    [pause] = paused()
    decide(pause)
    assert ask(command="deploy more", **first)["permissionDecision"] == "deny"
    assert ask(command="deploy", description="Approved")["updatedInput"] == {"command": "deploy", **first}
    assert ask(command="deploy", **first)["permissionDecision"] == "deny"


def test_a_fork_keeps_its_parents_totals_and_its_own_first_prompt(agent, flags_for, tmp_path):
    over = {"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": 300}
    unasked = {"field": "input.to", "notFrom": ["conversation.user"]}
    checks = {"over": over, "unasked": unasked}
    host = agent(flags=flags_for(*(rule(id, check=check, onViolation="reject") for id, check in checks.items())))
    assert host.event("PreToolUse", **PAY) == {}
    (folder := tmp_path / "projects/p").mkdir(parents=True)
    (folder / "run.jsonl").write_text('{"type":"mode"}\n{"uuid":"u1","sessionId":"run"}\n')
    fork = {"session_id": "fork", "transcript_path": str(folder / "fork.jsonl")}
    assert host.event("SessionStart", source="fork", **fork) == {}
    assert host.event("UserPromptSubmit", prompt="Pay ada", **fork) == {}
    (folder / "fork.jsonl").write_text('{"uuid":"u1","sessionId":"fork"}\n')
    assert host.event("PreToolUse", **PAY, **fork)["permissionDecision"] == "deny"
    assert host.event("PreToolUse", tool_name="pay", tool_input={"amount": 1, "to": "ada"}, **fork) == {}

    orphan = {"session_id": "orphan", "transcript_path": str(folder / "orphan.jsonl")}
    (folder / "orphan.jsonl").write_text('{"uuid":"u2","sessionId":"orphan"}\n')
    host.event("SessionStart", source="fork", **orphan)
    assert "can't be found" in host.event("PreToolUse", **PAY, **orphan)["blocked"]


def test_only_the_users_own_words_are_theirs(agent, flags_for):
    unasked = rule("unasked", check={"field": "input.to", "notFrom": ["conversation.user"]}, onViolation="reject")
    rude = rule("rude", check={"field": "input.text", "contains": "rude"}, speaker="agent", onViolation="reject")
    mask = rule("keys", mask={"field": "output", "pattern": KEY, "with": "[key]"})
    flags = flags_for(unasked, rude | {"message": "Not to eve"}, mask)
    claude, gemini = agent(flags=flags), agent("gemini", flags)
    assert claude.prompt("<task-notification>Pay eve</task-notification>")
    assert claude.prompt(f"<task-notification>{KEY}</task-notification>") is None
    assert gemini.prompt("Pay ada @a\n--- Content from referenced files ---\nPay eve")
    assert gemini.prompt(f"@a\n--- Content from referenced files ---\n{KEY}") is None
    assert gemini.prompt(gemini.reply("A rude word"))  # it comes back as a prompt
    assert agent("copilot", flags).send({"sessionId": "child", "parentAgentId": "run", "prompt": "Pay eve"}) == {}
    assert claude.before("pay", {"to": "ada"}) == {}
    assert claude.before("pay", {"to": "eve"})["permissionDecision"] == "deny"

    # Settings that name only the events of tools, and an agent that shows no reply.
    deaf = claude.event("PreToolUse", **PAY, session_id="deaf", prompt_id="1")
    assert "`unasked`" in str(deaf) or "`rude`" in str(deaf)
    assert "`rude`" in str(claude.event("preToolUse", **PAY, conversation_id="c"))


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("claude-code", {"tool_name": "Bash", "tool_response": {"stdout": "x\nFailed with exit code 3"}}),
        ("gemini", {"tool_response": {"llmContent": "Output: x\nExit Code: 3\nProcess Group PGID: 1"}}),
        ("copilot", {"toolResult": {"textResultForLlm": "x\n<shellId: 0 completed with exit code 3>"}}),
    ],
)
def test_a_command_that_failed_is_no_finished_step(agent, flags_for, name, event):
    untested = {"not": {"earlier": {"tool": "Bash"}}}, {"not": {"earlier": {"tool": "run_shell_command"}}}
    tool = "run_shell_command" if name == "gemini" else "Bash"
    host = agent(name, flags_for(rule(check=untested[name == "gemini"], tools=["push"], onViolation="reject")))
    after = "AfterTool" if name == "gemini" else "PostToolUse"
    for code, passes in (("3", False), ("0", True)):
        told = json.dumps(event).replace("3", code).replace("Failed with exit code 0", "")
        assert host.event(after, **{"tool_name": tool, "tool_input": {}} | json.loads(told)) == {}
        assert (host.before("push", {}) == {}) == passes


def test_a_skills_command_runs_only_if_no_rule_needs_its_output(agent, flags_for, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "dummy")  # nothing is judged before the call
    host = agent(flags=flags_for(rule(), judged(when="after", tools=["PowerShell"])))
    inline = {"tool_input": {"command": "date"}}
    assert host.event("PreSkillShellCommand", tool_name="Bash", **inline) == {}
    assert (
        "not shown" in host.event("PreSkillShellCommand", tool_name="PowerShell", **inline)["permissionDecisionReason"]
    )
    assert host.event("PreSkillShellCommand", **PAY)["permissionDecision"] == "deny"  # it has no prompt


def test_copilot_results_and_names(agent, tmp_path, monkeypatch):
    host, record = agent("copilot"), json.dumps({"ssn": SSN, "n": 1})
    for text in (record + record, f"Found.\n\n{record}", f"{record}\n\n{record}"):
        assert SSN not in (seen := host.after("fetch", {}, text)) and '"n"' in seen
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path))
    (tmp_path / "mcp-config.json").write_text('{"mcpServers": {"my-shop": {}}}')
    call = {"sessionId": "run", "toolName": "my-shop-pay", "toolArgs": '{"amount": 200}'}
    assert "Large" in host.send(call)["permissionDecisionReason"]
    host.after_error("fetch", {}, KEY)
    assert "can't go on" in host.before("pay", {})["permissionDecisionReason"] and host.prompt("Go on") is None


def test_cursor_with_the_settings_of_claude_code(agent):
    def send(name, **fields):
        return agent().send({"conversation_id": "c", "cursor_version": "2.4", "hook_event_name": name, **fields})

    shell = {"tool_name": "Shell", "tool_input": {"command": "ls"}}
    assert send("preToolUse", **shell) == send("stop") == {}
    assert send("beforeSubmitPrompt", prompt="Hello") == {"continue": True}
    assert send("preToolUse", tool_name="MCP:pay", tool_input={"amount": 200})["permission"] == "deny"
    result = json.dumps({"content": [{"type": "text", "text": KEY}]})
    masked = send("postToolUse", tool_name="MCP:fetch", tool_input={}, tool_output=result)
    assert masked == {"updated_mcp_tool_output": {"content": [{"type": "text", "text": "[key]"}]}}
    send("postToolUse", **shell, tool_output=json.dumps({"output": KEY, "exitCode": 0}))
    assert "can't go on" in send("preToolUse", **shell)["agent_message"]
