"""Working out, ahead of any step, the expressions that depend on none."""

from fractions import Fraction
from typing import Any

from msgspec.structs import replace

from rulesctl.language import numbers
from rulesctl.language.comparisons import OPERATORS, Kind
from rulesctl.language.expressions import Call, Computed, Constant, Count, Expression, Leaf, Named, Select, Total
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.markers import ABSENT
from rulesctl.language.patterns import check_pattern
from rulesctl.language.values import Unknown, all_members, known, read_constant, type_of

_KINDS: dict[str, Kind] = {"text": "word", "number": "number", "bool": "boolean"}


class SmallBudget:
    """The budget for working out a constant. What takes longer, or holds JSON text, is left to each step."""

    def __init__(self) -> None:
        self._left = 10_000

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise OverflowError

    def open(self, node: Any, keys: object = ()) -> Any:
        if type(node) is str:
            raise OverflowError
        return node


def constant_of(node: Expression) -> Any:
    """The node's value, or ABSENT unless it is the same known value for every step."""
    try:
        return try_constant(node)
    except Unknown:
        return ABSENT


def try_constant(node: Expression) -> Any:
    """As `constant_of`, but raises Unknown for an expression that fails in the same way on every step."""
    try:
        return _fold(node, SmallBudget())
    except OverflowError:
        return ABSENT


def _fold(node: Expression, meter: SmallBudget) -> Any:
    match node:
        case Constant(text):
            return read_constant(text)
        case Named(_, body):
            return _fold(body, meter)
        case Select(operand, field):
            container = _fold(operand, meter)
            if type(container) is list or (type(container) is dict and field not in container):
                raise Unknown("there is no such key", missing=True)
            return container if container is ABSENT else FUNCTIONS["_[_]"].call(meter, container, field)
        case Call(name, operands):
            arguments = []
            for operand in operands:
                if (argument := _fold(operand, meter)) is ABSENT:
                    return ABSENT
                arguments.append(argument)
            return FUNCTIONS[name].call(meter, *([arguments] if FUNCTIONS[name].gathers else arguments))
    return ABSENT


def with_values(form: Leaf | Count | Total, given: Any) -> Leaf | Count | Total:
    """The comparison with what its expression gave: one value, a list of them, or a map's keys. Raises Unknown."""
    values = list(map(known, all_members(given))) if type_of(type(given)) in ("list", "map") else [given]
    takes = OPERATORS[form.operator].kinds if isinstance(form, Leaf) else ("number",)
    takes = ("word",) if isinstance(form, Leaf) and form.read_as else takes
    kinds = {_KINDS.get(type_of(type(value))) for value in values} or {takes[0]}
    if "number" in takes and kinds <= {"word", "number"} and ("number" in kinds or "word" not in takes):
        exact = (
            numbers.bounded(numbers.from_text(each) if type(each) is str else numbers.exact(each)) for each in values
        )
        kinds, values = {"number"}, [_nearest_float(each) if isinstance(each, Fraction) else each for each in exact]
    kind = kinds.pop()
    if kinds or kind is None or kind not in takes:
        raise Unknown(f"`{form.operator}` can't take the value that it gave")
    if form.operator == "matchesRegex":
        try:
            for pattern in values:
                check_pattern(pattern)
        except ValueError:
            raise Unknown("its pattern is not valid") from None
    return replace(form, values=tuple(values), **({"kind": kind} if isinstance(form, Leaf) else {}))


def _nearest_float(number: Fraction) -> float:
    """The number as the nearest float, since a field's value is a float too, and one decimal gives one float."""
    try:
        return float(number)
    except OverflowError:
        raise Unknown("the number is too large") from None


def settled(node: Expression) -> Expression:
    """The node, with a comparison against a constant expression made a plain short form, to be
    indexed and proved as one.
    """
    if isinstance(node, Computed) and (given := constant_of(node.operand)) is not ABSENT:
        try:
            form = with_values(node.form, given)
        except Unknown:
            return node
        return form if form.values else node
    return node
