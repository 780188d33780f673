"""Remembered values as JSON. A key's first character says what it is, so no payload can pass for a marker."""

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
        return {(f".{key}" if type(key) is str else f"n{key}"): encode(item) for key, item in value.items()}
    if isinstance(value, Partial):
        return {"#": "partial", "of": encode(value.known)}
    if isinstance(value, Fraction):
        return {"#": "number", "of": str(value)}
    if isinstance(value, datetime):
        return {"#": "time", "of": times.time_text(value)}
    if isinstance(value, timedelta):
        return {"#": "duration", "of": value // times.MICROSECOND}
    return next(({"#": name} for name, marker in _MARKERS.items() if value is marker), value)


def decode(data: Any) -> Any:
    if type(data) is list:
        return list(map(decode, data))
    if type(data) is not dict:
        return data
    match data.get("#"):
        case None:
            return {key[1:] if key[0] == "." else Fraction(key[1:]): decode(item) for key, item in data.items()}
        case "partial":
            return Partial(decode(data["of"]))
        case "number":
            return Fraction(data["of"])
        case "time":
            return times.read_time(data["of"])
        case "duration":
            return data["of"] * times.MICROSECOND
        case name:
            return _MARKERS[name]


def as_shown(value: Any) -> Any:
    """For people, in plain JSON."""
    if isinstance(value, list | tuple):
        return list(map(as_shown, value))
    if isinstance(value, dict | Partial):
        return {str(key): as_shown(item) for key, item in (value if isinstance(value, dict) else value.known).items()}
    if isinstance(value, Fraction):
        return numbers.as_text(value)
    if isinstance(value, datetime | timedelta):
        return times.time_text(value) if isinstance(value, datetime) else times.duration_text(value)
    return next((f"({name})" for name, marker in _MARKERS.items() if value is marker), value)
