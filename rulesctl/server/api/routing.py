"""What the API's routes have in common."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import Convertor, register_url_convertor

from rulesctl import limits
from rulesctl.model.settings import Task
from rulesctl.server import wire
from rulesctl.server.api.responses import Failure
from rulesctl.server.site import caller_of

_FAILURES = {
    400: "It can't be done as asked",
    401: "The token is missing, unknown, expired or revoked",
    403: "The token or its owner's roles do not allow it",
    404: "There is no such thing, as far as the caller can see",
    409: "The job or checkpoint is not in a state for it",
    413: f"The body is over {limits.REQUEST_BYTES // limits.MIB} MiB",
    422: "The request or its step can't be read",
    503: "The store can't be used",
}


class _Name(Convertor[str]):
    """One segment of a path, decoded only after it has been matched."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("name", _Name())


class _Decoded(Request):
    """A request whose body is read as JSON, whatever type it claims: `curl -d` claims to send a form."""

    def __init__(self, request: Request, data: bytes) -> None:
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._data, self._value = data or b"{}", wire.decode(data or b"{}")

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> Any:
        return self._value


def router(tag: str, task: Task) -> APIRouter:
    """Routes for those who may do the task somewhere. Nobody else's body is even read."""

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def checked(request: Request) -> Response:
                caller_of(request).require(task)
                return await handle(_Decoded(request, await request.body()) if request.method == "POST" else request)

            return checked

    failures: Any = {status: {"model": Failure, "description": words} for status, words in _FAILURES.items()}
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=Route,
        responses=failures,
        generate_unique_id_function=lambda route: route.name,
    )
