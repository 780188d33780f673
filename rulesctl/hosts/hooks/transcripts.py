"""What an agent's events leave out, read from its transcript: a file of JSON lines."""

import json
import mmap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_FLUSH_SECONDS = 3.0  # an agent writes its transcript a little after it sends an event


def _records(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):  # the last line may be half written
                yield json.loads(line)


def claude_parent(transcript: str, *, wait: bool) -> str | None:
    """The session that this one was forked from.

    A fork copies its parent's messages with their ids, so the oldest with them will do.
    """
    own, deadline = Path(transcript), time.monotonic() + _FLUSH_SECONDS * wait
    while (first := next((each for each in _records(own) if "uuid" in each), None)) is None:
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.05)
    if (named := first.get("forkedFrom", first).get("sessionId", own.stem)) != own.stem:
        return str(named)
    for pattern in (f"{own.parent.name}/*.jsonl", "*/*.jsonl"):  # it may have been forked into another project
        for other in sorted(own.parent.parent.glob(pattern), key=lambda path: path.stat().st_mtime):
            if other != own and _holds(other, str(first["uuid"]).encode()):
                return other.stem
    return None


def _holds(path: Path, text: bytes) -> bool:
    with (
        suppress(OSError, ValueError),  # an empty file can't be mapped
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(b'"uuid":"%s"' % text) >= 0
    return False


def codex_parent(transcript: str) -> str | None:
    parent: str | None = next(_records(Path(transcript)), {}).get("payload", {}).get("forked_from_id")
    return parent


def copilot_reply(transcript: str) -> str | None:
    """The message that ended the turn: the last one, once it asks for no tool and follows the user's."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    while True:
        last: dict[str, Any] = {}
        for record in _records(Path(transcript)):
            if record.get("type") in ("assistant.message", "user.message") and not record.get("agentId"):
                last = record
        is_final = last.get("type") == "assistant.message" and not last["data"].get("toolRequests")
        if is_final or time.monotonic() >= deadline:
            return str(last["data"]["content"]) if last.get("type") == "assistant.message" else None
        time.sleep(0.05)
