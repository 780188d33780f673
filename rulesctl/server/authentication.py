"""What every request passes before it reaches a route. Whatever is not named here needs a token or a session."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rulesctl import limits
from rulesctl.model.errors import Error, NotPermitted
from rulesctl.server.console.sign_in import PUBLIC_PATHS, send_to_sign_in, signed_in
from rulesctl.server.failures import answer_failure, is_api
from rulesctl.server.site import Site

_SIGN_IN_BYTES = 16 * 1024  # all that a stranger may send
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_NO_TOKEN = (
    "The token is missing, unknown, expired or revoked.\nSend `Authorization: Bearer TOKEN`, with an active one."
)


class Authentication:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Routes match the path as it was sent, so that a name with a slash in it stays one segment.
        scope["path"] = path = scope["raw_path"].decode("latin-1")
        static, request = path.startswith("/static/"), Request(scope)
        public = static or path in ("/healthz", *PUBLIC_PATHS)
        added = [*_HEADERS, (b"cache-control", b"no-cache" if static else b"no-store")]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        try:
            refusal = None if public else await self._admit(request)
            receive = _limited(request, receive, _SIGN_IN_BYTES if public else limits.REQUEST_BYTES)
        except (Error, HTTPException) as error:
            refusal = await answer_failure(request, error)
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _admit(self, request: Request) -> Response | None:
        """Identifies the caller, or returns a redirect to sign in.

        The API takes no cookie and the console no bearer token.
        """
        if is_api(request):
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            caller = await self._site.identify(secret.strip()) if scheme.lower() == "bearer" else None
            if caller is None:
                raise HTTPException(401, _NO_TOKEN, {"WWW-Authenticate": "Bearer"})
        else:
            caller = await signed_in(request)
            if caller is None:
                return send_to_sign_in(request)
        request.state.caller = caller
        if not caller.roles and request.scope["path"] != "/sign-out":
            raise NotPermitted(f"{caller.email} has no role.\nGive them one in access.yaml, and publish.")
        return None


def _limited(request: Request, receive: Receive, most: int) -> Receive:
    """A `receive` that limits the body's size.

    It refuses at once by the stated length, or as soon as the body runs over.
    """
    size = f"{most // limits.MIB} MiB" if most >= limits.MIB else f"{most // 1024} KiB"
    too_large, received = HTTPException(413, f"The request is larger than {size}."), 0
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            raise too_large
        return message

    return receive_within_limit
