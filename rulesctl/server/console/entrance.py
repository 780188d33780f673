"""Signing in and out."""

import re
import secrets
from typing import Annotated

from fastapi import Form, Request, Response
from starlette.responses import RedirectResponse

from rulesctl.runtime.store.tokens import close_session, open_session
from rulesctl.server.callers import identify
from rulesctl.server.console.cookies import COOKIE, proof_for, set_cookie
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.site import site_of

routes = router()


@routes.get("/sign-in")
def sign_in_form(request: Request, next: str = "/") -> Response:
    cookie = request.cookies.get(COOKIE) or secrets.token_urlsafe(32)
    response = page(request, "sign_in", csrf=proof_for(cookie), next=next, problem=None)
    if cookie != request.cookies.get(COOKIE):
        set_cookie(request, response, cookie)
    return response


@routes.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/") -> Response:
    site = site_of(request)
    caller = identify(site.store, site.channel.about, token.strip())
    if caller is None:
        return page(request, "sign_in", 401, next=next, problem="That token is unknown, expired or revoked.")
    if not (caller.may("read") or caller.may("controller")):
        for_jobs = caller.token.purpose == "jobs"
        problem = "That token is for jobs, so it can't sign in." if for_jobs else f"{caller.email} has no role here."
        return page(request, "sign_in", 403, next=next, problem=problem)
    # A browser reads `//host` and `/\host` as another site.
    response = RedirectResponse(next if re.fullmatch(r"/(?![/\\])[!-~]*", next) else "/", 303)
    set_cookie(request, response, open_session(site.store, caller.token))
    return response


@routes.post("/sign-out")
def sign_out(request: Request) -> Response:
    close_session(site_of(request).store, request.cookies[COOKIE])
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response
