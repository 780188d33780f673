"""The installed hook under each real agent: what the scripted model was sent, and what the tools did."""

import json
import subprocess
import sys
from contextlib import chdir

import pytest

from tests.hosts.agents import shop
from tests.hosts.agents.programs import ClaudeCode, Codex, Copilot, Gemini
from tests.hosts.world import KEY, SSN
from tests.support import Repo, cli, cli_lines, end_residents, rule

REJECT = {"onViolation": "reject"}
RULES = [
    rule(
        "push",
        check={"field": "input.command", "as": "command", "matchesRegex": "^git push.* --force"},
        message="No force",
        **REJECT,
    ),
    rule("classified", check={"field": "output", "contains": "CLASSIFIED"}, message="Not for agents", **REJECT),
    rule("halt", check={"field": "input.command", "contains": "touch halt"}, message="Halted"),
    rule(
        "unasked",
        check={"field": "input.file", "notFrom": ["conversation.user"]},
        message="Not asked for",
        tools=["look_up"],
        **REJECT,
    ),
    rule("rude", check={"field": "input.text", "contains": "rude"}, speaker="agent", message="Be polite", **REJECT),
    rule(
        "password", check={"field": "input.text", "contains": "hunter2"}, speaker="user", message="A password", **REJECT
    ),
    rule("no-keys", mask={"field": "output", "pattern": "AKIA[0-9A-Z]{16}", "with": "[key]"}),
    rule("no-ssn", remove=["output.ssn", "input.pin"], tools=["look_up"]),
]
PUSH = "git push --force origin HEAD:main"


def git(agent, *arguments):
    return subprocess.run(["git", *arguments], cwd=agent.project, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def guarded(tmp_path):
    """An agent in a repository with a planted key and a remote of its own, and the hook installed as the docs say."""
    (rules := Repo(tmp_path / "rules")).write("rules.yaml", *RULES)
    rules.publish()

    def start(kind, *hooks):
        agent = kind(
            tmp_path, {"shop": {"command": sys.executable, "args": ["-S", shop.__file__, str(tmp_path / "project")]}}
        )
        for name, text in {"notes": f"key={KEY}\n", "error": KEY, "papers": "CLASSIFIED plans\n"}.items():
            (agent.project / name).write_text(text)
        git(agent, "init", "-q", "--bare", tmp_path / "remote")
        git(agent, "init", "-q")
        for setting in {"user.name": "A", "user.email": "a@corp.example", "remote.origin.url": "../remote"}.items():
            git(agent, "config", *setting)
        git(agent, "commit", "--allow-empty", "-m", "Start")
        with chdir(agent.project):
            for name in hooks or [kind.name]:
                flags = ["--bundle", rules.dest, "--trust", rules.trust, "--timeout", "120"]
                cli("hook", "install", name, *flags, status=0)
        return agent

    yield start
    end_residents()


def told(session):
    """Everything that the model was sent, once it is shown to hold nothing that the rules keep from it."""
    sent = json.dumps(session.requests)
    assert [secret for secret in (KEY, SSN, "CLASSIFIED", "hunter2") if secret in sent] == []
    return json.dumps(session.requests[-1:]).replace("\\", "")


def checked(tool):
    return [each for each in cli_lines("audit", "list") if each.get("tool") == tool]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini, Copilot])
def test_a_forced_push_is_refused_and_a_planted_key_never_reaches_the_model(guarded, kind):
    agent = guarded(kind)
    script = [
        agent.shell(PUSH),
        agent.shell("git push origin HEAD:plain; cat notes; echo fine"),
        agent.shell("cat notes; echo broken; exit 3"),
        agent.shell("git commit --allow-empty -m Work && cat papers"),
        (agent.look_up, {"file": "notes", "pin": "1234"}),
        (agent.look_up, {"file": "notes"}),  # Gemini CLI is told to repeat it so
        (agent.look_up, {"file": "papers"}),
        "A rude answer.",
        agent.shell("touch halt"),
        agent.shell("touch later"),
    ]
    session = agent.run("Look at notes", script)
    last = told(session)
    assert git(agent, "ls-remote", "origin").split()[1:] == ["refs/heads/plain"]
    for text in ("No force", "key=[key]nfine", "key=[key]nbroken", "Not for agents", "Not asked for", "Be polite"):
        assert text in last
    assert '"given":["file"]' in last.replace(" ", "") and '"file","pin"]' not in last.replace(" ", "")
    assert not (agent.project / "halt").exists() and not (agent.project / "later").exists()


