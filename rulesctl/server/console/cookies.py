"""The console's cookies, and the proof that a form came from one of our own pages."""

import hmac
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from rulesctl.model.errors import NotPermitted
from rulesctl.runtime.store.tokens import SESSION_SECONDS, hash_secret
from rulesctl.server.site import site_of

COOKIE = "rulesctl_session"  # before sign-in it holds a random value, which only ties the form to this browser
_REFUSED = "This form has expired, or came from another site, so it was not recorded.\nLoad the page again."


class StaleForm(NotPermitted):
    """One of our own forms, from before this browser last signed in or out."""


def set_cookie(
    request: Request,
    response: Response,
    value: str,
    name: str = COOKIE,
    seconds: int = SESSION_SECONDS,
    path: str = "/",
) -> None:
    """Sets a cookie. It is Lax, so that a link from a chat message arrives signed in; no GET decides anything."""
    secure = request.url.scheme == "https" or (site_of(request).public_url or "").startswith("https:")
    response.set_cookie(name, value, max_age=seconds, path=path, httponly=True, samesite="lax", secure=secure)


def proof_for(cookie: str) -> str:
    return hash_secret(f"form {cookie}")


def from_own_page(request: Request) -> bool | None:
    """Whether the browser says that one of our pages sent the form.

    None if it does not say. Over plain HTTP it sends only `Origin`.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        own = (request.headers.get("host"), urlsplit(site_of(request).public_url or "").netloc or None)
        return origin.partition("://")[2] in own
    return None


def refuse_other_sites(request: Request) -> None:
    if from_own_page(request) is False:
        raise NotPermitted(_REFUSED)


def require_own_form(request: Request, proof: str) -> None:
    """Refuses a form that is not ours.

    A neighbouring host can plant a cookie, so the browser's word on the sender counts too.
    """
    refuse_other_sites(request)
    cookie = request.cookies.get(COOKIE)
    if not (cookie and hmac.compare_digest(proof.encode(errors="replace"), proof_for(cookie).encode())):
        stale = proof and (from_own_page(request) or request.scope["path"] == "/sign-in")
        raise (StaleForm if stale else NotPermitted)(_REFUSED)
