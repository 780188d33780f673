"""Expressions: the one tree that guardrails, the short forms and `expr` all become, and the one way to walk it.

A new operator or function is no new node: it is a declaration under `functions/`, which a `Call` names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from operator import is_not
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from rulesctl.language.comparisons import Kind, Operator
from rulesctl.language.paths import parse_path
from rulesctl.language.structs import Frozen

Scalar = str | bool | int | float
Number = int | float
ReadAs = Literal["email", "host", "path", "link", "command"]
Root = Literal["input", "output", "context", "payload", "tool", "now", "item", "conversation"]
STEP_NAMES = ("input", "output", "context", "payload", "tool", "now", "values", "memory", "conversation")
RESERVED = (*STEP_NAMES, "item", "math", "lists", "true", "false", "null", "in")


class Node(Frozen, frozen=True, tag_field="type", tag=str.lower, cache_hash=True):
    pass


# Logic, with three values. `all`, `any` and `not` are the same nodes as `&&`, `||` and `!`.


class Always(Node, frozen=True):
    pass


class AllOf(Node, frozen=True):
    parts: tuple[Expression, ...]


class AnyOf(Node, frozen=True):
    parts: tuple[Expression, ...]


class Not(Node, frozen=True):
    part: Expression


# The short forms. They follow a path to all its values, and an absent field has none.


class Leaf(Node, frozen=True):
    """A comparison of one field.

    `values` means "one of them" for a positive operator, and "none of them" for a `doesNot` one.
    """

    field: str
    kind: Kind
    operator: Operator
    values: tuple[Scalar, ...] = ()
    quantifier: Literal["any", "every"] = "any"
    read_as: ReadAs | None = None
    title: str = ""


class Count(Node, frozen=True):
    field: str
    operator: Operator
    values: tuple[Number, ...]
    where: Expression | None = None  # about each element
    quantifier: Literal["any", "every"] = "any"


class Earlier(Node, frozen=True):
    tools: tuple[str, ...]
    same: tuple[str, ...] = ()
    where: Expression | None = None  # about the earlier call
    latest: bool = False


Across = Literal["job", "mission", "workspace"]


class Total(Node, frozen=True):
    tools: tuple[str, ...]
    operator: Operator
    values: tuple[Number, ...]
    of: str | None = None
    same: tuple[str, ...] = ()
    across: Across = "job"
    within: int | None = None  # seconds

    @property
    def is_tallied(self) -> bool:
        """Whether it has a window or is shared, and so is more than a fact of one job."""
        return self.across != "job" or self.within is not None

    @property
    def summed(self) -> tuple[object, ...]:
        """A key that is equal for totals that compare the very same sum."""
        return tuple(sorted(set(self.tools))), self.of, tuple(sorted(set(self.same))), self.across, self.within

    @property
    def phase(self) -> Literal["before", "after"]:
        """The checkpoint at which a call's share of the total becomes known."""
        return "after" if self.of and parse_path(self.of).side == "output" else "before"


class Computed(Node, frozen=True):
    """A comparison that takes its values from an expression. The `values` of its short form are empty."""

    form: Leaf | Count | Total
    operand: Expression


class Required(Node, frozen=True):
    """`ifAbsent: fire`: the short form is unknown where a field that it names is absent."""

    form: Expression


class FieldValues(Node, frozen=True):
    """The texts that a path selects, as a list. A Memory's `each` may be written so."""

    field: str
    read_as: ReadAs | None = None


class NotFrom(Node, frozen=True):
    """Holds if some value of a field is in none of the sources."""

    values: FieldValues
    sources: tuple[Expression, ...]
    quantifier: Literal["any", "every"] = "any"


# CEL.


class Constant(Node, frozen=True):
    json: str  # as text, so that it can be hashed, 1 is not true, and no digit is lost


class Name(Node, frozen=True):
    name: Root


class Local(Node, frozen=True):
    """A loop's variable."""

    name: str


class Named(Node, frozen=True):
    """A `let`, or a Value once it is linked. It sees no loop's variable, so it is worked out once for a step."""

    name: str
    body: Expression


class ValueOf(Node, frozen=True):
    id: str


class Recall(Node, frozen=True):
    """A reference to a Memory by its id. Linking fills in the other fields."""

    id: str
    keyed: bool = False
    keep: Literal["latest", "first"] = "latest"
    digest: str = ""  # of how it is written, so that conditions on two versions of a Memory are never equal


class Select(Node, frozen=True):
    operand: Expression
    field: str


class Has(Node, frozen=True):
    operand: Expression
    field: str | None  # None asks whether a Memory has been written


class Call(Node, frozen=True):
    """A function or an operator. A method's receiver is its first argument."""

    function: str
    arguments: tuple[Expression, ...]


class IfElse(Node, frozen=True):
    test: Expression
    then: Expression
    otherwise: Expression


class Loop(Node, frozen=True):
    macro: str
    over: Expression
    variable: str
    bodies: tuple[Expression, ...]


Expression = (
    Always | AllOf | AnyOf | Not | Leaf | Count | Earlier | Total | Computed | Required | FieldValues | NotFrom
    | Constant | Name | Local | Named | ValueOf | Recall | Select | Has | Call | IfElse | Loop
)  # fmt: skip
Condition = Expression  # one that gives true, false or unknown
_Kind = TypeVar("_Kind", bound=Node)


@cache
def _operand_fields(kind: type) -> tuple[str, ...]:
    held = ("Expression", "Leaf", "FieldValues")
    return tuple(name for name, hint in kind.__annotations__.items() if any(each in hint for each in held))


def operands(node: Expression) -> list[Expression]:
    found: list[Expression] = []
    for name in _operand_fields(type(node)):
        if type(held := getattr(node, name)) is tuple:
            found += held
        elif held is not None:
            found.append(held)
    return found


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all that is inside it, each before its operands."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if _operand_fields(type(node)):
            waiting += reversed(operands(node))


def find(node: Expression, *kinds: type[_Kind]) -> list[_Kind]:
    return [each for each in walk(node) if isinstance(each, kinds)]


def rewrite(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The tree with `change` applied to each node, operands first. An unchanged part stays the very same object."""
    changed: dict[str, Any] = {}
    for name in _operand_fields(type(node)):
        held = getattr(node, name)
        if type(held) is tuple:
            news = [rewrite(each, change) for each in held]
            if any(map(is_not, news, held)):
                changed[name] = tuple(news)
        elif held is not None and (new := rewrite(held, change)) is not held:
            changed[name] = new
    return change(replace(node, **changed) if changed else node)


def atoms(condition: Condition) -> Iterator[Condition]:
    """The smallest parts that `all`, `any` and `not` combine in the condition."""
    if isinstance(condition, AllOf | AnyOf | Not):
        for part in operands(condition):
            yield from atoms(part)
    else:
        yield condition


def short_form(node: Expression) -> Leaf | Count | Earlier | Total | None:
    """The short form that the node is, whether or not it has `ifAbsent` or a computed value."""
    while isinstance(node, Required | Computed):
        node = node.form
    return node if isinstance(node, Leaf | Count | Earlier | Total) else None
