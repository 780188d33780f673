"""Private keys: making them, reading them and signing with them."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from msgspec.structs import replace

from rulesctl.bundle.envelope import Envelope, Signature
from rulesctl.bundle.signatures import PrivateKey, PublicKey, public_pem, read_public_key, sign
from rulesctl.bundle.verification import signature_by
from rulesctl.model.errors import Error
from rulesctl.source.repository import would_track

KEY_TYPES: dict[str, Callable[[], PrivateKey]] = {
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
}


def key_type(key: PublicKey) -> str:
    return "ed25519" if isinstance(key, ed25519.Ed25519PublicKey) else "p256"


def key_id(key: PublicKey) -> str:
    """The SSH fingerprint, which is the id that cosign expects on a signature."""
    blob = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).split()[1]
    return "SHA256:" + base64.b64encode(hashlib.sha256(base64.b64decode(blob)).digest()).decode().rstrip("=")


def write_private_key(out: Path, key: PrivateKey, passphrase: str | None) -> None:
    if would_track(out):
        raise Error(
            f"Git would track {out}, and a private key must never be committed.\nWrite it outside the repository."
        )
    if out.exists():
        raise Error(f"{out} exists already.\nChoose another name: a key that is overwritten is gone for good.")
    lock = serialization.BestAvailableEncryption(os.fsencode(passphrase)) if passphrase else None
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock or serialization.NoEncryption()
    )
    out.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(out, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
        stream.write(pem)


def read_private_key(pem: bytes, name: str, ask_passphrase: Callable[[str], str]) -> PrivateKey:
    """The private key in a PEM file. `ask_passphrase` is given the name, and is called only if the key is encrypted."""
    try:
        try:
            key = serialization.load_pem_private_key(pem, None)
        except TypeError:
            key = _unlock(pem, name, ask_passphrase(name))
        if not isinstance(key, PrivateKey):
            raise ValueError
        read_public_key(public_pem(key.public_key()))
    except (ValueError, UnsupportedAlgorithm):
        raise Error(
            f"{name} is not an Ed25519 or P-256 private key in PEM form.\n`rulesctl keys generate` writes one."
        ) from None
    return key


def _unlock(pem: bytes, name: str, passphrase: str) -> PrivateKey:
    try:
        return serialization.load_pem_private_key(pem, os.fsencode(passphrase))  # type: ignore[return-value]
    except (ValueError, TypeError):
        raise Error(f"That is not the passphrase of {name}.") from None


def signed(envelope: Envelope, keys: Iterable[PrivateKey]) -> Envelope:
    """The envelope with one more signature for each key that has not signed it yet."""
    for key in keys:
        if signature_by(key.public_key(), envelope) is None:
            signature = Signature(sign(key, envelope.signed_bytes), key_id(key.public_key()))
            envelope = replace(envelope, signatures=(*envelope.signatures, signature))
    return envelope
