"""Counting events by their marks.

A checkpoint pays nothing for this. A server counts each block of events once it is complete, and saves the counts.
What has not been saved is counted when it is asked for.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl.runtime.events import Event
from rulesctl.runtime.marks import Mark, marks_of
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.store.trail import BLOCK, LATEST_SECONDS, events_between, last_number, read_events
from rulesctl.runtime.store.transactions import Store
from rulesctl.runtime.timestamps import from_now

MINUTE, HOUR = len("2027-01-01T00:00"), len("2027-01-01T00")  # how much of a time is kept
_LOCK = 0x636F756E7473  # between saving a block's counts and erasing its events


class MarkCount(NamedTuple):
    time: str  # a minute or an hour; empty for the mark of a rule
    mark: Mark
    size: int


def count_events(store: Store, wanted: Filter, width: int = HOUR) -> Iterator[MarkCount]:
    """All marks of the events that the filter's columns and times select, in any run.

    `Filter.admits` narrows those further.
    """
    since, until = wanted.timestamps
    with store.read() as connection:
        saved = {row[0]: row[1:] for row in connection.execute("SELECT * FROM counted_blocks").fetchall()}
        blocks = range(last_number(connection) // BLOCK + 1)
    usable = []
    for block in blocks:
        if block in saved:
            first, last, kept = saved[block]
            if (since and last < since) or (until and first >= until):
                continue
            if kept >= width and first >= (since or "") and last < (until or "z"):
                usable.append(block)
                continue
        with store.read() as connection:
            events = events_between(connection, block * BLOCK, (block + 1) * BLOCK - 1, wanted)
        counted = Counter((event.time[:width], marks_of(event)) for event in events)
        for (time, marks), size in counted.items():
            yield from (MarkCount("" if mark.rule else time, mark, size) for mark in marks)
    if usable:
        where, values = replace(wanted, since=None, until=None).columns_as_sql()
        query = f"""SELECT substr(time, 1, {width}), kind, outcome, result, rule, effect, sum(size) FROM event_counts
            WHERE block IN ({", ".join(map(str, usable))}) AND {where} GROUP BY 1, 2, 3, 4, 5, 6"""
        with store.read() as connection:
            rows = connection.execute(query, values).fetchall()
        yield from (MarkCount(row[0], Mark._make(row[1:6]), int(row[6])) for row in rows)


def save_counts(store: Store) -> None:
    """Saves the counts of each block that has none yet, and to which no event can still be on its way."""
    with store.read() as connection:
        saved = {block for (block,) in connection.execute("SELECT block FROM counted_blocks").fetchall()}
        blocks = [block for block in reversed(range(last_number(connection) // BLOCK)) if block not in saved]
    for block in blocks:
        low, high = block * BLOCK, (block + 1) * BLOCK - 1
        with store.read() as connection:
            if store.backend.writers > 1 and not _is_settled(connection, low, high):
                continue
            events = events_between(connection, low, high, Filter())
        times = [str(event.time) for event in events] or [""]
        first, last = min(times), max(times)
        width = MINUTE if len({time[:MINUTE] for time in times}) <= 60 else HOUR
        rows = _rows(events, width)
        with store.write() as connection:
            connection.lock([(_LOCK, True)])
            query = "INSERT INTO counted_blocks VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            if (
                _size(connection, low, high) == len(events)
                and connection.execute(query, (block, first, last, width)).rowcount
            ):
                for row in rows:
                    connection.execute(f"INSERT INTO event_counts VALUES (?{', ?' * len(row)})", (block, *row))


def _rows(events: list[Event], width: int) -> list[tuple[object, ...]]:
    """The rows of a block's counts.

    Each has its first and last event, so that a search for a rare mark reads little.
    """
    numbers: dict[tuple[object, ...], list[int]] = {}
    for event in events:
        for mark in marks_of(event):
            time = "" if mark.rule else str(event.time)[:width]
            numbers.setdefault((time, event.mission, *mark), []).append(event.number)
    return [(*key, len(found), found[0], found[-1]) for key, found in numbers.items()]


def _size(connection: Connection, low: int, high: int) -> int:
    return int(connection.execute("SELECT count(*) FROM events WHERE id >= ? AND id <= ?", (low, high)).fetchone()[0])


def _is_settled(connection: Connection, low: int, high: int) -> bool:
    """Whether all of a block's events are committed.

    With several writers, a number may be committed after a higher one.
    """
    (following,) = connection.execute("SELECT time FROM events WHERE id > ? ORDER BY id LIMIT 1", (high,)).fetchone()
    long_ago = from_now(-LATEST_SECONDS)
    return following < long_ago or _size(connection, low, high) == high - max(low, 1) + 1


def forget_counts(connection: Connection, numbers: Iterable[int]) -> None:
    """Deletes the counts of the blocks that hold these events, which the same transaction deletes."""
    connection.lock([(_LOCK, False)])
    for block in sorted({number // BLOCK for number in numbers}):
        if connection.execute("DELETE FROM counted_blocks WHERE block = ?", (block,)).rowcount:
            connection.execute("DELETE FROM event_counts WHERE block = ?", (block,))


def total_of(store: Store, wanted: Filter) -> int:
    """How many events `read_events` would give."""
    if wanted.run is not None:
        return sum(1 for _ in read_events(store, wanted))
    return sum(count.size for count in count_events(store, wanted) if wanted.admits(count.mark))
