"""The controller's readiness."""

from fastapi import Request, Response
from starlette.responses import RedirectResponse

from rulesctl.judges import api_key
from rulesctl.runtime.readiness import last_readiness, probe_controller
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.site import caller_of, records_of, site_of

routes = router()


@routes.get("/controller")
def controller(request: Request) -> Response:
    site, caller = site_of(request), caller_of(request)
    # Someone who manages settings alone sees the controller, and no rules.
    rules = records_of(request).rules() if caller.may("read") or not caller.may("controller") else None
    settings = site.channel.bundle.rulebook.controller
    return page(
        request,
        "controller",
        settings=settings,
        has_key=bool(api_key(settings)),
        readiness=last_readiness(site.store, settings),
        judged=rules and [rule for rule in rules if rule.judged],
    )


@routes.post("/controller")
def test(request: Request) -> Response:
    site, caller = site_of(request), caller_of(request)
    caller.require("controller")
    probe_controller(site.store, site.channel.bundle.rulebook.controller, caller.email)
    return RedirectResponse("/controller", 303)
