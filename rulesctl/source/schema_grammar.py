"""The grammar of conditions as JSON Schema definitions, built from the table of operators."""

from collections.abc import Collection, Iterable
from typing import Any

from rulesctl.language.comparisons import OPERATORS, Operator
from rulesctl.language.periods import PERIOD

Schema = dict[str, Any]


FORMS = ("all", "any", "not", "always", "field", "count", "earlier", "total", "expr")
_TYPE_OF_KIND = {"word": "string", "number": "number", "boolean": "boolean"}
_FLAGS = {"isEmpty": "isNotEmpty", "isNotEmpty": "isEmpty"}  # operators that take only `true`, with their opposites
_NUMERIC = [name for name, operator in OPERATORS.items() if "number" in operator.kinds and name not in _FLAGS]


def ref(name: str, description: str = "") -> Schema:
    return ({"description": description} if description else {}) | {"$ref": f"#/$defs/{name}"}


def _closed(properties: Schema, *required: str) -> Schema:
    return {"properties": properties, "additionalProperties": False} | ({"required": [*required]} if required else {})


def _operand(name: Operator, kinds: Collection[str]) -> Schema:
    """What an operator's key holds: one value, a list of them, or an expression."""
    about = {"description": OPERATORS[name].description}
    if name in _FLAGS:
        message = f"can only be `true`\nWrite `true`, with no quotes. For the opposite, write `{_FLAGS[name]}: true`."
        return about | {"const": True, "errorMessage": message}
    listed = [json_type for kind, json_type in _TYPE_OF_KIND.items() if kind in kinds]
    return about | ref("patterns" if name == "matchesRegex" else f"{listed[0]}s" if len(listed) == 1 else "scalars")


def _literals(*types: str, **more: str) -> Schema:
    literal = {"type": [*types, "array"], "minItems": 1, "items": {"type": [*types], **more}, **more}
    return {"if": {"type": "object"}, "then": ref("computed"), "else": literal}


def _one_operator(operands: Schema) -> Schema:
    return {
        "properties": operands,
        "oneOf": [{"required": [name]} for name in operands],
        "errorMessage": "needs exactly one operator, such as `equals` or `greaterThan`\n"
        "To combine several, list them under `all:` or `any:`.",
    }


def _condition(name: str, forms: Iterable[str], path: str, example: str, shared: Schema) -> Schema:
    """The schema of a condition.

    The first form whose key is present is the one checked, so an error is about that form alone.
    """
    parts = {"type": "array", "items": ref(name), "minItems": 1}
    numeric: Schema = dict.fromkeys(_NUMERIC, True)
    several, absent = {"quantifier": ref("quantifier")}, {"ifAbsent": ref("ifAbsent")}
    counted = {
        "count": ref(path, "The path of the list whose elements are counted."),
        "where": ref("elementCondition", "Counts only the elements for which this holds."),
    }
    keys: dict[str, Schema] = {
        "all": {"all": {"description": "Holds if all of these do.", **parts}},
        "any": {"any": {"description": "Holds if one of these does.", **parts}},
        "not": {"not": ref(name, "Holds if this does not.")},
        "always": {"always": {"description": "Always holds.", "const": True}},
        "field": {"field": ref(path), "as": ref("as"), **several, **absent, **dict.fromkeys(_FIELD_OPERANDS, True)},
        "count": counted | several | absent | numeric,
        "earlier": {"earlier": ref("earlier"), **absent},
        "total": {"total": ref("total"), **absent, **numeric},
        "expr": {"expr": ref("expression", "Holds if this expression is true.")},
    }
    operators = {"field": ref("comparison"), "count": ref("numberComparison"), "total": ref("numberComparison")}
    keys = {form: shared | keys[form] for form in forms}
    chain = _closed({key: True for each in keys.values() for key in each}) | {
        "not": {},
        "errorMessage": f"needs one of {', '.join(f'`{form}`' for form in keys)}\n"
        f"For example: {{field: {example}, greaterThan: 100}}",
    }
    for form in reversed(keys):
        chain = {"if": {"required": [form]}, "then": _closed(keys[form]) | operators.get(form, {}), "else": chain}
    return {"description": "A condition.", "type": "object", **chain}


