"""Where the parts of a model rule were written, in either spelling."""

from typing import Any

from rulesctl.language.expressions import Condition, Count, Earlier, Expression, FieldValues, Leaf, Total, walk
from rulesctl.lint.lookalikes import Slip
from rulesctl.source.document import Document
from rulesctl.source.problems import Pointer, Problem


class Fault(Exception):
    """A part of an expression is wrong. `at` is the node to point at."""

    def __init__(self, at: Any, slip: Slip) -> None:
        self.at, self.slip = at, slip


def problem_at(document: Document, node: Expression, slip: Slip) -> Problem:
    """A problem placed at the node, inside its expression's text.

    A node with no word of its own is at its first operand.
    """
    code, severity, message, fix = slip
    if (at := document.place_of(node)) and not any(each.at == at for each in document.expressions):
        return document.problem(code, message, fix, *at, severity=severity)
    for part in walk(node):
        for each in document.expressions:
            if (offset := next((offset for other, offset in each.offsets if other is part), None)) is not None:
                return document.problem(code, message, fix, *each.at, severity=severity)._replace(offset=offset)
    return document.problem(code, message, fix, *(at or ("each",)), severity=severity)


def written(document: Document, node: Condition) -> Any:
    """The mapping that the node was read from."""
    data: Any = document.data
    for key in document.place_of(node):
        data = data[key]
    return data


def is_computed(document: Document, node: Leaf) -> bool:
    """Whether the node's values were written as `{expr: …}`."""
    return bool(document.expressions) and isinstance(written(document, node)[node.operator], dict)


def value_place(document: Document, node: Leaf | Count | Total, index: int = 0) -> Pointer:
    """The place of one of the node's values.

    If they were not written as a list, the pointer stops at the single value.
    """
    return (*document.place_of(node), "value" if document.kind == "Guardrail" else node.operator, index)


def field_place(document: Document, node: Leaf | Count | FieldValues) -> Pointer:
    at = document.place_of(node)
    if document.kind != "Guardrail":
        return (*at, "count" if isinstance(node, Count) else "field")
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
