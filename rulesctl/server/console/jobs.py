"""Jobs: the list, each one's timeline, and stopping one."""

from typing import Annotated, Literal, get_args

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from rulesctl.model.errors import NotFound
from rulesctl.model.settings import SITUATIONS
from rulesctl.runtime.events import JobState
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.jobs import find_job
from rulesctl.server.console.rendering import link, page
from rulesctl.server.console.routing import Plain, router
from rulesctl.server.site import Reader

routes = router()
_PAGE, _TIMELINE_PAGE = 50, 200


@routes.get("/jobs")
def jobs(
    request: Request,
    records: Reader,
    mission: str = "",
    state: JobState | Literal[""] = "",
    run: Plain = "",
    before: Plain = "",
) -> Response:
    problem = ""
    if run.strip():
        try:
            return RedirectResponse(link("/job", run=records.run_typed_as(run)), 303)
        except NotFound as error:
            problem = str(error)
    rows = records.jobs(records.in_mission(mission), _PAGE + 1, before, state or None)
    choices = {"state": get_args(JobState)[1:], "mission": records.missions()}
    filters = {"state": state, "mission": mission}
    listed = {"jobs": rows[:_PAGE], "more": len(rows) > _PAGE}
    return page(request, "jobs", 200, choices=choices, filters=filters, problem=problem, **listed)


@routes.get("/job")
def job(
    request: Request, records: Reader, run: str, past: Annotated[int | None, Query(ge=0, le=2**53)] = None
) -> Response:
    row = records.run(run)
    with records.store.read() as connection:
        stored = find_job(connection, run)
    events, following = records.page(Filter(run=run), _TIMELINE_PAGE, newest_first=False, past=past)
    about = {"run": run, "state": row.state, "length": row.length, "stored": stored, "situations": SITUATIONS}
    return page(request, "job", 200, events=events, altered=records.altered(events), following=following, **about)


@routes.post("/job")
def stop_job(records: Reader, run: str, reason: Annotated[str, Form()] = "") -> Response:
    records.stop(run, reason)
    return RedirectResponse(link("/job", run=run), 303)
