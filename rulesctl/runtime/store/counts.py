"""Counting checkpoints over time. The database does the grouping."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from rulesctl.model.decisions import Outcome, RuleResult
from rulesctl.runtime.events import Checked, from_json, timestamp
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.trail import Filter
from rulesctl.runtime.store.transactions import Store

_BATCH = 50_000  # events a query, so that none nears the store's time limit
# Events are numbered in the order of their times, but for the clocks of the machines that write them.
_CLOCK_SLACK = timedelta(hours=1)


class Group(NamedTuple):
    """The checkpoints of one minute or hour that had the same outcome and fired the same rules."""

    time: datetime
    outcome: Outcome
    fired: list[str]
    size: int


def count_checkpoints(
    store: Store, wanted: Filter, since: datetime, by_minute: bool
) -> Iterator[tuple[list[Group], list[RuleResult]]]:
    """Batches of groups, each with the results of the shadow rules among them. Follow-ups are left out."""
    where, values = msgspec.structs.replace(wanted, kind="checkpoint", since=since).as_sql()
    source = f"FROM events WHERE id >= ? AND id < ? AND {where} AND checkpoint IS NULL"
    width = len("2027-01-01T00:00" if by_minute else "2027-01-01T00")
    with store.read() as connection:
        numbers = _numbers_since(connection, timestamp(since - _CLOCK_SLACK))
    for low in numbers[::_BATCH]:
        given = (low, low + _BATCH, *values)
        with store.read() as connection:
            query = f"SELECT substr(time, 1, {width}), outcome, fired, count(*) {source} GROUP BY 1, 2, 3"
            counted = connection.execute(query, given).fetchall()
            query = f"SELECT body {source} AND fired <> '[]' AND body LIKE ?"
            bodies = connection.execute(query, (*given, '%"shadow":true%')).fetchall()
        groups = [
            Group(datetime.fromisoformat(time).replace(tzinfo=UTC), outcome, from_json(fired), size)
            for time, outcome, fired, size in counted
        ]
        results = (result for (body,) in bodies for result in msgspec.convert(from_json(body), Checked).results)
        yield groups, [result for result in results if result.shadow]


def _numbers_since(connection: Connection, time: str) -> range:
    """By bisection, because an index on the time would slow every checkpoint."""
    end = (connection.execute("SELECT max(id) FROM events").fetchone()[0] or 0) + 1
    # The latest of many, so that one machine with a wrong clock hides nothing.
    query = "SELECT max(time) FROM (SELECT time FROM events WHERE id >= ? ORDER BY id LIMIT 500) AS near"
    low, high = 0, end
    while low < high:
        middle = (low + high) // 2
        [(found,)] = connection.execute(query, (middle,)).fetchall()
        low, high = (middle + 1, high) if found < time else (low, middle)
    return range(low, end)
