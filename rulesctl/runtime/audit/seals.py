"""Seals: the heads of all runs, signed, to keep where the store's writers can't reach."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from rulesctl.bundle.envelope import Envelope, decode_envelope
from rulesctl.bundle.signatures import PublicKey, public_pem
from rulesctl.bundle.trust import Trust, TrustedKey
from rulesctl.bundle.verification import signers
from rulesctl.language.structs import Frozen, canonical
from rulesctl.model.errors import Refused
from rulesctl.runtime.audit.chains import Heads
from rulesctl.runtime.timestamps import now

_PAYLOAD_TYPE = "application/vnd.rulesctl.seal+json"


class Seal(Frozen, frozen=True):
    format: Literal[1]
    time: str
    keys: tuple[str, ...]  # the signers' public halves, as PEM
    heads: Heads


def unsigned_seal(heads: Heads, keys: Sequence[PublicKey]) -> Envelope:
    return Envelope(_PAYLOAD_TYPE, canonical(Seal(1, now(), tuple(map(public_pem, keys)), heads)), ())


def open_seal(data: bytes, trust: Trust | None) -> Seal:
    """The verified seal. One trusted key must have signed it or, without a trust file, one of
    the keys that it names.
    """
    try:
        envelope = decode_envelope(data)
        seal = msgspec.json.decode(envelope.payload, type=Seal)
        signed = signers(envelope, trust or Trust(1, "seal", 1, tuple(TrustedKey("", pem) for pem in seal.keys)))
    except (ValueError, RecursionError):
        raise Refused("That file is not a seal, or it has been changed.") from None
    if envelope.payload_type != _PAYLOAD_TYPE or not signed:
        raise Refused(
            "The seal has been changed, or no trusted key signed it.\n"
            "If its key has been rotated out, give the trust file of that time with --trust."
        )
    return seal
