"""Gemini CLI."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from rulesctl.hosts.hooks.agents.base import Agent, Kind, Reply, text_of

FILTERED = "The tool ran, and this is not an error of its own. Its output, as the rules filtered it:\n"
_WRAPPED = re.compile(r"<untrusted_context[^>\n]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_ATTACHED = "\n--- Content from referenced "


class Gemini(Agent):
    name, title = "gemini", "Gemini CLI"
    events: ClassVar[Mapping[str, Kind]] = {
        "BeforeTool": "before",
        "AfterTool": "after",
        "BeforeAgent": "prompt",
        "AfterAgent": "reply",
    }
    ignored = ("SessionStart", "SessionEnd", "PreCompress", "Notification")
    settings: ClassVar[Mapping[str, str]] = {"project": ".gemini/settings.json", "user": ".gemini/settings.json"}
    folder = ("GEMINI_CLI_HOME", "~")
    advice = "Gemini CLI runs a project's hooks only in a folder that you have trusted."
    described = ("run_shell_command",)

    def call(self) -> tuple[str, dict[str, Any]]:
        tool, input = super().call()
        if isinstance(origin := self.event.get("mcp_context"), dict):
            name = f"mcp__{origin['server_name']}__{origin['tool_name']}"
            return re.sub(r"[^\w-]", "_", name, flags=re.ASCII), input
        return re.sub(r"^mcp_([^_]+)_", r"mcp__\1__", tool), input

    def output(self) -> Any:
        content = self.field("tool_response", dict).get("llmContent")
        if isinstance(content, str):
            return _unwrapped(content)
        return [_block(part) for part in (content if isinstance(content, list) else [content])]

    def failed(self) -> bool:
        if self.event["tool_name"] == "run_shell_command":
            ending = r"^(Exit Code: -?[1-9]\d*|Signal: \w+)(\n(Background PIDs|Process Group PGID): .*)*\Z"
            if re.search(ending, text_of(self.output())[-1000:], re.MULTILINE):
                return True
        return bool(self.event["tool_response"].get("error"))

    def prompt(self) -> tuple[str, str]:
        words, _, files = self.field("prompt").partition(_ATTACHED)  # those that the user named with @
        return words, files

    def reply_text(self) -> str | None:
        return self.event.get("prompt_response")

    def deny(self, reason: str) -> Reply:
        return {"decision": "deny", "reason": reason}

    def withhold(self, reason: str) -> Reply:
        return self.deny(reason)

    def object_to(self, reason: str) -> Reply:
        return self.deny(reason)

    def rewrite(self, input: dict[str, Any]) -> Reply | None:
        """The reply that changes the input, or None if a key is to go: Gemini CLI merges this
        into the model's input.
        """
        if self.event["tool_input"].keys() - input.keys():
            return None
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": input}}

    def replace(self, output: Any) -> Reply:
        """A denial with the filtered output, since only a denial replaces a result.

        The text is marked as untrusted again.
        """
        text = text_of(output).replace("</untrusted_context>", "&lt;/untrusted_context&gt;")
        return self.deny(f"{FILTERED}<untrusted_context>\n{text}\n</untrusted_context>")

    @classmethod
    def limits(cls, event: str, seconds: int) -> dict[str, Any]:
        return {"name": "rulesctl", "timeout": seconds * 1000}

    @classmethod
    def off_switch(cls, settings: dict[str, Any]) -> str | None:
        config = settings.get("hooksConfig")
        if not isinstance(config, dict):
            return None
        if config.get("enabled") is False:
            return "hooksConfig.enabled"
        return "hooksConfig.disabled" if "rulesctl" in (config.get("disabled") or ()) else None


def _unwrapped(text: str) -> str:
    return found[1] if (found := _WRAPPED.fullmatch(text)) else text


def _block(part: Any) -> Any:
    if isinstance(part, dict) and isinstance(media := part.get("inlineData"), dict):
        return {"type": "image", **media}
    text = part.get("text", part) if isinstance(part, dict) else part
    return {"type": "text", "text": _unwrapped(text_of(text))}
