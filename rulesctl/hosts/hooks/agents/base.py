"""What the hook needs from an agent. The defaults are the spellings that most agents took from Claude Code."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from pathlib import Path

Reply = dict[str, Any]
# `before` and `after` a call, the user's `prompt`, the agent's `reply`, a session's `start`, and the moment when a
# `batch` of results is about to go to the model.
Kind = Literal["before", "after", "prompt", "reply", "start", "batch"]


class HookError(Exception):
    """A failure of the hook, with a message that is safe to show to people."""


class Agent(ABC):
    """One event from an agent, and that agent's replies to it.

    A method returns None for a reply that the agent would ignore.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    events: ClassVar[Mapping[str, Kind]]  # those that the installer asks for
    ignored: ClassVar[tuple[str, ...]] = ()  # events that are about no step
    settings: ClassVar[Mapping[str, str]]  # its file for each scope, the user's within its own folder
    folder: ClassVar[tuple[str, str]]  # the variable that moves that folder, and where it is by default
    advice: ClassVar[str] = ""  # what is left for the user to do after an install
    speakers: ClassVar[tuple[Literal["user", "agent"], ...]] = ("user", "agent")
    described: ClassVar[tuple[str, ...]] = ()  # tools whose `description` has no effect on what runs

    def __init__(self, event: dict[str, Any]) -> None:
        self.event = self.as_sent = event

    @classmethod
    def sender_of(cls, event: dict[str, Any]) -> "Agent":
        """The agent that sent the event. It may be another one that has read this agent's settings."""
        return cls(event)

    # Reading the event

    @property
    def event_name(self) -> str:
        return str(self.event.get("hook_event_name"))

    @property
    def kind(self) -> Kind | None:
        return self.events.get(self.event_name)

    def field(self, key: str, kind: type = str) -> Any:
        if key not in self.event or not isinstance(self.event[key], kind):
            raise HookError(f"The event's `{key}` is missing or of the wrong type.")
        return self.event[key]

    def session(self) -> str:
        return str(self.field("session_id"))

    def is_offshoot(self) -> bool:
        """Whether the event shows that the session came from another, as a fork or a subagent's."""
        return self.kind == "start" and self.event.get("source") == "fork"

    def parent(self) -> str | None:
        """The id of the session that a fork or subagent came from, if that can be told yet."""
        return None

    def call(self) -> tuple[str, dict[str, Any]]:
        """The tool and its input. Every agent's MCP tools are named `mcp__SERVER__TOOL`."""
        return self.field("tool_name"), self.field("tool_input", dict)

    def output(self) -> Any:
        """The tool's output: text, data, content blocks or an MCP result."""
        return self.field("tool_response", object)

    def failed(self) -> bool:
        return isinstance(output := self.output(), dict) and output.get("isError") is True

    def prompt(self) -> tuple[str, str]:
        """The user's own words, and whatever else comes with them or in their place."""
        return self.field("prompt"), ""

    def reply_text(self) -> str | None:
        return self.event.get("last_assistant_message")

    def follows_prompt(self) -> bool:
        """Whether the event proves that the user has said something."""
        return False

    def can_ask(self) -> bool:
        """Whether a person is sure to see `ask`, so that a call which then runs was approved."""
        return False

    def hides_output(self) -> str | None:
        """Why no event will show this call's output, and what to do instead."""
        return None

    def is_repeat(self, flags: list[str]) -> bool:
        """Whether the agent sends this step to another hook with these very flags too."""
        return False

    # Replies

    def started(self) -> Reply:
        return {}

    @abstractmethod
    def deny(self, reason: str) -> Reply: ...

    @abstractmethod
    def rewrite(self, input: dict[str, Any]) -> Reply | None:
        """The reply that runs the call with this input, and leaves the agent's own permissions in force."""

    def ask(self, reason: str, input: dict[str, Any] | None) -> Reply:
        return self.deny(reason)

    @abstractmethod
    def replace(self, output: Any) -> Reply | None:
        """The reply that gives the model this output, which has the form of `output()`, in place of the real one."""

    @abstractmethod
    def withhold(self, reason: str) -> Reply | None:
        """The reply that keeps the output from the model. It must work on any event after a call, however malformed."""

    def halt(self, reason: str) -> Reply:
        """What to add to a reply so that the turn ends."""
        return {"continue": False, "stopReason": reason}

    def object_to(self, reason: str) -> Reply:
        """The reply that refuses a prompt, or sends the agent back to correct its answer."""
        return {"decision": "block", "reason": reason}

    def accept_prompt(self) -> Reply:
        return {}

    def rewrite_prompt(self, text: str) -> Reply | None:
        return None

    def warn(self, text: str) -> Reply:
        return {"systemMessage": text}

    # Settings

    @classmethod
    def entry(cls, event: str, command: str, seconds: int) -> dict[str, Any]:
        """One item of the event's list in the settings."""
        hook = {"type": "command", "command": command + or_block(cls.events[event])} | cls.limits(event, seconds)
        return ({"matcher": "*"} if cls.events[event] in ("before", "after") else {}) | {"hooks": [hook]}

    @classmethod
    def limits(cls, event: str, seconds: int) -> dict[str, Any]:
        return {"timeout": seconds}

    @classmethod
    def prepared(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings with anything else that the agent needs in them."""
        return settings

    @classmethod
    def companions(cls, folder: "Path") -> dict["Path", bytes]:
        """Other files that the installer writes, given the folder of the settings."""
        return {}

    @classmethod
    def off_switch(cls, settings: dict[str, Any]) -> str | None:
        """The setting that keeps the hook from running."""
        return "disableAllHooks" if settings.get("disableAllHooks") else None


def or_block(kind: Kind) -> str:
    """Shell text that makes a missing or killed hook block too.

    A reply is not blocked: that would keep the agent going for ever.
    """
    return " || exit 1" if kind == "reply" else " || exit 2"


def says_it_failed(output: str) -> bool:
    """Whether a command's output ends with the line that our start-up script for the shell adds to a failure."""
    return re.search(r"(?m)^Failed with exit code \d+\s*\Z", output[-100:]) is not None


def text_of(output: Any) -> str:
    """An output as text, for agents that take only text in a result's place."""
    if isinstance(output, str):
        return output
    if isinstance(output, list) and all(isinstance(block, dict) and "type" in block for block in output):
        return "\n".join(block["text"] if block["type"] == "text" else f"[{block['type']}]" for block in output)
    return json.dumps(output, ensure_ascii=False)
