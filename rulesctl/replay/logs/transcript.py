"""One conversation's steps, as the lines of a calls file."""

import json
from typing import Any

from rulesctl.engine.json_text import read_json

Line = dict[str, Any]


class WrongFormat(Exception):
    """The log is in another format. The argument is the `--from` that it seems to need, if that can be told."""


class Transcript:
    def __init__(self, run: str) -> None:
        self.run = run
        self.lines: list[Line] = []
        self._unanswered: dict[Any, list[Line]] = {}  # by call id, which some servers repeat

    def say(self, role: str, text: str) -> None:
        """Adds a message of the user or the assistant. What the system or a developer says is left out."""
        if text and (speaker := {"user": "user", "assistant": "agent"}.get(role)):
            self.lines.append({"run": self.run, "speaker": speaker, "text": text})

    def call(self, id: Any, tool: str, arguments: Any) -> Line:
        if not isinstance(tool, str):
            raise WrongFormat
        line = {"run": self.run, "tool": tool, "input": _input(arguments)}
        self.lines.append(line)
        self._unanswered.setdefault(id, []).append(line)
        return line

    def answer(self, id: Any, output: Any, *, failed: bool = False) -> None:
        """Gives a call its result.

        One whose call was cut from the log is left out, since nothing says what was called.
        """
        if waiting := self._unanswered.get(id):
            line = waiting.pop(0)
            line.setdefault("output", plain_output(output))
            line |= {"failed": True} if failed else {}


def _input(arguments: Any) -> Any:
    """A call's arguments as JSON. Those that do not parse stay text, and a rule's path into them is unknown."""
    try:
        return read_json(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("text", "input_text", "output_text") and "text" in block


def text_in(content: Any) -> str:
    """The text of a message's content, which is text or a list of blocks."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(block["text"] for block in content if _is_text(block))


def plain_output(output: Any) -> Any:
    return text_in(output) if isinstance(output, list) and output and all(map(_is_text, output)) else output


def as_json_line(line: Line) -> str:
    return json.dumps(line) + "\n"
