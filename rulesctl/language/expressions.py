"""Conditions: the one form that guardrail `rules`, `match` checks and `onlyIf` all become."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from rulesctl.language.paths import parse_path
from rulesctl.language.structs import Frozen

Operator = Literal[
    "contains", "equals", "startsWith", "endsWith", "matchesRegex",
    "doesNotContain", "doesNotEqual", "doesNotStartWith", "doesNotEndWith",
    "isEmpty", "isNotEmpty",
    "greaterThan", "greaterThanOrEqual", "lessThan", "lessThanOrEqual",
]  # fmt: skip
Kind = Literal["word", "number", "boolean"]
Scalar = str | bool | int | float
Number = int | float

OPPOSITE_OF: dict[Operator, Operator] = {
    "doesNotContain": "contains",
    "doesNotEqual": "equals",
    "doesNotStartWith": "startsWith",
    "doesNotEndWith": "endsWith",
    "isNotEmpty": "isEmpty",
}


class Node(Frozen, frozen=True, tag_field="type", tag=str.lower):
    pass


class Always(Node, frozen=True):
    pass


class Leaf(Node, frozen=True):
    """`values` means "one of them" for a positive operator, and "none of them" for a `doesNot` one."""

    field: str
    kind: Kind
    operator: Operator
    values: tuple[Scalar, ...] = ()
    quantifier: Literal["any", "every"] = "any"
    read_as: Literal["email", "host", "path"] | None = None
    title: str = ""


class Count(Node, frozen=True):
    field: str
    operator: Operator
    values: tuple[Number, ...]
    where: Condition | None = None
    quantifier: Literal["any", "every"] = "any"


class Earlier(Node, frozen=True):
    tools: tuple[str, ...]
    same: tuple[str, ...] = ()
    where: Condition | None = None
    latest: bool = False


class Total(Node, frozen=True):
    tools: tuple[str, ...]
    operator: Operator
    values: tuple[Number, ...]
    of: str | None = None
    same: tuple[str, ...] = ()

    @property
    def phase(self) -> Literal["before", "after"]:
        """When a call's share becomes known."""
        return "after" if self.of and parse_path(self.of).side == "output" else "before"


class AllOf(Node, frozen=True):
    parts: tuple[Condition, ...]


class AnyOf(Node, frozen=True):
    parts: tuple[Condition, ...]


class Not(Node, frozen=True):
    part: Condition


Condition = Always | Leaf | Count | Earlier | Total | AllOf | AnyOf | Not
Atom = Always | Leaf | Count | Earlier | Total


def atoms(condition: Condition) -> Iterator[Atom]:
    """What `all`, `any` and `not` combine. A `where` is not entered: it looks at something other than the step."""
    if isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from atoms(part)
    elif isinstance(condition, Not):
        yield from atoms(condition.part)
    else:
        yield condition


def fields_of(condition: Condition) -> Iterator[str]:
    """The paths that a condition reads in the step being checked."""
    for atom in atoms(condition):
        if isinstance(atom, Leaf | Count):
            yield atom.field
        elif isinstance(atom, Earlier | Total):
            yield from atom.same
            if isinstance(atom, Total) and atom.of:
                yield atom.of


def sides_of(condition: Condition) -> set[str]:
    return {parse_path(field).side for field in fields_of(condition)}


def memories_of(condition: Condition) -> list[Earlier | Total]:
    """The parts that look at earlier steps."""
    return [atom for atom in atoms(condition) if isinstance(atom, Earlier | Total)]
