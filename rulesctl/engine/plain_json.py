"""The quick test, in native code, that a payload is JSON already and within the limits."""

from typing import Any

import msgspec
import orjson

from rulesctl import limits

_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS
_pack_into = msgspec.msgpack.Encoder().encode_into
_ROOMS = [limits.PAYLOAD_BYTES >> shift for shift in (13, 9, 4, 2, 0)]  # from 4 kB, in which most payloads fit


def as_plain_json(payload: Any) -> bytes | None:
    """The payload's JSON text. None if it is too large or deep, or holds anything but JSON values and tuples.

    orjson is strict about types, keys and depth, but can't be stopped and crashes when memory runs out. So another
    encoder goes first, into a buffer that can't grow while there is a view of it.
    """
    for room in _ROOMS:
        try:
            view = memoryview(buffer := bytearray(room))  # noqa: F841
            _pack_into(payload, buffer)
            text = orjson.dumps(payload, None, _PLAIN_ONLY)
            return text if len(text) <= limits.PAYLOAD_BYTES else None
        except BufferError:
            continue
        except Exception:  # whatever stopped it, the walk in `payloads` gives the answer or the reason
            break
    return None
