"""Reading the audit trail."""

import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

import msgspec

from rulesctl import limits
from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import Event, from_json, timestamp, to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.runs import EVENT_COLUMNS
from rulesctl.runtime.store.transactions import Store

_SELECT = f"SELECT {EVENT_COLUMNS} FROM events"
_PAGE = 2000
_LATELY = 200_000  # events, so that looking among them costs the same in a store of any size
_UNSETTLED = 20_000  # how far below the newest event's number another may still be on its way
_LATEST_SECONDS = 12 * limits.STORE_SECONDS


class Filter(msgspec.Struct, frozen=True):
    kind: str | None = None
    outcome: str | None = None
    run: str | None = None
    mission: str | None = None
    rule: str | None = None  # one that fired, was judged, or changed in a release
    since: datetime | None = None
    until: datetime | None = None
    visible: frozenset[str] | None = None  # the only missions that the reader may see

    def as_sql(self) -> tuple[str, list[Any]]:
        equal = {"kind": self.kind, "outcome": self.outcome, "run": self.run, "mission": self.mission}
        tests: list[tuple[str, Any]] = [
            (f"{column} = ?", value) for column, value in equal.items() if value is not None
        ]
        tests += [("time >= ?", timestamp(self.since))] if self.since else []
        tests += [("time < ?", timestamp(self.until))] if self.until else []
        if self.rule is not None:
            quoted = f'{{"rule":{to_json(self.rule)},'.replace("!", "!!").replace("%", "!%").replace("_", "!_")
            tests.append(("body LIKE ? ESCAPE '!'", f"%{quoted}%"))
        clauses, values = [clause for clause, _ in tests], [value for _, value in tests]
        if self.visible is not None:
            clauses.append(f"mission IN ({', '.join('?' * len(self.visible)) or 'NULL'})")
            values += self.visible
        return " AND ".join(clauses) or "1 = 1", values

    def confirms(self, event: Event) -> bool:
        """LIKE may ignore letter case, and may have matched inside a payload."""
        return self.rule is None or self.rule in event.body.rules()


def _select(connection: Connection, clauses: str, *values: Any) -> list[Event]:
    return list(map(Event._make, connection.execute(f"{_SELECT} {clauses}", values).fetchall()))


def find_event(connection: Connection, id: str) -> Event:
    number = id.partition("-")[0]
    if number.isdecimal() and len(number) < 18:
        for event in _select(connection, "WHERE id = ?", int(number)):
            if event.id == id:
                return event
    raise NotFound(f"The store holds no checkpoint `{id[:80]}`.\nCheck the id, and that --store is the job's.")


def follow_ups(connection: Connection, first: Event) -> list[Event]:
    clauses = "WHERE run = ? AND position > ? AND checkpoint = ? ORDER BY position"
    return _select(connection, clauses, first.run, first.position, first.id)


def latest_judgements(connection: Connection) -> list[Event]:
    """Where the controller was asked, newest first. The caller reads the results, since a payload may match too."""
    clauses = """WHERE id > (SELECT max(id) FROM events) - ?
        AND (kind = 'checkpoint' AND checkpoint IS NULL OR kind = 'action' AND body LIKE ?)
        AND (body LIKE ? OR body LIKE ?) ORDER BY id DESC LIMIT 500"""
    patterns = '{"action":"reevaluate"%', '%"answer":{"model":%', '%"verdict":"failed"%'
    return _select(connection, clauses, _LATELY, *patterns)


