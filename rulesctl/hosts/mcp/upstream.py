"""The proxy's side of its conversation with the real server."""

import asyncio
import itertools
import os
from contextlib import suppress
from typing import Any

import anyio
from mcp import SessionNotFoundError, types
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared import inbound
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from rulesctl.hosts.mcp.tasks import hide_tasks

Reply = types.JSONRPCResponse | types.JSONRPCError


class Upstream:
    def __init__(self, stream: Any, address: str = "") -> None:
        self._stream, self.address = stream, address
        self._version: str | None = None  # of the protocol, where a handshake settled it
        self._ids = map(f"rulesctl-{os.urandom(6).hex()}-{{}}".format, itertools.count())
        self._replies: dict[types.RequestId, asyncio.Future[SessionMessage]] = {}
        # What a new session must be told again: the handshake, and then the level of logging and each subscription.
        self._standing: dict[tuple[str, str], dict[str, Any]] = {}
        self._renewals = 0
        self._handshake = asyncio.Lock()  # held during one, so that all else waits for the session

    @property
    def has_handshake(self) -> bool:
        return ("initialize", "") in self._standing

    async def send(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCNotification):
            async with self._handshake:
                pass
        await self._write(message)

    async def ask(
        self, method: str, params: dict[str, Any], schema: Any = None, id: types.RequestId | None = None
    ) -> Reply:
        """Sends a request and returns the reply, trying once more if the session has expired.

        `schema` is a called tool's input schema.

        A step goes without the client's `id`, so that its result can't reach the client as the reply to something else.
        """
        hide_tasks(params)
        async with self._handshake:
            self._note_standing(method, params)
            if method == "initialize":
                return await self._initialize(params)
            renewals = self._renewals
        reply, expired = await self._exchange(method, params, schema, id)
        if expired and self.has_handshake:  # so the server has not acted on it
            async with self._handshake:
                if renewals == self._renewals:
                    await self._renew()
            reply, _ = await self._exchange(method, params, schema, id)
        return reply

    def settle(self, item: SessionMessage) -> None:
        assert isinstance(item.message, Reply)
        id = item.message.id
        if id is not None and (waiting := self._replies.get(coerce_request_id(id))) and not waiting.done():
            waiting.set_result(item)

    def _note_standing(self, method: str, params: dict[str, Any]) -> None:
        if method in ("initialize", "logging/setLevel", "resources/subscribe"):
            self._standing[method, str(params.get("uri", ""))] = params
        elif method == "resources/unsubscribe":
            self._standing.pop(("resources/subscribe", str(params.get("uri", ""))), None)

    async def _initialize(self, params: dict[str, Any]) -> Reply:
        reply, _ = await self._exchange("initialize", params)
        if isinstance(reply, types.JSONRPCResponse) and isinstance(version := reply.result.get("protocolVersion"), str):
            self._version = version
        return reply

    async def _renew(self) -> None:
        if isinstance(await self._initialize(self._standing["initialize", ""]), types.JSONRPCError):
            return
        self._renewals += 1
        await self._write(types.JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized"))
        for (method, _), params in self._standing.items():
            if method != "initialize":
                await self._exchange(method, params)

    async def _exchange(
        self, method: str, params: dict[str, Any], schema: Any = None, id: types.RequestId | None = None
    ) -> tuple[Reply, bool]:
        """The reply, and whether it says that the HTTP session has expired."""
        id = next(self._ids) if id is None else id
        key = coerce_request_id(id)
        waiting = self._replies[key] = asyncio.get_running_loop().create_future()
        try:
            await self._write(types.JSONRPCRequest(jsonrpc="2.0", id=id, method=method, params=params), schema)
            item = await waiting
        except asyncio.CancelledError:
            notice = types.JSONRPCNotification(
                jsonrpc="2.0", method="notifications/cancelled", params={"requestId": id}
            )
            with anyio.move_on_after(1, shield=True):
                await self._write(notice)
            raise
        finally:
            if self._replies.get(key) is waiting:  # a client may use the id of a cancelled request again
                del self._replies[key]
        assert isinstance(item.message, Reply)
        return item.message, getattr(item.metadata, "error_type", None) is SessionNotFoundError

    async def _write(self, message: types.JSONRPCMessage, schema: Any = None) -> None:
        metadata = ClientMessageMetadata(headers=self._headers(message, schema))
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):  # the reader reports that it has gone
            await self._stream.send(SessionMessage(message, metadata))

    def _headers(self, message: types.JSONRPCMessage, schema: Any) -> dict[str, str]:
        """The HTTP headers that repeat parts of a message. They are made from what is sent, as filtered."""
        method, params = getattr(message, "method", ""), getattr(message, "params", None) or {}
        if method == "initialize":
            return {MCP_SESSION_ID: ""}
        if (version := stated_version(params)) is None:
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == "tools/call":
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params.get("arguments") or {})
        return headers


def stated_version(params: dict[str, Any]) -> str | None:
    """The protocol version that a request names, if any.

    From 2026-07-28 each request does, and there is no handshake.
    """
    meta = params.get("_meta")
    version = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
    return version if isinstance(version, str) else None
