"""A short way to a job's own routes, which are nearly all of a server's requests.

FastAPI's routing, dependencies and layers take a fifth of a checkpoint's time, and these routes need none of them.
"""

import inspect
import re
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from rulesctl.model.errors import Error
from rulesctl.server import wire
from rulesctl.server.failures import answer_failure
from rulesctl.server.site import caller_of

_PATH = re.compile(r"/v1/jobs/([^/]+)/([^/]+)")


class Shortcut:
    """Takes `POST /v1/jobs/RUN/VERB` to its function, `(request, run, asked)`. All else goes on to FastAPI."""

    def __init__(self, app: ASGIApp, routes: APIRouter) -> None:
        self._app = app
        self._verbs = {
            found[2]: (route.endpoint, inspect.signature(route.endpoint).parameters["asked"].annotation)
            for route in routes.routes
            if isinstance(route, APIRoute) and route.methods == {"POST"} and (found := _PATH.fullmatch(route.path))
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _PATH.fullmatch(scope["path"]) if scope["method"] == "POST" else None
        if not (found and found[2] in self._verbs):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await self._answer(request, unquote(found[1]), found[2])
        except (Error, HTTPException, RequestValidationError, ClientDisconnect) as error:
            response = await answer_failure(request, error)
        return await response(scope, receive, send)

    async def _answer(self, request: Request, run: str, verb: str) -> Response:
        caller_of(request).require("run")
        endpoint, shape = self._verbs[verb]
        try:
            asked = shape.model_validate(wire.decode(await request.body() or b"{}"))
        except ValidationError as error:
            raise RequestValidationError([each | {"loc": ("body", *each["loc"])} for each in error.errors()]) from None
        response: Response = await endpoint(request, run, asked)
        return response
