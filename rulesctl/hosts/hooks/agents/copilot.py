"""GitHub Copilot CLI."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from rulesctl.hosts.hooks.agents.base import Agent, Kind, Reply, or_block, text_of

# Its own events do not say their names, so each is known by a key that those below it lack.
_KEYS = {
    "toolResult": "postToolUse",
    "error": "postToolUseFailure",
    "toolName": "preToolUse",
    "prompt": "userPromptSubmitted",
    "stopReason": "agentStop",
    "source": "sessionStart",
}
_GUEST_EVENTS = {"UserPromptSubmit": "userPromptSubmitted", "Stop": "agentStop"}


class Copilot(Agent):
    name, title = "copilot", "Copilot CLI"
    events: ClassVar[Mapping[str, Kind]] = {
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "after",
        "userPromptSubmitted": "prompt",
        "agentStop": "reply",
    }
    ignored = ("sessionStart", "sessionEnd", "subagentStop", "preCompact", "notification")
    settings: ClassVar[Mapping[str, str]] = {"project": ".github/hooks/rulesctl.json", "user": "hooks/rulesctl.json"}
    folder = ("COPILOT_HOME", "~/.copilot")
    advice = "Copilot CLI runs a project's hooks only in a folder that you have trusted."
    described = ("bash", "Bash", "powershell", "task", "sql")

    def __init__(self, event: dict[str, Any]) -> None:
        """Takes keys in either case: under an event name in Claude Code's spelling, Copilot
        sends them in snake case.
        """
        renamed = {"tool_input": "toolArgs"}
        super().__init__({renamed.get(key) or _camel(key): value for key, value in event.items()})
        self.as_sent = event

    @property
    def event_name(self) -> str:
        if isinstance(given := self.event.get("hookEventName"), str):
            return _GUEST_EVENTS.get(given) or given[:1].lower() + given[1:]
        return next((name for key, name in _KEYS.items() if key in self.event), "")

    def session(self) -> str:
        return str(self.field("sessionId"))

    def is_offshoot(self) -> bool:
        return bool(self.event.get("parentAgentId"))

    def parent(self) -> str | None:
        return self.event.get("parentAgentId")

    def call(self) -> tuple[str, dict[str, Any]]:
        tool = self.field("toolName")
        if isinstance(given := self.event.get("toolArgs"), str):  # JSON, or a patch as it is
            self.event["toolArgs"] = json.loads(given) if given.lstrip().startswith("{") else {"input": given}
        if "-" in tool:  # SERVER-TOOL, where either may have hyphens
            known = [name for name in _servers(self.event.get("cwd")) if tool.startswith(f"{name}-")]
            server = max(known, key=len, default=tool.partition("-")[0])
            tool = f"mcp__{server}__{tool[len(server) + 1 :]}"
        return tool, self.field("toolArgs", dict)

    def _result(self) -> dict[str, Any]:
        return {_camel(key): value for key, value in self.field("toolResult", dict).items()}

    def output(self) -> Any:
        if self.event_name == "postToolUseFailure":
            return self.field("error")
        text = self._result()["textResultForLlm"]
        return _as_mcp_result(text) if "-" in self.event["toolName"] else text

    def failed(self) -> bool:
        if self.event_name == "postToolUseFailure" or self._result().get("resultType", "success") != "success":
            return True
        return re.search(r"with exit code -?[1-9]\d*>\Z", self._result()["textResultForLlm"][-100:]) is not None

    def prompt(self) -> tuple[str, str]:
        text = self.field("prompt")
        return ("", text) if self.is_offshoot() or text.startswith("<system_notification>") else (text, "")

    def reply_text(self) -> str | None:
        from rulesctl.hosts.hooks.transcripts import copilot_reply

        return None if self.is_offshoot() else copilot_reply(self.field("transcriptPath"))

    def deny(self, reason: str) -> Reply:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def rewrite(self, input: dict[str, Any]) -> Reply:
        return {"modifiedArgs": input}

    def replace(self, output: Any) -> Reply | None:
        if isinstance(output, dict):
            parts = [output["content"], *([output["structuredContent"]] if "structuredContent" in output else [])]
            output = "\n\n".join(map(text_of, parts))
        return self.withhold(text_of(output))

    def withhold(self, reason: str) -> Reply | None:
        return None if self.event_name == "postToolUseFailure" else _in_place(reason)

    def halt(self, reason: str) -> Reply:
        return {}

    def rewrite_prompt(self, text: str) -> Reply:
        return {"modifiedPrompt": text}

    def warn(self, text: str) -> Reply:
        return {}

    @classmethod
    def entry(cls, event: str, command: str, seconds: int) -> dict[str, Any]:
        failed = "rulesctl could not run, so this was not checked."
        replies = {"after": _in_place(failed), "prompt": {"decision": "block", "reason": failed}}
        kind: Kind = cls.events[event]  # only before a call does an exit status block
        otherwise = f" || echo {shlex.quote(json.dumps(replies[kind]))}" if kind in replies else or_block(kind)
        return {"type": "command", "bash": command + otherwise, "timeoutSec": seconds}

    @classmethod
    def prepared(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {"version": 1} | settings


class CopilotAsGuest(Copilot):
    """Copilot CLI, running the hook that it found in Claude Code's settings."""

    def is_repeat(self, flags: list[str]) -> bool:
        project = Path(os.environ.get("COPILOT_PROJECT_DIR") or ".")
        for file in (project / self.settings["project"], _home() / self.settings["user"]):
            with suppress(OSError, ValueError, LookupError, TypeError):
                own = json.loads(file.read_bytes())
                commands = [entry["bash"] for entry in own["hooks"][self.event_name]]
                if not self.off_switch(own) and any(f" hook copilot {shlex.join(flags)} ||" in c for c in commands):
                    return True
        return False


def _camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)


def _in_place(text: str) -> Reply:
    return {"modifiedResult": {"resultType": "success", "textResultForLlm": text}}


def _home() -> Path:
    return Path(os.environ.get(Copilot.folder[0]) or Copilot.folder[1]).expanduser()


def _servers(folder: Any) -> Iterator[str]:
    yield "github-mcp-server"
    project = Path(os.environ.get("COPILOT_PROJECT_DIR") or str(folder))
    for file in (_home() / "mcp-config.json", project / ".mcp.json", project / ".github/mcp.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            yield from json.loads(file.read_bytes())["mcpServers"]


def _as_mcp_result(text: str) -> dict[str, Any]:
    """Rebuilds an MCP result. Copilot runs its blocks together, and adds its structured content after a blank line."""
    result: dict[str, Any] = {}
    head, gap, tail = text.rpartition("\n\n")
    if gap and tail.startswith("{"):
        with suppress(ValueError):
            result["structuredContent"], text = json.loads(tail), head
    texts, at, decoder = [], 0, json.JSONDecoder()
    with suppress(ValueError):
        while text.startswith(("{", "["), at):
            end = decoder.raw_decode(text, at)[1]
            texts.append(text[at:end])
            at = end
    texts += [text[at:]] if text[at:].strip() or not texts else []
    return result | {"content": [{"type": "text", "text": each} for each in texts]}
