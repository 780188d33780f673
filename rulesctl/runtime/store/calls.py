"""Calls that were let through and have not finished, and the facts that they may yet write."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from rulesctl.engine.facts.kept import Pending
from rulesctl.engine.memory.totals import Share
from rulesctl.runtime.events import to_json
from rulesctl.runtime.store.backend import Connection

_ROWS_AT_ONCE = 50


class OpenCall(NamedTuple):
    permit: str  # known only to the caller that was let through
    run: str
    number: int  # of the event that let it through, which orders the calls
    checkpoint: str
    tool: str
    input_key: str
    step_id: str | None
    state: str
    claimed: bool  # it holds the approval of its checkpoint
    shares: tuple[Share, ...]  # what it added to totals


def _first(connection: Connection, clauses: str, *values: Any) -> OpenCall | None:
    row = connection.execute(f"SELECT * FROM calls WHERE {clauses} LIMIT 1", values).fetchone()
    return row and OpenCall._make((*row[:8], bool(row[8]), msgspec.json.decode(row[9], type=tuple[Share, ...])))


def call_with_permit(connection: Connection, run: str, permit: str) -> OpenCall | None:
    return _first(connection, "permit = ? AND run = ?", permit, run)


def call_with_input(connection: Connection, run: str, key: str, step_id: str | None, state: str) -> OpenCall | None:
    """The open call with this input: that of the same step, or else the newest.

    An older one may have died with its process.
    """
    order = "ORDER BY CASE WHEN step_id = ? THEN 0 ELSE 1 END, number DESC"
    return _first(connection, f"run = ? AND input_key = ? AND state = ? {order}", run, key, state, step_id)


def call_of_step(connection: Connection, run: str, tool: str, step_id: str | None, state: str) -> OpenCall | None:
    return _first(connection, "run = ? AND step_id = ? AND tool = ? AND state = ?", run, step_id, tool, state)


def add_call(connection: Connection, call: OpenCall, pending: Sequence[Pending]) -> None:
    row = (*call[:8], int(call.claimed), to_json(call.shares))
    connection.defer("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    for start in range(0, len(pending), _ROWS_AT_ONCE):
        some = pending[start : start + _ROWS_AT_ONCE]
        query = f"INSERT INTO pending_facts VALUES {', '.join(['(?, ?, ?, ?)'] * len(some))} ON CONFLICT DO NOTHING"
        connection.defer(query, [value for key, keep in some for value in (call.run, key, call.number, keep)])


def set_call_state(connection: Connection, call: OpenCall, state: str) -> None:
    connection.defer("UPDATE calls SET state = ? WHERE permit = ?", (state, call.permit))


def remove_call(connection: Connection, call: OpenCall) -> list[Pending]:
    """Deletes the call's row, and returns the facts that it was still to write."""
    connection.defer("DELETE FROM calls WHERE permit = ?", (call.permit,))
    query = "DELETE FROM pending_facts WHERE run = ? AND number = ? RETURNING key, keep"
    return list(map(Pending._make, connection.execute(query, (call.run, call.number)).fetchall()))


def overtake(connection: Connection, call: OpenCall, key: str) -> None:
    """Notes that this call has written the fact, so that calls let through before it no longer
    leave the fact unknown.
    """
    query = "UPDATE pending_facts SET keep = 'overtaken' WHERE run = ? AND key = ? AND number < ?"
    connection.defer(query, (call.run, key, call.number))


class PendingFacts:
    """The keys of the facts that a run's open calls may yet write, leaving out the call that is being checked."""

    def __init__(self, connection: Connection, run: str, own: OpenCall | None = None) -> None:
        self._connection, self._run, self._own = connection, run, own.number if own else 0

    def under(self, prefix: str) -> list[str]:
        query = "SELECT key FROM pending_facts WHERE run = ? AND key LIKE ? AND number <> ? AND keep <> 'overtaken'"
        return [key for (key,) in self._connection.execute(query, (self._run, f"{prefix}%", self._own)).fetchall()]

    def __contains__(self, key: str) -> bool:
        query = "SELECT 1 FROM pending_facts WHERE run = ? AND key = ? AND number <> ? AND keep <> 'overtaken' LIMIT 1"
        return self._connection.execute(query, (self._run, key, self._own)).fetchone() is not None
