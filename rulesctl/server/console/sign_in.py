"""Signing in and out, and the way back to the page that someone was on."""

import re
import secrets
from typing import Annotated

from anyio import to_thread
from fastapi import Form, Request, Response
from starlette.responses import RedirectResponse
from starlette.routing import Match

from rulesctl.model.errors import NotFound, NotPermitted
from rulesctl.runtime.store.tokens import close_session, open_session, vouch_for
from rulesctl.server.callers import CONSOLE_TASKS, Caller, Secret, current_access, identify
from rulesctl.server.console.cookies import COOKIE, proof_for, refuse_other_sites, set_cookie
from rulesctl.server.console.flows import drop_flow, flows_of, keep_flow, new_flow
from rulesctl.server.console.rendering import link, page
from rulesctl.server.console.routing import own_page, router
from rulesctl.server.logs import log
from rulesctl.server.oidc import CALLBACK, IdentityProvider, ProviderError, refusal
from rulesctl.server.site import site_of

PUBLIC_PATHS = ("/sign-in", "/sign-in/sso", CALLBACK)
_STALE = "This form was out of date, because it was open for long or another tab signed in or out.\nSign in again."
_NO_FLOW = "That sign-in took too long, was already used, or began in another browser.\nTry again."

routes = router()


async def signed_in(request: Request) -> Caller | None:
    cookie = request.cookies.get(COOKIE)
    return await site_of(request).identify(cookie, session=True) if cookie else None


def send_to_sign_in(request: Request) -> Response:
    """The answer to a request without a session. A form's sender is told that it was not recorded."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    here = f"{path}?{query}" if query else path
    if request.method == "GET":
        return RedirectResponse(link("/sign-in", next=None if here == "/" else here), 303)
    refuse_other_sites(request)
    if path == "/sign-out":
        return RedirectResponse("/sign-in", 303)
    # Where a proxy's policy hides the referrer, the form's own address is the best guess, if it is a page too.
    is_page = any(route.matches({**request.scope, "method": "GET"})[0] is Match.FULL for route in request.app.routes)
    sender = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", here if is_page else "/"))
    return RedirectResponse(link("/sign-in", next=own_page(sender), unsent="1"), 303)


async def answer_stale_form(request: Request, error: Exception) -> Response:
    """Answers a form from an earlier session.

    Only signing out is still done, since another person may be signed in by now.
    """
    if request.scope["path"] == "/sign-out":
        return await to_thread.run_sync(sign_out, request)
    if request.scope["path"] != "/sign-in":
        return send_to_sign_in(request)
    return await _go_on_or_ask(request, str((await request.form()).get("next", "/")), _STALE)


@routes.get("/sign-in")
async def sign_in_form(request: Request, next: str = "", unsent: str = "") -> Response:
    caller = await signed_in(request) if next else None
    if caller and not unsent:
        return RedirectResponse(own_page(next), 303)
    return _form(request, next, unsent=bool(unsent), signed_in_as=caller and caller.email)


@routes.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/") -> Response:
    site = site_of(request)
    caller = identify(site.store, site.channel.about, Secret(token.strip(), is_session=False))
    if caller is None:
        return _form(request, next, 401, "That token is unknown, expired or revoked.")
    if not any(map(caller.may, CONSOLE_TASKS)):
        for_jobs = caller.token.purpose == "jobs"
        problem = "That token is for jobs, so it can't sign in." if for_jobs else f"{caller.email} has no role here."
        return _form(request, next, 403, problem)
    return _enter(request, open_session(site.store, caller.token), next)


@routes.get("/sign-in/sso")
async def begin_single_sign_on(request: Request, next: str = "/") -> Response:
    """Sends the browser to the provider.

    A link leads here, since the content security policy lets no form go to another host.
    """
    flow = new_flow(own_page(next))
    try:
        response = RedirectResponse(await _provider(request).authorization_url(flow.secret), 303)
    except ProviderError as error:
        return _form(request, next, 502, str(error))
    keep_flow(request, response, flow)
    return response


@routes.get(CALLBACK)
async def finish_single_sign_on(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
    provider, flows = _provider(request), flows_of(request)
    flow = next((each for each in flows if each.state == state), None)
    if flow is None:  # some providers leave the state out of a refusal
        back = flows[0].next if flows else "/"
        return _form(request, back, 401, refusal(error)) if error else await _go_on_or_ask(request, back, _NO_FLOW, 400)
    if error or not code:
        said = request.query_params.get("error_description", "")
        log.warning("Single sign-on at %s was refused: %r, %r", provider.issuer, error[:40], said[:300])
        response = _form(request, flow.next, 401, refusal(error))
    else:
        try:
            email = await provider.verified_email(flow.secret, code)
            response = await to_thread.run_sync(_enter_as, request, email, flow.next)
        except (NotPermitted, ProviderError) as failure:
            response = _form(request, flow.next, 403 if isinstance(failure, NotPermitted) else 502, str(failure))
    drop_flow(response, flow)
    return response


@routes.post("/sign-out")
def sign_out(request: Request) -> Response:
    """Ends the session. The new cookie is set here, so that every tab's sign-in form gets the same one."""
    return _enter(request, secrets.token_urlsafe(32), "/sign-in")


def _provider(request: Request) -> IdentityProvider:
    if (provider := site_of(request).provider) is None:
        raise NotFound("This server has no single sign-on.\nSign in with a token.")
    return provider


def _enter_as(request: Request, email: str, next: str) -> Response:
    site = site_of(request)
    access = current_access(site.store, site.channel.about)
    if all(access.missions_for(email, task) == frozenset() for task in CONSOLE_TASKS):
        raise NotPermitted(f"{email} has no role here.\nAsk for one in access.yaml, or use another account.")
    return _enter(request, open_session(site.store, vouch_for(site.store, email)), next)


def _enter(request: Request, cookie: str, next: str) -> Response:
    """Replaces the browser's cookie, and ends the session that it held."""
    if old := request.cookies.get(COOKIE):
        close_session(site_of(request).store, old)
    response = RedirectResponse(own_page(next), 303)
    set_cookie(request, response, cookie)
    return response


async def _go_on_or_ask(request: Request, next: str, problem: str, status: int = 200) -> Response:
    if await signed_in(request):
        return RedirectResponse(own_page(next), 303)
    return _form(request, next, status, problem)


def _form(
    request: Request,
    next: str,
    status: int = 200,
    problem: str = "",
    *,
    unsent: bool = False,
    signed_in_as: str | None = None,
) -> Response:
    cookie, provider = request.cookies.get(COOKIE) or secrets.token_urlsafe(32), site_of(request).provider
    # The flow's cookie must be set by the host that the provider sends people back to.
    sso = provider and link(f"{provider.console_url}/sign-in/sso", next=own_page(next))
    told = {"problem": problem, "unsent": unsent, "signed_in_as": signed_in_as}
    response = page(request, "sign_in", status, csrf=proof_for(cookie), next=own_page(next), sso=sso, **told)
    if cookie != request.cookies.get(COOKIE):
        set_cookie(request, response, cookie)
    return response
