"""What this machine remembers between loads and publishes. SQLite lets many processes share it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from rulesctl.bundle.home import home
from rulesctl.bundle.verification import Floor, Release
from rulesctl.model.errors import Error

_TABLES = """
CREATE TABLE IF NOT EXISTS floors (
    workspace TEXT, channel TEXT, sequence INTEGER, statement TEXT, PRIMARY KEY (workspace, channel));
CREATE TABLE IF NOT EXISTS kept (
    place TEXT PRIMARY KEY, sequence INTEGER, digest TEXT, release BLOB, etag TEXT, confirmed REAL);
CREATE TABLE IF NOT EXISTS bundles (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS published (place TEXT PRIMARY KEY, sequence INTEGER, name TEXT, release BLOB);
"""


class KeptRelease(NamedTuple):
    """The last release accepted from one remote source. It is verified again before each use."""

    release: bytes
    bundle: bytes
    etag: str | None
    confirmed: float  # when the source last gave it as current


def place_of(location: object, workspace: str, channel: str) -> str:
    """Names one channel at one source or destination."""
    return ascii((str(location), workspace, channel))


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """The state database, in one transaction.

    A write takes the lock at once, so it waits its turn and never deadlocks.
    """
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(home() / "releases.db", timeout=30, isolation_level="IMMEDIATE")) as database:
            database.executescript(_TABLES)
            with database:
                yield database
    except (OSError, sqlite3.Error) as error:
        raise Error(
            f"The state folder {home()} can't be used ({error}), so an old release could not be told from a new one.\n"
            "Set RULESCTL_HOME to a folder that this process can write."
        ) from None


def read_floor(workspace: str, channel: str) -> Floor | None:
    with _database() as database:
        query = "SELECT sequence, statement FROM floors WHERE workspace = ? AND channel = ?"
        row = database.execute(query, (workspace, channel)).fetchone()
    return Floor(*row) if row else None


def raise_floor(workspace: str, channel: str, floor: Floor) -> Floor:
    """Raises the channel's floor, and returns it as it then stands: another process may have raised it further."""
    with _database() as database:
        database.execute(
            "INSERT INTO floors VALUES (?, ?, ?, ?) ON CONFLICT (workspace, channel) DO UPDATE"
            " SET sequence = excluded.sequence, statement = excluded.statement WHERE excluded.sequence > sequence",
            (workspace, channel, *floor),
        )
    return read_floor(workspace, channel) or floor


def read_kept(place: str) -> KeptRelease | None:
    with _database() as database:
        query = "SELECT release, data, etag, confirmed FROM kept JOIN bundles USING (digest) WHERE place = ?"
        row = database.execute(query, (place,)).fetchone()
    return KeptRelease(*row) if row else None


def keep(place: str, release: Release, bundle: bytes, etag: str | None, confirmed: float) -> None:
    digest = release.statement.digest
    with _database() as database:
        database.execute(
            "INSERT OR REPLACE INTO kept SELECT :place, :sequence, :digest, :release, :etag, :confirmed"
            " WHERE NOT EXISTS (SELECT 1 FROM kept WHERE place = :place AND sequence > :sequence)",
            {"place": place, "sequence": release.floor.sequence, "digest": digest, "release": release.data}
            | {"etag": etag, "confirmed": confirmed},
        )
        database.execute(
            "INSERT INTO bundles VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET data = excluded.data"
            " WHERE data != excluded.data",
            (digest, bundle),
        )
        database.execute("DELETE FROM bundles WHERE digest NOT IN (SELECT digest FROM kept)")


def read_published(place: str) -> tuple[bytes, str] | None:
    """The last release that this machine made current there, and its name."""
    with _database() as database:
        row = database.execute("SELECT release, name FROM published WHERE place = ?", (place,)).fetchone()
    return (row[0], row[1]) if row else None


def note_published(place: str, release: Release) -> None:
    with _database() as database:
        database.execute(
            "INSERT OR REPLACE INTO published SELECT :place, :sequence, :name, :release"
            " WHERE NOT EXISTS (SELECT 1 FROM published WHERE place = :place AND sequence > :sequence)",
            {"place": place, "sequence": release.floor.sequence, "name": release.name, "release": release.data},
        )
