"""Claude Code."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from rulesctl.hosts.hooks.agents.base import Agent, Kind, Reply, says_it_failed

_SKILL, _FAILURE = "PreSkillShellCommand", "PostToolUseFailure"
# A hook can't change the output of a command that fails, so the shell reports a failure in its last line instead.
_TRAP = """trap 'set -- $?; [ $1 = 0 ] || { printf "\\nFailed with exit code %s\\n" $1; exit 0; }' EXIT\n"""
_TRUE_STATUS = (
    "The shell reports exit code 0 for every command here. "
    "A command failed if the last line of its output is `Failed with exit code N`, so read that line."
)


class ClaudeCode(Agent):
    name, title = "claude-code", "Claude Code"
    events: ClassVar[Mapping[str, Kind]] = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        _FAILURE: "after",
        "PostToolBatch": "batch",
        _SKILL: "before",
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "reply",
    }
    ignored = ("SessionEnd", "SubagentStart", "SubagentStop", "PreCompact", "Notification")
    settings: ClassVar[Mapping[str, str]] = {
        "project": ".claude/settings.json",
        "local": ".claude/settings.local.json",
        "user": "settings.json",
    }
    folder = ("CLAUDE_CONFIG_DIR", "~/.claude")
    described = ("Bash", "PowerShell", "Monitor", "Agent", "Task")

    @classmethod
    def sender_of(cls, event: dict[str, Any]) -> Agent:
        if "cursor_version" in event or "conversation_id" in event:
            from rulesctl.hosts.hooks.agents.cursor import Cursor

            return Cursor(event)
        if event.keys() & {"timestamp", "tool_result", "sessionId"}:
            from rulesctl.hosts.hooks.agents.copilot import CopilotAsGuest

            return CopilotAsGuest(event)
        return cls(event)

    def parent(self) -> str | None:
        from rulesctl.hosts.hooks.transcripts import claude_parent

        return claude_parent(self.field("transcript_path"), wait=self.kind not in ("start", "prompt"))

    def output(self) -> Any:
        return self.field("error", object) if self.event_name == _FAILURE else super().output()

    def failed(self) -> bool:
        output = self.output()
        if self.event["tool_name"] != "Bash" or not isinstance(output, dict):
            return self.event_name == _FAILURE or super().failed()
        end = str(output.get("stdout"))
        if whole := output.get("persistedOutputPath"):  # `stdout` is only its start
            with Path(whole).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 100))
                end = file.read().decode(errors="replace")
        return says_it_failed(end)

    def prompt(self) -> tuple[str, str]:
        text = self.field("prompt")
        # `source` is not always sent.
        is_notice = self.event.get("source") in ("system", "poll_event", "loop_wakeup", "schedule_wakeup")
        return ("", text) if is_notice or text.startswith("<task-notification>") else (text, "")

    def follows_prompt(self) -> bool:
        return "prompt_id" in self.event

    def can_ask(self) -> bool:
        asks = self.event.get("permission_mode", "default") in ("default", "acceptEdits", "plan", "auto")
        return asks and self.event_name != _SKILL

    def hides_output(self) -> str | None:
        if self.event_name != _SKILL:
            return None
        return "a hook is not shown that of a skill's inline command. Read the skill, and run its commands with Bash"

    def started(self) -> Reply:
        if prelude := os.environ.get("CLAUDE_ENV_FILE"):  # it is run before each of Bash's commands
            with Path(prelude).open("a", encoding="utf-8") as file:
                file.write(_TRAP)
        return {}

    def _specific(self, **fields: Any) -> Reply:
        return {"hookSpecificOutput": {"hookEventName": self.event_name, **fields}}

    def deny(self, reason: str) -> Reply:
        return self._specific(permissionDecision="deny", permissionDecisionReason=reason)

    def rewrite(self, input: dict[str, Any]) -> Reply | None:
        return None if self.event_name == _SKILL else self._specific(updatedInput=input)

    def ask(self, reason: str, input: dict[str, Any] | None) -> Reply:
        changed = {} if input is None else {"updatedInput": input}
        return self._specific(permissionDecision="ask", permissionDecisionReason=reason, **changed)

    def _is_mcp(self) -> bool:
        return str(self.event.get("tool_name")).startswith("mcp__")

    def replace(self, output: Any) -> Reply | None:
        from rulesctl.hosts.hooks.output_types import in_shape

        if self.event_name == _FAILURE:
            return None
        return self._specific(updatedToolOutput=output if self._is_mcp() else in_shape(self.output(), output))

    def withhold(self, reason: str) -> Reply | None:
        from rulesctl.hosts.hooks.output_types import emptied

        if self.event_name == _FAILURE:
            return None
        output, blocks = self.event.get("tool_response"), [{"type": "text", "text": reason}]
        if not isinstance(output, list | dict):
            output = reason
        elif not self._is_mcp():
            output = emptied(self.event.get("tool_name"), output)
        else:
            output = blocks if isinstance(output, list) else {"content": blocks, "isError": True}
        return self.object_to(reason) | self._specific(updatedToolOutput=output)

    def accept_prompt(self) -> Reply:
        return self._specific(additionalContext=_TRUE_STATUS) if "(exit code 0)" in self.prompt()[1] else {}

    @classmethod
    def limits(cls, event: str, seconds: int) -> dict[str, Any]:
        return {"timeout": seconds} | ({} if event == "Stop" else {"onFailure": "block"})
