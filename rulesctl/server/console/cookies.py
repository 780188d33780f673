"""The session cookie, and the proof that a form came from one of our own pages."""

import hmac

from starlette.requests import Request
from starlette.responses import Response

from rulesctl.model.errors import NotPermitted
from rulesctl.runtime.store.tokens import SESSION_SECONDS, hash_of
from rulesctl.server.site import site_of

COOKIE = "rulesctl_session"  # before sign-in it holds a random value, which only ties the form to this browser


def set_cookie(request: Request, response: Response, secret: str) -> None:
    """Lax, so that a link from a chat message arrives signed in. No GET changes anything."""
    secure = request.url.scheme == "https" or (site_of(request).public_url or "").startswith("https:")
    response.set_cookie(COOKIE, secret, max_age=SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)


def proof_for(cookie: str) -> str:
    return hash_of(f"form {cookie}")


def require_own_form(request: Request, proof: str) -> None:
    """A neighbouring host or port can plant a cookie, so the browser's own word on the sender counts too."""
    cookie = request.cookies.get(COOKIE)
    ours = request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
    if not (cookie and ours and hmac.compare_digest(proof.encode(errors="replace"), proof_for(cookie).encode())):
        raise NotPermitted("This form has expired, or came from another site.\nLoad the page again, and send it anew.")
