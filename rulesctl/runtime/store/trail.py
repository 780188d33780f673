"""Reading the audit trail."""

import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from rulesctl import limits
from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import Event, from_json, timestamp, to_json
from rulesctl.runtime.marks import OUTCOMES_OF, Mark, StepResult, marks_of
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.runs import EVENT_COLUMNS
from rulesctl.runtime.store.transactions import Store

_SELECT = f"SELECT {EVENT_COLUMNS} FROM events"
_PAGE = 2000
_LATELY = 50_000  # events, so that looking among them costs the same in a store of any size
_FAR = 2**62
_UNSETTLED = 20_000  # how far below the newest event's number another may still be on its way
LATEST_SECONDS = 12 * limits.STORE_SECONDS  # by then it has come, or never will
BLOCK = 8192  # events that are counted together


class Filter(msgspec.Struct, frozen=True):
    kind: str | None = None
    outcome: str | None = None
    run: str | None = None
    mission: str | None = None
    rule: str | None = None  # one that the event names; with a pause, reject or stop, one that caused it
    since: datetime | None = None
    until: datetime | None = None
    visible: frozenset[str] | None = None  # the only missions that the reader may see
    results: tuple[StepResult, ...] | None = None
    effects: tuple[str, ...] | None = None  # of the rule

    def columns_as_sql(self) -> tuple[str, list[Any]]:
        equal = {"kind": self.kind, "outcome": self.outcome, "run": self.run, "mission": self.mission}
        tests: list[tuple[str, Any]] = [
            (f"{column} = ?", value) for column, value in equal.items() if value is not None
        ]
        tests += [("time >= ?", timestamp(self.since))] if self.since else []
        tests += [("time < ?", timestamp(self.until))] if self.until else []
        clauses, values = [clause for clause, _ in tests], [value for _, value in tests]
        outcomes = self.results and {outcome for result in self.results for outcome in OUTCOMES_OF[result]}
        for column, choices in (("mission", self.visible), ("outcome", outcomes)):
            if choices is not None:
                clauses.append(f"{column} IN ({', '.join('?' * len(choices)) or 'NULL'})")
                values += choices
        return " AND ".join(clauses) or "1 = 1", values

    def as_sql(self) -> tuple[str, list[Any]]:
        """It may select too many events. `confirms` has the last word."""
        where, values = self.columns_as_sql()
        if self.rule is None:
            return where, values
        return f"{where} AND body LIKE ? ESCAPE '!'", [*values, like(f'{{"rule":{to_json(self.rule)},')]

    def admits(self, mark: Mark) -> bool:
        """Of an event's marks, it admits one at most."""
        if mark.rule != (self.rule or "") or (self.results is not None and mark.result not in self.results):
            return False
        if self.rule and self.effects is not None:
            return mark.effect in self.effects
        return not self.rule or self.outcome in (None, "continue", mark.effect)

    def confirms(self, event: Event) -> bool:
        return (self.rule is None and self.results is None) or any(map(self.admits, marks_of(event)))


def like(text: str) -> str:
    """The pattern for a column that holds the text, under `ESCAPE '!'`."""
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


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
    clauses = f"WHERE {where} AND {column} >= ? AND {column} <= ? ORDER BY {column} {order} LIMIT ?"
    with store.read() as connection:
        spans, size = _spans(connection, wanted), 64
    for low, high in reversed(spans) if newest_first else spans:
        while past is None or (low < past if newest_first else high > past):
            with store.read() as connection:
                page = _select(connection, clauses, *values, low, high, size)
            yield from filter(wanted.confirms, page)
            if len(page) < size:
                break
            last, size = page[-1].number if wanted.run is None else page[-1].position, min(4 * size, _PAGE)
            low, high = (low, last - 1) if newest_first else (last + 1, high)


def _spans(connection: Connection, wanted: Filter) -> list[tuple[int, int]]:
    """The stretches of the trail in which such events may be, as far as the saved counts tell."""
    if wanted.run is not None or wanted == Filter():
        return [(-_FAR, _FAR)]
    blocks = connection.execute("SELECT block, first_time, last_time FROM counted_blocks ORDER BY block").fetchall()
    where, values = replace(wanted, since=None, until=None).columns_as_sql()
    query = f"""SELECT block, min(low), max(high), kind, outcome, result, rule, effect FROM event_counts
        WHERE rule = ? AND {where} GROUP BY block, kind, outcome, result, rule, effect"""
    found: dict[int, list[int]] = {}
    for block, low, high, *mark in connection.execute(query, (wanted.rule or "", *values)).fetchall():
        if wanted.admits(Mark._make(mark)):
            found.setdefault(block, []).extend((low, high))
    since, until = (timestamp(each) if each else None for each in (wanted.since, wanted.until))
    spans, start = [], 0
    for block, first, last in blocks:
        spans += [(start, block * BLOCK - 1)] * (start < block * BLOCK)
        if block in found and last >= (since or "") and first < (until or "z"):
            spans.append((min(found[block]), max(found[block])))
        start = (block + 1) * BLOCK
    return [*spans, (start, _FAR)]


def events_between(connection: Connection, low: int, high: int, wanted: Filter) -> list[Event]:
    """Those with such numbers that the filter's columns select."""
    where, values = wanted.columns_as_sql()
    return _select(connection, f"WHERE id >= ? AND id <= ? AND {where} ORDER BY id", low, high, *values)


def last_number(connection: Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])


def hash_before(connection: Connection, event: Event) -> str | None:
    """That of the event before it in its run, or None if there is none."""
    query = "SELECT hash FROM events WHERE run = ? AND position = ?"
    row = connection.execute(query, (event.run, event.position - 1)).fetchone()
    return str(row[0]) if row else None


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
        top = last_number(connection)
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
        missing = {number: at for number, at in missing.items() if number not in late and now - at < LATEST_SECONDS}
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
