"""The store's tables, and the way from each schema version to the next."""

import json
from collections.abc import Callable
from contextlib import suppress

from rulesctl.model.errors import StoreError
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.keys import input_key


def _key_open_pauses(connection: Connection) -> None:
    query = "SELECT pauses.id, body FROM pauses JOIN events ON events.id = event WHERE open = 1"
    for id, text in connection.execute(query).fetchall():
        with suppress(ValueError, LookupError, TypeError):  # a damaged event is for `audit verify` to report
            body = json.loads(text)
            key = input_key(body["tool"], body["payload"]["input"], body.get("stepId"))
            connection.execute("UPDATE pauses SET input_key = ?, given_key = ? WHERE id = ?", (key, key, id))


# MIGRATIONS[n] takes a store from version n to n + 1. Once released, an entry never changes.
MIGRATIONS: list[list[str | Callable[[Connection], None]]] = [
    [
        "CREATE TABLE rulesctl_schema (version INTEGER NOT NULL)",
        "INSERT INTO rulesctl_schema VALUES (0)",
        "CREATE TABLE bundles (digest TEXT PRIMARY KEY, data {bytes} NOT NULL)",
        """CREATE TABLE releases (
            id TEXT PRIMARY KEY, workspace TEXT NOT NULL, channel TEXT NOT NULL, sequence BIGINT NOT NULL,
            digest TEXT NOT NULL, access TEXT NOT NULL, data {bytes} NOT NULL)""",
        "CREATE INDEX releases_by_channel ON releases (workspace, channel, sequence)",
        # One row for each hash chain. It is also the lock that orders a run's checkpoints.
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, state TEXT NOT NULL, reason TEXT NOT NULL, mission TEXT,
            length BIGINT NOT NULL, head TEXT NOT NULL)""",
        # What a job started with. It never changes.
        """CREATE TABLE jobs (
            run TEXT PRIMARY KEY, digest TEXT NOT NULL, release_id TEXT, started TEXT NOT NULL, terms TEXT NOT NULL)""",
        "CREATE INDEX jobs_by_start ON jobs (started)",
        """CREATE TABLE events (
            id {serial}, run TEXT NOT NULL, position BIGINT NOT NULL, time TEXT NOT NULL, kind TEXT NOT NULL,
            outcome TEXT, mission TEXT, checkpoint TEXT, fired TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL,
            UNIQUE (run, position))""",
        """CREATE TABLE pauses (
            id TEXT PRIMARY KEY, event BIGINT NOT NULL, run TEXT NOT NULL, fingerprint TEXT NOT NULL,
            tool TEXT NOT NULL, phase TEXT NOT NULL, state TEXT NOT NULL, open INTEGER NOT NULL,
            results TEXT NOT NULL, note TEXT NOT NULL)""",
        "CREATE INDEX open_pauses ON pauses (run, fingerprint) WHERE open = 1",
        "CREATE TABLE facts (run TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (run, key))",
        # The server's. Tokens and sessions are kept as hashes of their secrets.
        """CREATE TABLE tokens (
            id TEXT PRIMARY KEY, email TEXT NOT NULL, purpose TEXT, created TEXT NOT NULL, expires TEXT NOT NULL,
            revoked TEXT, hash TEXT NOT NULL UNIQUE)""",
        "CREATE TABLE sessions (hash TEXT PRIMARY KEY, token TEXT NOT NULL, expires TEXT NOT NULL)",
        # The webhook's posts. `due` is null once one has been delivered.
        "CREATE TABLE notices (pause TEXT PRIMARY KEY, attempts INTEGER NOT NULL, due TEXT)",
    ],
    [
        # Hashes of the call's input, whole and without the values that its framework filled in.
        "ALTER TABLE pauses ADD COLUMN input_key TEXT",
        "ALTER TABLE pauses ADD COLUMN given_key TEXT",
        _key_open_pauses,
        # How many people must approve, those who have, and the time by which the approval must be claimed.
        "ALTER TABLE pauses ADD COLUMN people INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE pauses ADD COLUMN approvers TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE pauses ADD COLUMN deadline TEXT",
        # The latest event at which the step was checked afresh, since a rule fired that the pause did not show.
        "ALTER TABLE pauses ADD COLUMN overtaken_by TEXT",
        "CREATE INDEX open_pauses_by_input ON pauses (run, input_key) WHERE open = 1",
        "CREATE INDEX open_pauses_by_given ON pauses (run, given_key) WHERE open = 1",
        # Calls that were let through and have not finished, if a fact or an approval depends on them.
        """CREATE TABLE calls (
            permit TEXT PRIMARY KEY, run TEXT NOT NULL, number BIGINT NOT NULL, checkpoint TEXT NOT NULL,
            tool TEXT NOT NULL, input_key TEXT NOT NULL, step_id TEXT, state TEXT NOT NULL, claimed INTEGER NOT NULL,
            shares TEXT NOT NULL)""",
        "CREATE INDEX calls_by_input ON calls (run, input_key, number)",
        "CREATE INDEX calls_by_step ON calls (run, step_id) WHERE step_id IS NOT NULL",
        # The facts that each of those calls may yet write.
        """CREATE TABLE pending_facts (
            run TEXT NOT NULL, key TEXT NOT NULL, number BIGINT NOT NULL, keep TEXT NOT NULL,
            PRIMARY KEY (run, key, number))""",
        "CREATE INDEX pending_facts_by_call ON pending_facts (run, number)",
        # Totals with a window, and those that jobs share. Only a job's own has a `run`. `expires` is a Unix time.
        """CREATE TABLE tallies (
            key TEXT NOT NULL, page BIGINT NOT NULL, value TEXT NOT NULL, run TEXT, expires BIGINT,
            PRIMARY KEY (key, page))""",
        "CREATE INDEX tallies_by_run ON tallies (run) WHERE run IS NOT NULL",
        "CREATE INDEX tallies_by_expiry ON tallies (expires) WHERE expires IS NOT NULL",
        "CREATE INDEX waiting_pauses ON pauses (event) WHERE open = 1 AND state = 'paused'",
        "CREATE INDEX pauses_by_run ON pauses (run)",
        # How often each mark comes up in a block of events. It can all be made again from the events.
        """CREATE TABLE counted_blocks (
            block BIGINT PRIMARY KEY, first_time TEXT NOT NULL, last_time TEXT NOT NULL, width INTEGER NOT NULL)""",
        """CREATE TABLE event_counts (
            block BIGINT NOT NULL, time TEXT NOT NULL, mission TEXT, kind TEXT NOT NULL, outcome TEXT, result TEXT,
            rule TEXT NOT NULL, effect TEXT NOT NULL, size BIGINT NOT NULL,
            low BIGINT NOT NULL, high BIGINT NOT NULL)""",
        "CREATE INDEX event_counts_by_block ON event_counts (block)",
        "CREATE INDEX event_counts_by_rule ON event_counts (rule)",
        """CREATE TABLE halts (
            id TEXT PRIMARY KEY, tool TEXT NOT NULL, mission TEXT, since TEXT NOT NULL, until TEXT,
            person TEXT NOT NULL, reason TEXT NOT NULL)""",
    ],
]


def _version(connection: Connection) -> int:
    if not connection.has_table("rulesctl_schema"):
        return 0
    return int(connection.execute("SELECT version FROM rulesctl_schema").fetchone()[0])


def migrate(connection: Connection, name: str, create: bool) -> None:
    """Brings the store to the current version in one transaction, so a failure leaves it as it was."""
    version = _version(connection)
    if version == 0 and not create:
        raise StoreError(f"There is no rulesctl store at {name}.\nCheck the location; a job's start makes a new one.")
    if version < len(MIGRATIONS):
        connection.begin(write=True)
        connection.lock_schema()
        version = _version(connection)
        for statement in (statement for migration in MIGRATIONS[version:] for statement in migration):
            if isinstance(statement, str):
                connection.execute(statement.format_map(connection.types))
            else:
                statement(connection)
        connection.execute("UPDATE rulesctl_schema SET version = ?", (max(version, len(MIGRATIONS)),))
        connection.end(commit=True)
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store {name} has schema version {version}, and this rulesctl knows {len(MIGRATIONS)}.\n"
            "Upgrade rulesctl."
        )
