"""Remembered values as JSON. An object with the key `#` stands for what JSON lacks, or for a map that has that key."""

import json
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from rulesctl.language import numbers, times
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.values import NOT_KEPT, Partial

_MARKERS = {"unknown": UNREADABLE, "not kept": NOT_KEPT}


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


def decode(text: str) -> Any:
    """From the JSON text of encoded values. Native code does all of it unless there is a `#`."""
    value, end = (_WITH_MARKERS if '"#"' in text else _PLAINLY)(text)
    if end < len(text):
        raise ValueError("more follows the value")
    return value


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


_PLAINLY, _WITH_MARKERS = json.JSONDecoder().raw_decode, json.JSONDecoder(object_hook=_decoded).raw_decode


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
