"""The queue of pauses that a webhook is to be told of. Servers share it."""

from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.pauses import WAITING
from rulesctl.runtime.timestamps import now


def due_notices(connection: Connection) -> dict[str, int]:
    """The waiting checkpoints that should be posted now, each with the number of attempts so far."""
    query = f"""SELECT pauses.id, coalesce(attempts, 0) FROM pauses LEFT JOIN notices ON notices.pause = pauses.id
        WHERE {WAITING} AND (attempts IS NULL OR due <= ?)"""
    return dict(connection.execute(query, (now(), now())).fetchall())


def lease_notice(connection: Connection, pause: str, until: str) -> int | None:
    """The number of this attempt, or None if another server has taken the notice."""
    query = """INSERT INTO notices VALUES (?, 1, ?) ON CONFLICT (pause) DO UPDATE
        SET attempts = notices.attempts + 1, due = excluded.due WHERE notices.due <= ? RETURNING attempts"""
    rows = connection.execute(query, (pause, until, now())).fetchall()
    return rows[0][0] if rows else None


def reschedule_notice(connection: Connection, pause: str, due: str | None) -> None:
    """Sets when the notice is next due. `due` is None once it has been delivered."""
    connection.execute("UPDATE notices SET due = ? WHERE pause = ?", (due, pause))
