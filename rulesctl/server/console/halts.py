"""Adding and lifting halts."""

from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse

from rulesctl.runtime.operations.halts import LONGEST_SECONDS
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.site import Reader

routes = router()
Text = Annotated[str, Form()]


@routes.get("/halts")
def show_halts(request: Request, records: Reader) -> Response:
    return page(request, "halts", halts=records.halts(), missions=records.missions(), warning=None)


@routes.post("/halts")
def add_halt(
    request: Request,
    records: Reader,
    reason: Text = "",
    tool: Text = "",
    mission: Text = "",
    seconds: Annotated[int, Form(ge=0, le=LONGEST_SECONDS)] = 0,
) -> Response:
    warning = records.add_halt(reason, tool.strip() or None, mission or None, seconds)[1]
    if warning:
        return page(request, "halts", halts=records.halts(), missions=records.missions(), warning=warning)
    return RedirectResponse("/halts", 303)


@routes.post("/halts/{id}")
def lift_halt(records: Reader, id: str, reason: Text = "") -> Response:
    records.lift_halt(id, reason)
    return RedirectResponse("/halts", 303)
