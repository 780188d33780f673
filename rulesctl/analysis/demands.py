"""What is asked of a condition, and the condition as one checkpoint sees it."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl.language.expressions import (
    AllOf,
    AnyOf,
    Computed,
    Condition,
    Count,
    Earlier,
    Leaf,
    Name,
    Not,
    Required,
    find,
    rewrite,
)
from rulesctl.language.paths import KNOWN, parse_path
from rulesctl.model.rules import SIDE_OF, Phase


class Demand(NamedTuple):
    """A requirement that the condition has this truth or, unless `strict`, is unknown.

    A rule fires on (True, not strict).
    """

    condition: Any
    truth: bool
    strict: bool

    @property
    def parts(self) -> list["Demand"]:
        """The demands that this one makes on the parts of an `all`, `any` or `not`. Empty for any other condition."""
        if isinstance(self.condition, Not):
            return [Demand(self.condition.part, not self.truth, self.strict)]
        parts = self.condition.parts if isinstance(self.condition, AllOf | AnyOf) else ()
        return [self._replace(condition=part) for part in parts]

    @property
    def is_choice(self) -> bool:
        """Whether meeting one of its parts is enough to meet the demand."""
        return isinstance(self.condition, AnyOf if self.truth else AllOf)


def at_checkpoint(condition: Condition, phase: Phase) -> Condition:
    """The same condition, with the roots that depend on the phase resolved."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return type(condition)(tuple(at_checkpoint(part, phase) for part in parts))
        case Not(part):
            return Not(at_checkpoint(part, phase))
        case Required(form):
            return Required(at_checkpoint(form, phase))
        case Leaf(field, quantifier="any") if field == KNOWN and phase == "after":
            return AnyOf((replace(condition, field="input"), replace(condition, field="output")))
        case Leaf(field) | Count(field):
            return replace(condition, field=field_at(field, phase))
        case Computed(Leaf() | Count() as form, operand):
            return Computed(replace(form, field=field_at(form.field, phase)), at_checkpoint(operand, phase))
    if find(condition, Earlier):  # its `where` is about another step
        return condition
    side = Name(SIDE_OF[phase])
    return rewrite(condition, lambda node: side if node == Name("payload") else node)


def field_at(field: str, phase: Phase) -> str:
    root = parse_path(field).root
    if root == "payload" or (root == KNOWN and phase == "before"):
        return SIDE_OF[phase] + field.removeprefix(root)
    return field
