"""Where the parts of a model rule were written, in either spelling."""

from typing import Any

from rulesctl.language.expressions import Condition, Count, Earlier, Leaf, Total
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer


def written(document: Document, node: Condition) -> Any:
    """The mapping that the node was read from."""
    data: Any = document.data
    for key in document.place_of(node):
        data = data[key]
    return data


def value_place(document: Document, node: Leaf | Count | Total, index: int = 0) -> Pointer:
    """An index into what is not a list is harmless: a pointer stops at the last thing that exists."""
    return (*document.place_of(node), "value" if document.kind == "Guardrail" else node.operator, index)


def field_place(document: Document, node: Leaf | Count) -> Pointer:
    at = document.place_of(node)
    if document.kind == "Rule":
        return (*at, "field" if isinstance(node, Leaf) else "count")
    siblings = [id(each) for each, place in document.places if place == at]
    return (*at, "fieldSelector", "fields", siblings.index(id(node)), "path")


def memory_place(document: Document, node: Earlier | Total, *keys: str | int) -> Pointer:
    return (*document.place_of(node), "earlier" if isinstance(node, Earlier) else "total", *keys)


def edit_place(document: Document, index: int, key: str = "field") -> Pointer:
    if document.kind == "Guardrail":
        return ("action", "fields", index, "path")
    removed = len(document.data.get("remove", ()))
    if index < removed:
        return ("remove", index)
    return ("mask", index - removed, key) if isinstance(document.data["mask"], list) else ("mask", key)


def tool_place(document: Document, index: int) -> Pointer:
    return ("selector", "matchNames", 0) if document.kind == "Guardrail" else ("tools", index)
