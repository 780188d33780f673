"""The quick test, in native code, that a payload is JSON already and within the limits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from orjson import OPT_PASSTHROUGH_DATACLASS, OPT_PASSTHROUGH_DATETIME, OPT_PASSTHROUGH_SUBCLASS, dumps

from rulesctl import limits

_PLAIN_ONLY = OPT_PASSTHROUGH_DATACLASS | OPT_PASSTHROUGH_DATETIME | OPT_PASSTHROUGH_SUBCLASS
_pack_into = msgspec.msgpack.Encoder().encode_into
# Most payloads fit in the first, and a copy takes half the time of a new one.
_BUFFERS: list[Callable[[], bytearray]] = [bytearray(4096).copy]
_BUFFERS += [partial(bytearray, limits.PAYLOAD_BYTES >> shift) for shift in (9, 4, 2, 0)]


def as_plain_json(payload: Any) -> bytes | None:
    """The payload's JSON text. None if it is too large or deep, or holds anything but JSON values and tuples.

    orjson is strict about types, keys and depth, but can't be stopped and crashes when memory runs out. So another
    encoder goes first, into a buffer that can't grow while there is a view of it.
    """
    for new_buffer in _BUFFERS:
        try:
            view = memoryview(buffer := new_buffer())  # noqa: F841
            _pack_into(payload, buffer)
            text = dumps(payload, None, _PLAIN_ONLY)
            return text if len(text) <= limits.PAYLOAD_BYTES else None
        except BufferError:
            continue
        except Exception:  # whatever stopped it, the walk in `payloads` gives the answer or the reason
            break
    return None
