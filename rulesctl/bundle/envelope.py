"""The release format: a DSSE envelope around an in-toto Statement v1 whose subject is a bundle."""

import base64
import time
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec

from rulesctl.language.structs import Frozen, canonical

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:rulesctl:release:v1"
CHANNEL_NAME = r"^[a-z0-9][a-z0-9._-]{0,63}\Z"
MOST_SIGNATURES = 64
LAST_SEQUENCE = 2**53  # the highest integer that every JSON reader holds exactly
LAST_TIME = 2**37
DAY = 24 * 60 * 60
WARNING_SECONDS = 14 * DAY  # before a release expires

Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
Time = Annotated[int, msgspec.Meta(ge=0, le=LAST_TIME)]  # seconds since 1970


class Signature(msgspec.Struct, frozen=True):
    sig: bytes
    keyid: str | None = None  # a hint for other tools; trust never rests on it


class Envelope(msgspec.Struct, frozen=True, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: Annotated[tuple[Signature, ...], msgspec.Meta(max_length=MOST_SIGNATURES)]

    @property
    def signed_bytes(self) -> bytes:
        """DSSE's pre-authentication encoding."""
        kind = self.payload_type.encode()
        return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(self.payload), self.payload)


class _WrittenSignature(msgspec.Struct):
    sig: str
    keyid: str | None = None


class _WrittenEnvelope(msgspec.Struct, rename="camel"):
    payload_type: str
    payload: str
    signatures: Annotated[tuple[_WrittenSignature, ...], msgspec.Meta(max_length=MOST_SIGNATURES)]


def decode_envelope(data: bytes) -> Envelope:
    """The envelope in these bytes.

    Raises ValueError. DSSE lets a signer use standard or URL-safe base64, and a verifier must accept both.
    """
    written = msgspec.json.decode(data, type=_WrittenEnvelope)
    signatures = tuple(Signature(_from_base64(each.sig), each.keyid) for each in written.signatures)
    return Envelope(written.payload_type, _from_base64(written.payload), signatures)


def _from_base64(text: str) -> bytes:
    padding = "" if text.endswith("=") else "=" * (-len(text) % 4)
    return base64.b64decode(text + padding, altchars=b"-_" if "-" in text or "_" in text else None, validate=True)


class Predicate(Frozen, frozen=True):
    workspace: str
    channel: str
    commit: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{40,64}\Z")]
    sequence: Annotated[int, msgspec.Meta(ge=0, le=LAST_SEQUENCE)]
    expires: Time | None = None
    # The rest is for publishers. It is signed so that whoever can write DEST can't rewrite a channel's past.
    issued: Time = 0
    previous: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,16}-[0-9a-f]{64}\Z")] | None = None  # a release's name
    rollback: bool = False
    withdrawn: tuple[Digest, ...] = ()  # the bundles that were rolled back

    def expiry_warning(self) -> str:
        """What to tell people in the release's last two weeks. Empty before them, and once it has expired."""
        if self.expires is None or not 0 < self.expires - time.time() <= WARNING_SECONDS:
            return ""
        return (
            f"The release on `{self.channel}` expires at {show_time(self.expires)}, and no job can start on it after "
            "that.\nExtend it with `rulesctl renew`."
        )


class Subject(Frozen, frozen=True):
    name: str
    digest: Annotated[dict[Literal["sha256"], Digest], msgspec.Meta(min_length=1)]


class Statement(Frozen, frozen=True):
    type: str = msgspec.field(name="_type")
    subject: tuple[Subject]
    predicate_type: str
    predicate: Predicate

    @property
    def digest(self) -> str:
        return self.subject[0].digest["sha256"]


def show_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def unsigned_release(digest: str, predicate: Predicate) -> Envelope:
    subject = Subject(f"{digest}.json", {"sha256": digest})
    return Envelope(PAYLOAD_TYPE, canonical(Statement(STATEMENT_TYPE, (subject,), PREDICATE_TYPE, predicate)), ())
