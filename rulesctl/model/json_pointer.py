"""Following a `$ref` within one JSON Schema."""

from typing import Any
from urllib.parse import unquote


def resolve_reference(schema: Any, reference: object) -> Any:
    """The part of `schema` that a reference such as `#/$defs/Card` points to. None if it points elsewhere."""
    start, *steps = unquote(str(reference)).split("/")
    node = schema if start == "#" else None
    for step in steps:
        members = {str(at): item for at, item in enumerate(node)} if isinstance(node, list) else node
        node = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
    return node
