"""The short way for the commonest condition: fields of plain objects, each compared with a constant.

For an integer, a boolean or a short ASCII text that holds no JSON, a short form and its `expr` mean the same, and
nothing is unknown. Any other value takes the general way. This takes a third of the time, and a fifth for `expr`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from rulesctl.engine.readers import AS_IS, is_plain
from rulesctl.engine.step import Step, Test, Truth
from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import Operator, Predicate, predicate
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Condition, Expression, Leaf
from rulesctl.language.paths import parse_path
from rulesctl.language.patterns import check_pattern

SHORT_TEXT = 1000  # characters
SHORT_FORMS: dict[str, Operator] = {
    "==": "equals", "!=": "doesNotEqual", ">": "greaterThan", ">=": "greaterThanOrEqual", "<": "lessThan",
    "<=": "lessThanOrEqual", "startsWith": "startsWith", "endsWith": "endsWith", "matches": "matchesRegex",
}  # fmt: skip
NOT_PLAIN: Mapping[str, Any] = {}  # told from an empty object by its identity


class Place(NamedTuple):
    """A field that names alone lead to."""

    in_input: bool  # or else in the output
    keys: tuple[Any, ...]


# The side, the keys of its parents, its own key, its type, and the test. A plain tuple unpacks soonest.
_Comparison = tuple[bool, tuple[str, ...], str, type, Predicate]


def unnamed(node: Expression) -> Expression:
    while isinstance(node, tree.Named):
        node = node.body
    return node


def place_of(node: Expression) -> Place | None:
    match node := unnamed(node):
        case Leaf() if is_plain(path := parse_path(node.field), node.read_as):
            return Place(path.root == "input", path.keys)
        case tree.Name("input" | "output" as side):
            return Place(side == "input", ())
        case tree.Select(operand, key) if not isinstance(unnamed(operand), Leaf) and (outer := place_of(operand)):
            return Place(outer.in_input, (*outer.keys, key))
    return None


def plain_object(step: Step, node: Any, keys: Sequence[str]) -> Mapping[str, Any]:
    """The object that the keys lead to, in the node or the JSON text that it is. Empty if there plainly is none."""
    if type(node) is str:
        held = step.json_in(node)
        node = held and (held.value if held.whole else node)
    for key in keys:
        if type(node) is dict:
            node = node.get(key)
        elif node is not None:
            return NOT_PLAIN
    return node if type(node) is dict else {} if node is None else NOT_PLAIN


def plain_test(condition: Condition, compile_generally: Callable[[Condition], Test]) -> Test | None:
    """None unless the condition is one such comparison, or `all` of some."""
    parts = condition.parts if isinstance(condition, tree.AllOf) else (condition,)
    found = [_comparison(part) for part in parts if not isinstance(part, tree.Has)]
    if not (checks := tuple(each for each in found if each)) or len(checks) < len(found):
        return None
    # `has` is true of every field on the way to a plain value.
    implied = {(side, (*parents, key)[: at + 1]) for side, parents, key, *_ in checks for at in range(len(parents) + 1)}
    asked = (tree.Select(part.operand, part.field or "") for part in parts if isinstance(part, tree.Has))
    if not implied.issuperset(map(place_of, asked)):
        return None
    general: Test | None = None  # compiled only if it is needed

    def test(step: Step, item: Any) -> Truth:
        nonlocal general
        for in_input, parents, key, as_is, holds in checks:
            node = step.input if in_input else step.output
            if parents or type(node) is not dict:
                node = plain_object(step, node, parents)
            value = node.get(key)
            if type(value) is not as_is or (
                type(value) is str and ("{" in value or "[" in value or len(value) > SHORT_TEXT or not value.isascii())
            ):
                general = general or compile_generally(condition)
                return general(step, item)
            if not holds(value):
                return False
        return True

    return test


@lru_cache(maxsize=65536)  # rules that share a comparison share its memory, and so the processor's cache
def _comparison(node: Expression) -> _Comparison | None:
    holds: Predicate | None = None
    match node:
        case tree.Not(part) if inner := _comparison(part):
            return (*inner[:4], lambda value: not inner[4](value))
        case Leaf(values=values) if values and (place := place_of(node)) and place.keys:
            return _at(place, AS_IS[node.kind], predicate(node.operator, values))
        case tree.Call("contains", (tree.Call("lowerAscii", (subject,)), other)):
            holds = (lambda text: wanted in text.lower()) if type(wanted := constant_of(other)) is str else None
        case tree.Call("contains", (subject, other)):
            holds = (lambda text: wanted in text) if type(wanted := constant_of(other)) is str else None
        case tree.Call(name, (subject, other)) if name in SHORT_FORMS:
            operator = SHORT_FORMS[name]
            holds = predicate(operator, (wanted,)) if compares_alike(operator, wanted := constant_of(other)) else None
    if holds and not isinstance(unnamed(subject), Leaf) and (place := place_of(subject)) and place.keys:
        return _at(place, type(wanted), holds)
    return None


def _at(place: Place, as_is: type, holds: Predicate) -> _Comparison:
    return place.in_input, place.keys[:-1], intern(place.keys[-1]), as_is, holds


def compares_alike(operator: Operator, wanted: Any) -> bool:
    """Whether the short form and CEL agree on how a plain value of the constant's own type compares with it."""
    if operator in ("equals", "doesNotEqual"):
        return type(wanted) in (int, bool) or (type(wanted) is str and "[" not in wanted)
    if type(wanted) is not (int if "Than" in operator else str):
        return False
    if operator == "matchesRegex":
        try:
            check_pattern(str(wanted))
        except ValueError:
            return False
    return True
