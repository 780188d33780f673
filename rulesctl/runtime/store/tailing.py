"""Following the audit trail as new events are committed."""

import time
from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from rulesctl.runtime.events import Event
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.trail import LATEST_SECONDS, PAGE, last_number, read_events, select_events
from rulesctl.runtime.store.transactions import Store

_UNSETTLED = 20_000  # how far below the newest event's number another may still be on its way


def follow_events(store: Store, wanted: Filter, last: int | None, rest: Callable[[], None]) -> Iterator[list[Event]]:
    """Endless batches: the events so far, or the `last` few, then each new one once. `rest` comes between looks.

    On PostgreSQL a number may be committed after a higher one, so one that is missing is looked for again, for longer
    than any transaction can last.
    """
    where, values = wanted.as_sql()
    with store.read() as connection:
        top = last_number(connection)
        near = range(max(top - _UNSETTLED, 0) + 1, top + 1)
        missing = dict.fromkeys(set(near) - set(_numbers(connection, near.start, top)), time.monotonic())
    events = read_events(store, wanted, newest_first=bool(last), past=top + 1 if last else None)
    so_far = (event for event in takewhile(lambda each: each.number <= top, events) if event.number not in missing)
    backlog = reversed(list(islice(so_far, last))) if last else so_far
    yield from iter(lambda: list(islice(backlog, PAGE)), [])
    while True:
        with store.read() as connection:
            late = missing.keys() & set(_numbers(connection, min(missing), max(missing)) if missing else ())
            query = "SELECT id FROM events WHERE id > ? ORDER BY id LIMIT ?"
            new = [number for (number,) in connection.execute(query, (top, PAGE)).fetchall()]
            ranges = [(number, number) for number in sorted(late)] + ([(new[0], new[-1])] if new else [])
            clauses = f"WHERE id >= ? AND id <= ? AND {where} ORDER BY id"
            found = [event for ends in ranges for event in select_events(connection, clauses, *ends, *values)]
        now, reached = time.monotonic(), new[-1] if new else top
        missing = {number: at for number, at in missing.items() if number not in late and now - at < LATEST_SECONDS}
        missing |= dict.fromkeys(set(range(max(top, reached - _UNSETTLED) + 1, reached)) - set(new), now)
        top = reached
        yield list(filter(wanted.confirms, found))
        if len(new) < PAGE:
            rest()


def _numbers(connection: Connection, low: int, high: int) -> list[int]:
    rows = connection.execute("SELECT id FROM events WHERE id >= ? AND id <= ?", (low, high)).fetchall()
    return [number for (number,) in rows]
