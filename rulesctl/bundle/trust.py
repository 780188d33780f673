"""trust.json: whose releases a job accepts."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from rulesctl.bundle.envelope import CHANNEL_NAME, LAST_SEQUENCE
from rulesctl.bundle.signatures import PublicKey, public_pem, read_public_key
from rulesctl.language.structs import Frozen
from rulesctl.model.errors import UntrustedBundle

_Sequence = Annotated[int, msgspec.Meta(ge=0, le=LAST_SEQUENCE)]


class TrustedKey(Frozen, frozen=True):
    id: str
    public_key: str  # PEM
    name: str = ""


class Trust(Frozen, frozen=True):
    format: Literal[1]
    workspace: Annotated[str, msgspec.Meta(min_length=1)]
    threshold: Annotated[int, msgspec.Meta(ge=1)]
    keys: tuple[TrustedKey, ...]
    min_sequence: dict[Annotated[str, msgspec.Meta(pattern=CHANNEL_NAME)], _Sequence] = {}  # noqa: RUF012 - by channel
    change_note: str = ""
    policies: str = "policies"  # the folder that it was made for, from its own. Jobs ignore this

    def distinct_keys(self) -> dict[str, PublicKey]:
        """The trusted keys, told apart by their bytes, so that one key under two ids counts once."""
        return {public_pem(key): key for key in (read_public_key(each.public_key) for each in self.keys)}


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Refuses a repeated key. A second `threshold` further down would win, unseen by whoever reviewed the first."""
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"`{key}` is given twice")
        found[key] = value
    return found


def decode_trust(data: bytes, name: str = "trust.json") -> Trust:
    try:
        trust = msgspec.convert(json.loads(data, object_pairs_hook=_without_repeats), Trust)
    except (ValueError, RecursionError) as error:
        raise UntrustedBundle(f"{name} is not a trust file that this rulesctl can read: {error}.") from None
    for each in trust.keys:
        try:
            read_public_key(each.public_key)
        except ValueError as error:
            raise UntrustedBundle(
                f"{name} is not a trust file that can be used, because of the key `{each.name or each.id}`: {error}.\n"
                "Restore the file from git, and change keys with `rulesctl keys`."
            ) from None
    return trust


def read_trust(path: str | os.PathLike[str]) -> Trust:
    try:
        return decode_trust(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise UntrustedBundle(
            f"The trust file {path} can't be read: {error.strerror}.\n"
            "`rulesctl keys generate` makes one. Deploy it with the job, never from the bundle's source."
        ) from None
