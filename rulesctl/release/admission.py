"""What may follow a channel's last release. Whoever proposes a release asks, and so does each person who signs it."""

from typing import NamedTuple

from rulesctl import limits
from rulesctl.bundle.storage import bundle_key
from rulesctl.bundle.verification import Release, authenticate, open_bundle
from rulesctl.model.errors import Refused, UntrustedBundle
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.settings import Access
from rulesctl.release.building import rebuild
from rulesctl.release.channels import PublishedChannel, Publisher
from rulesctl.release.descent import require_descent
from rulesctl.source.workspace import read_commit

MOST_WITHDRAWN = 1000


class Contents(NamedTuple):
    commit: str
    digest: str
    data: bytes
    rulebook: Rulebook


class Admitted(NamedTuple):
    contents: Contents
    rollback: bool
    withdrawn: tuple[str, ...]


def contents_of(publisher: Publisher, release: Release) -> Contents:
    """DEST's copy of the bundle if today's keys vouch for it, and otherwise what the reviewed history builds."""
    predicate, digest = release.statement.predicate, release.statement.digest
    try:
        authenticate(release.data, publisher.trust, predicate.channel)
        data = publisher.destination.read(bundle_key(digest), limits.BUNDLE_BYTES) or b""
        return Contents(predicate.commit, digest, data, open_bundle(release, data))
    except UntrustedBundle:
        built = rebuild(publisher.repository, predicate.commit, digest)
        return Contents(predicate.commit, digest, built.data, built.rulebook)


def admit_forward(channel: PublishedChannel, contents: Contents, *, force: bool) -> Admitted:
    """Checks that a bundle may follow the channel's last release, for `publish` and `promote`."""
    require_descent(channel, contents.commit, contents.rulebook, force=force)
    if not force and any(contents.digest in guard.statement.predicate.withdrawn for guard in channel.guards):
        raise Refused(
            f"The bundle {contents.digest[:12]} was rolled back on `{channel.name}`.\n"
            "Commit a fix, or give --force to release it again as it is."
        )
    return Admitted(contents, False, _withdrawn(channel, [], contents))


def admit_rollback(channel: PublishedChannel, digest: str) -> Admitted:
    """Checks a rollback to an earlier bundle, whose `digest` may be shortened.

    Every bundle released since counts as rolled back.
    """
    passed: list[str] = []
    for release in channel.history():
        if release.statement.digest.startswith(digest):
            contents = contents_of(channel.publisher, release)
            _require_no_role_back(channel, contents.rulebook.access)
            return Admitted(contents, True, _withdrawn(channel, passed[::-1], contents))
        passed.append(release.statement.digest)
    raise Refused(
        f"No verified release on `{channel.name}` named the bundle {digest}.\n"
        "`rulesctl rollback DEST --list` shows those that did."
    )


def _withdrawn(channel: PublishedChannel, passed: list[str], contents: Contents) -> tuple[str, ...]:
    before = [digest for guard in channel.guards[::-1] for digest in guard.statement.predicate.withdrawn]
    return tuple(digest for digest in dict.fromkeys(before + passed) if digest != contents.digest)[-MOST_WITHDRAWN:]


def _require_no_role_back(channel: PublishedChannel, access: Access | None) -> None:
    repository = channel.publisher.repository
    for guard in channel.guards:
        if gains := roles_gained(contents_of(channel.publisher, guard).rulebook.access, access):
            raise Refused(f"That rollback would give back {_listed(gains)}.\nRevert the rules in git, and publish.")
    # DEST may have been wound back to before a role was taken away. Whoever did that can't also wind git back.
    head, held = repository.commit(), channel.guards[0].statement.predicate.commit
    latest = read_commit(repository, head).rulebook.access if head != held else None
    if latest and not repository.descends_from(held, head) and (gains := roles_gained(latest, access)):
        raise Refused(
            f"That rollback would grant {_listed(gains)}, which HEAD has taken away.\n"
            f"If no release since {held[:12]} ever reached `{channel.name}`, check that commit out and try again. "
            "If that commit is gone, publish HEAD with --force."
        )


def roles_gained(now: Access | None, then: Access | None) -> list[str]:
    """What `then` grants and `now` does not. A role on more missions counts."""
    if then is None:
        return [] if now is None else ["the right to decide approvals, to whoever can write the store"]
    held = _grants(now or Access())
    return [
        f"`{role}` to {email}" + (f" in {mission}" if mission else "")
        for email, role, mission in sorted(_grants(then) - held)
        if (email, role, "") not in held
    ]


def _grants(access: Access) -> set[tuple[str, str, str]]:
    """Each grant as a person, a role and a mission, where "" stands for all missions."""
    return {
        (member.email, role, mission)
        for member in access.members
        for role in member.roles
        for mission in (("",) if member.missions is None else member.missions)
    }


def _listed(gains: list[str]) -> str:
    return "; ".join(gains[:5]) + (f"; and {len(gains) - 5} more" if len(gains) > 5 else "")
