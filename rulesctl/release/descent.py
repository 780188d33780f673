"""Whether a commit may follow the one that a channel holds.

A channel goes forward in git's history. A squash, a rebase or a deleted branch can leave its commit outside that
history for good, and then `--force` moves the channel on. It never takes one back: that is a rollback.
"""

from contextlib import suppress
from datetime import datetime

from rulesctl import limits
from rulesctl.bundle.storage import bundle_key
from rulesctl.bundle.verification import Release, open_bundle
from rulesctl.model.errors import Refused, UntrustedBundle
from rulesctl.model.rulebook import Rulebook
from rulesctl.release.building import BRANCH
from rulesctl.release.channels import PublishedChannel

_TRUNKS = (*BRANCH, "origin/HEAD", "origin/main", "origin/master", "main", "master")


def left_behind(channel: PublishedChannel, commit: str) -> list[Release]:
    """The channel's releases whose commits this one is not known to descend from."""
    repository = channel.publisher.repository
    held = ((guard, guard.statement.predicate.commit) for guard in channel.guards)
    return [guard for guard, each in held if each != commit and not repository.descends_from(commit, each)]


def require_descent(channel: PublishedChannel, commit: str, rulebook: Rulebook, *, force: bool) -> None:
    for guard in left_behind(channel, commit):
        channel.publisher.repository.require_full_history()
        held = guard.statement.predicate.commit
        missing = [each[:12] for each in (commit, held) if not channel.publisher.repository.find_commit(each)]
        fact = f"The commit {commit[:12]} does not descend from {held[:12]}, which `{channel.name}` holds"
        fact += f", as far as this clone can tell: it lacks {' and '.join(missing)}." if missing else "."
        if _goes_back(channel, guard, commit, rulebook):
            raise Refused(
                f"{fact}\nPull or merge that first. To go back to earlier rules, use `rulesctl rollback`, "
                "or publish a new commit that has them."
            )
        if not force:
            raise Refused(f"{fact}\nFetch and merge that first. If it was squashed, rebased or given up, give --force.")
        channel.publisher.warn(f"{fact} Whatever only that commit had leaves the channel.")


def _goes_back(channel: PublishedChannel, guard: Release, commit: str, rulebook: Rulebook) -> bool:
    repository, held = channel.publisher.repository, guard.statement.predicate.commit
    if repository.find_commit(commit) and repository.find_commit(held):
        if repository.descends_from(held, commit):
            return bool(repository.run("for-each-ref", "--contains", held, "--count=1", "refs/heads", "refs/remotes"))
        return any(repository.descends_from(trunk, held) for trunk in _TRUNKS)
    # Git can't tell, and the clone may only be out of date. So the channel's own record decides.
    with suppress(Refused, UntrustedBundle):
        if any(each.statement.predicate.commit == commit for each in channel.history()):
            return True
    with suppress(UntrustedBundle):
        data = channel.publisher.destination.read(bundle_key(guard.statement.digest), limits.BUNDLE_BYTES)
        held_since = min(_last_changed(open_bundle(guard, data or b"")), guard.statement.predicate.issued)
        return (repository.time_of(commit) or _last_changed(rulebook)) < held_since
    return False


def _last_changed(rulebook: Rulebook) -> float:
    return max((datetime.fromisoformat(each.date).timestamp() for each in rulebook.revisions.values()), default=0)
