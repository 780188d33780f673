"""The application: authentication, then the API and the console."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

from rulesctl.model.errors import Error
from rulesctl.server import metrics
from rulesctl.server.api import jobs, operations, people
from rulesctl.server.api.shortcut import Shortcut
from rulesctl.server.authentication import Authentication
from rulesctl.server.console import activity, audit, controller, exports, halts, inbox, rules, sign_in
from rulesctl.server.console import jobs as job_pages
from rulesctl.server.console.cookies import StaleForm
from rulesctl.server.failures import answer_failure
from rulesctl.server.site import Site
from rulesctl.server.wire import Json


def create_app(site: Site) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="rulesctl", version=version("rulesctl"), openapi_url=None, redirect_slashes=False)
    app.state.site = site
    app.add_middleware(Shortcut, routes=jobs.routes)
    app.add_middleware(Authentication, site=site)
    for kind in (Error, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer_failure)
    app.add_exception_handler(StaleForm, sign_in.answer_stale_form)
    pages = (sign_in, inbox, job_pages, halts, rules, activity, audit, exports, controller)
    for module in (jobs, people, operations, metrics, *pages):
        app.include_router(module.routes)
    app.mount("/static", StaticFiles(packages=[("rulesctl.server.console", "static")]))

    @cache
    def document() -> dict[str, Any]:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return described | {"security": [{"token": []}]}

    @app.get("/openapi.json", include_in_schema=False)
    @app.get("/v1/openapi.json", include_in_schema=False)
    def openapi() -> Json:
        return Json(document())

    @app.get("/healthz", include_in_schema=False)
    async def health() -> Json:
        """200 while the store answers, since no step can be checked without it."""
        await site.briefly(site.store.ping)
        return Json({"status": "ok"})

    return app
