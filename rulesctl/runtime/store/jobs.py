"""What each job started with, and keeps."""

import json
from typing import Any, NamedTuple

import msgspec

from rulesctl.language.structs import Frozen
from rulesctl.model.errors import NotFound
from rulesctl.model.rulebook import names_of
from rulesctl.model.rules import Scope
from rulesctl.model.settings import Controls
from rulesctl.runtime.events import JobState, to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.runtime.timestamps import now


class Terms(Frozen, frozen=True):
    scope: Scope = ()
    controls: Controls = Controls()
    evals: bool = False
    context: dict[str, Any] = {}  # noqa: RUF012 - only what its rules need, as filtered
    unstored: tuple[str, ...] = ()  # keys of the context that rules read and a filter keeps out of the store

    @property
    def names(self) -> tuple[str | None, str | None]:
        return names_of(self.scope)


class StoredJob(NamedTuple):
    run: str
    digest: str
    release_id: str | None  # None for an unsigned bundle
    started: str
    terms: Terms


class ListedJob(NamedTuple):
    run: str
    mission: str | None
    state: JobState
    started: str
    events: int
    last_active: str
    bundle: str
    channel: str | None  # with its release's sequence, or None for an unsigned bundle
    sequence: int | None

    @property
    def cursor(self) -> str:
        """The job's place in a list of jobs, from which the next page starts."""
        return f"{self.started} {self.run}"

    @property
    def release_words(self) -> str:
        return f"{self.channel or 'unsigned'} {self.bundle[:12]}"

    def as_record(self) -> dict[str, Any]:
        return {"lastActive" if key == "last_active" else key: value for key, value in self._asdict().items()}


def find_job(connection: Connection, run: str) -> StoredJob | None:
    row = connection.execute("SELECT digest, release_id, started, terms FROM jobs WHERE run = ?", (run,)).fetchone()
    return StoredJob(run, row[0], row[1], row[2], msgspec.convert(json.loads(row[3]), Terms)) if row else None


def job_of(connection: Connection, run: str) -> StoredJob:
    if job := find_job(connection, run):
        return job
    raise NotFound(f"The store holds no job `{run}`.")


def save_job(connection: Connection, run: str, digest: str, release_id: str | None, terms: Terms) -> None:
    connection.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", (run, digest, release_id, now(), to_json(terms)))


def list_jobs(
    connection: Connection, missions: Filter, most: int, past: str = "", state: str | None = None
) -> list[ListedJob]:
    """A page of jobs, newest first, from the one after the cursor `past`. The filter may narrow only by mission."""
    where, values = missions.as_sql()
    where, values = (f"{where} AND state = ?", [*values, state]) if state else (where, values)
    started, _, run = (past or "9999").partition(" ")
    query = f"""SELECT run, mission, state, started, length,
            (SELECT time FROM events WHERE events.run = jobs.run AND position = length), jobs.digest, channel, sequence
        FROM jobs JOIN runs ON runs.id = run LEFT JOIN releases ON releases.id = release_id
        WHERE {where} AND started <= ? AND (started < ? OR run < ?) ORDER BY started DESC, run DESC LIMIT ?"""
    rows = connection.execute(query, (*values, started, started, run, most)).fetchall()
    return [ListedJob._make((*row[:5], row[5] or row[3], *row[6:])) for row in rows]
