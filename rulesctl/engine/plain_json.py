"""The quick test, in native code, that a payload is JSON already and within the limits."""

import pickle
from typing import Any

import orjson

from rulesctl import limits

_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class _Sink:
    """A file that keeps nothing, and fails once it has been given too much."""

    __slots__ = ("room",)
    room: int

    def write(self, data: Any) -> None:
        self.room -= len(data)
        if self.room < 0:
            raise OverflowError


class _Meter(pickle.Pickler):
    """Pickle is the one native encoder that writes as it goes, so it can be stopped. Nothing is ever unpickled."""

    def __init__(self, sink: _Sink) -> None:
        super().__init__(sink, protocol=5)
        self.fast = True  # a shared value is written each time that it occurs, as in JSON

    def reducer_override(self, value: Any) -> Any:
        raise TypeError  # it is of no built-in type, and none of its code is to run


_idle: list[tuple[_Sink, _Meter]] = []  # making a meter costs more than using it, and each serves one thread at a time


def as_plain_json(payload: Any) -> bytes | None:
    """The payload's JSON text. None if it is too large or deep, or holds anything but JSON values and tuples.

    orjson is strict about types, keys and depth, but can't be stopped and crashes when memory runs out. So the payload
    is measured first.
    """
    try:
        sink, meter = pair = _idle.pop()
    except IndexError:
        sink, meter = pair = (new := _Sink()), _Meter(new)
    sink.room = limits.PAYLOAD_BYTES
    try:
        meter.dump(payload)
        _idle.append(pair)
        text = orjson.dumps(payload, None, _PLAIN_ONLY)
    except Exception:  # whatever stopped it, the walk in `payloads` gives the answer or the reason
        return None
    return text if len(text) <= limits.PAYLOAD_BYTES else None
