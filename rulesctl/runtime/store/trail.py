"""Reading the audit trail."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.model.errors import NotFound
from rulesctl.runtime.events import Event, from_json
from rulesctl.runtime.marks import Mark
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.runs import EVENT_COLUMNS
from rulesctl.runtime.store.transactions import Store

_SELECT = f"SELECT {EVENT_COLUMNS} FROM events"
PAGE = 2000
_LATELY = 50_000  # events, so that looking among them costs the same in a store of any size
_FAR = 2**62
LATEST_SECONDS = 12 * limits.STORE_SECONDS  # by then an event whose number was taken is committed, or never will be
BLOCK = 8192  # events that are counted together


def select_events(connection: Connection, clauses: str, *values: Any) -> list[Event]:
    return list(map(Event._make, connection.execute(f"{_SELECT} {clauses}", values).fetchall()))


def find_event(connection: Connection, id: str) -> Event:
    number = id.partition("-")[0]
    if number.isdecimal() and len(number) < 18:
        for event in select_events(connection, "WHERE id = ?", int(number)):
            if event.id == id:
                return event
    raise NotFound(f"The store holds no checkpoint `{id[:80]}`.\nCheck the id, and that --store is the job's.")


def follow_ups(connection: Connection, first: Event) -> list[Event]:
    clauses = "WHERE run = ? AND position > ? AND checkpoint = ? ORDER BY position"
    return select_events(connection, clauses, first.run, first.position, first.id)


def latest_judgements(connection: Connection) -> list[Event]:
    """Recent events at which the controller may have been asked, newest first.

    A payload may match too, so check the results.
    """
    clauses = """WHERE id > (SELECT max(id) FROM events) - ?
        AND (kind = 'checkpoint' AND checkpoint IS NULL OR kind = 'action' AND body LIKE ?)
        AND (body LIKE ? OR body LIKE ?) ORDER BY id DESC LIMIT 500"""
    patterns = '{"action":"reevaluate"%', '%"answer":{"model":%', '%"verdict":"failed"%'
    return select_events(connection, clauses, _LATELY, *patterns)


def read_events(
    store: Store, wanted: Filter, *, newest_first: bool = False, past: int | None = None
) -> Iterator[Event]:
    """The events in the order recorded, read a page at a time.

    `past` is the number of the last one that the caller has.
    """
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
                page = select_events(connection, clauses, *values, low, high, size)
            yield from filter(wanted.confirms, page)
            if len(page) < size:
                break
            last, size = page[-1].number if wanted.run is None else page[-1].position, min(4 * size, PAGE)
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
    since, until = wanted.timestamps
    spans, start = [], 0
    for block, first, last in blocks:
        spans += [(start, block * BLOCK - 1)] * (start < block * BLOCK)
        if block in found and last >= (since or "") and first < (until or "z"):
            spans.append((min(found[block]), max(found[block])))
        start = (block + 1) * BLOCK
    return [*spans, (start, _FAR)]


def events_between(connection: Connection, low: int, high: int, wanted: Filter) -> list[Event]:
    """The events numbered from `low` to `high` that the filter's columns select."""
    where, values = wanted.columns_as_sql()
    return select_events(connection, f"WHERE id >= ? AND id <= ? AND {where} ORDER BY id", low, high, *values)


def last_number(connection: Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])


def hash_before(connection: Connection, event: Event) -> str | None:
    """The hash of the event before this one in its run, or None if there is none."""
    query = "SELECT hash FROM events WHERE run = ? AND position = ?"
    row = connection.execute(query, (event.run, event.position - 1)).fetchone()
    return str(row[0]) if row else None


def recent_tools(connection: Connection) -> set[str]:
    """The tools of the latest checkpoints. Only the start of each body is read, since one may go on for megabytes."""
    query = "SELECT substr(body, 1, 600) FROM events WHERE kind = 'checkpoint' ORDER BY id DESC LIMIT 50000"
    starts = (re.match(r'\{"tool":("(?:[^"\\]|\\.)*")', start) for (start,) in connection.execute(query).fetchall())
    return set(map(from_json, {found[1] for found in starts if found}))


def events_by_run(store: Store) -> Iterator[Event]:
    """Every event, one whole run after another."""
    last = ("", -(2**62))
    while True:
        with store.read() as connection:
            page = select_events(
                connection, "WHERE (run, position) > (?, ?) ORDER BY run, position LIMIT ?", *last, PAGE
            )
        yield from page
        if len(page) < PAGE:
            return
        last = page[-1].run, page[-1].position
