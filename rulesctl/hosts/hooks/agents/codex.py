"""Codex CLI. A reply with a key that it does not support fails the hook, and the tool then runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from rulesctl.hosts.hooks.agents.base import Agent, Kind, Reply, says_it_failed, text_of


class Codex(Agent):
    name, title = "codex", "Codex"
    events: ClassVar[Mapping[str, Kind]] = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "reply",
    }
    ignored = ("SessionEnd", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact", "Interrupt")
    settings: ClassVar[Mapping[str, str]] = {"project": ".codex/hooks.json", "user": "hooks.json"}
    folder = ("CODEX_HOME", "~/.codex")
    advice = "Codex skips a new or changed hook until you trust it: start Codex, and review it under /hooks."

    def parent(self) -> str | None:
        from rulesctl.hosts.hooks.transcripts import codex_parent

        return codex_parent(self.field("transcript_path"))

    def failed(self) -> bool:
        return says_it_failed(str(self.output())) if self.event["tool_name"] == "Bash" else super().failed()

    def prompt(self) -> tuple[str, str]:
        return ("", self.field("prompt")) if self.event.get("agent_id") else super().prompt()

    def _specific(self, **fields: Any) -> Reply:
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}

    def deny(self, reason: str) -> Reply:
        return self._specific(permissionDecision="deny", permissionDecisionReason=reason)

    def rewrite(self, input: dict[str, Any]) -> Reply | None:
        if self.event["tool_name"] in ("Bash", "apply_patch") and not isinstance(input.get("command"), str):
            return None
        return self._specific(permissionDecision="allow", updatedInput=input)  # Codex still asks for its approvals

    def replace(self, output: Any) -> Reply:
        if isinstance(output, dict) and isinstance(output.get("content"), list):  # as Codex shows an MCP result
            output = output.get("structuredContent") or output["content"]
        text = text_of(output)
        return self.withhold(text if text.strip() else "(no output)")  # a blank reason would fail the hook

    def withhold(self, reason: str) -> Reply:
        return self.object_to(reason)

    def halt(self, reason: str) -> Reply:
        return super().halt(reason) if self.kind in ("prompt", "reply") else {}

    @classmethod
    def companions(cls, folder: Path) -> dict[Path, bytes]:
        from rulesctl.hosts.hooks.codex_shell import shell_files

        return shell_files(folder)
