"""What an expression's value can be, as far as constants and the tools' schemas tell before any step.

A value is one of several options, such as the rows of a table or the outputs of two tools. Lint reports only what
fails for all of them.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from rulesctl.language import numbers
from rulesctl.language.paths import Wildcard
from rulesctl.language.values import TYPE_WORDS, Type, Unknown, type_of
from rulesctl.lint.catalogue import Spot, Tools, elements, fields_at

JSON_TYPES: dict[str, Type] = {
    "string": "text", "number": "number", "boolean": "bool", "array": "list", "object": "map", "null": "null",
}  # fmt: skip
_MOST_OPTIONS = 1000
_NEVER_JSON = ("tool", "host", "path", "email", "emails", "link", "links", "lowerAscii", "upperAscii")


class Fixed(NamedTuple):
    """A constant, or a part of one."""

    value: Any


class Declared(NamedTuple):
    """A place in a tool's schema."""

    spot: Spot
    tool: str
    side: str


class Made(NamedTuple):
    """A value of which the type is known, and maybe what it holds."""

    type: Type
    holds: "Options | None" = None  # a list's elements, or a map's values
    keys: "Options | None" = None
    size: int | None = None
    made_by: str = ""  # the function that gave a text, or `tool`. `key` for a Memory's map


Option = Fixed | Declared | Made
Options = tuple[Option, ...]

ANY_JSON: Options = tuple(map(Made, JSON_TYPES.values()))
ANY: Options = (*ANY_JSON, Made("time"), Made("duration"))  # also what follows a fault, so that it is reported once
# With no Tools document, every field is ANY_JSON. It stays that very tuple, so the answers about it are at hand.
_JSON_IDS = tuple((Made, id(each)) for each in ANY_JSON)


def either(options: Iterable[Option]) -> Options:
    by_id = {(type(each), id(each.value) if isinstance(each, Fixed) else id(each)): each for each in options}
    if len(by_id) == len(_JSON_IDS) and tuple(by_id) == _JSON_IDS:
        return ANY_JSON
    found = tuple(by_id.values())
    return found if len(found) <= _MOST_OPTIONS else tuple(map(Made, sorted(types_of(found))))


def declared(tools: Tools, side: str) -> Options:
    return either(each for tool in tools for each in _at(getattr(tool, side), tool.name, side))


def _at(spots: Iterable[Spot], tool: str, side: str) -> list[Option]:
    found: list[Option] = []
    for spot in spots:
        found += ANY_JSON if spot.shape.types == JSON_TYPES.keys() else [Declared(spot, tool, side)]
    return found


def from_spots(spots: Iterable[Spot], tool: str, side: str) -> Options:
    return either(_at(spots, tool, side))


def constants(options: Options) -> list[Any]:
    """The options' values if every one is a constant, and otherwise an empty list."""
    if options is ANY_JSON:
        return []
    values = [each.value for each in options if isinstance(each, Fixed)]
    return values if len(values) == len(options) else []


def is_declared(options: Options) -> bool:
    return any(isinstance(each, Declared) for each in options)


def is_keyed(memory: Options) -> bool:
    """Whether a Memory has `key` or `each`."""
    return any(isinstance(each, Made) and each.made_by == "key" for each in memory)


def describe(options: Options) -> str:
    types = types_of(options) - {"null"} or {"null"}
    return "a value from JSON" if len(types) > 3 else " or ".join(TYPE_WORDS[each] for each in sorted(types))


def types_of(options: Options) -> set[Type]:
    if options is ANY_JSON:
        return set(JSON_TYPES.values())
    types: set[Type] = set()
    for each in options:
        if isinstance(each, Declared):
            types.update(JSON_TYPES[name] for name in each.spot.shape.types)
        else:
            types.add(each.type if isinstance(each, Made) else _type(each.value))
    return types


def _type(value: object) -> Type:
    kind: type = type(value)
    return type_of(kind)


