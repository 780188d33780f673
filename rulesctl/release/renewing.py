"""Giving a channel's current release a later expiry, and changing nothing else.

A schedule does this unwatched, on a machine with no memory. So it must not give new life to a release that someone
put back in DEST, nor push aside one that people are signing.
"""

import re
import time
from collections.abc import Sequence

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.bundle import state
from rulesctl.bundle.contents import encode_bundle
from rulesctl.bundle.envelope import Predicate, show_time
from rulesctl.bundle.signatures import PrivateKey
from rulesctl.bundle.storage import channel_key, earlier_folder, earlier_key
from rulesctl.bundle.verification import Release, authenticate, read_envelope, require_current, signers
from rulesctl.model.errors import Refused, UntrustedBundle
from rulesctl.release.admission import admit_forward, admit_rollback, contents_of
from rulesctl.release.building import build, digests_of, is_on_branch
from rulesctl.release.channels import PublishedChannel, Publisher
from rulesctl.release.cosigning import read_waiting
from rulesctl.release.publishing import Lifetime, Outcome, propose, require_trusted


def renew(
    publisher: Publisher,
    keys: Sequence[PrivateKey],
    name: str,
    lifetime: Lifetime = None,
    *,
    if_due: bool = False,
    allow_behind: bool = False,
) -> Outcome:
    trust, now = publisher.trust, time.time()
    require_trusted(keys, trust)
    floor, channel = state.read_floor(trust.workspace, name), PublishedChannel(publisher, name)
    if (release := channel.last) is None:
        raise Refused(f"{publisher.destination} has no release on the channel `{name}`.\nPublish one there first.")
    try:
        require_current(authenticate(release.data, trust, name), trust, floor, now)
    except UntrustedBundle as error:
        cause = str(error).partition("\n")[0]
        raise UntrustedBundle(
            f"The release on `{name}` can't be renewed. {cause}\n"
            "Say which rules should hold, with `publish`, `promote` or `rollback`."
        ) from None
    digest, predicate = release.statement.digest, release.statement.predicate
    if if_due and not _is_due(predicate, lifetime, now):
        signatures = len(signers(read_envelope(release.data), trust))
        return Outcome(digest, predicate, signatures, trust.threshold, "kept")
    _require_none_waiting(publisher, predicate, now)
    _require_no_successor(publisher, release)
    if not allow_behind:
        _require_latest(publisher, release)
    if predicate.rollback:
        admitted = admit_rollback(channel, digest)
    else:
        admitted = admit_forward(channel, contents_of(publisher, release), force=False)
    # The next sequence, not the time: a release that was superseded stays below the one that superseded it.
    return propose(channel, admitted, keys, lifetime, predicate.sequence + 1)._replace(action="renewed")


def _is_due(predicate: Predicate, lifetime: Lifetime, now: float) -> bool:
    """Whether the release should be renewed: half of its life has gone, or it has no expiry and is to get one."""
    if predicate.expires is None:
        return isinstance(lifetime, int)
    return now >= (predicate.issued + predicate.expires) / 2


def _require_none_waiting(publisher: Publisher, current: Predicate, now: float) -> None:
    waiting = read_waiting(publisher, current.channel)
    if waiting is None or waiting.has_lapsed:
        return
    statement = waiting.release.statement
    if statement.predicate.expires is None or now < statement.predicate.expires:
        ends = "" if current.expires is None else f" The current release expires at {show_time(current.expires)}."
        raise Refused(
            f"The bundle {statement.digest[:12]} waits for signatures on `{current.channel}`, and a renewal would "
            f"replace it.{ends}\nAsk another key's holder to run `rulesctl sign`."
        )


def _require_no_successor(publisher: Publisher, release: Release) -> None:
    """Refuses if DEST holds a later signed release.

    Git knows nothing of a rollback, but DEST keeps a copy of every release.
    """
    name, destination = release.statement.predicate.channel, publisher.destination
    for file in destination.names(earlier_folder(name), after=release.name):
        found = re.fullmatch(r"(([0-9]{1,16})-[0-9a-f]{64})\.json", file)
        if not found or int(found[2]) <= release.floor.sequence:
            continue
        key = earlier_key(name, found[1])
        try:
            later = authenticate(destination.read(key, limits.RELEASE_BYTES) or b"", publisher.trust, name)
        except UntrustedBundle:
            continue
        if later.floor.sequence > release.floor.sequence:
            raise Refused(
                f"{destination}/{key} is later than the release on `{name}`, so someone has put an old one back.\n"
                f"Find out who, then copy the latest release to {channel_key(name)}."
            )


def _require_latest(publisher: Publisher, release: Release) -> None:
    """Refuses unless HEAD's bundle is the current one or was rolled back.

    That shows that DEST has not been wound back.
    """
    repository, predicate = publisher.repository, release.statement.predicate
    known = {release.statement.digest, *predicate.withdrawn}
    built = build(repository, repository.commit())
    if known.isdisjoint(digests_of(built)):
        # A squash or a rebase gives the same rules other revisions, and so another digest.
        if not is_on_branch(repository, predicate.commit):
            held = contents_of(publisher, release).rulebook
            if encode_bundle(replace(held, revisions=built.rulebook.revisions)) == built.data:
                return
        raise Refused(
            f"HEAD has other rules than the release on `{predicate.channel}`, which is of {predicate.commit[:12]}. "
            "Either they were never published, or someone has put an old release back.\n"
            "Publish HEAD, or give --allow-behind if the channel is meant to keep these rules."
        )
