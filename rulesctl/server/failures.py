"""Every failure as an answer: JSON from the API, and a page from the console."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from rulesctl.model.errors import Error, StoreError
from rulesctl.model.logs import one_line
from rulesctl.server.console.rendering import failure_page
from rulesctl.server.logs import log
from rulesctl.server.wire import Json, classify

_NAMES = {401: "NotPermitted", 403: "NotPermitted", 404: "NotFound", 413: "PayloadError", 422: "PayloadError"}


def is_api(request: Request) -> bool:
    path: str = request.scope["path"]
    return path in ("/v1", "/openapi.json", "/healthz", "/metrics") or path.startswith("/v1/")


async def answer_failure(request: Request, error: Exception) -> Response:
    status, name, message = _describe(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if not is_api(request):
        return failure_page(request, status, message, headers)
    return Json({"error": name, "message": message}, status, headers)


def _describe(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, HTTPException):
        return error.status_code, _NAMES.get(error.status_code, "Error"), error.detail
    if isinstance(error, RequestValidationError):
        # Only the place and the cause: the value may be one that a filter would remove.
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:]))[:100] or "the body"
        return 422, "PayloadError", f"The request can't be used. `{place}`: {first['msg']}."
    if isinstance(error, ClientDisconnect):
        return 400, "Error", "The request was cut short."
    if isinstance(error, StoreError):
        log.error("%s", one_line(error))  # it names the store, which is not every caller's business
        return *classify(error), "The server can't use its store just now.\nIts log has the cause."
    if isinstance(error, Error):
        return *classify(error), str(error)
    return 500, "StoreError", "The server failed.\nIts log has the cause."
