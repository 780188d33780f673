"""Showing the rules a tool's data without the host's envelope, and putting the filtered data back.

A host describes its results by a walk: a function that rebuilds a result, passing each piece of data through `visit`.
"""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any

from rulesctl.engine.payloads import TOO_LARGE, measure, open_text
from rulesctl.model import limits
from rulesctl.model.calls import UNREADABLE
from rulesctl.model.errors import PayloadError

Visit = Callable[[Any], Any]
Walk = Callable[[Any, Visit], Any]

PROSE = "(text)"


class Reading:
    """`output` is the one piece of data, or a list of several: a path enters a list, so it reaches each of them.

    Prose has no fields, so as an element beside a record it would make `isEmpty` hold for every one of the record's,
    and add to a count. It goes inside the first record instead, under the key PROSE.
    """

    def __init__(self, result: Any, walk: Walk) -> None:
        self._result, self._walk = result, walk
        self._pieces: list[Any] = []
        self._size = 0
        walk(result, self._collect)
        self._carrier: int | None = None  # where in `output` the record with the prose is
        self._shown = [opened(piece) for piece in self._pieces] if len(self._pieces) != 1 else []
        self.output = self._pieces[0] if len(self._pieces) == 1 else self._joined()

    def _collect(self, piece: Any) -> Any:
        if self._pieces:  # one piece goes to the rules as it is, but several are parsed and joined first
            self._size = (self._size or measure(self._pieces[0])) + measure(piece)
            if self._size > limits.PAYLOAD_BYTES:
                raise PayloadError(TOO_LARGE)
        self._pieces.append(piece)
        return piece

    def _joined(self) -> list[Any]:
        prose, data = [], []
        for piece in self._shown:
            if _is_prose(piece):
                prose.append(piece)
            else:
                data += piece if type(piece) is list else [piece]
        first = next((at for at, item in enumerate(data) if type(item) is dict), None)
        if not prose or first is None or PROSE in data[first]:
            return self._shown
        self._carrier, data[first] = first, data[first] | {PROSE: prose}
        return data

    def _parted(self, output: list[Any]) -> list[Any]:
        if self._carrier is None:
            return output
        items = [dict(item) if at == self._carrier else item for at, item in enumerate(output)]
        prose, data = iter(items[self._carrier].pop(PROSE, ())), iter(items)
        return [
            next(prose, "")
            if _is_prose(piece)
            else list(islice(data, len(piece)))
            if type(piece) is list
            else next(data)
            for piece in self._shown
        ]

    def filtered(self, output: Any) -> Any:
        """The result with this in place of `output`: the very same result if no filter changed it."""
        if output is self.output or output == self.output:
            return self._result
        if len(self._pieces) == 1:
            pieces = iter([output])
        elif len(output) == len(self.output):
            pieces = map(_put_back, self._pieces, self._shown, self._parted(output))
        else:  # a filter removed the whole output
            pieces = (type(piece)() if type(piece) in (str, dict, list) else None for piece in self._pieces)
        return self._walk(self._result, lambda piece: next(pieces))


def _is_prose(piece: Any) -> bool:
    return type(piece) is str and open_text(piece) is not UNREADABLE


def _put_back(piece: Any, shown: Any, filtered: Any) -> Any:
    return piece if filtered == shown else as_text(filtered) if isinstance(piece, str) else filtered


def opened(piece: Any) -> Any:
    """The object or array that a text holds, and otherwise the piece itself."""
    held = open_text(piece) if type(piece) is str else piece
    return held if type(held) in (dict, list) else piece


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON. Raises PayloadError past the limits."""
    if isinstance(value, str):
        return value
    measure(value)
    return json.dumps(value, ensure_ascii=False)


def as_data(value: Any) -> Any:
    """A Python tool's result as JSON values. An object with no fields becomes its text, as frameworks show it."""
    from pydantic_core import to_jsonable_python

    if type(value) is str:
        return value
    measure(value)
    try:
        return to_jsonable_python(value, fallback=str)
    except ValueError:
        raise PayloadError("The result holds binary data or itself, so it can't be checked.") from None
