"""Adding a signature to a release that waits. Its proposer may be a thief with one key, so all is checked again."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.bundle.contents import encode_bundle, plain_digest
from rulesctl.bundle.envelope import CHANNEL_NAME, Envelope, Signature, show_time, unsigned_release
from rulesctl.bundle.signatures import PrivateKey, public_pem
from rulesctl.bundle.storage import WAITING, waiting_key
from rulesctl.bundle.trust import Trust
from rulesctl.bundle.verification import CLOCK_SKEW, Release, authenticate, read_envelope, signature_by
from rulesctl.cases.running import require_passing
from rulesctl.language.structs import canonical
from rulesctl.model.errors import Conflict, Error, Refused, UntrustedBundle
from rulesctl.model.rulebook import Rulebook
from rulesctl.release.admission import MOST_WITHDRAWN, Contents, admit_forward, admit_rollback, contents_of
from rulesctl.release.building import BRANCH, Built, is_on_branch, rebuild, require_mainline
from rulesctl.release.channels import PublishedChannel, Publisher
from rulesctl.release.descent import left_behind
from rulesctl.release.keys import key_id, signed
from rulesctl.release.publishing import Outcome, deliver, require_trusted
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import read_commit

_ATTEMPTS = 8


class WaitingRelease(NamedTuple):
    channel: PublishedChannel
    release: Release  # signed by at least one trusted key

    @property
    def has_lapsed(self) -> bool:
        predicate, last = self.release.statement.predicate, self.channel.last
        return predicate.previous != (last.name if last else None) or predicate.sequence < self.channel.least_sequence


class Examined(NamedTuple):
    waiting: WaitingRelease
    contents: Contents
    replaces: Rulebook
    rebuilt: bool  # by this machine; otherwise the channel has held the bundle before


def find_waiting(publisher: Publisher, name: str | None) -> WaitingRelease:
    """The release that waits for signatures on this channel or, without a name, the only one that waits on any."""
    files = [] if name else publisher.destination.names(WAITING)
    names = [name] if name else sorted(each[:-5] for each in files if each.endswith(".json"))
    names = [one for one in names if name or re.match(CHANNEL_NAME, one)]
    found = [each for one in names if (each := read_waiting(publisher, one))]
    live = [each for each in found if not each.has_lapsed]
    if len(live) > 1:
        raise Error(f"Releases wait on {', '.join(each.channel.name for each in live)}.\nChoose one with --channel.")
    if live:
        return live[0]
    for channel, release in found:
        if not (channel.last and channel.last.name == release.name):
            raise Conflict(
                f"The release that waited on `{channel.name}` has lapsed: another got there first.\nPropose it again."
            )
    raise Refused(f"No release waits for a signature in {publisher.destination}" + (f" on `{name}`." if name else "."))


def read_waiting(publisher: Publisher, name: str) -> WaitingRelease | None:
    data = publisher.destination.read(waiting_key(name), limits.RELEASE_BYTES)
    if data is None:
        return None
    try:
        release = authenticate(data, replace(publisher.trust, threshold=1), name)
    except UntrustedBundle as error:
        cause = str(error).partition("\n")[0]
        raise UntrustedBundle(
            f"{publisher.destination}/{waiting_key(name)} is not a release that a trusted key proposed. {cause}\n"
            "Find out who wrote it, then delete it or propose the release again."
        ) from None
    return WaitingRelease(PublishedChannel(publisher, name), release)


def examine(waiting: WaitingRelease, keys: Sequence[PrivateKey], digest: str | None, *, force: bool) -> Examined:
    """Refuses whatever this signer could not have proposed from their own clone."""
    channel, statement = waiting.channel, waiting.release.statement
    publisher, predicate, envelope = channel.publisher, statement.predicate, read_envelope(waiting.release.data)
    require_trusted(keys, publisher.trust)
    before = _valid_signatures(envelope, publisher.trust)
    if len(before) < publisher.trust.threshold and all(public_pem(key.public_key()) in before for key in keys):
        raise Refused("That key has signed this release already, and one key counts once.\nAsk another key's holder.")
    if digest is not None and plain_digest(digest) != statement.digest:
        raise Refused(f"The release that waits names the bundle {statement.digest}, not {digest}.")
    _require_timely(waiting)

    repository, last = publisher.repository, channel.last
    renews = last and (last.statement.digest, last.statement.predicate.commit) == (statement.digest, predicate.commit)
    # What the channel has held was signed in full before, and its commit may since have been squashed away.
    rebuilt = not (predicate.rollback or renews) or is_on_branch(repository, predicate.commit)
    built = rebuild(repository, predicate.commit, statement.digest) if rebuilt else None
    if predicate.rollback:
        admitted = admit_rollback(channel, statement.digest)
    elif built:
        require_mainline(repository, predicate.commit)
        require_passing(built.workspace)
        contents = Contents(predicate.commit, built.digest, built.data, built.rulebook)
        admitted = admit_forward(channel, contents, force=force)
        if left_behind(channel, predicate.commit):
            _require_latest_rules(repository, built)
    else:
        assert last
        admitted = admit_forward(channel, contents_of(publisher, last), force=force)
    if (
        admitted.contents.commit != predicate.commit
        or not set(admitted.withdrawn) <= set(predicate.withdrawn[-MOST_WITHDRAWN:])
        or envelope.payload != unsigned_release(statement.digest, predicate).payload
    ):
        raise Refused("The release that waits misstates the channel's past, or is spelt oddly.\nPropose it again.")
    return Examined(waiting, admitted.contents, _held_rules(channel), rebuilt)


def _require_latest_rules(repository: Repository, built: Built) -> None:
    """Requires this branch's latest rules.

    Where descent can't show that a release goes forward, any commit could pass for the next.
    """
    tips = filter(None, map(repository.find_commit, BRANCH))
    if encode_bundle(built.workspace.rulebook) not in (
        encode_bundle(read_commit(repository, tip).rulebook) for tip in tips
    ):
        raise Refused(
            "The release leaves the channel's commit behind, and its rules are not this branch's latest.\n"
            "Ask for a release of the latest commit."
        )


def _held_rules(channel: PublishedChannel) -> Rulebook:
    if channel.last is None:
        return Rulebook(())
    try:
        return contents_of(channel.publisher, channel.last).rulebook
    except Refused:
        if is_on_branch(channel.publisher.repository, channel.last.statement.predicate.commit):
            raise
    channel.publisher.warn(
        f"Neither today's keys nor git vouch for the rules on `{channel.name}`, so the changes from them can't be "
        "shown. Every rule is listed as new, and any may be looser than it was."
    )
    return Rulebook(())


def _require_timely(waiting: WaitingRelease) -> None:
    predicate, now = waiting.release.statement.predicate, time.time()
    # A job that accepted a far-off sequence would refuse every honest release below it.
    if (
        predicate.sequence > max(now + CLOCK_SKEW, waiting.channel.least_sequence)
        or predicate.issued > now + CLOCK_SKEW
    ):
        raise Refused(
            f"The release that waits is ahead of this machine's clock: its sequence is {predicate.sequence}.\n"
            "Check both clocks, and propose it again."
        )
    if predicate.expires is not None and now >= predicate.expires:
        raise Refused(f"The release that waits expired at {show_time(predicate.expires)}.\nPropose it again.")


def _valid_signatures(envelope: Envelope, trust: Trust) -> dict[str, Signature]:
    """Each trusted key's signature, by its PEM, labelled afresh. Whatever else the envelope holds is dropped."""
    keys = trust.distinct_keys().items()
    return {pem: Signature(found.sig, key_id(key)) for pem, key in keys if (found := signature_by(key, envelope))}


def cosign(examined: Examined, keys: Sequence[PrivateKey]) -> Outcome:
    """Signs only the statement that was examined. Signatures that others add meanwhile are kept."""
    channel, release = examined.waiting
    destination, key = channel.publisher.destination, waiting_key(channel.name)
    payload = read_envelope(release.data).payload
    for _ in range(_ATTEMPTS):
        data = destination.read(key, limits.RELEASE_BYTES)
        if data is None or (found := read_envelope(data)).payload != payload:
            break
        # The payload's type is signed too, so it is taken from what was examined.
        envelope = replace(read_envelope(release.data), signatures=found.signatures)
        envelope = replace(envelope, signatures=tuple(_valid_signatures(envelope, channel.publisher.trust).values()))
        envelope = signed(envelope, keys)
        outcome = deliver(channel, examined.contents, release.statement.predicate, envelope)
        if outcome.is_current:
            if destination.read(key, len(data)) == data:
                destination.delete(key)
            return outcome
        if destination.swap(key, data, canonical(envelope)):
            return outcome
    raise Conflict(f"The release on `{channel.name}` was completed or replaced meanwhile.\nRun this again to see.")
