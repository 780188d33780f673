"""What a tool's JSON Schema says that a value can be. Whatever can't be followed may be anything.

An object that lists `properties` is taken to have no others unless it says so: few real schemas trouble to write
`additionalProperties: false`, and a misspelt field would otherwise never be found.
"""

from functools import reduce
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from rulesctl.analysis.patterns import examples
from rulesctl.model.json_pointer import resolve_reference

TYPE_WORDS = {
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}
TYPES = frozenset(TYPE_WORDS)
TYPE_OF = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_LONGEST_CHAIN = 60
_NUMERIC_FORMATS = ("decimal", "double", "float", "int", "uint", "number")


class Shape(Struct, frozen=True, eq=False):
    """What a schema says of one value. `fields`, `rest` and `items` hold schemas, or None where it does not say."""

    types: frozenset[str] = TYPES
    fields: dict[str, Any] = field(default_factory=dict)
    rest: Any = None  # of the keys that are not in `fields`
    items: Any = None
    values: tuple[Any, ...] | None = None  # of an `enum` or `const`
    required: frozenset[str] | None = None
    has_default: bool = False


ANYTHING = Shape(rest=True, items=True)
_NOTHING = Shape(frozenset(), values=())


class Schema:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._shapes: dict[int, tuple[Any, Shape]] = {}  # each schema is kept, so that its id stays its own
        self._depth = 0

    def shape(self, schema: Any) -> Shape:
        if schema is False:
            return _NOTHING
        if not isinstance(schema, dict) or self._depth > _LONGEST_CHAIN:
            return ANYTHING
        if id(schema) not in self._shapes:
            self._shapes[id(schema)] = (schema, ANYTHING)  # what a cycle of references finds
            self._depth += 1
            self._shapes[id(schema)] = (schema, self._read(schema))
            self._depth -= 1
        return self._shapes[id(schema)][1]

    def _read(self, schema: dict[str, Any]) -> Shape:
        parts = [_own(schema), *map(self.shape, _typed(schema, "allOf", list))]
        parts += [
            self.shape(resolve_reference(self._root, schema[key])) for key in ("$ref", "$dynamicRef") if key in schema
        ]
        for key in ("anyOf", "oneOf"):
            if choices := _typed(schema, key, list):
                parts.append(reduce(_either, map(self.shape, choices)))
        shape = reduce(_both, parts)
        dependent = _typed(schema, "dependentSchemas", dict) | _typed(schema, "dependencies", dict)
        for extra in (schema.get("then"), schema.get("else"), *dependent.values()):
            if isinstance(extra, dict):
                shape = _either(shape, _both(shape, self.shape(extra)))
        if "contentSchema" in schema or "json" in str(schema.get("contentMediaType")):
            shape = _either(shape, self.shape(schema.get("contentSchema")))
        return shape


def _typed(schema: dict[str, Any], key: str, kind: type) -> Any:
    return schema[key] if isinstance(schema.get(key), kind) else kind()


def _own(schema: dict[str, Any]) -> Shape:
    """What the schema says by itself, without those that it refers to or combines."""
    fields, patterned = _typed(schema, "properties", dict), list(_typed(schema, "patternProperties", dict).values())
    rest = schema.get("additionalProperties", schema.get("unevaluatedProperties", False if fields else None))
    if patterned:
        rest = {"anyOf": [*patterned, rest]}
    items = schema.get("items")
    if leading := _typed(schema, "prefixItems", list) or _typed(schema, "items", list):
        items = {"anyOf": [*leading, schema.get("additionalItems") if isinstance(items, list) else items]}
    values = (schema["const"],) if "const" in schema else tuple(_typed(schema, "enum", list)) or None
    named = [key for key in _typed(schema, "required", list) if isinstance(key, str)]
    fields = dict.fromkeys(named if rest is False else (), True) | fields
    required = frozenset(named) if "required" in schema else None
    return Shape(_types(schema, values), fields, rest, items, values, required, "default" in schema)


def _types(schema: dict[str, Any], values: tuple[Any, ...] | None) -> frozenset[str]:
    named = _typed(schema, "type", list) or [schema.get("type")]
    types = {"number" if name == "integer" else str(name) for name in named}
    if not types <= TYPES:
        if values:
            return frozenset(TYPE_OF.get(type(value), "null") for value in values)
        return frozenset({"object"} if "properties" in schema else {"array"} if "items" in schema else TYPES)
    # Amounts and long integers often travel as text, and a number rule reads those.
    texts = examples(schema["pattern"]) if isinstance(schema.get("pattern"), str) else ["text"]
    numeric = not texts or any(text.lstrip("-").replace(".", "", 1).isdigit() for text in texts)
    if "string" in types and (numeric or str(schema.get("format")).startswith(_NUMERIC_FORMATS)):
        types.add("number")
    return frozenset(types)


def _joined(keyword: str, first: Any, second: Any) -> Any:
    """Two schemas as one. Where both must hold, one that says nothing leaves the other."""
    if first is second or (keyword == "allOf" and second is None):
        return first
    return second if keyword == "allOf" and first is None else {keyword: [first, second]}


def _both(one: Shape, other: Shape) -> Shape:
    """The shape of an `allOf`.

    Each part lists only some of the fields, so the lists add up, and one open part opens it all.
    """
    fields = {key: _joined("allOf", one.fields.get(key), other.fields.get(key)) for key in one.fields | other.fields}
    rest = _joined("allOf" if None in (one.rest, other.rest) else "anyOf", one.rest, other.rest)
    values = other.values if one.values is None else one.values
    required = other.required if one.required is None else one.required | (other.required or frozenset())
    items, has_default = _joined("allOf", one.items, other.items), one.has_default or other.has_default
    return Shape(one.types & other.types, fields, rest, items, values, required, has_default)


def _either(one: Shape, other: Shape) -> Shape:
    if one.types <= {"null"} or other.types <= {"null"}:
        return replace(other if one.types <= {"null"} else one, types=one.types | other.types)
    objects = [each for each in (one, other) if "object" in each.types] or [one]
    arrays = [each for each in (one, other) if "array" in each.types] or [one]
    first, last = objects[0], objects[-1]
    fields = {
        key: _joined("anyOf", first.fields.get(key, first.rest), last.fields.get(key, last.rest))
        for key in first.fields | last.fields
    }
    rest, items = _joined("anyOf", first.rest, last.rest), _joined("anyOf", arrays[0].items, arrays[-1].items)
    values = None if one.values is None or other.values is None else one.values + other.values
    required = None if first.required is None or last.required is None else first.required & last.required
    return Shape(one.types | other.types, fields, rest, items, values, required)
