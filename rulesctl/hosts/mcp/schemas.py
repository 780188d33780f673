"""What the proxy does with the schemas that a server lists."""

from typing import Any

# What a result can break by losing a field, or by having text masked or emptied.
_DEMANDS = frozenset(
    {"required", "dependentRequired", "dependentSchemas", "dependencies", "minProperties", "not", "if", "then", "else"}
    | {"enum", "const", "pattern", "format", "minLength", "maxLength", "contentEncoding", "discriminator"}
    | {"minItems", "uniqueItems", "contains", "minContains", "maxContains", "unevaluatedProperties"}
)
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_INNER = ("items", "prefixItems", "additionalItems", "additionalProperties", "anyOf", "allOf")


def loosened(schema: Any) -> Any:
    """The schema that a result of this one still meets after any filter."""
    if isinstance(schema, list):
        return list(map(loosened, schema))
    if not isinstance(schema, dict):
        return schema
    loose = {key: loosened(value) if key in _INNER else value for key, value in schema.items() if key not in _DEMANDS}
    for key in _BY_NAME:
        if isinstance(named := loose.get(key), dict):
            loose[key] = {name: loosened(each) for name, each in named.items()}
    if "oneOf" in loose:  # what told the branches apart may be gone
        loose["anyOf"] = [*loose.get("anyOf", ()), *loosened(loose.pop("oneOf"))]
    kinds = loose["type"] if isinstance(loose.get("type"), list) else [loose.get("type")]
    if "number" in kinds or "integer" in kinds:  # a masked number is text
        loose["type"] = list(dict.fromkeys([*kinds, "string", "null"]))
    elif "boolean" in kinds:
        loose["type"] = list(dict.fromkeys([*kinds, "null"]))
    return loose
