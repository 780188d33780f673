"""The bundle format: a rulebook as canonical JSON, named by its SHA-256."""

import hashlib
from typing import Any

import msgspec

from rulesctl.language.structs import canonical
from rulesctl.model.errors import UntrustedBundle
from rulesctl.model.rulebook import Rulebook

FORMAT = 1


class _Contents(Rulebook, frozen=True, kw_only=True):
    format: int


class _Header(msgspec.Struct):
    format: int


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def plain_digest(typed: str) -> str:
    return typed.strip().lower().removeprefix("sha256:")


def encode_bundle(rulebook: Rulebook) -> bytes:
    fields: dict[str, Any] = {**msgspec.structs.asdict(rulebook), "format": FORMAT}
    return canonical(_Contents(**fields))


def decode_bundle(data: bytes) -> Rulebook:
    """A format or key that this version does not know is refused: skipping it could drop part of a rule."""
    try:
        found = msgspec.json.decode(data, type=_Header).format
        if found != FORMAT:
            raise UntrustedBundle(
                f"The bundle has format {found}, and this rulesctl reads {FORMAT}.\nUpgrade rulesctl."
            )
        return msgspec.json.decode(data, type=_Contents)
    except (ValueError, RecursionError) as error:
        raise UntrustedBundle(
            f"The bundle holds what this rulesctl does not know: {error}.\nUpgrade rulesctl."
        ) from None
