"""Showing the rules a tool's data without the host's envelope, and putting the filtered data back.

A host describes its results by a walk: a function that rebuilds a result, passing each piece of data through `visit`.
"""

import dataclasses
import json
from collections import deque
from collections.abc import Callable, Set
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from rulesctl import limits
from rulesctl.engine.json_text import is_prose, parsed
from rulesctl.engine.payloads import TOO_LARGE, convert, measure, visible
from rulesctl.engine.plain_json import as_plain_json
from rulesctl.engine.pydantic_models import dump_keys, is_model, model_fields
from rulesctl.engine.records import Layout, Record, record
from rulesctl.engine.unwrapping import unwrap
from rulesctl.hosts.encoded_files import EncodedFiles, with_files
from rulesctl.model.errors import PayloadError

Visit = Callable[[Any], Any]
Walk = Callable[[Any, Visit], Any]

PROSE = "(text)"


class _PythonValue(NamedTuple):
    """A piece of data that ToolOutput is to convert to JSON. It does so once, though it walks the result twice."""

    value: Any


class ToolOutput:
    """A tool's result as the rules see it.

    `output` is the one piece of data, or a list of several: a path enters a list, so it reaches each of them.

    Prose has no fields, so as an element beside a record it would make `isEmpty` hold for every field of the record,
    and add to a count. It goes inside the first record instead, under the key PROSE.
    """

    def __init__(self, result: Any, walk: Walk) -> None:
        self._result, self._walk = result, walk
        self._pieces: list[Any] = []
        self._size = 0
        self._texts: dict[int, bytes] = {}  # by position, the JSON of the Python values that are plain
        self._converted: set[int] = set()  # and the positions of the others, which may have hidden fields
        walk(result, self._collect)
        self._files = self._take_out_files()
        self._carrier: int | None = None  # where in `output` the record with the prose is
        self._shown = [opened(piece) for piece in self._pieces] if len(self._pieces) != 1 else []
        self.output = self._pieces[0] if len(self._pieces) == 1 else self._joined()

    def _collect(self, piece: Any) -> Any:
        given = piece
        if type(piece) is _PythonValue:
            piece = self._as_checked(piece.value)
        if self._pieces:  # one piece goes to the rules as it is, but several are parsed and joined first
            self._size = (self._size or measure(self._pieces[0])) + measure(piece)
            if self._size > limits.PAYLOAD_BYTES:
                raise PayloadError(TOO_LARGE)
        self._pieces.append(piece)
        return given.value if type(given) is _PythonValue else piece

    def _as_checked(self, value: Any) -> Any:
        if type(value) in (dict, list) and (text := as_plain_json(value)):
            self._texts[len(self._pieces)] = text
            return value
        self._converted.add(len(self._pieces))
        return as_checked(value)

    def _take_out_files(self) -> list[int]:
        """Makes each encoded file a piece, unless it is one already. Gives their positions among the pieces."""
        files = EncodedFiles()
        self._pieces = [files.take_out(piece, self._texts.get(at)) for at, piece in enumerate(self._pieces)]
        if not files.texts:
            return []
        places = {piece: at for at, piece in enumerate(self._pieces) if type(piece) is str}
        for text in files.texts:
            if text not in places:
                places[text] = len(self._pieces)
                self._pieces.append(text)
        return [places[text] for text in files.texts]

    def _joined(self) -> list[Any]:
        prose, data = [], []
        for piece in self._shown:
            if _is_prose(piece):
                prose.append(piece)
            else:
                data += piece if type(piece) is list else [piece]
        first = next((at for at, item in enumerate(data) if type(item) in (dict, Record)), None)
        if not prose or first is None or PROSE in data[first]:
            return self._shown
        self._carrier, data[first] = first, data[first].copy()
        data[first][PROSE] = prose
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
            pieces = [output]
        elif len(output) == len(self.output):
            pieces = list(map(_put_back, self._pieces, self._shown, self._parted(output)))
        else:  # a filter removed the whole output
            pieces = list(map(_emptied, self._pieces))
        if self._files:
            pieces = with_files(pieces, [as_text(pieces[at]) for at in self._files])
        following = (
            visible(each) if at in self._converted and type(each) is not str else each for at, each in enumerate(pieces)
        )
        return self._walk(self._result, lambda piece: next(following))


