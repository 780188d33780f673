"""A job's facts for `earlier`, `total` and Memories, read and written under its run's lock."""

from rulesctl.engine.facts.kept import TRUTHS, UNKNOWN
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.tallies import StoredTallies


class StoredFacts:
    def __init__(self, connection: Connection, run: str) -> None:
        self._connection, self._run = connection, run
        self.tallies = StoredTallies(connection, run)

    def get(self, key: str, /) -> str | None:
        row = self._connection.execute("SELECT value FROM facts WHERE run = ? AND key = ?", (self._run, key)).fetchone()
        return None if row is None else str(row[0]) or "unknown"

    def under(self, prefix: str) -> list[tuple[str, str]]:
        """The facts whose keys start with the prefix, which must be made of letters and digits."""
        query = "SELECT key, value FROM facts WHERE run = ? AND key LIKE ?"
        return list(self._connection.execute(query, (self._run, f"{prefix}%")).fetchall())

    def __setitem__(self, key: str, value: str, /) -> None:
        is_truth = value in TRUTHS or value == UNKNOWN  # anything else may hold a part of a step
        (self._connection.defer if is_truth else self._connection.execute)(
            "INSERT INTO facts VALUES (?, ?, ?) ON CONFLICT (run, key) DO UPDATE SET value = excluded.value",
            (self._run, key, value),
        )
