"""Turning what a caller hands in into JSON values, within the limits."""

import json
from collections.abc import Callable
from typing import Any, Final

import orjson

from rulesctl import limits
from rulesctl.engine.plain_json import as_plain_json as as_plain_json
from rulesctl.engine.records import LOOP, STAND_IN, Record, record
from rulesctl.engine.unwrapping import OPAQUE, SIZED, unwrap
from rulesctl.language.markers import Marker
from rulesctl.model.errors import PayloadError

_SCALARS = frozenset({str, int, float, bool, type(None), Marker})
PLAIN: Final = _SCALARS | {dict, Record, list}

TOO_LARGE = f"The step's payload is larger than {limits.PAYLOAD_BYTES // limits.MIB} MiB, so it can't be checked."
TOO_DEEP = f"The step's payload contains itself or is over {limits.PAYLOAD_DEPTH} levels deep, so it can't be checked."
_LONGEST_INTEGER_BITS = 14_000  # Python writes no integer of more than 4,300 digits
_VALUE_BYTES = 4  # what a value counts for, apart from its text or digits
_SHARING_ROOM = limits.PAYLOAD_BYTES - limits.MIB // 4  # with less room left, a shared value is copied only once


def admit(payload: Any) -> Any:
    """The payload as JSON values: the very object if it already is that, and PayloadError if it can't be.

    Whatever walks the result calls `convert` on a value that is not PLAIN.
    """
    return payload if as_plain_json(payload) else _walk(payload)[0]


def convert(payload: Any) -> Any:
    """A copy made of JSON values alone, with all that rules may read. What is stored or shown comes from `visible`."""
    return _copy(payload, None)


def visible(payload: Any, *, excluded: bool = False) -> Any:
    """A plain JSON copy without a model's private attributes and, unless they are asked for, its excluded fields."""
    return _copy(payload, _is_private if excluded else _always)


def _is_private(key: str) -> bool:
    return key.startswith("_")  # as no field's name may


def _always(key: str) -> bool:
    return True


def _copy(payload: Any, omits: Callable[[str], bool] | None) -> Any:
    # Most payloads are that already, and come back from native code equal, several times sooner.
    if (text := as_plain_json(payload)) and (same := orjson.loads(text)) == payload:
        return same
    return _walk(payload, omits)[0]


def measure(payload: Any) -> int:
    """About how many bytes the payload takes as JSON, whatever it holds. Raises PayloadError past the limits.

    Call it before handing a payload to an encoder, which would write a shared value out again and again.
    """
    return len(text) if (text := as_plain_json(payload)) else _walk(payload, _always, strict=False)[1]


def _walk(payload: Any, omits: Callable[[str], bool] | None = None, strict: bool = True) -> tuple[Any, int]:
    """A copy and its size. Unless `strict`, what has no JSON form counts as its text, and only the size is of use.

    Records stay records, unless `omits` is given to say which of their hidden fields are left out.
    """
    room = limits.PAYLOAD_BYTES
    copied: dict[tuple[int, int, bool], tuple[Any, int, Any]] = {}  # with the original, so that its id stays its own
    above = [0] * (limits.PAYLOAD_DEPTH + 1)  # the ids of what the walk is inside, by depth
    in_hidden = False

    def copy(node: Any, depth: int) -> Any:
        nonlocal room
        kind = type(node)
        if depth > limits.PAYLOAD_DEPTH:
            raise PayloadError(TOO_DEEP)
        if kind is str:
            room -= 2 + (len(node) if node.isascii() or len(node) > room else len(node.encode(errors="replace")))
        elif kind is int:
            room -= _VALUE_BYTES + node.bit_length() // 4
            if node.bit_length() > _LONGEST_INTEGER_BITS:
                raise PayloadError("An integer in the step's payload has over 4,200 digits, so it can't be checked.")
        elif kind in _SCALARS:
            room -= _VALUE_BYTES
        elif room > _SHARING_ROOM:
            node = enter(node, depth)
        elif known := copied.get(place := (id(node), depth, in_hidden)):
            node, room = known[0], room - known[1]
        else:
            before, made = room, enter(node, depth)
            copied[place], node = (made, before - room, node), made
        if room < 0:
            raise PayloadError(TOO_LARGE)
        return node

    def enter(given: Any, depth: int) -> Any:
        nonlocal room
        node, room = given, room - _VALUE_BYTES
        if in_hidden and id(given) in above[:depth]:  # such as a child's link to its parent
            return LOOP
        above[depth] = id(given)
        if type(given) not in PLAIN:
            if isinstance(given, SIZED) and len(given) > room:
                raise PayloadError(TOO_LARGE)
            node = unwrap(given)
        if type(node) is Record:
            return enter_record(node, depth)
        if type(node) is dict:
            fields = {}
            for key, item in node.items():
                fields[key_text(copy(key, depth))] = copy(item, depth + 1)
            if strict and len(fields) < len(node):
                raise PayloadError("Two keys in the step's payload are the same once written as text.")
            return fields
        if type(node) is list:
            if 2 * len(node) > room:
                raise PayloadError(TOO_LARGE)
            items = []
            for item in node:  # a comprehension would take one more frame for each level
                items.append(copy(item, depth + 1))
            return items
        if node is not OPAQUE:
            return copy(node, depth)
        if in_hidden:
            return STAND_IN
        if strict:  # the error names its type and never its content
            name = type(given).__name__
            raise PayloadError(f"The step's payload holds a `{name}` that is not JSON or text, so it can't be checked.")
        room -= len(given if isinstance(given, SIZED) else str(given))
        return None

    def enter_record(node: Record, depth: int) -> Any:
        nonlocal in_hidden
        fields, outer = record({}, node.layout, node.originals), in_hidden
        for key, item in node.items():
            hidden = key in node.layout.hidden
            if not (hidden and omits and omits(key)):
                in_hidden = outer or hidden
                fields[key_text(copy(key, depth))] = seen = copy(item, depth + 1)
                # A link is never given back, because it leads to the values as they were before any filter.
                if hidden and key not in fields.originals and _holds(seen, STAND_IN) and not _holds(seen, LOOP):
                    fields.originals[key] = seen, item
        in_hidden = outer
        return dict(fields) if omits else fields

    def key_text(key: Any) -> str:
        if not isinstance(key, dict | list):
            return key if type(key) is str else json.dumps(key)
        if strict:
            raise PayloadError("A key in the step's payload is neither text nor a number, so it can't be checked.")
        return ""

    try:
        return copy(payload, 0), limits.PAYLOAD_BYTES - room
    except RecursionError:
        raise PayloadError(TOO_DEEP) from None
    finally:
        copied.clear()  # the functions above refer to each other, so it would wait for the collector


def _holds(node: Any, text: str) -> bool:
    inside = node.values() if isinstance(node, dict) else node if type(node) is list else ()
    return node is text or any(_holds(each, text) for each in inside)
