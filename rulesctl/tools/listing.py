"""The tools that an MCP server lists over standard input and output."""

import logging
import os
import shlex
import tempfile
from collections.abc import Sequence
from typing import Any, TextIO, cast

from rulesctl.model.errors import Error, missing_extra

_KEPT = ("name", "description", "inputSchema", "outputSchema")
_MOST_TOOLS = 10_000


def list_tools(command: Sequence[str], timeout: float) -> list[dict[str, Any]]:
    """Starts the server, reads its list and stops it. No tool is called."""
    try:
        import anyio
        import mcp  # noqa: F401
    except ImportError:
        raise missing_extra("mcp", "Reading an MCP server's tools") from None
    # The SDK logs a traceback for each stray line that a server prints.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            tools = anyio.run(_ask, command, timeout, cast(TextIO, log))
        except Exception as error:  # the SDK passes on whatever its tasks raised, in groups
            log.seek(0)
            said = [f"  {line[:200]}" for line in log.read().splitlines()[-5:]]
            lines = [f"`{shlex.join(command)}` {_cause(error, timeout)}.", *(["It wrote:", *said] if said else [])]
            raise Error("\n".join([*lines, "Give a command that serves MCP on standard input and output."])) from None
    if not tools:
        raise Error(f"`{shlex.join(command)}` lists no tools.\nCheck the server's settings and credentials.")
    return sorted({tool["name"]: tool for tool in tools}.values(), key=lambda tool: tool["name"])


async def _ask(command: Sequence[str], timeout: float, log: TextIO) -> list[dict[str, Any]]:
    import anyio
    from mcp import Client, StdioServerParameters, stdio_client

    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(os.environ))
    tools: list[dict[str, Any]] = []
    with anyio.fail_after(timeout):
        async with Client(stdio_client(server, errlog=log)) as client:
            cursor, cursors = None, set()
            while True:
                page = await client.list_tools(cursor=cursor)
                listed = [tool.model_dump(mode="json", by_alias=True) for tool in page.tools]
                tools += [{key: tool[key] for key in _KEPT if tool.get(key) is not None} for tool in listed]
                if (cursor := page.next_cursor) is None or (not cursor and cursor in cursors):
                    return tools
                if cursor in cursors or len(tools) > _MOST_TOOLS:
                    raise Error(f"its pages repeat, or hold over {_MOST_TOOLS:,} tools")
                cursors.add(cursor)


def _cause(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"listed no tools within {timeout:g} s; --timeout allows longer"
    if isinstance(error, OSError):
        return f"could not be started: {error.strerror}"
    return f"did not list its tools: {' '.join(str(error).split())[:300].rstrip('.') or type(error).__name__}"
