"""Counting what happened in a period."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from rulesctl.model.decisions import OUTCOMES, Outcome, RuleResult
from rulesctl.model.settings import Controls
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.counts import count_checkpoints
from rulesctl.runtime.store.trail import Filter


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


class Tallies(NamedTuple):
    starts: list[datetime]
    bars: dict[Outcome, list[int]]
    fired: Counter[str]
    shadows: dict[str, Counter[str]]  # by rule: how often it would have done what


def tally(store: Store, wanted: Filter, period: Period, controls: Controls) -> Tallies:
    """A step that is asked about again while it is paused, or whose approval is claimed, counts once."""
    epoch = datetime.fromtimestamp(0, UTC)
    first = epoch + ((datetime.now(UTC) - epoch) // period.step - period.bars + 1) * period.step
    starts = [first + number * period.step for number in range(period.bars)]
    tallies = Tallies(starts, {outcome: [0] * period.bars for outcome in OUTCOMES}, Counter(), defaultdict(Counter))
    for groups, shadows in count_checkpoints(store, wanted, first, by_minute=period.step < timedelta(hours=1)):
        for group in groups:
            tallies.bars[group.outcome][min((group.time - first) // period.step, period.bars - 1)] += group.size
            tallies.fired.update(dict.fromkeys(group.fired, group.size))
        for result in shadows:
            if effect := _effect(result, controls):
                tallies.shadows[result.rule][effect] += 1
    return tallies


def _effect(result: RuleResult, controls: Controls) -> str | None:
    outcome = result.would_call_for(controls)
    return {"filtered": "filter", "violation": "warning"}.get(result.verdict) if outcome == "continue" else outcome
