"""Every decision to trust a release. It is handed bytes and the time, and does no I/O.

The step numbers are those of docs/releases.md. Nothing in a statement is read before its signatures hold, and no
rule is parsed before the last step.
"""

from typing import NamedTuple

import msgspec

from rulesctl import limits
from rulesctl.bundle.contents import decode_bundle, digest_of, plain_digest
from rulesctl.bundle.envelope import (
    PAYLOAD_TYPE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    Envelope,
    Signature,
    Statement,
    decode_envelope,
    show_time,
)
from rulesctl.bundle.signatures import PublicKey, is_signed_by
from rulesctl.bundle.trust import Trust
from rulesctl.model.errors import UntrustedBundle
from rulesctl.model.rulebook import Rulebook

CLOCK_SKEW = 300  # seconds by which two honest clocks may differ


class Floor(NamedTuple):
    """A release's place on its channel. A machine keeps the highest that it has fully accepted."""

    sequence: int
    statement: str  # its SHA-256


class Release(NamedTuple):
    """A release that has passed steps 1 to 4."""

    data: bytes
    statement: Statement
    floor: Floor

    @property
    def name(self) -> str:
        """The release's name. It is the same whoever signed it, and different for every other statement."""
        return f"{self.floor.sequence}-{self.floor.statement}"


def read_envelope(data: bytes) -> Envelope:
    # Step 1: the release is small, and is an envelope.
    if len(data) > limits.RELEASE_BYTES:
        raise UntrustedBundle(f"The release is larger than {limits.RELEASE_BYTES // limits.MIB} MiB.")
    try:
        return decode_envelope(data)
    except (ValueError, RecursionError):
        what = "a web page" if data.lstrip().startswith(b"<") else "something else"
        raise UntrustedBundle(
            f"The source gave {what} in place of a signed release.\n"
            "Check that it is what `publish` wrote to, and that no login page stands before it."
        ) from None


def signature_by(key: PublicKey, envelope: Envelope) -> Signature | None:
    signed = envelope.signed_bytes
    return next((each for each in envelope.signatures if is_signed_by(key, each.sig, signed)), None)


def signers(envelope: Envelope, trust: Trust) -> list[str]:
    """The trusted keys that signed, as PEM."""
    return [pem for pem, key in trust.distinct_keys().items() if signature_by(key, envelope)]


def authenticate(data: bytes, trust: Trust, channel: str) -> Release:
    envelope = read_envelope(data)
    # Step 2: enough distinct trusted keys signed it.
    if (count := len(signers(envelope, trust))) < trust.threshold:
        raise UntrustedBundle(
            f"The release has valid signatures from {count} of the trusted keys, and needs {trust.threshold}.\n"
            "Check that the trust file is this workspace's current one."
        )
    return _read_statement(data, envelope, trust.workspace, channel)


def recognise(data: bytes, name: str, workspace: str, channel: str) -> Release:
    """Accepts a release because a trusted record names its very statement, in place of step 2.

    For publishers, never for jobs.
    """
    envelope = read_envelope(data)
    if digest_of(envelope.payload) != name.partition("-")[2]:
        raise UntrustedBundle(f"The release {name} was changed after it was signed.")
    return _read_statement(data, envelope, workspace, channel)


def _read_statement(data: bytes, envelope: Envelope, workspace: str, channel: str) -> Release:
    # Step 3: it is a release, in a format that this version knows.
    try:
        statement = msgspec.json.decode(envelope.payload, type=Statement)
    except (ValueError, RecursionError) as error:
        raise UntrustedBundle(
            f"What was signed is not a release that this rulesctl knows: {error}.\nUpgrade rulesctl."
        ) from None
    types = (envelope.payload_type, statement.type, statement.predicate_type)
    if types != (PAYLOAD_TYPE, STATEMENT_TYPE, PREDICATE_TYPE):
        raise UntrustedBundle(
            "What was signed is of a type or format that this rulesctl does not know.\nUpgrade rulesctl."
        )
    # Step 4: it is for this workspace and channel.
    predicate = statement.predicate
    if predicate.workspace != workspace:
        raise UntrustedBundle(f"The release is for the workspace {predicate.workspace}, not {workspace}.")
    if predicate.channel != channel:
        raise UntrustedBundle(f"The release is for the channel `{predicate.channel}`, not `{channel}`.")
    return Release(data, statement, Floor(predicate.sequence, digest_of(envelope.payload)))


def require_current(release: Release, trust: Trust, floor: Floor | None, now: float) -> None:
    # Step 5: it is not older than what must be, or has been, accepted.
    predicate = release.statement.predicate
    least = max(trust.min_sequence.get(predicate.channel, 0), floor.sequence if floor else 0)
    if predicate.sequence < least:
        raise UntrustedBundle(
            f"The release is older than this machine accepts: its sequence is {predicate.sequence}, below {least}.\n"
            "To go back to earlier rules, sign a new release with `rulesctl rollback`."
        )
    require_no_rival(release, floor)
    # Step 6: it has not expired.
    if predicate.expires is not None and now >= predicate.expires:
        raise UntrustedBundle(f"The release expired at {show_time(predicate.expires)}.\nPublish again to renew it.")


def require_no_rival(release: Release, floor: Floor | None) -> None:
    """Refuses another release with the floor's own sequence. This is the second half of step 5."""
    if floor and floor.sequence == release.floor.sequence and floor != release.floor:
        raise UntrustedBundle(
            f"This machine has accepted a different release with the sequence {floor.sequence}.\n"
            "Find out who signed the two, then publish again."
        )


def may_stand_in(confirmed: float, now: float, max_stale: float) -> bool:
    """Whether a kept release may be tried for a source that is down. A clock set back does not stretch the limit."""
    return max_stale > 0 and -CLOCK_SKEW <= now - confirmed <= max_stale


def open_bundle(release: Release, data: bytes, demanded: str | None = None) -> Rulebook:
    # Step 7: the bundle is the one that the release names, and that the caller demands.
    named = release.statement.digest
    if demanded is not None and plain_digest(demanded) != named:
        raise UntrustedBundle(f"The current release names the bundle {named}, not {demanded}.")
    if len(data) > limits.BUNDLE_BYTES:
        raise UntrustedBundle(f"The bundle is larger than {limits.BUNDLE_BYTES // limits.MIB} MiB.")
    if digest_of(data) != named:
        raise UntrustedBundle(f"The bundle's bytes do not have the signed digest {named}: it was changed or cut short.")
    # Step 8: only now are rules parsed.
    return decode_bundle(data)