def pieces_of(output: Any) -> list[Any]:
    """Splits a stored `ToolOutput.output` into its pieces again: the data in its order, and then the prose."""
    data, prose = [], []
    for item in output if isinstance(output, list) else [output]:
        if isinstance(item, dict) and isinstance(item.get(PROSE), list):
            prose += item[PROSE]
            item = {key: value for key, value in item.items() if key != PROSE}
        data.append(item)
    return data + prose


def _is_prose(piece: Any) -> bool:
    return type(piece) is str and is_prose(piece)


def _emptied(piece: Any) -> Any:
    return {} if isinstance(piece, dict) else type(piece)() if type(piece) in (str, list) else None


def _put_back(piece: Any, shown: Any, filtered: Any) -> Any:
    return piece if filtered == shown else as_text(filtered) if isinstance(piece, str) else filtered


def opened(piece: Any) -> Any:
    """The object or array that a text is, and otherwise the piece itself. Rules enter any other JSON in their turn."""
    return parsed(piece) if type(piece) is str else piece


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON. Raises PayloadError past the limits."""
    if isinstance(value, str):
        return value
    plain = as_plain_json(value) if type(value) in (dict, list) else None
    # Native code writes the same in half the time, unless a null stands for a number that JSON lacks.
    if plain and (b"null" not in plain or msgspec.json.decode(plain) == value):
        return msgspec.json.format(plain, indent=0).decode()
    measure(value)
    return json.dumps(value, ensure_ascii=False)


def as_data(value: Any) -> Any:
    """A Python tool's result as JSON values. An object with no fields becomes its text, as frameworks show it."""
    if type(value) is str:
        return value
    measure(value)
    return _dumped(value)


def as_checked(value: Any) -> Any:
    """As `as_data`, but models keep their aliases and hidden fields.

    It is for the rules to read, and never to hand on.
    """
    if type(value) is str:
        return value
    return _dumped(value) if as_plain_json(value) else convert(_with_models(as_data(value), value))


def walk_data(value: Any, visit: Visit) -> Any:
    """Passes a Python tool's own data through `visit`. No hidden field is handed on."""
    return visit(_PythonValue(value))


def _dumped(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value, fallback=str)
    except ValueError:
        raise PayloadError("The result holds binary data or itself, so it can't be checked.") from None


def _with_models(data: Any, value: Any) -> Any:
    """The dump with its models' aliases and hidden fields put back, wherever no custom
    serializer has changed the shape.
    """
    if type(data) not in (dict, list):
        return data
    if is_model(value):
        fields = model_fields(value)
        if type(data) is dict and not getattr(value, "__pydantic_root_model__", False):
            return _dumped_model(data, fields, dump_keys(value))
        return _with_models(data, fields)
    if type(data) is list:
        alike = isinstance(value, list | tuple | Set | deque) and len(value) == len(data)
        return list(map(_with_models, data, value)) if alike else data
    fields = unwrap(value) if dataclasses.is_dataclass(value) else value
    if not isinstance(fields, dict):
        return data
    by_key = fields if data.keys() <= fields.keys() else dict(zip(data, fields.values(), strict=False))
    return {key: _with_models(item, by_key.get(key)) for key, item in data.items()}


def _dumped_model(data: dict[str, Any], fields: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """One model's dump, with the fields that it left out added as hidden ones."""
    whole, aliases, hidden = dict(data), {}, set()
    for name, value in fields.items():
        key = keys.get(name, name)
        key = name if key not in data and name not in keys.values() else key
        if key in data and not (type(fields) is Record and name in fields.layout.hidden):
            whole[key] = _with_models(data[key], value)
        else:
            key = name
            while key in data:  # another field is dumped under this one's name
                key += "_"
            whole[key] = value
            hidden.add(key)
        names = fields.names(name) if type(fields) is Record else ((name,),)
        if others := tuple(each for each in names if each != (key,)):
            aliases[key] = others
    return record(whole, Layout(aliases, frozenset(hidden))) if aliases or hidden else whole
