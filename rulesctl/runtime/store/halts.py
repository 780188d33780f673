"""The halts in force. The trail has their history."""

from typing import NamedTuple

from rulesctl.model.tool_names import matches_any
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.timestamps import now


class Halt(NamedTuple):
    id: str  # of the event that added it
    tool: str  # a glob
    mission: str | None  # None for every job
    since: str
    until: str | None
    by: str
    reason: str

    def covers(self, tool: str, mission: str | None) -> bool:
        return self.mission in (None, mission) and matches_any(tool, (self.tool,))


def halts_in_force(connection: Connection) -> list[Halt]:
    """The halts that have not been lifted or run out, oldest first."""
    rows = connection.execute("SELECT id, tool, mission, since, until, person, reason FROM halts").fetchall()
    found = (halt for halt in map(Halt._make, rows) if halt.until is None or halt.until > now())
    return sorted(found, key=lambda halt: halt.since) if rows else []


def save_halt(connection: Connection, halt: Halt) -> None:
    connection.execute("DELETE FROM halts WHERE until <= ?", (now(),))
    connection.execute("INSERT INTO halts VALUES (?, ?, ?, ?, ?, ?, ?)", halt)


def delete_halt(connection: Connection, id: str) -> None:
    connection.execute("DELETE FROM halts WHERE id = ?", (id,))