_FIELD_OPERANDS: Schema = {name: _operand(name, operator.kinds) for name, operator in OPERATORS.items()}
_FIELD_OPERANDS["notFrom"] = {
    "description": "Holds if a value is in none of these sources, such as `conversation.user` or `memory.contacts`.",
    "if": {"type": "array"},
    "then": {"minItems": 1, "items": ref("expression")},
    "else": ref("expression"),
}
_ON_ONE_CALL = [form for form in FORMS if form not in ("earlier", "total")]
_NOT_BLANK = {"type": "string", "pattern": r"[^\x00-\x20\x85\xa0]"}
_CALLS = {
    "tool": {
        "description": "A tool name, a glob or a list of them.",
        "type": ["string", "array"],
        "minItems": 1,
        "items": {"type": "string"},
    },
    "same": {
        "description": "Input paths that are equal in that call and this one, such as `user_id`.",
        "type": "array",
        "items": {"type": "string", "format": "field-path"},
        "minItems": 1,
    },
}

DEFINITIONS: dict[str, Schema] = {
    "condition": _condition("condition", FORMS, "readPath", "input.amount", {"type": ref("match")}),
    "callCondition": _condition("callCondition", _ON_ONE_CALL, "readPath", "input.amount", {}),
    "elementCondition": _condition("elementCondition", _ON_ONE_CALL, "elementPath", "amount", {}),
    "comparison": _one_operator(_FIELD_OPERANDS),
    "numberComparison": _one_operator({name: _operand(name, ["number"]) for name in _NUMERIC}),
    "strings": _literals("string"),
    "patterns": _literals("string", format="re2"),
    "numbers": _literals("number"),
    "scalars": _literals("string", "number", "boolean"),
    "computed": _closed({"expr": ref("expression", "An expression that gives the value, or a list of them.")}, "expr"),
    "expression": {
        "description": "An expression, in CEL.",
        **_NOT_BLANK,
        "errorMessage": "must not be empty\nWrite an expression, such as `input.amount > 100`.",
    },
    "let": {
        "description": "Names for expressions. Each may use those above it.",
        "type": "object",
        "propertyNames": ref("identifier"),
        "additionalProperties": {"if": {"type": ["number", "boolean"]}, "else": ref("expression")},
    },
    "identifier": {
        "type": "string",
        "maxLength": 500,
        "pattern": "^[A-Za-z_][A-Za-z0-9_]*$",
        "not": {"type": "string", "pattern": r"\n"},
        "errorMessage": "must be a name that an expression can use\n"
        "Use letters, digits and `_`, and no digit first, as in `free_bags`.",
    },
    "text": _NOT_BLANK | {"errorMessage": "must not be empty\nWrite a value, or remove the key if it is optional."},
    "path": {
        "description": "A path from `input`, `output`, `payload` (the side being checked) or `context`.",
        "type": "string",
        "format": "step-path",
    },
    "readPath": {
        "description": "A path from `input`, `output`, `payload` (the side checked), `context` or `conversation`.",
        "type": "string",
        "format": "read-path",
    },
    "speaker": {"description": "Whose message.", "enum": ["user", "agent"]},
    "elementPath": {
        "description": "A path from the element. `.` is the element itself.",
        "type": "string",
        "format": "element-path",
    },
    "match": {"description": "Marks the check as a condition that needs no model.", "const": "match"},
    "as": {
        "description": "Read each value as its consumer will: addresses, a URL's host, a path, links or commands.",
        "enum": ["email", "host", "path", "link", "command"],
    },
    "quantifier": {
        "description": "With several values: `any` holds if one does; `every` needs at least one, and all of them.",
        "enum": ["any", "every"],
        "default": "any",
    },
    "ifAbsent": {
        "description": "What the rule does when a field that this condition reads is absent.",
        "enum": ["fire", "pass"],
        "default": "pass",
    },
    "earlier": {"description": "Holds if a finished call of this job matches.", "type": "object"}
    | _closed(
        _CALLS
        | {
            "where": ref("callCondition", "A condition on that call."),
            "latest": {
                "description": "Only the last call that matches `tool` and `same` counts.",
                "type": "boolean",
                "default": False,
            },
        },
        "tool",
    ),
    "total": {"description": "A sum over the calls let through so far, and this one.", "type": "object"}
    | _closed(
        _CALLS
        | {
            "of": ref("path", "The path of the amount to add up. Without it, calls are counted."),
            "across": {
                "description": "Whose calls count: this job's, those of its mission's jobs, or every job's.",
                "enum": ["job", "mission", "workspace"],
                "default": "job",
            },
            "within": {
                "description": "Only the calls of this last stretch of time count, such as `24h`.",
                "type": "string",
                "pattern": PERIOD,
                "not": {"type": "string", "pattern": r"\n"},
                "errorMessage": "must be a length of time\nWrite a whole number and s, m, h, d or w, such as `24h`.",
            },
        },
        "tool",
    ),
}