def spelt_types(options: Options) -> set[Type]:
    """What a text among the options can stand for: a number that it spells, or the JSON that it holds."""
    if options is ANY_JSON:
        return {"number", "list", "map"}
    types: set[Type] = set()
    for each in options:
        if "text" not in types_of((each,)):
            continue
        if (texts := listed_values((each,))) is not None:
            types.update(kind for text in texts if type(text) is str and (kind := _spelt_type(text)))
        elif isinstance(each, Made):
            types.update(["number"] if each.made_by in _NEVER_JSON else ["number", "list", "map"])
        elif isinstance(each, Declared) and each.side == "output":
            types.update(["list", "map"])
    return types


def _spelt_type(text: str) -> Type | None:
    try:
        if text.lstrip().startswith(("[", "{")):
            return _type(json.loads(text))
        numbers.from_text(text)
    except (Unknown, ValueError, RecursionError):
        return None
    return "number"


def listed_values(options: Options) -> list[Any] | None:
    """Every value that it can have, null aside. None unless constants and `enum`s list them all."""
    values: list[Any] = []
    for each in options:
        if isinstance(each, Fixed):
            values.append(each.value)
        elif isinstance(each, Declared) and each.spot.shape.values is not None:
            values += each.spot.shape.values
        elif types_of((each,)) - {"null"}:
            return None
    return [value for value in values if value is not None]


def under_key(options: Options, key: str | None) -> Options:
    """What stands under this key of a map, or under any key. Empty if nothing can."""
    if options is ANY_JSON:
        return options
    found: list[Option] = []
    for each in options:
        if isinstance(each, Declared):
            found += _at(fields_at(each.spot, Wildcard.KEY if key is None else key), each.tool, each.side)
        elif isinstance(each, Made):
            found += (each.holds or ANY_JSON) if each.type == "map" else ()
        elif isinstance(each.value, dict):
            is_open = key is None or any(type(name) is not str for name in each.value)
            found += [Fixed(value) for name, value in each.value.items() if is_open or name == key]
    return either([*found, *(ANY_JSON if _may_hold_json(options, "map") else ())])


def elements_of(options: Options) -> Options:
    if options is ANY_JSON:
        return options
    found: list[Option] = []
    for each in options:
        if isinstance(each, Declared):
            found += _at(elements((each.spot,)), each.tool, each.side)
        elif isinstance(each, Made):
            found += (each.holds or ANY_JSON) if each.type == "list" else ()
        elif isinstance(each.value, list | tuple):
            found += map(Fixed, each.value)
    return either([*found, *(ANY_JSON if _may_hold_json(options, "list") else ())])


def keys_of(options: Options) -> Options:
    found: list[Option] = []
    for each in options:
        if isinstance(each, Fixed):
            found += map(Fixed, each.value) if isinstance(each.value, dict) else ()
        elif "map" in types_of((each,)):
            # A key that is stored comes back as text, whatever it was.
            found += [*(each.keys or ()), Made("text")] if isinstance(each, Made) else [Made("text")]
    return either(found)


def members_of(options: Options) -> Options:
    """What a loop or `in` sees: a list's elements, or a map's keys."""
    return either([*elements_of(options), *keys_of(options)])


def key_names(options: Options) -> list[str]:
    """The keys that its maps are known to have."""
    holders = [each.spot.shape.fields if isinstance(each, Declared) else each[0] for each in options]
    return list(dict.fromkeys(str(key) for each in holders if isinstance(each, dict) for key in each))


def _may_hold_json(options: Options, kind: Type) -> bool:
    """Whether a text among the options may be JSON.

    Beside an object in the same schema, it is more likely an error message.
    """
    schemas = {each.spot.schema for each in options if isinstance(each, Declared) and "object" in each.spot.shape.types}
    for each in options:
        if not isinstance(each, Declared):
            if kind in spelt_types((each,)):
                return True
        elif kind == "map" or each.side == "output":
            schema, shape = each.spot
            if "string" in shape.types and not shape.values and schema not in schemas:
                return True
    return False


def size_of(options: Options) -> int | None:
    """The most members that the value can have, if that is known."""
    sizes = [
        each.size if isinstance(each, Made) else len(each.value) if isinstance(each, Fixed) else None
        for each in options
        if types_of((each,)) & {"list", "map"}
    ]
    return None if None in sizes or not sizes else max(size or 0 for size in sizes)
