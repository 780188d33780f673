"""The life of the proxy: it ends when the client or the server does."""

import asyncio
import logging
import signal
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio

from rulesctl.hosts.mcp.relay import Relay
from rulesctl.hosts.mcp.transports import HttpServer, Program, client_end
from rulesctl.hosts.mcp.upstream import Upstream
from rulesctl.model.errors import Error
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob

_LAST_SECONDS = 10  # for the replies to a client that has closed its end of standard input


def serve(job: BaseJob, server: Program | HttpServer, wait: float) -> None:
    logging.getLogger("mcp").addHandler(logging.NullHandler())  # the SDK's logs quote messages before any filter
    if failure := anyio.run(_serve, Runner(job, wait), server):
        raise Error(f"The MCP server {server.name} {failure}")


async def _serve(runner: Runner, server: Program | HttpServer) -> str | None:
    failure = None
    async with AsyncExitStack() as stack:
        try:
            from_server, to_server = await stack.enter_async_context(server.connect())
        except OSError as error:
            return (
                f"could not be started: {error.strerror}.\nGive a command that serves MCP on standard input and output."
            )
        reading = stack.enter_context(anyio.CancelScope())
        from_client, to_client = await stack.enter_async_context(client_end())
        relay = Relay(runner, to_client, Upstream(to_server, server.address))

        async def follow_server() -> None:
            nonlocal failure
            await pump(from_server, relay.from_server)
            failure = "has exited.\nRun its command by itself to see why."
            both.cancel_scope.cancel()

        async with anyio.create_task_group() as both:
            with suppress(NotImplementedError):  # Windows has no such signal
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, both.cancel_scope.cancel)
            both.start_soon(follow_server)
            await pump(from_client, relay.from_client)
            with anyio.move_on_after(_LAST_SECONDS):
                while relay.owes_replies:
                    await anyio.sleep(0.01)
            both.cancel_scope.cancel()
        await relay.close("The MCP server has exited." if failure else "The proxy is closing.")
        await to_client.aclose()
        reading.deadline = anyio.current_time() + 0.5  # to write the last replies; the client may never close its end
    return failure


async def pump(stream: Any, handle: Any) -> None:
    with suppress(anyio.ClosedResourceError):
        async for item in stream:
            await handle(item)
