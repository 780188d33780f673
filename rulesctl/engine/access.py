"""How an expression gets at a step: its names, its Memories, and the fields of either."""

from collections.abc import Callable
from functools import lru_cache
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
    remembered = _remembered(node)

    def read(step: Step, item: Any) -> Any:
        if type(value := _lookup(remembered(step, item), None, node)) is Marker:
            raise _no_value(value, node)
        return value

    return remembered if node.keyed else read


@lru_cache(maxsize=4096)
def _remembered(node: tree.Recall) -> Callable[[Step, Any], Remembered]:
    layout = MemoryLayout(node.id, node.keep)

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
    key, side = node.field, base.name if isinstance(base, tree.Name) else None

    def read_one(step: Step, item: Any) -> Any:
        """Most chains are of one field, which takes half the time so."""
        value = step.input if side == "input" else start(step, item)
        value = value.get(key, ABSENT) if type(value) is dict else _field(step, value, key, node)
        if type(value) is Marker:
            raise _no_value(value, node)
        return value

    return read_one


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
    remembered = _remembered(operand)
    return lambda step, item: _lookup(remembered(step, item), None, operand) is not ABSENT
