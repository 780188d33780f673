"""Passing messages between a client and a server. Tool calls go through the job, and the rest as they are."""

import asyncio
from contextlib import suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.dispatcher import as_request_id, coerce_request_id
from mcp.shared.message import SessionMessage
from mcp.types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from pydantic import ValidationError

from rulesctl.hosts.mcp.calls import Answer, ToolCall, misunderstood
from rulesctl.hosts.mcp.schemas import loosened
from rulesctl.hosts.mcp.upstream import Reply, Upstream
from rulesctl.model.errors import Error
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.threads import off_loop


class Relay:
    def __init__(self, runner: Runner, to_client: Any, upstream: Upstream) -> None:
        self._runner, self._to_client, self._upstream = runner, to_client, upstream
        self._open: dict[types.RequestId, types.JSONRPCRequest] = {}  # what the client still waits for
        self._calls: dict[types.RequestId, ToolCall] = {}
        self._rounds: dict[str, ToolCall] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def owes_replies(self) -> bool:
        return any(request.method != "subscriptions/listen" for request in self._open.values())

    async def from_client(self, item: SessionMessage | Exception) -> None:
        if isinstance(item, Exception):
            return await self._unreadable(item)
        message = item.message
        if isinstance(message, types.JSONRPCRequest):
            return await self._request(message)
        if isinstance(message, types.JSONRPCNotification):
            if message.method not in SPEC_CLIENT_NOTIFICATION_METHODS:
                return None
            id = as_request_id((message.params or {}).get("requestId"))
            if message.method == "notifications/cancelled" and id is not None:
                self._open.pop(coerce_request_id(id), None)
                if (call := self._calls.pop(coerce_request_id(id), None)) and call.task:
                    call.task.cancel()
                    return None
        return await self._upstream.send(message)

    async def _unreadable(self, error: Exception) -> None:
        """The SDK has answered a single request that is malformed, and would leave a batch's sender waiting."""
        if isinstance(error, ValidationError) and isinstance(error.errors()[0]["input"], list):
            await self._refuse(None, types.INVALID_REQUEST, "rulesctl takes no batches. Send one message at a time.")

    async def _request(self, request: types.JSONRPCRequest) -> None:
        key, params = coerce_request_id(request.id), request.params or {}
        if key in self._open:
            return await self._refuse(request.id, types.INVALID_REQUEST, "A request with this id is still open.")
        if request.method not in SPEC_CLIENT_METHODS:
            return await self._refuse(request.id, types.METHOD_NOT_FOUND, "rulesctl forwards only MCP's own methods.")
        if request.method == "tools/call" and (problem := misunderstood(params)):
            return await self._refuse(request.id, types.INVALID_PARAMS, problem)
        self._open[key] = request
        if request.method != "tools/call":
            return await self._upstream.send(request)
        if call := self._rounds.pop(str(params.get("requestState")), None):
            call.request = request
            call.resumed.set()
        else:
            call = ToolCall(request, self._runner, self._upstream, self._reply, self._rounds)
            call.task = asyncio.create_task(call.answer())
            self._tasks.add(call.task)
            call.task.add_done_callback(self._tasks.discard)
        self._calls[key] = call
        return None

    async def from_server(self, item: SessionMessage | Exception) -> None:
        if isinstance(item, Exception):
            return
        message = item.message
        if not isinstance(message, Reply):
            await self._send(message)
            return
        self._upstream.settle(message)
        request = None if message.id is None else self._open.get(coerce_request_id(message.id))
        if request is None or request.method == "tools/call":
            return
        if isinstance(message, types.JSONRPCError):
            await self._reply(request.id, message.error)
        else:
            await self._reply(request.id, await self._noted(request.method, message.result))

    async def _noted(self, method: str, result: dict[str, Any]) -> dict[str, Any]:
        if method == "initialize" and isinstance(version := result.get("protocolVersion"), str):
            self._upstream.version = version
        if method == "initialize" and isinstance(capabilities := result.get("capabilities"), dict):
            capabilities.pop("tasks", None)  # a task's result would come by another road
        for tool in self._upstream.note_tools(result) if method == "tools/list" else ():
            if "outputSchema" in tool and await off_loop(self._may_be_filtered, tool["name"]):
                tool["outputSchema"] = loosened(tool["outputSchema"])
        return result

    def _may_be_filtered(self, tool: str) -> bool:
        try:
            return any(path.filter and not path.shadow for path in self._runner.job.output_paths(tool))
        except Error:  # a loose schema takes any result, so the list need not fail
            return True

    async def close(self, why: str) -> None:
        """Answers whatever is still open, and ends the calls."""
        for request in list(self._open.values()):
            await self._reply(request.id, types.ErrorData(code=types.CONNECTION_CLOSED, message=why))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _reply(self, id: types.RequestId, answer: Answer) -> None:
        self._calls.pop(coerce_request_id(id), None)
        if self._open.pop(coerce_request_id(id), None) is None:
            return
        if isinstance(answer, dict):
            await self._send(types.JSONRPCResponse(jsonrpc="2.0", id=id, result=answer))
        else:
            await self._send(types.JSONRPCError(jsonrpc="2.0", id=id, error=answer))

    async def _refuse(self, id: types.RequestId | None, code: int, why: str) -> None:
        await self._send(types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=code, message=why)))

    async def _send(self, message: types.JSONRPCMessage) -> None:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            await self._to_client.send(SessionMessage(message))