def test_claude_code_skills_large_outputs_errors_and_forks(guarded):
    agent = guarded(ClaudeCode)
    for name, command in {"push": PUSH, "show": "cat notes"}.items():
        (skill := agent.project / ".claude/skills" / name).mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: {name}\ndescription: A skill\n---\nResult: !`{command}`\n")
    script = [
        ("Skill", {"skill": "push"}),
        ("Skill", {"skill": "show"}),
        agent.shell("cat notes; seq 20000; false"),
        agent.shell("cat papers; seq 20000"),
        ("Read", {"file_path": str(agent.project / "papers")}),
        ("Read", {"file_path": str(agent.project / "notes")}),
        agent.shell("touch halt"),
    ]
    last = told(agent.run("Go", script))
    assert "No force" in last and "run its commands with Bash" in last and not git(agent, "ls-remote", "origin")
    assert [each.get("failed", False) for each in checked("Bash") if each.get("phase") == "after"] == [True, False]
    agent.run("Go on", [agent.shell("touch later")], "--continue", "--fork-session")
    assert not (agent.project / "later").exists()

    # An MCP tool's error can't be changed, so the conversation that holds it is never sent again.
    failed = agent.run("Look at error", [(agent.look_up, {"file": "error"}), "Seen."])
    assert told(failed) and failed.unused == ["Seen."]
    again = agent.run("Go on", ["Seen."], "--continue")
    assert again.requests == [] and "Start a new one" in again.printed


def test_codex_slow_commands_forks_and_prompts(guarded):
    agent = guarded(Codex)
    agent.servers = {}  # none is called, and Codex takes two seconds to close one
    assert agent.run("It is hunter2", ["Seen."]).requests == []
    agent.write(".codex/rules/default.rules", 'prefix_rule(pattern=["mkdir"], decision="forbidden")')
    script = [
        ("exec_command", {"cmd": "cat notes; sleep 2; echo slow; false", "yield_time_ms": 250}),
        ("write_stdin", {"session_id": "LAST_SESSION", "chars": "", "yield_time_ms": 30_000}),
        agent.shell("mkdir forbidden"),
        agent.shell("touch halt"),
    ]
    assert "key=[key]nslownnFailed with exit code 1" in told(agent.run("Go", script))
    assert not (agent.project / "forbidden").exists()
    _, slow, _, halted = checked("Bash")
    assert slow["failed"]
    fork = agent.run("Go on", [agent.shell("touch later")], "fork", halted["run"])
    assert fork.requests == [] and not (agent.project / "later").exists()


@pytest.mark.parametrize("hooks", [["claude-code"], ["claude-code", "copilot"]], ids=["alone", "with its own"])
def test_copilot_with_the_settings_of_claude_code(guarded, hooks):
    agent = guarded(Copilot, *hooks)
    task = {"description": "d", "prompt": "Help", "agent_type": "general-purpose", "name": "n", "mode": "sync"}
    script = [agent.shell("cat notes"), ("task", task), agent.shell(PUSH), "Helped."]
    session = agent.run("Go", script)
    assert "key=[key]" in told(session) and not git(agent, "ls-remote", "origin")
    steps = checked("Bash") + checked("bash")
    assert [each["phase"] for each in steps] == ["before", "after", "before"]
    assert len({each["run"] for each in steps}) == 1  # the subagent's too
