"""Cursor, running the hook that it found in Claude Code's settings."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

from rulesctl.hosts.hooks.agents.base import Agent, Kind, Reply, text_of


class Cursor(Agent):
    name, title = "cursor", "Cursor"
    events: ClassVar[Mapping[str, Kind]] = {
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "after",
        "beforeSubmitPrompt": "prompt",
    }
    ignored = ("sessionStart", "sessionEnd", "stop", "subagentStop", "preCompact")
    speakers = ("user",)

    def session(self) -> str:
        return str(self.field("conversation_id"))

    def call(self) -> tuple[str, dict[str, Any]]:
        """The tool and its input, under Claude Code's names: the shell is Bash.

        Cursor does not name a tool's server.
        """
        tool, input = super().call()
        return "Bash" if tool == "Shell" else tool.replace("MCP:", "mcp__cursor__", 1), input

    def output(self) -> Any:
        if self.event_name == "postToolUseFailure":
            return self.field("error_message")
        output = self.field("tool_output", object)
        with suppress(ValueError, TypeError):
            return json.loads(output)
        return output

    def failed(self) -> bool:
        exited = isinstance(output := self.output(), dict) and bool(output.get("exitCode"))
        return self.event_name == "postToolUseFailure" or exited or super().failed()

    def deny(self, reason: str) -> Reply:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def rewrite(self, input: dict[str, Any]) -> Reply:
        return {"updated_input": input}

    def replace(self, output: Any) -> Reply | None:
        if self.event_name != "postToolUse" or not str(self.event.get("tool_name")).startswith("MCP:"):
            return None
        blocks = [{"type": "text", "text": text_of(output)}]
        return {"updated_mcp_tool_output": output if isinstance(output, dict) else {"content": blocks}}

    def withhold(self, reason: str) -> Reply | None:
        return self.replace(reason)

    def halt(self, reason: str) -> Reply:
        return {}

    def object_to(self, reason: str) -> Reply:
        return {"continue": False, "user_message": reason}

    def accept_prompt(self) -> Reply:
        return {"continue": True}
