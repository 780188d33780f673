"""Calls of functions and operators, compiled.

The commonest operators have a shortcut for the commonest operands, which takes under half the time. A shortcut gives
what the declared overload would and spends the same steps, and hands any other operands to that overload.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from rulesctl.engine.access import Compile, Evaluate, layout_of
from rulesctl.engine.memory.entries import MemoryLayout
from rulesctl.engine.step import Step
from rulesctl.language import expressions as tree
from rulesctl.language.constants import constant_of
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.markers import ABSENT, UNREADABLE, Marker
from rulesctl.language.values import Unknown

_Declared = Callable[[Step, Any, Any], Any]  # applies the overload that fits two values
_SHORT = 1000  # characters, below which comparing texts or looking one up costs no steps


def compile_call(node: tree.Call, compile: Compile) -> Evaluate:
    function, arguments = FUNCTIONS[node.function], list(map(compile, node.arguments))
    if node.function == "[_]":
        return lambda step, item: [argument(step, item) for argument in arguments]
    if function.gathers or len(arguments) > 2:
        return _general(node, arguments)
    if len(arguments) == 1:
        return _unary(node, arguments[0])
    overloads, resolve = function.by_classes, function.resolve

    def declared(step: Step, one: Any, other: Any) -> Any:
        try:
            return (overloads.get(classes := (type(one), type(other))) or resolve(classes))(step, one, other)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    match node:
        case tree.Call("in", (_, tree.Recall(keyed=True) as memory)) if memory.digest:
            return _is_remembered(layout_of(memory), arguments[1], arguments[0], declared)
        case tree.Call("_[_]", (tree.Recall(keyed=True) as memory, _)) if memory.digest:
            return _remembered_entry(layout_of(memory), arguments[0], arguments[1], declared)
    shortcut = _SHORTCUTS.get(node.function) or _binary
    return shortcut(arguments[0], arguments[1], constant_of(node.arguments[1]), declared)


def _general(node: tree.Call, arguments: list[Evaluate]) -> Evaluate:
    function = FUNCTIONS[node.function]

    def call(step: Step, item: Any) -> Any:
        values = [argument(step, item) for argument in arguments]
        try:
            return function.call(step, values) if function.gathers else function.call(step, *values)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    return call


def _unary(node: tree.Call, only: Evaluate) -> Evaluate:
    function = FUNCTIONS[node.function]
    overloads, resolve, is_size = function.by_classes, function.resolve, node.function == "size"

    def call(step: Step, item: Any) -> Any:
        one = only(step, item)
        if is_size and type(one) is list:
            return len(one)
        try:
            return (overloads.get(classes := (type(one),)) or resolve(classes))(step, one)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    return call


def _is_remembered(layout: MemoryLayout, memory_of: Evaluate, key_of: Evaluate, declared: _Declared) -> Evaluate:
    def has_entry(step: Step, item: Any) -> Any:
        key, memory = key_of(step, item), step.memo.get(layout) or memory_of(step, item)
        if type(key) is str and len(key) < _SHORT:
            if type(value := memory.found.get(key) or memory.look_at(key)) is not Marker:
                return True
            if value is ABSENT and "[" not in key:
                return False
        return declared(step, key, memory)

    return has_entry


def _remembered_entry(layout: MemoryLayout, memory_of: Evaluate, key_of: Evaluate, declared: _Declared) -> Evaluate:
    def entry(step: Step, item: Any) -> Any:
        key, memory = key_of(step, item), step.memo.get(layout) or memory_of(step, item)
        if type(key) is str and len(key) < _SHORT:
            value = memory.found.get(key) or memory.look_at(key)
            if type(value) is not Marker:
                return value
        return declared(step, memory, key)

    return entry


# Each function below compiles a binary operator. `constant` is the second operand's value if that is a constant, and
# otherwise ABSENT. Operands that a shortcut does not cover go to `declared`.


def _binary(first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    return lambda step, item: declared(step, first(step, item), second(step, item) if constant is ABSENT else constant)


def _equality(wanted: bool, first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    """A shortcut for two integers, or two short texts that hold no JSON list."""

    def compare(step: Step, item: Any) -> Any:
        one, other = first(step, item), second(step, item) if constant is ABSENT else constant
        if type(one) is str is type(other):
            if len(one) + len(other) < _SHORT and "[" not in one and "[" not in other:
                return (one == other) is wanted
        elif type(one) is int is type(other):
            return (one == other) is wanted
        return declared(step, one, other)

    if type(constant) is not str or "[" in constant:
        return compare
    room = _SHORT - len(constant)

    def compare_with_text(step: Step, item: Any) -> Any:
        if type(one := first(step, item)) is str and len(one) < room and "[" not in one:
            return (one == constant) is wanted
        return declared(step, one, constant)

    return compare_with_text


def _ordering(holds: Any, first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    """A shortcut for two integers."""

    def compare(step: Step, item: Any) -> Any:
        one, other = first(step, item), second(step, item) if constant is ABSENT else constant
        return holds(one, other) if type(one) is int is type(other) else declared(step, one, other)

    return compare


def _arithmetic(work: Any, first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    """A shortcut for two integers so small that even their product costs no steps, and for `+` of two texts."""
    joins = work is operator.add

    def calculate(step: Step, item: Any) -> Any:
        one, other = first(step, item), second(step, item) if constant is ABSENT else constant
        if type(one) is int is type(other):
            if abs(one) + abs(other) < 2**27:
                return work(one, other)
        elif joins and type(one) is str is type(other) and (cost := (len(one) + len(other)) // 10) <= step.budget:
            step.budget -= cost
            return one + other
        return declared(step, one, other)

    return calculate


def _membership(first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    """A shortcut for a text that is a key of a plain map, or that is looked for in a constant list of texts."""

    def is_key(step: Step, item: Any) -> Any:
        key, container = first(step, item), second(step, item)
        if type(container) is dict and type(key) is str and len(key) < _SHORT and key in container:
            return True
        return declared(step, key, container)

    if type(constant) is not list or not all(type(each) is str and "[" not in each for each in constant):
        return is_key
    texts = frozenset(constant)  # so that a long list costs what a short one does

    def is_listed(step: Step, item: Any) -> Any:
        text = first(step, item)
        return text in texts if type(text) is str and "[" not in text else declared(step, text, constant)

    return is_listed


def _indexing(first: Evaluate, second: Evaluate, constant: Any, declared: _Declared) -> Evaluate:
    """A shortcut for a key that a plain map has, or a position that a list has."""

    def entry(step: Step, item: Any) -> Any:
        container, key = first(step, item), second(step, item) if constant is ABSENT else constant
        if type(container) is list and type(key) is int and 0 <= key < len(container):
            value = container[key]
        elif type(container) is dict and type(key) is str and len(key) < _SHORT:
            value = container.get(key, UNREADABLE)
        else:
            value = UNREADABLE
        return declared(step, container, key) if value is UNREADABLE else value

    return entry


_SHORTCUTS: dict[str, Callable[[Evaluate, Evaluate, Any, _Declared], Evaluate]] = {
    "==": partial(_equality, True),
    "!=": partial(_equality, False),
    "<": partial(_ordering, operator.lt),
    "<=": partial(_ordering, operator.le),
    ">": partial(_ordering, operator.gt),
    ">=": partial(_ordering, operator.ge),
    "+": partial(_arithmetic, operator.add),
    "-": partial(_arithmetic, operator.sub),
    "*": partial(_arithmetic, operator.mul),
    "in": _membership,
    "_[_]": _indexing,
}
