"""Rewrites the generated parts of the files in schemas/. `python3 dev.py schemas` runs it.

Generated are the `$defs` that `schema_grammar` names, the top-level `items` and all of any.schema.json. The rest is
edited by hand, in the files.
"""

import json
import re
from typing import Any

from rulesctl.source.schema_grammar import DEFINITIONS, Schema
from rulesctl.source.schemas import ANY_KIND, KINDS, schema, schema_path

_WIDTH = 120
_NAMED_KINDS = [kind for kind in KINDS if kind != "Guardrail"]


def generated() -> dict[str, str]:
    """What each kind's file should hold."""
    schemas = {kind: _completed(kind) for kind in ("Rule", "Value", "Memory", "Guarantee", "Test", "Tools", "Scope")}
    return {kind: _laid_out(each, "", 0) + "\n" for kind, each in (schemas | {ANY_KIND: _any_kind()}).items()}


def _completed(kind: str) -> Schema:
    """A kind's schema, extended to a file that is a list of documents.

    Those of other kinds are left to their own schemas.
    """
    other = [{"required": ["$guardrailType"]}, _has_kind(*(each for each in _NAMED_KINDS if each != kind))]
    whole = {key: value for key, value in schema(kind).items() if key != "$defs"}
    whole |= {"type": ["object", "array"], "items": {"type": "object", "if": {"anyOf": other}, "else": {"$ref": "#"}}}
    own = {name: each for name, each in schema(kind).get("$defs", {}).items() if name not in DEFINITIONS}
    used: set[str] = set()
    while True:
        definitions = own | {name: each for name, each in DEFINITIONS.items() if name in used}
        named = set(re.findall(r"#/\$defs/(\w+)", json.dumps([whole, definitions])))
        if named == used:
            return whole | ({"$defs": definitions} if definitions else {})
        used = named


def _has_kind(*kinds: str) -> Schema:
    return {"properties": {"kind": {"enum": [*kinds]}}, "required": ["kind"]}


def _any_kind() -> Schema:
    by_kind = [{"if": _has_kind(kind), "then": {"$ref": schema_path(kind).name}} for kind in _NAMED_KINDS]
    document = {
        "type": "object",
        "if": {"required": ["$guardrailType"]},
        "then": {"$ref": schema_path("Guardrail").name},
        "else": _has_kind(*_NAMED_KINDS) | {"allOf": by_kind},
    }
    return {
        "$schema": schema("Rule")["$schema"],
        "title": "rulesctl documents",
        "description": "A document of any kind, or a list of them. It needs the other schemas beside it.",
        "if": {"type": "array"},
        "then": {"items": {"$ref": "#/$defs/document"}},
        "else": {"$ref": "#/$defs/document"},
        "$defs": {"document": document},
    }


def _laid_out(value: Any, indent: str, taken: int) -> str:
    """JSON in which whatever fits on a line stands on one. `taken` is the width of the key before the value."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(indent) + taken + len(line) < _WIDTH:
        return line
    inner = indent + "  "
    if isinstance(value, list):
        parts = [_laid_out(item, inner, 0) for item in value]
    else:
        parts = [f"{json.dumps(key)}: {_laid_out(item, inner, len(key) + 4)}" for key, item in value.items()]
    lines: list[str] = []
    for part, before in zip(parts, ["", *parts], strict=False):
        is_short = all(each.endswith("true") or each.startswith('{"required"') for each in (part, before))
        if is_short and len(inner + lines[-1] + part) + 2 < _WIDTH:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return line[0] + ",".join(f"\n{inner}{each}" for each in lines) + f"\n{indent}{line[-1]}"


if __name__ == "__main__":
    for name, text in generated().items():
        schema_path(name).write_text(text, encoding="utf-8", newline="\n")
