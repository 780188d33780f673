"""The server's tools: what they are at the time of a call, and what the client is shown of them."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from mcp import types

from rulesctl.hosts.mcp.schemas import loosened
from rulesctl.hosts.mcp.tasks import task_support
from rulesctl.hosts.mcp.upstream import Upstream, stated_version
from rulesctl.model.errors import Error
from rulesctl.model.names import is_name
from rulesctl.runtime.calls.checkpoints import Checkpoints
from rulesctl.runtime.threads import off_loop

Tool = dict[str, Any]

_MOST_PAGES = 1000
_PARTS = ("title", "description", "inputSchema", "outputSchema", "annotations")


class Catalog:
    def __init__(self, job: Checkpoints, upstream: Upstream) -> None:
        self._job, self._upstream = job, upstream
        self._server = _hash(upstream.address)[:8]  # proxies may share a job. Short, for an address may hold a secret
        self._noted: dict[str, Tool] = {}  # as the job last heard of them
        self._refused: set[str] = set()

    async def look_up(self, call: dict[str, Any]) -> dict[str, Tool]:
        """The server's tools by name, listed until the called one is found.

        Raises Error if the server won't list them.

        They are listed for every call, since a server may change a default without notice.
        """
        params: dict[str, Any] = {}
        if stated_version(call):
            params["_meta"] = {key: item for key, item in call["_meta"].items() if key != "progressToken"}
        elif not self._upstream.has_handshake:  # before one, a server lists nothing
            return {}
        tools: dict[str, Tool] = {}
        cursors: list[Any] = []
        while len(cursors) < _MOST_PAGES:
            reply = await self._upstream.ask("tools/list", params | ({"cursor": cursors[-1]} if cursors else {}))
            if isinstance(reply, types.JSONRPCError):
                break
            tools |= {tool["name"]: tool for tool in _tools_in(reply.result)}
            cursor = reply.result.get("nextCursor")
            # An empty cursor leads to a next page like any other, but some servers end every list with one.
            if call["name"] in tools or cursor is None or (cursor == "" and cursor in cursors):
                await self._note(list(tools.values()))
                return tools
            if cursor in cursors:
                break
            cursors.append(cursor)
        raise Error("The server did not list its tools, so the defaults of this one are not known. Try again.")

    async def shown(self, page: dict[str, Any]) -> dict[str, Any]:
        """A page of the list, without the tools that no call could get through to."""
        with suppress(Error):  # a call looks again, and is refused if this fails then
            await self._note(_tools_in(page))
        usable = (tool for tool in _tools_in(page) if task_support(tool) != "required")
        tools = [tool for tool in usable if tool["name"] not in self._refused]
        return page | {"tools": await off_loop(lambda: list(map(self._as_shown, tools)))}

    async def _note(self, tools: list[Tool]) -> None:
        if new := {tool["name"]: tool for tool in tools if tool != self._noted.get(tool["name"])}:
            hashes = {name: {part: _hash(tool.get(part)) for part in _PARTS} for name, tool in new.items()}
            self._refused.update(await off_loop(self._job.note_tools, self._server, hashes))
            self._noted |= new

    def _as_shown(self, tool: Tool) -> Tool:
        if task_support(tool):
            tool = tool | {"execution": tool["execution"] | {"taskSupport": "forbidden"}}
        if "outputSchema" in tool and self._may_be_filtered(tool["name"]):
            tool = tool | {"outputSchema": loosened(tool["outputSchema"])}
        return tool

    def _may_be_filtered(self, tool: str) -> bool:
        try:
            return any(path.filter and not path.shadow for path in self._job.output_paths(tool))
        except Error:  # a loose schema takes any result, so the list need not fail
            return True


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _tools_in(page: dict[str, Any]) -> list[Tool]:
    listed = page["tools"] if isinstance(page.get("tools"), list) else []
    return [tool for tool in listed if isinstance(tool, dict) and is_name(tool.get("name"))]
