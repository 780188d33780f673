"""Reading the values that a path selects, as the tool would read them."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

from rulesctl.engine.payloads import PLAIN, convert
from rulesctl.engine.records import Record
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.language.expressions import Leaf
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import ITEM, Path, Wildcard, parse_path

Reading = Literal["word", "number", "boolean", "empty"]
Reader = Callable[[Step, Any], Sequence[Any]]  # the step, and the element inside a `where`

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<fraction>(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)").fullmatch
AS_IS: dict[Reading, type] = {"word": str, "number": int, "boolean": bool}


def reader_for(leaf: Leaf) -> Reader:
    reading: Reading = "empty" if leaf.operator in ("isEmpty", "isNotEmpty") else leaf.kind
    return reader(leaf.field, reading, leaf.read_as)


def is_plain(path: Path, read_as: str | None) -> bool:
    """Whether the path names one field of the call, whose value is taken as it is."""
    return path.root in ("input", "output") and not (path.deep or read_as or {*path.keys} & {*Wildcard})


@lru_cache(maxsize=65536)
def reader(field: str, reading: Reading, read_as: str | None = None) -> Reader:
    """Gives values of that type, or for `empty` whether each is empty; UNREADABLE stands for one that can't be read."""
    path = parse_path(field)

    def read(step: Step, item: Any) -> Sequence[Any]:
        values = None if path.root == ITEM else step.memo.get(read)
        if values is None:
            values = _read(path, reading, step, item)
            if read_as:
                from rulesctl.language.read_as import reread

                values = reread(values, read_as)
            step.memo[read] = values
        return values

    if reading == "empty" or not is_plain(path, read_as):
        return read
    is_input, keys, as_is = path.root == "input", path.keys, AS_IS[reading]

    def read_plainly(step: Step, item: Any) -> Sequence[Any]:
        """Most fields are absent or one value of the right type, in plain objects. The rest take the long way."""
        node = step.input if is_input else step.output
        for key in keys:
            if type(node) is not dict and type(node := step.open(node)) is not dict:
                return () if type(node) is str else read(step, item)
            node = node.get(key)
        return (node,) if type(node) is as_is else () if node is None else read(step, item)

    return read_plainly


def _read(path: Path, reading: Reading, step: Step, item: Any) -> list[Any]:
    values: list[Any] = []
    nodes = select(path, step, item)
    if not path.deep:
        _read_named(nodes, reading, step, values)
        return values
    for node in nodes:
        opened = step.open(node)
        # Broken JSON text can still be searched as text, but its numbers and booleans can't be found.
        whole = node if opened is UNREADABLE and reading in ("word", "empty") else opened
        if whole is UNREADABLE:
            values.append(UNREADABLE)
        elif reading != "empty":
            _gather([whole], _OWN_TYPES[reading], step, values)
        elif _is_empty(whole):
            values.append(True)
        else:
            texts: list[str] = []
            _gather([whole], (str,), step, texts)
            values.extend(not text for text in texts)
    return [value if value == value else UNREADABLE for value in values] if reading == "number" else values


_OWN_TYPES: dict[Reading, tuple[type, ...]] = {"word": (str,), "number": (int, float), "boolean": (bool,)}


def _gather(nodes: Any, types: tuple[type, ...], step: Step, values: list[Any]) -> None:
    """The values of those types at any depth. JSON text counts as text and is entered too, so escapes hide nothing."""
    for node in nodes:
        kind = type(node)
        if kind in types:
            values.append(node)
        if kind is str:
            if "{" in node or "[" in node:
                opened = step.open(node)
                if opened is not node:
                    _gather((opened,), types, step, values)
        elif kind is dict or kind is Record:
            _gather(node.values(), types, step, values)
        elif kind is list:
            _gather(node, types, step, values)
        elif kind not in PLAIN:
            _gather((convert(node),), types, step, values)


def _read_named(nodes: list[Any], reading: Reading, step: Step, values: list[Any]) -> None:
    for node in nodes:
        if type(node) not in PLAIN:
            node = convert(node)
        if type(node) is list and node:
            _read_named(node, reading, step, values)
        elif node is UNREADABLE:
            values.append(UNREADABLE)
        elif reading == "empty":
            values.append(_is_empty(node))
        elif node is None or node is ABSENT or type(node) is list:
            continue
        elif reading == "number":
            values.append(_number(node))
        elif reading == "boolean":
            values.append(_boolean(node))
        elif isinstance(node, dict):
            inside: list[Any] = []
            _gather(node.values(), (str, int, float, bool), step, inside)
            values.extend(map(_word, inside))
        else:
            values.append(_word(node))


def _is_empty(node: Any) -> bool:
    return node is None or node is ABSENT or (type(node) in (str, list, dict, Record) and not node)


def _word(node: Any) -> str:
    return node if type(node) is str else json.dumps(node)


def _number(node: Any) -> Any:
    if type(node) is str:
        spelt = _NUMBER(node)
        if spelt is None or len(node) > 4000:
            return UNREADABLE
        return float(node) if spelt["fraction"] else int(node)
    return node if type(node) in (int, float) and node == node else UNREADABLE


def _boolean(node: Any) -> Any:
    if type(node) is str:
        return {"true": True, "false": False}.get(node.lower(), UNREADABLE)
    return node if type(node) is bool else UNREADABLE
