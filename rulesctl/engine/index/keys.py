"""The comparisons that the index knows, in either spelling. Any other leaves its rule a candidate."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rulesctl import limits
from rulesctl.engine.evaluate import compile_value
from rulesctl.engine.index.lookups import can_look_up
from rulesctl.engine.json_text import json_in
from rulesctl.engine.plain_fields import SHORT_FORMS, Place, compares_alike, place_of, unnamed
from rulesctl.engine.readers import AS_IS, Reader, reader_for
from rulesctl.engine.step import Step
from rulesctl.language import expressions as tree
from rulesctl.language.comparisons import Kind, Operator
from rulesctl.language.constants import constant_of
from rulesctl.language.expressions import Expression, Leaf
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.numbers import SAFE_FLOAT
from rulesctl.language.paths import AUTHOR_ROOTS, parse_path
from rulesctl.language.values import Unknown

# The short form `contains` finds more than CEL's, and never less.
_OPERATORS: dict[str, Operator] = {**SHORT_FORMS, "in": "equals", "contains": "contains"}
_MIRRORED = {"==": "==", "in": "in", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_KINDS: dict[type, Kind] = {str: "word", int: "number", float: "number", bool: "boolean"}
_CANNOT_TELL = (UNREADABLE,)
# An expression that runs out of steps is unknown, so the index judges only those that stay far from that.
_STEPS, _MOST_IN_A_LOOP = limits.EXPRESSION_STEPS // 100, 50


class Field(NamedTuple):
    read: Reader  # gives UNREADABLE among the values where no comparison can be ruled out
    deep: bool
    place: Place | None  # if it is a named field of the input or output
    as_is: type  # a value of this type in that place is the field's only value
    may_lack: bool  # with nothing in that place, its comparisons are false


class Key(NamedTuple):
    """The comparison is false unless some value of the field passes this one."""

    field: Field
    operator: Operator
    values: tuple[Any, ...]


class _Compared(NamedTuple):
    subject: Expression
    operator: Operator
    values: tuple[Any, ...]
    in_list: bool = False  # the subject gives a list, and its elements are compared


def key_of(node: Expression, guards: Collection[tree.Has]) -> Key | None:
    """The index key for a comparison, or None.

    `guards` are `has` tests beside it: where one is false, its result is moot.
    """
    if isinstance(node, Leaf):
        if not can_look_up(node):
            return None
        return Key(_leaf_field(node.field, node.kind, node.read_as), node.operator, node.values)
    if (compared := _compared(node)) is None:
        return None
    subject, operator, values, in_list = compared
    kinds = {_KINDS.get(type(value)) for value in values}
    if len(kinds) != 1 or (kind := kinds.pop()) is None or not all(_can_compare(operator, each) for each in values):
        return None
    if not can_look_up(Leaf("input", kind, operator, values)):
        return None
    asked = {_subject(tree.Select(guard.operand, guard.field)) for guard in guards if guard.field}
    guarded = tuple(each for each in tree.find(subject, tree.Select) if each in asked)
    return Key(_subject_field(subject, kind, in_list, guarded[::-1]), operator, values)


def _can_compare(operator: Operator, value: Any) -> bool:
    """Whether a lookup compares with this constant as the expression does."""
    if type(value) is not str:
        is_exact = type(value) is not float or abs(value) < SAFE_FLOAT
        return is_exact and (operator == "equals" or ("Than" in operator and type(value) is not bool))
    if operator == "equals" and "[" in value:  # a JSON list is not plainly unequal to the texts that it holds
        return not ((held := json_in(value)) and held.parts)
    return compares_alike(operator, value)


def _compared(node: Expression, variable: str | None = None) -> _Compared | None:
    match node := unnamed(node):
        case tree.Loop("exists", over, name, (body,)) if variable is None:
            elements, each = _subject(over), _compared(body, name)
            if elements and each and not each.in_list and len(each.values) <= _MOST_IN_A_LOOP:
                return _Compared(tree.Loop("map", elements, name, (each.subject,)), each.operator, each.values, True)
        case tree.Call(name, (one, other)) if name in _OPERATORS:
            return _compared_with_constant(name, one, other, variable)
        case tree.Not(flag) if subject := _subject(flag, variable):
            return _Compared(subject, "equals", (False,))
        case _ if subject := _subject(node, variable):
            return _Compared(subject, "equals", (True,))
    return None


def _compared_with_constant(name: str, one: Expression, other: Expression, variable: str | None) -> _Compared | None:
    if subject := _subject(one, variable):
        given = constant_of(other)
        if name == "in":
            return _Compared(subject, "equals", tuple(given)) if isinstance(given, list | dict) else None
        if name == "contains" and isinstance(subject, tree.Call) and subject.function in ("lowerAscii", "upperAscii"):
            subject = subject.arguments[0]
        return _Compared(subject, _OPERATORS[name], (given,))
    if name in _MIRRORED and (subject := _subject(other, variable)):
        return _Compared(subject, _OPERATORS[_MIRRORED[name]], (constant_of(one),), name == "in")
    return None


def _subject(node: Expression, variable: str | None = None) -> Expression | None:
    """A field of the step or of a loop's variable, or a function of that alone, with no `let` left in it."""
    match node := unnamed(node):
        case tree.Name(name) if name in AUTHOR_ROOTS:
            return node
        case tree.Local(name) if name == variable:
            return node
        case tree.Select(operand, field):
            return (inner := _subject(operand, variable)) and tree.Select(inner, field)
        case tree.Call(name, (operand,)):
            return (inner := _subject(operand, variable)) and tree.Call(name, (inner,))
        case tree.Call("_[_]", (operand, key)) if constant_of(key) is not ABSENT:
            return (inner := _subject(operand, variable)) and tree.Call("_[_]", (inner, key))
    return None


@lru_cache(maxsize=65536)
def _leaf_field(field: str, kind: Kind, read_as: tree.ReadAs | None) -> Field:
    leaf = Leaf(field, kind, "equals", read_as=read_as)
    return _field(reader_for(leaf), parse_path(field).deep, place_of(leaf), AS_IS[kind], True)


def _field(read: Reader, deep: bool, place: Place | None, as_is: type, may_lack: bool) -> Field:
    return Field(read, deep, place if place and place.keys else None, as_is, may_lack)


@lru_cache(maxsize=65536)
def _subject_field(subject: Expression, kind: Kind, in_list: bool, guarded: tuple[tree.Select, ...]) -> Field:
    """The indexed field for an expression.

    In CEL, a missing field or a value of another type is unknown, unless a `has` makes the condition false.
    """
    value_of, as_is = compile_value(subject), AS_IS[kind]
    guards = [compile_value(tree.Has(each.operand, each.field)) for each in guarded]

    def fits(value: Any) -> bool:
        if type(value) is float:
            return as_is is int and abs(value) < SAFE_FLOAT
        return not (type(value) is str and "[" in value) and type(value) is as_is

    def read(step: Step, item: Any) -> Sequence[Any]:
        step.budget = _STEPS
        try:
            for has in guards:
                if not has(step, item):
                    return ()
            value = value_of(step, item)
            if not in_list:
                return (value,) if fits(value) else _CANNOT_TELL
            if type(value) is not list or len(value) > _STEPS or not all(map(fits, value)):
                return _CANNOT_TELL
            step.spend(sum(map(len, value)) // 100 if as_is is str else 0)
        except Unknown:
            return _CANNOT_TELL
        return value

    place = None if in_list else place_of(subject)
    return _field(read, False, place, as_is, place is not None and len(guarded) == len(place.keys))
