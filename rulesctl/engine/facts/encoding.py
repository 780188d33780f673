"""Remembered values as JSON. An object with the key `#` stands for what JSON lacks, or for a map that has that key."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any, TypeVar

import msgspec

from rulesctl.language import numbers, times
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.values import NOT_KEPT, Partial, Unknown

_MARKERS = {"unknown": UNREADABLE, "not kept": NOT_KEPT}
# msgspec reads in under half the time, but has a hook only for floats. So the commonest marker is handed to it as a
# float in a spelling that `json` never writes. The marker's text can't be inside a string, whose quotes are escaped.
_NOT_KEPT_TEXT = json.dumps({"#": "not kept"})
_NOT_KEPT_NUMBER = "0E0".ljust(len(_NOT_KEPT_TEXT))  # which `replace` puts in soonest
_Row = TypeVar("_Row")


def encode(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(encode, value))
    if isinstance(value, dict):
        if "#" not in value and {*map(type, value)} <= {str}:
            return {key: encode(item) for key, item in value.items()}
        pairs = [[f".{key}" if type(key) is str else f"n{key}", encode(item)] for key, item in value.items()]
        return {"#": "map", "of": pairs}
    if isinstance(value, Partial):
        return {"#": "partial", "of": encode(value.known)}
    if isinstance(value, Fraction):
        return {"#": "number", "of": str(value)}
    if isinstance(value, datetime):
        return {"#": "time", "of": times.time_text(value)}
    if isinstance(value, timedelta):
        return {"#": "duration", "of": value // times.MICROSECOND}
    return next(({"#": name} for name, marker in _MARKERS.items() if value is marker), value)


def decoder_of(kind: type[_Row]) -> Callable[[str], _Row | None]:
    """A function that reads the JSON text of a list of encoded values as a `kind`. It gives None for any other text."""
    natively = msgspec.json.Decoder(kind, float_hook=_Floats({_NOT_KEPT_NUMBER.strip(): NOT_KEPT}).__getitem__).decode

    def decode(text: str) -> _Row | None:
        plain = text.replace(_NOT_KEPT_TEXT, _NOT_KEPT_NUMBER) if "#" in text else text
        if "#" not in plain or '"#"' not in plain:
            try:
                return natively(plain)
            except ValueError:  # Python's own reader also takes NaN and lone surrogates
                pass
        try:
            return kind(*_with_markers(text))
        except (ValueError, TypeError, LookupError, Unknown):
            return None

    return decode


class _Floats(dict[str, Any]):
    __missing__ = staticmethod(float)


def _decoded(data: dict[str, Any]) -> Any:
    if "#" not in data:
        return data
    match data["#"]:
        case "map":
            return {key[1:] if key[0] == "." else Fraction(key[1:]): item for key, item in data["of"]}
        case "partial":
            return Partial(data["of"])
        case "number":
            return Fraction(data["of"])
        case "time":
            return times.read_time(data["of"])
        case "duration":
            return data["of"] * times.MICROSECOND
        case name:
            return _MARKERS[name]


_with_markers = json.JSONDecoder(object_hook=_decoded).decode


def as_shown(value: Any) -> Any:
    """A remembered value as plain JSON, to show to people."""
    if isinstance(value, list | tuple):
        return list(map(as_shown, value))
    if isinstance(value, dict | Partial):
        return {str(key): as_shown(item) for key, item in (value if isinstance(value, dict) else value.known).items()}
    if isinstance(value, Fraction):
        return numbers.as_text(value)
    if isinstance(value, datetime | timedelta):
        return times.time_text(value) if isinstance(value, datetime) else times.duration_text(value)
    return next((f"({name})" for name, marker in _MARKERS.items() if value is marker), value)
