"""The release that a job starts on: keeping it in the store, and finding it there again."""

import time

import msgspec

from rulesctl.bundle.contents import digest_of
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import authenticate, open_bundle, require_current
from rulesctl.model.errors import ReleaseExpired, UntrustedBundle
from rulesctl.model.rulebook import Rulebook
from rulesctl.runtime.events import WORKSPACE_RUN, ReleaseChange, ReleaseSeen
from rulesctl.runtime.jobs.rules import LoadedRules
from rulesctl.runtime.store import Connection, Store, releases
from rulesctl.runtime.store.jobs import StoredJob
from rulesctl.runtime.store.runs import Run

_latest: list[LoadedRules] = []  # a hook resumes its job at every step, and to compile takes longer than to check


def require_unexpired(bundle: LoadedRules) -> None:
    """Raises ReleaseExpired if the bundle has been kept in hand for longer than its release lasts."""
    if bundle.release and bundle.trust:
        try:
            require_current(bundle.release, bundle.trust, None, time.time())
        except UntrustedBundle as error:
            raise ReleaseExpired(f"{error} Then load the bundle again.") from None


def note_release(store: Store, bundle: LoadedRules) -> str | None:
    """Keeps the bundle and its release, and records what a new release changes. Gives the release's id."""
    release = bundle.release
    id = digest_of(release.data) if release else None

    def is_known(connection: Connection) -> bool:
        return bool(releases.find_release(connection, id) if id else releases.has_bundle(connection, bundle.digest))

    with store.write(create=True) as connection:
        if is_known(connection):
            return id
        workspace = Run(connection, WORKSPACE_RUN, create=True)
        if is_known(connection):
            return id  # another process held the lock first
        releases.save_bundle(connection, bundle.digest, bundle.data)
        if release and id:
            about = release.statement.predicate
            row = releases.StoredRelease(
                id, about.workspace, about.channel, about.sequence, bundle.digest, release.data
            )
            previous = releases.bundle_before(connection, row)
            changes = _changes(releases.stored_rulebook(connection, previous) if previous else None, bundle.rulebook)
            releases.save_release(connection, row, bundle.rulebook.access)
            workspace.record(ReleaseSeen(bundle.digest, changes=changes, **msgspec.structs.asdict(about)))
    return id


def _changes(old: Rulebook | None, new: Rulebook) -> tuple[ReleaseChange, ...]:
    before, after = old.contents() if old else {}, new.contents()
    return tuple(
        ReleaseChange(
            id, "added" if id not in before else "modified" if id in after else "removed", new.revisions.get(id)
        )
        for id in sorted(before.keys() | after.keys())
        if before.get(id) != after.get(id)
    )


def rules_of(connection: Connection, job: StoredJob, trust: Trust | None) -> LoadedRules:
    """The bundle that a job started with, its signatures checked again."""
    if job.release_id is None:
        if trust is not None:
            raise UntrustedBundle(f"The run `{job.run}` was started on an unsigned bundle, which no trust file covers.")
        rulebook = releases.stored_rulebook(connection, job.digest)
        return LoadedRules(rulebook, releases.stored_bundle(connection, job.digest), job.digest)
    if trust is None:
        raise UntrustedBundle(f"The run `{job.run}` is on a signed release.\nResume it with the trust file.")
    if (stored := releases.find_release(connection, job.release_id)) is None:
        raise UntrustedBundle(f"The store has lost the release of the run `{job.run}`.")
    release, data = authenticate(stored.data, trust, stored.channel), releases.stored_bundle(connection, job.digest)
    for kept in _latest[:]:
        if (kept.data, kept.release, kept.trust) == (data, release, trust):
            return kept
    rules = LoadedRules(open_bundle(release, data), data, release.statement.digest, release, trust)
    _latest[:] = [rules]
    return rules
