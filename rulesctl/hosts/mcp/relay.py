"""Passing messages between a client and a server. Those that carry data for the model go through the job."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.shared.dispatcher import as_request_id, coerce_request_id
from mcp.shared.message import SessionMessage
from mcp.types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from pydantic import ValidationError

from rulesctl.hosts.mcp import sampling
from rulesctl.hosts.mcp.calls import Answer, Link
from rulesctl.hosts.mcp.catalog import Catalog
from rulesctl.hosts.mcp.steps import STEPS
from rulesctl.hosts.mcp.tasks import hide_tasks
from rulesctl.hosts.mcp.upstream import Reply, Upstream
from rulesctl.hosts.refusals import refusal, unchecked
from rulesctl.model.errors import StepRefused
from rulesctl.runtime.calls.runner import Runner


class Relay:
    def __init__(self, runner: Runner, to_client: Any, upstream: Upstream) -> None:
        self._runner, self._to_client, self._upstream = runner, to_client, upstream
        self._link = Link(runner, upstream, Catalog(runner.job, upstream), self._reply, {})
        self._open: dict[types.RequestId, types.JSONRPCRequest] = {}  # what the client still waits for
        self._answering: dict[types.RequestId, asyncio.Task[None]] = {}  # the task of each of those
        self._sampling: set[types.RequestId] = set()  # the server's requests that the client's model is answering
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending = 0  # messages that the client's stream has not taken yet

    @property
    def owes_replies(self) -> bool:
        return bool(self._sending) or any(request.method != "subscriptions/listen" for request in self._open.values())

    async def from_client(self, item: SessionMessage | Exception) -> None:
        if isinstance(item, Exception):
            return await self._unreadable(item)
        message = item.message
        if isinstance(message, types.JSONRPCRequest):
            await self._request(message)
        elif isinstance(message, types.JSONRPCNotification):
            self._notification(message)
        elif message.id is not None and (key := coerce_request_id(message.id)) in self._sampling:
            self._sampling.remove(key)
            self._start(self._sampled(message))
        else:
            await self._upstream.send(message)
        return None

    async def _unreadable(self, error: Exception) -> None:
        """Refuses a batch. The SDK answers a single malformed request itself, but would leave
        a batch's sender waiting.
        """
        if isinstance(error, ValidationError) and isinstance(error.errors()[0]["input"], list):
            await self._refuse(None, types.INVALID_REQUEST, "rulesctl takes no batches. Send one message at a time.")

    def _notification(self, message: types.JSONRPCNotification) -> None:
        if message.method != "notifications/cancelled":
            if message.method in SPEC_CLIENT_NOTIFICATION_METHODS:
                self._start(self._upstream.send(message))
        elif (id := as_request_id((message.params or {}).get("requestId"))) is not None:
            self._open.pop(coerce_request_id(id), None)
            if task := self._answering.pop(coerce_request_id(id), None):
                task.cancel()

    async def _request(self, request: types.JSONRPCRequest) -> None:
        key, params, kind = coerce_request_id(request.id), request.params or {}, STEPS.get(request.method)
        if key in self._open:
            return await self._refuse(request.id, types.INVALID_REQUEST, "A request with this id is still open.")
        if request.method not in SPEC_CLIENT_METHODS:
            return await self._refuse(request.id, types.METHOD_NOT_FOUND, "rulesctl forwards only MCP's own methods.")
        if kind and (problem := kind.misunderstood(params)):
            return await self._refuse(request.id, types.INVALID_PARAMS, problem)
        self._open[key] = request
        if not kind:
            self._answering[key] = self._start(self._forward(request))
            return None
        if (call := self._link.rounds.get(token := str(params.get("requestState")))) and type(call) is kind:
            del self._link.rounds[token]
            call.request = request
            call.resumed.set()
        else:
            call = kind(request, self._link)
            call.task = self._start(call.answer())
        self._answering[key] = call.task
        return None

    async def _forward(self, request: types.JSONRPCRequest) -> None:
        reply = await self._upstream.ask(request.method, request.params or {}, id=request.id)
        if isinstance(reply, types.JSONRPCError):
            return await self._reply(request.id, reply.error)
        hide_tasks(result := reply.result)
        if request.method == "tools/list":
            result = await self._link.catalog.shown(result)
        return await self._reply(request.id, result)

    async def from_server(self, item: SessionMessage | Exception) -> None:
        if isinstance(item, Exception):
            return
        message = item.message
        if isinstance(message, Reply):
            self._upstream.settle(item)
        elif message.method != sampling.REQUEST:
            await self._send(message)
        elif isinstance(message, types.JSONRPCRequest):
            self._start(self._sample(message))

    async def _sample(self, request: types.JSONRPCRequest) -> None:
        check = partial(sampling.check_request, self._runner, request.params)
        if (params := await self._checked(request.id, check)) is not None:
            self._sampling.add(coerce_request_id(request.id))
            await self._send(request.model_copy(update={"params": params}))

    async def _sampled(self, reply: Reply) -> None:
        if isinstance(reply, types.JSONRPCError):
            await self._upstream.send(reply)
        elif result := await self._checked(reply.id, partial(sampling.check_result, self._runner, reply.result)):
            await self._upstream.send(reply.model_copy(update={"result": result}))

    async def _checked(self, id: types.RequestId, check: Callable[[], Awaitable[Any]]) -> Any:
        """The check's result. If the check fails, the server's request is answered with the
        reason, and this returns None.
        """
        try:
            return await check()
        except Exception as error:
            why = refusal(error.decision, False) if isinstance(error, StepRefused) else unchecked(error, False)
            refused = types.ErrorData(code=types.INVALID_REQUEST, message=why)
            return await self._upstream.send(types.JSONRPCError(jsonrpc="2.0", id=id, error=refused))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts a task and keeps hold of it. Tasks start in order, so messages keep their order."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self, why: str) -> None:
        """Answers whatever is still open, and ends the calls."""
        for request in list(self._open.values()):
            await self._reply(request.id, types.ErrorData(code=types.CONNECTION_CLOSED, message=why))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _reply(self, id: types.RequestId, answer: Answer) -> None:
        self._answering.pop(coerce_request_id(id), None)
        if self._open.pop(coerce_request_id(id), None) is None:
            return
        if isinstance(answer, dict):
            await self._send(types.JSONRPCResponse(jsonrpc="2.0", id=id, result=answer))
        else:
            await self._send(types.JSONRPCError(jsonrpc="2.0", id=id, error=answer))

    async def _refuse(self, id: types.RequestId | None, code: int, why: str) -> None:
        await self._send(types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=code, message=why)))

    async def _send(self, message: types.JSONRPCMessage) -> None:
        self._sending += 1
        try:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await self._to_client.send(SessionMessage(message))
        finally:
            self._sending -= 1
