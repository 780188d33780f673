"""Finding the runs to erase, and deleting their rows a few at a time."""

import json
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

from rulesctl.runtime.events import WORKSPACE_RUN, Erased
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.counts import forget_counts
from rulesctl.runtime.store.transactions import Store

_PAGE = 1000
# The tables with a run's rows, but for `runs` and `events`, each with the column that tells those rows apart.
RUN_TABLES = {
    "jobs": "run",
    "pauses": "id",
    "facts": "key",
    "calls": "permit",
    "pending_facts": "key",
    "tallies": "key",
}
_HAS_ROWS = "SELECT " + ", ".join(f"EXISTS (SELECT 1 FROM {table} WHERE run = ?)" for table in RUN_TABLES)
# Where a text may be: by table, its key, its run and the columns.
_TEXTS = {
    "runs": ("id", "id", "id || ' ' || reason"),
    "events": ("run, position", "run", "body"),
    "facts": ("run, key", "run", "value"),
    "jobs": ("run", "run", "terms"),
}
# In an event's body and a job's terms, what rulesctl and the rules supply. Many runs share its hashes and numbers.
_OWN_KEYS = frozenset(
    ("bundle", "release", "controls", "scope", "phase", "call", "changed", "results", "head", "length")
)
_RUNS = """SELECT runs.id, state, time, length FROM runs JOIN events ON run = runs.id AND position = length
    WHERE runs.id <> ? AND (kind <> ? OR EXISTS (SELECT 1 FROM events WHERE run = runs.id AND position < length))"""


class Erasable(NamedTuple):
    """A run that has more left in the store than the event of its erasure."""

    run: str
    state: str
    last_active: str
    events: int


def find_erasable(connection: Connection, run: str) -> Erasable | None:
    row = connection.execute(f"{_RUNS} AND runs.id = ?", (WORKSPACE_RUN, Erased.kind, run)).fetchone()
    return Erasable._make(row) if row else None


def inactive_since(store: Store, time: str) -> Iterator[Erasable]:
    """The runs that were last active before this time, and any whose erasure was cut short."""
    last = ""
    while True:
        with store.read() as connection:
            query = f"{_RUNS} AND (time < ? OR kind = ?) AND runs.id > ? ORDER BY runs.id LIMIT ?"
            page = connection.execute(query, (WORKSPACE_RUN, Erased.kind, time, Erased.kind, last, _PAGE)).fetchall()
        yield from map(Erasable._make, page)
        if len(page) < _PAGE:
            return
        last = page[-1][0]


def stored_texts(store: Store, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """The wanted texts among those in which a value of a step may stand, each with its run."""
    for table, (key, run, text) in _TEXTS.items():
        where, last = "", ()
        while True:
            with store.read() as connection:
                query = f"SELECT {run}, {text}, {key} FROM {table} {where} ORDER BY {key} LIMIT {_PAGE // 5}"
                page = connection.execute(query, last).fetchall()
            if not page:
                break
            for row in page:
                if is_wanted(row[1]) and is_wanted(data := _users_data(table, row[1])):
                    yield row[0], data
            last = page[-1][2:]
            where = f"WHERE ({key}) > ({', '.join('?' * len(last))})"


def _users_data(table: str, text: str) -> str:
    """A stored text without rulesctl's own parts. One that is damaged is given whole."""
    if table == "facts" and text.count(" ") and text.replace(" ", "").isdecimal():
        return ""  # counts and sizes
    if table not in ("events", "jobs"):
        return text
    try:
        record = json.loads(text)
        paths = [each.get("paths", ()) for each in record.get("results", ())]  # a path may hold a key of the step
        return json.dumps([paths, *(record[key] for key in record if key not in _OWN_KEYS)])
    except (ValueError, TypeError, AttributeError, RecursionError):
        return text


def delete_some(connection: Connection, run: str, below: int) -> bool:
    """Deletes some of the run's rows, and says whether that was all. The events from `below` on stay.

    Events go last, and from the newest, so that what is left at any moment is still a chain.
    """
    connection.defer("DELETE FROM notices WHERE pause IN (SELECT id FROM pauses WHERE run = ?)", (run,))
    has_rows = connection.execute(_HAS_ROWS, [run] * len(RUN_TABLES)).fetchone()
    for table, key in compress(RUN_TABLES.items(), has_rows):
        query = f"DELETE FROM {table} WHERE run = ? AND {key} IN (SELECT {key} FROM {table} WHERE run = ? LIMIT ?)"
        if connection.execute(query, (run, run, _PAGE)).rowcount >= _PAGE:
            return False
    newest = "SELECT id FROM events WHERE run = ? AND position < ? ORDER BY position DESC LIMIT ?"
    query = f"DELETE FROM events WHERE id IN ({newest}) RETURNING id"
    deleted = [number for (number,) in connection.execute(query, (run, below, _PAGE // 5)).fetchall()]
    forget_counts(connection, deleted)
    return len(deleted) < _PAGE // 5
