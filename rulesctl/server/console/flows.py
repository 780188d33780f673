"""Single sign-ons that have begun. Each is a cookie of its own, so that two tabs and two servers don't collide."""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from rulesctl.server.console.cookies import set_cookie
from rulesctl.server.oidc import state_for

_PREFIX, _PATH = "rulesctl_flow_", "/sign-in"
_SECONDS = 15 * 60
_ALL_BYTES = 4000  # a browser drops a larger cookie, and a proxy refuses a much larger header


class Flow(NamedTuple):
    secret: str
    next: str

    @property
    def state(self) -> str:
        return state_for(self.secret)

    @property
    def cookie(self) -> tuple[str, str]:
        return _PREFIX + self.state, f"{self.secret}.{urlsafe_b64encode(self.next.encode()).decode().rstrip('=')}"

    @property
    def size(self) -> int:
        return sum(map(len, self.cookie))


def new_flow(next: str) -> Flow:
    flow = Flow(secrets.token_urlsafe(32), next)
    return flow if flow.size <= _ALL_BYTES else flow._replace(next="/")


def flows_of(request: Request) -> list[Flow]:
    """The sign-ons that this browser has begun, newest first."""
    flows = []
    for name, value in reversed(request.cookies.items()):
        secret, _, next = value.partition(".")
        if name == _PREFIX + state_for(secret):
            with suppress(ValueError):
                flows.append(Flow(secret, urlsafe_b64decode(next + "==").decode()))
    return flows


def keep_flow(request: Request, response: Response, flow: Flow) -> None:
    """Saves a sign-on in a cookie, and drops the oldest ones if there is no room."""
    name, value = flow.cookie
    set_cookie(request, response, value, name, _SECONDS, _PATH)
    size = flow.size
    for older in flows_of(request):
        if (size := size + older.size) > _ALL_BYTES:
            drop_flow(response, older)


def drop_flow(response: Response, flow: Flow) -> None:
    response.delete_cookie(flow.cookie[0], _PATH)
