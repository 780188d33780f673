"""What the API's routes have in common."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.convertors import Convertor, register_url_convertor

from rulesctl import limits
from rulesctl.model.settings import Task
from rulesctl.server import wire
from rulesctl.server.api.shapes import Failure
from rulesctl.server.site import caller_of

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]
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
    """Any body is JSON, whatever type it claims: `curl -d` claims to send a form."""

    def __init__(self, request: Request, data: bytes) -> None:
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._data, self._value = data or b"{}", wire.decode(data or b"{}")

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> Any:
        return self._value


def _through_fastapi(handle: _Handler) -> _Handler:
    async def decoded(request: Request) -> Response:
        return await handle(_Decoded(request, await request.body()) if request.method == "POST" else request)

    return decoded


def _directly(endpoint: Callable[..., Any]) -> _Handler | None:
    """For a job's route, `(request, run, asked)`. FastAPI's way to fill those in takes a tenth of a checkpoint."""
    parameters = inspect.signature(endpoint).parameters
    if list(parameters) != ["request", "run", "asked"] or not inspect.iscoroutinefunction(endpoint):
        return None
    validate = parameters["asked"].annotation.model_validate

    async def handle(request: Request) -> Response:
        try:
            asked = validate(wire.decode(await request.body() or b"{}"))
        except ValidationError as error:
            problems = error.errors(include_input=False)
            raise RequestValidationError([each | {"loc": ("body", *each["loc"])} for each in problems]) from None
        response: Response = await endpoint(request, request.path_params["run"], asked)
        return response

    return handle


def router(tag: str, task: Task) -> APIRouter:
    """Routes for those who may do the task somewhere. Nobody else's body is even read."""

    class Route(APIRoute):
        def get_route_handler(self) -> _Handler:
            handle = _directly(self.endpoint) or _through_fastapi(super().get_route_handler())

            async def checked(request: Request) -> Response:
                caller_of(request).require(task)
                return await handle(request)

            return checked

    failures: Any = {status: {"model": Failure, "description": words} for status, words in _FAILURES.items()}
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=Route,
        responses=failures,
        generate_unique_id_function=lambda route: route.name,
    )
