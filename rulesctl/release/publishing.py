"""Proposing a release: of HEAD, of another channel's bundle, or of an earlier one."""

import re
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rulesctl.bundle import state
from rulesctl.bundle.contents import plain_digest
from rulesctl.bundle.envelope import DAY, LAST_SEQUENCE, LAST_TIME, Envelope, Predicate, unsigned_release
from rulesctl.bundle.signatures import PrivateKey, public_pem
from rulesctl.bundle.storage import bundle_key, waiting_key
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import authenticate, require_current, signers
from rulesctl.cases.running import require_passing
from rulesctl.language.structs import canonical
from rulesctl.model.errors import Error, Refused, UntrustedBundle
from rulesctl.release.admission import Admitted, Contents, admit_forward, admit_rollback, contents_of
from rulesctl.release.building import build
from rulesctl.release.channels import PublishedChannel, Publisher, write_if_different
from rulesctl.release.keys import key_id, signed

Lifetime = int | Literal["never"] | None  # seconds; None keeps the channel's
_FIRST_LIFETIME = 90 * DAY
_LEAST_KEPT_LIFETIME = 60 * 60  # nobody chose a kept lifetime, so it must not run out before jobs have seen it


class Outcome(NamedTuple):
    digest: str
    predicate: Predicate
    signatures: int
    threshold: int
    action: Literal["released", "renewed", "kept"] = "released"  # kept: a renewal was not due

    @property
    def is_current(self) -> bool:
        return self.signatures >= self.threshold


def publish(
    publisher: Publisher, keys: Sequence[PrivateKey], name: str, lifetime: Lifetime = None, *, force: bool = False
) -> Outcome:
    require_trusted(keys, publisher.trust)
    commit = publisher.repository.commit()
    if changed := publisher.repository.uncommitted():
        raise Error(
            f"The policies have uncommitted changes, such as {changed[0]}.\nCommit them: a bundle is built from HEAD."
        )
    built = build(publisher.repository, commit)
    require_passing(built.workspace)
    channel = PublishedChannel(publisher, name)
    admitted = admit_forward(channel, Contents(commit, built.digest, built.data, built.rulebook), force=force)
    return propose(channel, admitted, keys, lifetime)


def promote(
    publisher: Publisher,
    keys: Sequence[PrivateKey],
    source: str,
    name: str,
    lifetime: Lifetime = None,
    *,
    force: bool = False,
) -> Outcome:
    trust = publisher.trust
    require_trusted(keys, trust)
    if source == name:
        raise Error(f"FROM and TO are both `{name}`.\nTo extend a release, use `rulesctl renew`.")
    floor, release = state.read_floor(trust.workspace, source), PublishedChannel(publisher, source).last
    if release is None:
        raise Refused(f"{publisher.destination} has no release on the channel `{source}`.\nPublish one there first.")
    try:  # only what a job would load is promoted
        require_current(authenticate(release.data, trust, source), trust, floor, time.time())
    except UntrustedBundle as error:
        raise UntrustedBundle(f"The release on `{source}` can't be promoted. {error}") from None
    channel = PublishedChannel(publisher, name)
    admitted = admit_forward(channel, contents_of(publisher, release), force=force)
    return propose(channel, admitted, keys, lifetime)


def rollback(
    publisher: Publisher, keys: Sequence[PrivateKey], name: str, digest: str, lifetime: Lifetime = None
) -> Outcome:
    require_trusted(keys, publisher.trust)
    if not re.fullmatch(r"[0-9a-f]{12,64}", plain_digest(digest)):
        raise Error(f"`{digest}` is not a bundle's digest.\nGive at least 12 digits of one from `rollback --list`.")
    channel = PublishedChannel(publisher, name)
    return propose(channel, admit_rollback(channel, plain_digest(digest)), keys, lifetime)


def require_trusted(keys: Sequence[PrivateKey], trust: Trust) -> None:
    trusted = trust.distinct_keys()
    for key in (each.public_key() for each in keys):
        if public_pem(key) not in trusted:
            raise Refused(
                f"The key {key_id(key)} is not in the trust file, so its signature would count for nothing.\n"
                "Sign with one that `rulesctl keys list` shows."
            )


def _seconds(lifetime: Lifetime, channel: PublishedChannel) -> int | None:
    """The new release's lifetime.

    By default it is the last one's, so that no channel gains or loses an expiry unasked.
    """
    if lifetime is not None:
        return None if lifetime == "never" else lifetime
    if channel.last is None:
        return _FIRST_LIFETIME
    last = channel.last.statement.predicate
    if last.expires is None:
        channel.publisher.warn(
            f"Releases on `{channel.name}` never expire, so a new machine would accept a superseded one.\n"
            "Give --expires 90d and renew on a schedule, or give --expires never if that is meant."
        )
        return None
    return max(last.expires - last.issued, _LEAST_KEPT_LIFETIME)


def propose(
    channel: PublishedChannel,
    admitted: Admitted,
    keys: Sequence[PrivateKey],
    lifetime: Lifetime,
    sequence: int | None = None,
) -> Outcome:
    """Signs the release, and makes it current or leaves it waiting. Its sequence is the time, unless one is given."""
    contents, publisher, now = admitted.contents, channel.publisher, int(time.time())
    seconds = _seconds(lifetime, channel)
    if channel.least_sequence > LAST_SEQUENCE:
        raise Refused(
            f"`{channel.name}` is at the highest sequence that there can be, which no honest release reaches.\n"
            "Replace the keys that signed it, and give the trust file a new workspace id."
        )
    predicate = Predicate(
        workspace=publisher.trust.workspace,
        channel=channel.name,
        commit=contents.commit,
        sequence=max(now if sequence is None else sequence, channel.least_sequence),
        expires=None if seconds is None else min(now + seconds, LAST_TIME),
        issued=now,
        previous=channel.last.name if channel.last else None,
        rollback=admitted.rollback,
        withdrawn=admitted.withdrawn,
    )
    envelope = signed(unsigned_release(contents.digest, predicate), keys)
    outcome = deliver(channel, contents, predicate, envelope)
    if not outcome.is_current:
        publisher.destination.write(waiting_key(channel.name), canonical(envelope))
    return outcome


def deliver(channel: PublishedChannel, contents: Contents, predicate: Predicate, envelope: Envelope) -> Outcome:
    """Writes the bundle, then makes the release current if it has signatures enough."""
    trust = channel.publisher.trust
    write_if_different(channel.publisher.destination, bundle_key(contents.digest), contents.data)
    outcome = Outcome(contents.digest, predicate, len(signers(envelope, trust)), trust.threshold)
    if outcome.is_current:
        channel.install(authenticate(canonical(envelope), trust, channel.name))
    return outcome
