"""One exchange with the controller through TypeSafe's SDK, under one deadline.

The SDK's time-outs apply to each read, so a dripping reply outlives them. Only its async client can be cancelled,
so requests from all threads run on one background event loop, which also lets them share connections.
"""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator
from functools import cache, lru_cache
from typing import Any

import httpx2
import pydantic
import typesafe_sdk

from rulesctl import limits
from rulesctl.judges.questions import Unusable
from rulesctl.model.settings import Controller

_THREAD = "rulesctl-controller"
_STATUSES = {
    400: "it refused the request, which may be too long",
    401: "it refused the API key",
    422: "it refused the request",
    429: "it is limiting the rate of requests",
    529: "it is overloaded",
}

# At debug level the SDK logs bodies: the step, and replies that can echo the key.
logging.getLogger("typesafe_sdk").addFilter(
    lambda record: record.threadName != _THREAD or record.levelno > logging.DEBUG
)


class _Reply(pydantic.BaseModel):
    """Looser than the SDK's own type, which drops `usage.truncated` and fails every answer for one bad one."""

    model: str
    answers: dict[str, Any]
    usage: dict[str, Any] | None = None


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        room = limits.CONTROLLER_REPLY_BYTES
        async for chunk in self._stream:
            if (room := room - len(chunk)) < 0:
                raise Unusable("its reply is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _cap(response: httpx2.Response) -> None:
    response.stream = _Capped(response.stream)


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a fork keeps no threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


@lru_cache(maxsize=32)
def _client(loop: asyncio.AbstractEventLoop, settings: Controller, key: str) -> typesafe_sdk.AsyncTypeSafeClient:
    return typesafe_sdk.AsyncTypeSafeClient(
        api_key=key,
        model=settings.model,
        base_url=settings.base_url,
        compression=False,  # other servers of this API don't take zstd
        retry=typesafe_sdk.RetryPolicy(timeout=settings.timeout_seconds),
        http_client=httpx2.AsyncClient(timeout=settings.timeout_seconds, event_hooks={"response": [_cap]}),
    )


def ask(settings: Controller, key: str, state: dict[str, Any], questions: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The model that answered, and its unchecked answers. Raises Unusable."""
    loop = _loop(os.getpid())

    async def exchange() -> _Reply:
        return await _client(loop, settings, key).system_one(state, questions, response_model=_Reply)

    future = asyncio.run_coroutine_threadsafe(exchange(), loop)
    try:
        reply = future.result(settings.timeout_seconds)
    except Exception as error:  # whatever went wrong, the step was not judged
        raise Unusable(_cause(error, settings)) from None
    finally:
        future.cancel()
    if (reply.usage or {}).get("truncated"):
        raise Unusable("it read only part of the step")
    model = reply.model if reply.model.isprintable() and (len(key) < 8 or key not in reply.model) else "unknown"
    return model[:200], reply.answers


def _cause(error: Exception, settings: Controller) -> str:
    if isinstance(error, Unusable):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"it gave no answer within {settings.timeout_seconds:g} s"
    if isinstance(error, ConnectionError):
        return f"{settings.base_url} could not be reached"
    if isinstance(error, typesafe_sdk.TypeSafeAPIResponseValidationError):
        return "its reply is not in the System One format"
    if isinstance(error, typesafe_sdk.TypeSafeAPIError):
        return f"{_STATUSES.get(error.status, 'it answered with an error')}, HTTP {error.status}"
    return f"the request could not be made ({type(error).__name__}); check {settings.api_key_env} and the URL"
