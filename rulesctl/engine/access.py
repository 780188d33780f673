"""How an expression gets at a step: its names, its Memories, and the fields of either."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from rulesctl.engine.facts.conversation import Conversation
from rulesctl.engine.memory.entries import MemoryLayout, Remembered
from rulesctl.engine.records import Record
from rulesctl.engine.step import Step
from rulesctl.language import expressions as tree
from rulesctl.language.expressions import Expression
from rulesctl.language.markers import ABSENT, UNREADABLE, Marker
from rulesctl.language.values import UNREADABLE_CAUSE, Map, Unknown

Evaluate = Callable[[Step, Any], Any]  # takes the step, and the element of a `where` or the item of an `each`
Compile = Callable[[Expression], Evaluate]

_ROOTS: dict[str, Evaluate] = {
    "input": lambda step, item: step.input,
    "output": lambda step, item: step.output,
    "payload": lambda step, item: step.input if step.phase == "before" else step.output,
    "context": lambda step, item: {} if step.context is None else step.context,
    "tool": lambda step, item: step.tool,
    "now": lambda step, item: step.now or ABSENT,
    "conversation": lambda step, item: Conversation(step),
    "item": lambda step, item: item,
}


@cache
def variable_slot(name: str) -> object:
    """The key of a loop's variable in the step's memo."""
    return object()


@lru_cache(maxsize=4096)
def _value_slot(memory: tree.Recall) -> object:
    """The key in the step's memo of the value of a Memory that has no keys."""
    return object()


def _slot_of(node: Expression, compile: Compile) -> object:
    """The key under which a step's memo has the node's value once it is known, or None if it never has."""
    match node:
        case tree.Local(name):
            return variable_slot(name)
        case tree.Named(_, body):
            return compile(body)
        case tree.Recall(keyed=False):
            return _value_slot(node)
    return None


def _no_value(marker: Marker, where: Expression) -> Unknown:
    if isinstance(where, tree.Select | tree.Has) and where.operand == tree.Name("conversation"):
        return Unknown("it could not be kept", where) if marker is UNREADABLE else Unknown("there is none", where, True)
    if marker is UNREADABLE:
        return Unknown(UNREADABLE_CAUSE, where)
    if where == tree.Name("now"):
        return Unknown("no time was given", where)
    return Unknown("it has not been written yet" if isinstance(where, tree.Recall) else "it is missing", where, True)


def name(node: tree.Name) -> Evaluate:
    root = _ROOTS[node.name]
    if node.name == "tool":
        return root

    def read(step: Step, item: Any) -> Any:
        if type(value := root(step, item)) is Marker:
            raise _no_value(value, node)
        return value

    return read


def definition(node: tree.ValueOf | tree.Recall) -> Evaluate:
    """A function that reads a Memory.

    Linking has replaced every Value that is in scope, so one that is left is unknown.
    """

    def undefined(step: Step, item: Any) -> Any:
        raise Unknown("it is not defined here", node)

    if not isinstance(node, tree.Recall) or not node.digest:
        return undefined
    remembered, slot = _remembered(node), _value_slot(node)

    def read(step: Step, item: Any) -> Any:
        if slot in step.memo:
            return step.memo[slot]
        if type(value := (memory := remembered(step, item)).look_at(None)) is Marker:
            raise _no_value(_lookup(memory, None, node), node)
        step.memo[slot] = value
        return value

    return remembered if node.keyed else read


@lru_cache(maxsize=4096)
def layout_of(node: tree.Recall) -> MemoryLayout:
    """Where the Memory's facts are. A step's memo has the Memory under this."""
    return MemoryLayout(node.id, node.keep)


def _remembered(node: tree.Recall) -> Callable[[Step, Any], Remembered]:
    layout = layout_of(node)

    def remembered(step: Step, item: Any) -> Remembered:
        if (found := step.memo.get(layout)) is None:
            found = step.memo[layout] = Remembered(layout, step)
        return found

    return remembered


def _lookup(container: Map | Record, key: str | None, where: Expression) -> Any:
    try:
        return container.lookup(key)
    except Unknown as unknown:
        raise Unknown(unknown.cause, where) from None


def _field(step: Step, value: Any, key: str, where: Expression) -> Any:
    """The value's field, or ABSENT. A value that has no fields at all gives ABSENT too."""
    if type(value) is str:
        value = step.open(value, (key,))
    if type(value) is dict:
        return value.get(key, ABSENT)
    if isinstance(value, Map | Record):
        return _lookup(value, key, where)
    return UNREADABLE if value is UNREADABLE else ABSENT


def fields(node: tree.Select, compile: Compile) -> Evaluate:
    """A whole chain of fields as one function."""
    base: Expression = node
    chain: list[tuple[str, Expression]] = []
    while isinstance(base, tree.Select):
        chain.insert(0, (base.field, base))
        base = base.operand
    start = _ROOTS[base.name] if isinstance(base, tree.Name) and base.name != "now" else compile(base)

    def read(step: Step, item: Any) -> Any:
        value = start(step, item)
        for key, where in chain:
            value = value.get(key, ABSENT) if type(value) is dict else _field(step, value, key, where)
            if type(value) is Marker:
                raise _no_value(value, where)
        return value

    if len(chain) > 1:
        return read
    key = node.field

    # Most chains are one field of a plain object. These functions read that in half the time.

    def of_input(step: Step, item: Any) -> Any:
        if type(held := step.input) is dict and key in held and (value := held[key]) is not UNREADABLE:
            return value
        return read(step, item)

    def of_other(step: Step, item: Any) -> Any:
        held = start(step, item)
        value = held[key] if type(held) is dict and key in held else _field(step, held, key, node)
        if type(value) is Marker:
            raise _no_value(value, node)
        return value

    if (slot := _slot_of(base, compile)) is None:
        return of_input if base == tree.Name("input") else of_other

    def of_variable(step: Step, item: Any) -> Any:
        if type(held := step.memo.get(slot)) is dict and key in held and (value := held[key]) is not UNREADABLE:
            return value
        return of_other(step, item)

    return of_variable


def has(node: tree.Has, compile: Compile) -> Evaluate:
    operand, key = node.operand, node.field
    container = compile(operand)

    def has_field(step: Step, item: Any) -> bool:
        assert key is not None
        found = container(step, item)
        if (value := found.get(key) if type(found) is dict else _field(step, found, key, node)) is UNREADABLE:
            raise _no_value(value, node)
        return value is not ABSENT and value is not None

    if key is not None:
        return has_field
    if not isinstance(operand, tree.Recall) or operand.keyed or not operand.digest:
        return lambda step, item: container(step, item) is not None
    remembered, slot = _remembered(operand), _value_slot(operand)

    def is_written(step: Step, item: Any) -> bool:
        if slot in step.memo:
            return True
        if type(value := (memory := remembered(step, item)).look_at(None)) is Marker:
            return _lookup(memory, None, operand) is not ABSENT
        step.memo[slot] = value
        return True

    return is_written