def read_events(
    store: Store, wanted: Filter, *, newest_first: bool = False, past: int | None = None
) -> Iterator[Event]:
    """In the order recorded, a page at a time. `past` is the number of the last event that the caller has."""
    where, values = wanted.as_sql()
    # Within one run the two orders agree, and the index has this one.
    column = "id" if wanted.run is None else "position"
    compare, order = ("<", "DESC") if newest_first else (">", "ASC")
    if past is not None:
        where, values = f"{where} AND id {compare} ?", [*values, past]
    clauses = f"WHERE {where} AND {column} {compare} ? ORDER BY {column} {order} LIMIT ?"
    last, size = 2**62 if newest_first else -1, 64
    while True:
        with store.read() as connection:
            page = _select(connection, clauses, *values, last, size)
        yield from filter(wanted.confirms, page)
        if len(page) < size:
            return
        last, size = page[-1].number if wanted.run is None else page[-1].position, min(4 * size, _PAGE)


def recent_tools(connection: Connection) -> set[str]:
    """Those of the latest checkpoints. A body starts with its tool, and may go on for megabytes."""
    query = "SELECT substr(body, 1, 600) FROM events WHERE kind = 'checkpoint' ORDER BY id DESC LIMIT 50000"
    starts = (re.match(r'\{"tool":("(?:[^"\\]|\\.)*")', start) for (start,) in connection.execute(query).fetchall())
    return set(map(from_json, {found[1] for found in starts if found}))


def follow_events(store: Store, wanted: Filter, last: int | None, rest: Callable[[], None]) -> Iterator[list[Event]]:
    """Endless batches: the events so far, or the `last` few, then each new one once. `rest` comes between looks.

    On PostgreSQL a number may be committed after a higher one, so one that is missing is looked for again, for longer
    than any transaction can last.
    """
    where, values = wanted.as_sql()
    with store.read() as connection:
        top = connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]
        near = range(max(top - _UNSETTLED, 0) + 1, top + 1)
        missing = dict.fromkeys(set(near) - set(_numbers(connection, near.start, top)), time.monotonic())
    events = read_events(store, wanted, newest_first=bool(last), past=top + 1 if last else None)
    so_far = (event for event in takewhile(lambda each: each.number <= top, events) if event.number not in missing)
    backlog = reversed(list(islice(so_far, last))) if last else so_far
    yield from iter(lambda: list(islice(backlog, _PAGE)), [])
    while True:
        with store.read() as connection:
            late = missing.keys() & set(_numbers(connection, min(missing), max(missing)) if missing else ())
            query = "SELECT id FROM events WHERE id > ? ORDER BY id LIMIT ?"
            new = [number for (number,) in connection.execute(query, (top, _PAGE)).fetchall()]
            ranges = [(number, number) for number in sorted(late)] + ([(new[0], new[-1])] if new else [])
            clauses = f"WHERE id >= ? AND id <= ? AND {where} ORDER BY id"
            found = [event for ends in ranges for event in _select(connection, clauses, *ends, *values)]
        now, reached = time.monotonic(), new[-1] if new else top
        missing = {number: at for number, at in missing.items() if number not in late and now - at < _LATEST_SECONDS}
        missing |= dict.fromkeys(set(range(max(top, reached - _UNSETTLED) + 1, reached)) - set(new), now)
        top = reached
        yield list(filter(wanted.confirms, found))
        if len(new) < _PAGE:
            rest()


def _numbers(connection: Connection, low: int, high: int) -> list[int]:
    rows = connection.execute("SELECT id FROM events WHERE id >= ? AND id <= ?", (low, high)).fetchall()
    return [number for (number,) in rows]


def events_by_run(store: Store) -> Iterator[Event]:
    """Every event, one whole run after another."""
    last = ("", -(2**62))
    while True:
        with store.read() as connection:
            page = _select(connection, "WHERE (run, position) > (?, ?) ORDER BY run, position LIMIT ?", *last, _PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        last = page[-1].run, page[-1].position


def runs_with_payloads(connection: Connection, wanted: Filter) -> list[str]:
    """Oldest first."""
    where, values = wanted.as_sql()
    query = f"SELECT run FROM events WHERE {where} AND body LIKE ? GROUP BY run ORDER BY min(id)"
    return [run for (run,) in connection.execute(query, (*values, '%"payload":%')).fetchall()]
