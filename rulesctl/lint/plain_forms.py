"""Conditions as plain short forms, so that the checks on those see through `{expr: …}` and simple expressions."""

from typing import Any

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.language.comparisons import Operator
from rulesctl.language.constants import constant_of, with_values
from rulesctl.language.expressions import (
    AllOf,
    AnyOf,
    Call,
    Computed,
    Condition,
    Count,
    Earlier,
    Expression,
    Leaf,
    Name,
    Named,
    Not,
    Required,
    Select,
    Total,
)
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import AUTHOR_ROOTS, spell
from rulesctl.language.values import Unknown
from rulesctl.lint.definitions import Definitions
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document

SHORT_OPERATORS: dict[str, Operator] = {
    "==": "equals", "!=": "doesNotEqual", "in": "equals", "contains": "contains", "startsWith": "startsWith",
    "endsWith": "endsWith", "matches": "matchesRegex", ">": "greaterThan", ">=": "greaterThanOrEqual",
    "<": "lessThan", "<=": "lessThanOrEqual",
}  # fmt: skip
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def with_plain_forms(document: Document, rule: Rule, definitions: Definitions) -> tuple[Document, Rule]:
    """The document and rule with plain short forms, each placed where its original is.

    Expressions stay the same nodes.
    """
    place_of = {id(node): at for node, at in document.places}
    plain = replace(document, places=[])

    def visit(node: Condition) -> Condition:
        at, new = place_of.get(id(node)), node
        if isinstance(node, AllOf | AnyOf):
            new = replace(node, parts=tuple(map(visit, node.parts)))
        elif isinstance(node, Not):
            new = Not(visit(node.part))
        elif isinstance(node, Required):
            new = Required(visit(node.form))
        elif isinstance(node, Count | Earlier) and node.where:
            new = replace(node, where=visit(node.where))
        elif isinstance(node, Computed):
            form: Any = visit(node.form)
            settled = definitions.with_values(node, rule.scope)
            if isinstance(settled, Leaf):
                new = settled
            elif isinstance(settled, Count | Total):
                new = replace(form, values=settled.values)
            else:
                new = Computed(plain.placed(form, *(at or ())), node.operand)
        return new if at is None else plain.placed(new, *at)

    return plain, replace(rule, condition=visit(rule.condition))


def as_leaf(node: Expression) -> Leaf | None:
    """The short form that means the same as this call for a field with one value, if there is one."""
    if not isinstance(node, Call) or node.function not in SHORT_OPERATORS or node.function in ("contains", "matches"):
        return None
    name, (subject, other) = node.function, node.arguments
    if name in _MIRRORED and constant_of(other) is ABSENT:
        name, subject, other = _MIRRORED[name], other, subject
    given, field = constant_of(other), _path(subject)
    if field is None or (name == "in") != isinstance(given, list | dict):
        return None
    try:
        leaf = with_values(Leaf(field, "word", SHORT_OPERATORS[name]), given)
    except Unknown:
        return None
    assert isinstance(leaf, Leaf)
    # `<` orders texts as texts, where a short form reads them as numbers.
    return leaf if leaf.values and not (type(given) is str and leaf.kind == "number") else None


def _path(node: Expression) -> str | None:
    keys: list[str] = []
    while isinstance(node, Select | Named):
        keys[:0] = [node.field] if isinstance(node, Select) else []
        node = node.operand if isinstance(node, Select) else node.body
    if not (keys and isinstance(node, Name) and node.name in AUTHOR_ROOTS):
        return None
    return path if len(path := spell(node.name, tuple(keys))) <= limits.PATH_CHARACTERS else None
