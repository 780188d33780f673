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
from rulesctl.engine.two_ways import TwoWays, each_way
from rulesctl.language.expressions import Leaf
from rulesctl.language.folding import unveiled
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import ITEM, Path, Wildcard, parse_path

Reading = Literal["word", "number", "boolean", "empty"]
Reader = Callable[[Step, Any], Sequence[Any]]  # the step, and the element inside a `where`

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<fraction>(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)").fullmatch
AS_IS: dict[Reading, type] = {"word": str, "number": int, "boolean": bool}


def reader_for(leaf: Leaf) -> Reader:
    reading: Reading = "empty" if leaf.operator in ("isEmpty", "isNotEmpty") else leaf.kind
    return reader(leaf.field, reading, leaf.read_as)


def why_in_doubt(leaf: Leaf, step: Step) -> str | None:
    """Why a leaf is unknown although all of its values could be read."""
    values = reader_for(leaf)(step, None)
    if UNREADABLE in each_way(values):
        return None
    if leaf.operator == "matchesRegex" and any(unveiled(text) != text for text in each_way(values)):
        return "has invisible or look-alike characters that change whether it matches"
    return "gives one answer as text and another as the JSON that it holds"


def is_plain(path: Path, read_as: str | None) -> bool:
    """Whether the path names one field of the call, whose value is taken as it is."""
    return path.root in ("input", "output") and not (path.deep or path.rows or read_as or {*path.keys} & {*Wildcard})


@lru_cache(maxsize=65536)
def reader(field: str, reading: Reading, read_as: str | None = None) -> Reader:
    """Gives values of that type, or for `empty` whether each is empty.

    UNREADABLE stands for one that can't be read, and a TwoWays for JSON text at the end of a named path.
    """
    path = parse_path(field)

    def read(step: Step, item: Any) -> Sequence[Any]:
        values = None if path.root == ITEM else step.memo.get(read)
        if values is None:
            values = _read(path, reading, step, item)
            if read_as:
                values = _read_as(values, read_as)
            step.memo[read] = values
        return values

    if reading == "empty" or not is_plain(path, read_as):
        return read
    is_input, keys, as_is = path.root == "input", path.keys, AS_IS[reading]

    def read_plainly(step: Step, item: Any) -> Sequence[Any]:
        """Most fields are absent or one value of the right type, in plain objects. The rest take the long way."""
        node = step.input if is_input else step.output
        for key in keys:
            if type(node) is not dict:
                if type(node) is not str:
                    return () if node is None else read(step, item)
                if not (held := step.json_in(node)):
                    return ()
                if not held.whole or type(node := held.value) is not dict:
                    return read(step, item)
            node = node.get(key)
        if type(node) is as_is and not (type(node) is str and ("{" in node or "[" in node)):
            return (node,)
        return () if node is None else read(step, item)

    return read_plainly


def _read_as(values: Sequence[Any], read_as: str) -> list[Any]:
    from rulesctl.language.read_as import reread

    if read_as == "link":  # a search, which finds a link in the text or in the JSON that it holds
        return list(dict.fromkeys(reread(each_way(values), read_as)))
    found = []
    for value in values:
        is_json = type(value) is TwoWays
        held = reread(value.held, read_as) if is_json and value.whole else ()
        as_text = reread([value.as_text if is_json else value], read_as)
        found += [TwoWays(each, held, True) if held and each is not UNREADABLE else each for each in as_text]
    return found


def _read(path: Path, reading: Reading, step: Step, item: Any) -> list[Any]:
    values: list[Any] = []
    nodes = select(path, step, item)
    if not path.deep:
        _read_named(nodes, reading, step, values)
        return values
    for node in nodes:
        whole = node if type(node) in PLAIN else convert(node)
        if type(whole) is str and (held := step.json_in(whole)):
            # Broken JSON text can still be searched as text, but its numbers and booleans can't be found.
            whole = held.value if (reading in ("number", "boolean") if held.broken else held.whole) else whole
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
            if ("{" in node or "[" in node) and (held := step.json_in(node)):
                _gather([part.value for part in held.parts], types, step, values)
        elif kind is int:
            continue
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
        if type(node) is str and reading == "word":
            values.append(_text(node, step) if "{" in node or "[" in node else node)
        elif type(node) is list and node:
            _read_named(node, reading, step, values)
        elif node is UNREADABLE:
            values.append(UNREADABLE)
        elif reading == "empty":
            values.append(_emptiness(node, step) if type(node) is str and node else _is_empty(node))
        elif node is None or node is ABSENT or type(node) is list:
            continue
        elif reading == "number":
            values.append(_number(node))
        elif reading == "boolean":
            values.append(_boolean(node))
        elif isinstance(node, dict):
            values += _words(node.values(), step)
        else:
            values.append(_word(node))


def _words(nodes: Any, step: Step) -> list[Any]:
    inside: list[Any] = []
    _gather(nodes, (str, int, float, bool), step, inside)
    return list(map(_word, inside))


def _text(text: str, step: Step) -> Any:
    if not (held := step.json_in(text)):
        return text
    words = _words([part.value for part in held.parts], step) + [UNREADABLE] * (held.disputed and held.whole)
    return TwoWays(text, words, held.whole) if words else text


def _emptiness(text: str, step: Step) -> Any:
    """Whether a text that is not itself empty holds JSON that is."""
    inside: list[Any] = [True] if text.strip() == "null" else []
    if ("{" in text or "[" in text) and (held := step.json_in(text)) and held.whole:
        _read_named([held.value] if held.disputed or not held.broken else [], "empty", step, inside)
    return TwoWays(False, each_way(inside), True) if inside else False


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
