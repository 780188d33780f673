"""The proxy's two ends, on the SDK's transports: the client on standard input and output, and the real server."""

import asyncio
import os
import shlex
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.server.stdio import stdio_server

from rulesctl import limits

MESSAGE_BYTES = 4 * limits.PAYLOAD_BYTES  # a result can hold its data twice, once of them escaped

Streams = tuple[Any, Any]


class Program:
    def __init__(self, command: Sequence[str]) -> None:
        self._command, self.name, self.address = command, f"`{shlex.join(command[:1])}`", shlex.join(command)

    def connect(self) -> AbstractAsyncContextManager[Streams]:
        """Starts the server, with the environment that it would have had but without our own credentials."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(("RULESCTL_", "TYPESAFE_"))}
        return stdio_client(StdioServerParameters(command=self._command[0], args=list(self._command[1:]), env=env))


class HttpServer:
    name = "at --url"

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self.address, self._headers = url, dict(headers)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Streams]:
        import httpx2

        async def drop_old_session(request: httpx2.Request) -> None:
            """Removes an empty session id.

            The SDK keeps sending the old one, so a handshake that renews a session overrides it with that.
            """
            if request.headers.get(MCP_SESSION_ID) == "":
                del request.headers[MCP_SESSION_ID]

        hooks = {"request": [drop_old_session]}
        # How long a tool may take is for the client to say, by cancelling.
        async with (
            httpx2.AsyncClient(headers=self._headers, timeout=httpx2.Timeout(30, read=None), event_hooks=hooks) as http,
            streamable_http_client(
                self.address, http_client=http, max_sse_event_size=MESSAGE_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


def client_end() -> AbstractAsyncContextManager[Streams]:
    lines: Any = _lines()
    return stdio_server(stdin=lines)


async def _lines() -> AsyncIterator[str]:
    """The lines of standard input.

    The SDK's own reader has no limit, and would keep the process alive after the server has gone.
    """
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[bytes]()
    room = threading.Semaphore(16)

    def read() -> None:
        with suppress(RuntimeError), os.fdopen(os.dup(0), "rb") as stream:  # the loop may have closed
            while room.acquire() and (line := stream.readline(MESSAGE_BYTES)):
                rest = line
                while len(rest) == MESSAGE_BYTES and not rest.endswith(b"\n"):
                    line, rest = b"too long", stream.readline(MESSAGE_BYTES)
                loop.call_soon_threadsafe(queue.put_nowait, line)
            loop.call_soon_threadsafe(queue.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await queue.get():
        room.release()
        if not line.isspace():
            yield line.decode(errors="replace")
