"""The bundles and releases that the store has seen."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from rulesctl.bundle.contents import decode_bundle, digest_of
from rulesctl.model.errors import StoreError
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.settings import Access
from rulesctl.runtime.events import to_json
from rulesctl.runtime.store.backend import Connection
from rulesctl.runtime.store.jobs import StoredJob

_decoded: dict[str, Rulebook] = {}
_MOST_DECODED = 8


class StoredRelease(NamedTuple):
    id: str
    workspace: str
    channel: str
    sequence: int
    digest: str
    data: bytes


def _bytes(column: str | bytes) -> bytes:
    return column.encode() if isinstance(column, str) else bytes(column)


def has_bundle(connection: Connection, digest: str) -> bool:
    return connection.execute("SELECT 1 FROM bundles WHERE digest = ?", (digest,)).fetchone() is not None


def save_bundle(connection: Connection, digest: str, data: bytes) -> None:
    connection.execute("INSERT INTO bundles VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, data))


def stored_bundle(connection: Connection, digest: str) -> bytes:
    row = connection.execute("SELECT data FROM bundles WHERE digest = ?", (digest,)).fetchone()
    if row is None:
        raise StoreError(f"The store has lost the bundle {digest}.")
    return _bytes(row[0])


def stored_rulebook(connection: Connection, digest: str) -> Rulebook:
    """A stored bundle's rules, for reading and deciding.

    A job gets its own through `jobs.releases`, which checks signatures too.
    """
    if (rulebook := _decoded.get(digest)) is None:
        data = stored_bundle(connection, digest)
        if digest_of(data) != digest:
            raise StoreError(f"The store's copy of the bundle {digest} has been changed.")
        if len(_decoded) >= _MOST_DECODED:
            _decoded.clear()
        rulebook = _decoded[digest] = decode_bundle(data)
    return rulebook


def find_release(connection: Connection, id: str | None) -> StoredRelease | None:
    query = "SELECT id, workspace, channel, sequence, digest, data FROM releases WHERE id = ?"
    row = connection.execute(query, (id,)).fetchone()
    return StoredRelease._make((*row[:5], _bytes(row[5]))) if row else None


def save_release(connection: Connection, release: StoredRelease, access: Access | None) -> None:
    row = (*release[:5], to_json(access), release.data)
    connection.execute("INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def bundle_before(connection: Connection, release: StoredRelease) -> str | None:
    """The digest of the bundle that this release replaces on its channel."""
    row = connection.execute(
        "SELECT digest FROM releases WHERE workspace = ? AND channel = ? AND sequence <= ?"
        " ORDER BY sequence DESC LIMIT 1",
        (release.workspace, release.channel, release.sequence),
    ).fetchone()
    return row[0] if row else None


def access_history(
    connection: Connection, workspace: str, channel: str, *, newest_only: bool
) -> list[tuple[Access | None, int]]:
    """The Access document and sequence of each of the channel's releases, newest first."""
    query = "SELECT access, sequence FROM releases WHERE workspace = ? AND channel = ? ORDER BY sequence DESC"
    rows = connection.execute(query + " LIMIT 1" * newest_only, (workspace, channel)).fetchall()
    return [(_access(text), sequence) for text, sequence in rows]


def access_for(connection: Connection, job: StoredJob) -> Access | None:
    """Who may act on this job, by the newest release on its channel, so that taking a role away works at once."""
    if job.release_id is None:
        return stored_rulebook(connection, job.digest).access
    if (release := find_release(connection, job.release_id)) is None:
        raise StoreError("The store has lost this job's release, so nobody's roles are known.")
    return access_history(connection, release.workspace, release.channel, newest_only=True)[0][0]


_NEWEST = """FROM releases AS newest WHERE sequence =
    (SELECT max(sequence) FROM releases WHERE workspace = newest.workspace AND channel = newest.channel)"""


def newest_rulebooks(connection: Connection) -> list[Rulebook]:
    """The rulebook of each channel's newest release or, in a store that has seen none, that of the newest job."""
    digests = connection.execute(f"SELECT DISTINCT digest {_NEWEST}").fetchall()
    digests = digests or connection.execute("SELECT digest FROM jobs ORDER BY started DESC LIMIT 1").fetchall()
    return [stored_rulebook(connection, digest) for (digest,) in digests]


def newest_access(connection: Connection) -> list[Access | None]:
    """The Access documents that govern what concerns the whole store."""
    return [rulebook.access for rulebook in newest_rulebooks(connection)]


@lru_cache(maxsize=8)
def _access(text: str) -> Access | None:
    return msgspec.json.decode(text, type=Access | None)
