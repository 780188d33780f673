"""Hiding MCP's tasks from both ends. A task's result would come in a later message, where nothing checks it."""

from typing import Any

from mcp import types

_EXTENSION = "io.modelcontextprotocol/tasks"


def hide_tasks(holder: dict[str, Any]) -> None:
    """Takes tasks out of the capabilities that a request's parameters or a result state."""
    meta = holder["_meta"] if isinstance(holder.get("_meta"), dict) else {}
    for capabilities in (holder.get("capabilities"), meta.get(types.CLIENT_CAPABILITIES_META_KEY)):
        if isinstance(capabilities, dict):
            capabilities.pop("tasks", None)
            if isinstance(extensions := capabilities.get("extensions"), dict):
                extensions.pop(_EXTENSION, None)


def task_support(tool: dict[str, Any]) -> Any:
    return tool["execution"].get("taskSupport") if isinstance(tool.get("execution"), dict) else None
