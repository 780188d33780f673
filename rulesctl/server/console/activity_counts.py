"""What happened in a period, in numbers."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.language.times import EPOCH
from rulesctl.runtime.marks import FIRED, RESULTS, SHADOWED, StepResult
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.counts import HOUR, MINUTE, count_events
from rulesctl.runtime.store.event_filter import Filter


class Period(NamedTuple):
    label: str
    bars: int
    step: timedelta
    pattern: str  # how a bar's start is written


PERIODS = {
    "1h": Period("Hour", 60, timedelta(minutes=1), "%H:%M"),
    "24h": Period("Day", 24, timedelta(hours=1), "%H:%M"),
    "7d": Period("Week", 28, timedelta(hours=6), "%d %b %H:%M"),
    "30d": Period("Month", 30, timedelta(days=1), "%d %b"),
    "90d": Period("Quarter", 90, timedelta(days=1), "%d %b"),
}


class ActivityCounts(NamedTuple):
    starts: list[datetime]
    bars: dict[StepResult, list[int]]
    fired: Counter[str]  # by rule, while it was active
    shadows: dict[str, Counter[str]]  # by rule: how often it would have done what


def count_activity(store: Store, wanted: Filter, period: Period) -> ActivityCounts:
    first = EPOCH + ((datetime.now(UTC) - EPOCH) // period.step - period.bars + 1) * period.step
    starts = [first + number * period.step for number in range(period.bars)]
    counted = ActivityCounts(starts, {result: [0] * period.bars for result in RESULTS}, Counter(), defaultdict(Counter))
    width = MINUTE if period.step < timedelta(hours=1) else HOUR
    for time, mark, size in count_events(store, replace(wanted, since=first), width):
        if mark.effect in FIRED:
            counted.fired[mark.rule] += size
        elif mark.effect in SHADOWED:
            counted.shadows[mark.rule][mark.effect] += size
        elif mark.result and not mark.rule:
            counted.bars[mark.result][_bar(time, first, period)] += size
    return counted


def _bar(time: str, first: datetime, period: Period) -> int:
    """The index of the bar for a time. One that is damaged, or from a clock that is ahead, goes in the last bar."""
    with suppress(ValueError):
        return min(max((datetime.fromisoformat(time).replace(tzinfo=UTC) - first) // period.step, 0), period.bars - 1)
    return period.bars - 1
