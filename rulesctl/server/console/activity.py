"""Activity: outcomes over time, the rules behind them, and each job's timeline."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from rulesctl.model.settings import SITUATIONS
from rulesctl.runtime.store.jobs import find_job
from rulesctl.runtime.store.trail import Filter
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import router
from rulesctl.server.console.tallies import PERIODS, tally
from rulesctl.server.records import Records
from rulesctl.server.site import Reader

routes = router()
_TIMELINE_PAGE = 200


def _in_mission(records: Records, mission: str) -> Filter:
    return Filter(mission=records.scope(mission, None)[0] if mission else None)


@routes.get("/activity")
def activity(
    request: Request, records: Reader, period: Literal["1h", "24h", "7d", "30d", "90d"] = "24h", mission: str = ""
) -> Response:
    wanted = _in_mission(records, mission)
    tallies = tally(records.store, records.narrowed(wanted), PERIODS[period], records.rulebook.policy.defaults)
    rules = [rule for rule in records.rules() if not mission or rule.scope[:1] in ((), (mission,))]
    shadows = {rule.id: Counter[str]() for rule in rules if rule.status == "shadow"} | tallies.shadows
    return page(
        request,
        "activity",
        periods=PERIODS,
        period=period,
        mission=mission,
        missions=records.missions(),
        tallies=tallies,
        names={rule.id: rule.name for rule in rules},
        most=[(id, count) for id, count in tallies.fired.most_common() if id not in shadows][:8],
        never=[rule for rule in rules if rule.status == "active" and rule.id not in tallies.fired],
        shadows=sorted(shadows.items(), key=lambda each: -sum(each[1].values())),
        jobs=records.jobs(wanted, 8),
    )


@routes.get("/jobs")
def jobs(
    request: Request, records: Reader, mission: str = "", before: Annotated[str, Query(pattern=r"^[^\x00]*$")] = ""
) -> Response:
    rows = records.jobs(_in_mission(records, mission), 51, before)
    return page(request, "jobs", jobs=rows[:50], more=len(rows) > 50, mission=mission)


@routes.get("/job")
def job(
    request: Request, records: Reader, run: str, past: Annotated[int | None, Query(ge=0, le=2**53)] = None
) -> Response:
    row = records.run(run)
    with records.store.read() as connection:
        stored = find_job(connection, run)
    events, following = records.page(Filter(run=run), _TIMELINE_PAGE, newest_first=False, past=past)
    about = {"run": run, "state": row.state, "length": row.length, "stored": stored, "situations": SITUATIONS}
    return page(request, "job", 200, events=events, following=following, **about)
