"""Runs. Each has a state and a hash chain of events, and its row is the lock that orders its checkpoints."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from rulesctl.model.decisions import Outcome
from rulesctl.model.errors import StoreError
from rulesctl.runtime.events import Body, Erased, Event, JobEnded, JobState, to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.timestamps import now, timestamp

EVENT_COLUMNS = "id, run, position, time, kind, outcome, mission, checkpoint, fired, body, hash"
_ERASED = "Its records have been erased."
_AT_LOCK = """state, mission, reason, length, head, EXISTS (SELECT 1 FROM calls WHERE run = runs.id),
    EXISTS (SELECT 1 FROM pauses WHERE run = runs.id AND open = 1), EXISTS (SELECT 1 FROM halts)"""
_ONE_AT_LOCK = f"SELECT {_AT_LOCK}, NULL FROM runs WHERE id = ?"


class RunRow(NamedTuple):
    id: str
    state: JobState
    mission: str | None
    length: int  # how many events it has
    head: str  # the last one's hash


def find_run(connection: Connection, id: str) -> RunRow | None:
    query = "SELECT id, state, mission, length, head FROM runs WHERE id = ?"
    row = connection.execute(query, (id,)).fetchone() if id.isprintable() else None
    return RunRow._make(row) if row else None


def all_runs(connection: Connection) -> list[RunRow]:
    return list(map(RunRow._make, connection.execute("SELECT id, state, mission, length, head FROM runs").fetchall()))


def has_mission(connection: Connection, mission: str) -> bool:
    return connection.execute("SELECT 1 FROM runs WHERE mission = ? LIMIT 1", (mission,)).fetchone() is not None


def chain_hash(previous: str, columns: Sequence[Any]) -> str:
    """An event's hash, which covers the hash before it and every column from `run` to `body`."""
    return hashlib.sha256(previous.encode() + msgspec.json.encode(columns)).hexdigest()


def lock_free_runs(connection: Connection, ids: Collection[str]) -> dict[str, Sequence[Any] | None]:
    """Locks those of the runs that nobody else has locked, and gives the `row` of each, if that saves a round trip."""
    if not connection.for_update:
        return dict.fromkeys(ids)
    query = f"SELECT id FROM runs WHERE id = ANY (?){connection.unless_locked}"
    locked = [id for (id,) in connection.execute(query, [list(ids)]).fetchall()]
    query = f"SELECT id, {_AT_LOCK}, {connection.new_id('events')} FROM runs WHERE id = ANY (?)"
    return {row[0]: row[1:] for row in connection.execute(query, [locked]).fetchall()}


class Run:
    """A run, locked until the transaction ends."""

    time: datetime | None = None  # what the rules were told, which its events then bear, for a replay
    state: JobState
    mission: str | None
    reason: str  # why it ended

    def __init__(
        self, connection: Connection, id: str, *, create: bool = False, row: Sequence[Any] | None = None
    ) -> None:
        if create:
            connection.execute(
                "INSERT INTO runs VALUES (?, 'unstarted', '', NULL, 0, '') ON CONFLICT DO NOTHING", (id,)
            )
        if row is None and connection.for_update:
            # On its own, since a statement sees other tables as they were before it waited.
            connection.defer(f"SELECT 1 FROM runs WHERE id = ?{connection.for_update}", (id,))
        if (row := row or connection.execute(_ONE_AT_LOCK, (id,)).fetchone()) is None:
            raise StoreError(f"The store no longer holds the run `{id}`, so nothing can be recorded for it.")
        self.connection, self.id = connection, id
        self.state, self.mission, self.reason, self._length, self._head = row[:5]
        # Whether there were any when the run was locked. Mostly there are none, which saves looking for them.
        self.had_calls, self.had_open_pauses, self.had_halts, self._reserved_number = row[5:]

    def record(
        self, body: Body, *, outcome: Outcome | None = None, fired: Sequence[str] = (), checkpoint: str | None = None
    ) -> Event:
        """Appends an event, and saves the run's state and mission with it. An erased run takes no more."""
        return self.erasure() or self._append(body, outcome, fired, checkpoint)

    def _append(self, body: Body, outcome: Outcome | None, fired: Sequence[str], checkpoint: str | None) -> Event:
        self._length += 1
        listed = to_json(fired) if fired else "[]"
        time = timestamp(self.time) if self.time else now()
        columns = (self.id, self._length, time, body.kind, outcome, self.mission, checkpoint, listed, to_json(body))
        self._head = chain_hash(self._head, columns)
        number = self.connection.insert("events", EVENT_COLUMNS, (self._reserved_number, *columns, self._head))
        self._reserved_number = None
        self.connection.defer(
            "UPDATE runs SET state = ?, mission = ?, length = ?, head = ? WHERE id = ?",
            (self.state, self.mission, self._length, self._head, self.id),
        )
        return Event(number, *columns, self._head)

    def end(self, state: JobState, reason: str = "", by: str | None = None) -> None:
        """Ends the run. Its open pauses can then no longer be decided or claimed."""
        self.state, before, self.reason = state, self.reason, reason.replace("\0", "")
        if self.reason != before:
            self.connection.execute("UPDATE runs SET reason = ? WHERE id = ?", (self.reason, self.id))
        lapsed = "CASE WHEN deadline <= ? AND state <> 'denied' THEN 'expired' ELSE state END"
        query = f"UPDATE pauses SET open = 0, state = {lapsed} WHERE run = ? AND open = 1"
        self.connection.defer(query, (now(), self.id))
        self.connection.defer("DELETE FROM calls WHERE run = ? AND input_key = ''", (self.id,))  # approved outputs
        self.connection.defer("UPDATE calls SET claimed = 0 WHERE run = ?", (self.id,))
        self.record(JobEnded(state, reason, by))

    def erasure(self) -> Event | None:
        """The event that erased the run, if one has."""
        if self.reason != _ERASED:
            return None
        query = f"SELECT {EVENT_COLUMNS} FROM events WHERE run = ? AND position = ? AND kind = ?"
        row = self.connection.execute(query, (self.id, self._length, Erased.kind)).fetchone()
        return Event._make(row) if row else None

    def erase(self, by: str, reason: str) -> Event:
        """Stops the run, and records the event that is to outlast all before it. The caller deletes those."""
        self.state, self.reason, self.mission = "stopped", _ERASED, None
        event = self.record(Erased(by, reason, self._length, self._head))
        self.connection.defer("UPDATE runs SET reason = ? WHERE id = ?", (self.reason, self.id))
        self.connection.defer("UPDATE pauses SET open = 0 WHERE run = ? AND open = 1", (self.id,))
        return event
