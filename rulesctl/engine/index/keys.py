"""The comparisons that the index knows, in either spelling. Any other leaves its rule a candidate."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rulesctl.engine.evaluate import compile_value
from rulesctl.engine.index.lookups import can_look_up
from rulesctl.engine.readers import AS_IS, Reader, is_plain, reader_for
from rulesctl.engine.step import Step
from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import Kind, Operator
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Expression, Leaf
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.numbers import SAFE_FLOAT
from rulesctl.language.paths import AUTHOR_ROOTS, parse_path
from rulesctl.language.patterns import check_pattern
from rulesctl.language.values import Unknown

_OPERATORS: dict[str, Operator] = {
    "==": "equals", "in": "equals", ">": "greaterThan", ">=": "greaterThanOrEqual", "<": "lessThan",
    "<=": "lessThanOrEqual", "startsWith": "startsWith", "endsWith": "endsWith", "matches": "matchesRegex",
    "contains": "contains",  # the short form finds more than CEL's, and never less
}  # fmt: skip
_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_KINDS: dict[type, Kind] = {str: "word", int: "number", float: "number", bool: "boolean"}
_CANNOT_TELL = (UNREADABLE,)


class Field(NamedTuple):
    read: Reader  # gives UNREADABLE among the values where no comparison can be ruled out
    deep: bool
    in_input: bool
    key: Any  # if it is one key at the top of the input or output, and otherwise None
    as_is: type  # a value of this type under that key is the field's only value


class Key(NamedTuple):
    """The comparison is false unless some value of the field passes this one."""

    field: Field
    operator: Operator
    values: tuple[Any, ...]


def key_of(node: Expression, guarded: Collection[Expression]) -> Key | None:
    """`guarded` are the fields that a `has` beside this comparison asks for."""
    if isinstance(node, Leaf):
        return (
            Key(_leaf_field(reader_for(node), node.field, node.kind, node.read_as), node.operator, node.values)
            if can_look_up(node)
            else None
        )
    if (compared := _compared(node)) is None:
        return None
    subject, operator, values = compared
    kinds = {_KINDS.get(type(value)) for value in values}
    if len(kinds) != 1 or (kind := kinds.pop()) is None or not _is_path(subject):
        return None
    if operator != "equals" and kind != ("number" if "Than" in operator else "word"):
        return None
    if any(type(value) is float and abs(value) >= SAFE_FLOAT for value in values):
        return None
    if operator == "matchesRegex":
        try:
            check_pattern(values[0])
        except ValueError:
            return None
    if not can_look_up(Leaf("input", kind, operator, values)):
        return None
    return Key(_path_field(subject, kind, subject in guarded), operator, values)


def _compared(node: Expression) -> tuple[Expression, Operator, tuple[Any, ...]] | None:
    match node:
        case tree.Select():
            return node, "equals", (True,)
        case tree.Not(tree.Select() as flag):
            return flag, "equals", (False,)
        case tree.Call(name, (subject, other)) if name in _OPERATORS:
            if name in _MIRRORED and constant_of(other) is ABSENT:
                name, subject, other = _MIRRORED[name], other, subject
            given, subject = constant_of(other), unnamed(subject)
            if (
                name == "contains"
                and isinstance(subject, tree.Call)
                and subject.function in ("lowerAscii", "upperAscii")
            ):
                subject = unnamed(subject.arguments[0])
            if name != "in" or isinstance(given, list | dict):
                return subject, _OPERATORS[name], tuple(given) if name == "in" else (given,)
    return None


def unnamed(node: Expression) -> Expression:
    while isinstance(node, tree.Named):
        node = node.body
    return node


def _is_path(node: Expression) -> bool:
    while isinstance(node := unnamed(node), tree.Select):
        node = node.operand
    return isinstance(node, tree.Name) and node.name in AUTHOR_ROOTS


@lru_cache(maxsize=65536)
def _leaf_field(read: Reader, field: str, kind: Kind, read_as: str | None) -> Field:
    path = parse_path(field)
    is_top_level = len(path.keys) == 1 and is_plain(path, read_as)
    return Field(read, path.deep, path.root == "input", path.keys[0] if is_top_level else None, AS_IS[kind])


@lru_cache(maxsize=65536)
def _path_field(path: Expression, kind: Kind, is_guarded: bool) -> Field:
    """In CEL, a missing field or a value of another type is unknown, unless a `has` makes the condition false."""
    value_of, as_is = compile_value(path), AS_IS[kind]
    has = compile_value(tree.Has(path.operand, path.field)) if is_guarded and isinstance(path, tree.Select) else None

    def read(step: Step, item: Any) -> Sequence[Any]:
        try:
            if has and not has(step, item):
                return ()
            value = value_of(step, item)
        except Unknown:
            return _CANNOT_TELL
        fits = type(value) is as_is or (as_is is int and type(value) is float and abs(value) < SAFE_FLOAT)
        return (value,) if fits and not (type(value) is str and "[" in value) else _CANNOT_TELL

    match path:
        case tree.Select(tree.Name("input" | "output" as side), key):
            return Field(read, False, side == "input", key, as_is)
    return Field(read, False, True, None, as_is)
