"""Activity: outcomes over time, and the rules behind them."""

from collections import Counter
from typing import Literal

from fastapi import Request, Response

from rulesctl.server.console.activity_counts import PERIODS, count_activity
from rulesctl.server.console.rendering import page
from rulesctl.server.console.routing import paged, router
from rulesctl.server.site import Reader

routes = router()
_PAGE = 50


@routes.get("/activity")
def activity(
    request: Request,
    records: Reader,
    period: Literal["1h", "24h", "7d", "30d", "90d"] = "24h",
    mission: str = "",
    most: int = 1,
    never: int = 1,
    shadows: int = 1,
) -> Response:
    """The Activity page. `most`, `never` and `shadows` are the page numbers of its three lists."""
    wanted = records.in_mission(mission)
    counted = count_activity(records.store, records.narrowed(wanted), PERIODS[period])
    rules = [rule for rule in records.rules() if not mission or rule.scope[:1] in ((), (mission,))]
    shadowed = {rule.id: Counter[str]() for rule in rules if rule.status == "shadow"} | counted.shadows
    return page(
        request,
        "activity",
        periods=PERIODS,
        period=period,
        mission=mission,
        missions=records.missions(),
        counted=counted,
        names={rule.id: rule.name for rule in rules},
        most=paged(sorted(counted.fired.items(), key=lambda each: (-each[1], each[0])), most, _PAGE),
        never=paged([rule for rule in rules if rule.status == "active" and rule.id not in counted.fired], never, _PAGE),
        shadows=paged(sorted(shadowed.items(), key=lambda each: (-each[1].total(), each[0])), shadows, _PAGE),
        jobs=records.jobs(wanted, 8),
    )
