"""Expressions compiled to functions of a step. Rule text never becomes Python source.

A test gives true, false or None for unknown. Anything else gives a value, or raises Unknown.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, assert_never

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine import access
from rulesctl.engine.access import Evaluate
from rulesctl.engine.memory.earlier import earlier_test
from rulesctl.engine.memory.totals import total_test
from rulesctl.engine.not_from import CompiledNotFrom
from rulesctl.engine.plain_fields import plain_test
from rulesctl.engine.readers import reader
from rulesctl.engine.short_forms import count_test, leaf_test, require_fields, require_values, with_held_texts
from rulesctl.engine.step import Step, Test, Truth
from rulesctl.engine.two_ways import each_way
from rulesctl.language import expressions as tree
from rulesctl.language.constants import constant_of, with_values
from rulesctl.language.expressions import AllOf, AnyOf, Condition, Count, Earlier, Expression, Leaf, Not, Total
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.macros import MACROS
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import Wildcard
from rulesctl.language.values import Unknown, known, members, read_constant, type_of

_CACHED = 65536
_STEPS = limits.EXPRESSION_STEPS


@lru_cache(maxsize=_CACHED)
def compile_condition(condition: Condition) -> Test:
    """The condition as a test of a step.

    Each part that `all`, `any` and `not` combine has the whole budget of steps.
    """
    return plain_test(condition, _general_test) or _general_test(condition)


@lru_cache(maxsize=_CACHED)
def _general_test(condition: Condition) -> Test:
    if isinstance(condition, AllOf | AnyOf | Not):
        return _logic(condition, compile_condition)
    if isinstance(condition, tree.Always | Leaf | Earlier | Total):
        return _test(condition)
    if not isinstance(condition, Count):
        return _value_as_test(condition, _STEPS)
    test = _test(condition)

    def with_budget(step: Step, item: Any) -> Truth:
        step.budget = _STEPS
        return test(step, item)

    return with_budget


def _logic(node: AllOf | AnyOf | Not, compile: Callable[[Condition], Test]) -> Test:
    tests, decisive = list(map(compile, tree.operands(node))), isinstance(node, AnyOf)
    if isinstance(node, Not):
        return lambda step, item: None if (truth := tests[0](step, item)) is None else not truth

    def combined(step: Step, item: Any) -> Truth:
        result: Truth = not decisive
        for test in tests:
            truth = test(step, item)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result

    return combined


@lru_cache(maxsize=_CACHED)
def _test(node: Condition) -> Test:
    match node:
        case tree.Always():
            return lambda step, item: True
        case AllOf() | AnyOf() | Not():
            return _logic(node, _test)
        case Leaf() | Count() | Total():
            return _comparison(node)
        case Earlier():
            return earlier_test(node)
    return _value_as_test(node)


def _value_as_test(node: Expression, budget: int = 0) -> Test:
    """Given a budget, it starts with that."""
    value = compile_value(node)

    def test(step: Step, item: Any) -> Truth:
        if budget:
            step.budget = budget
        try:
            if type(truth := value(step, item)) is bool:
                return truth
            step.cause = ("it is neither true nor false", node, False)
        except Unknown as unknown:
            step.cause = (unknown.cause, unknown.where, unknown.missing)  # not the exception, which holds the step
        return None

    return test


def _comparison(form: Leaf | Count | Total) -> Test:
    if isinstance(form, Count):
        return count_test(form, _test(form.where) if form.where else None)
    return leaf_test(form) if isinstance(form, Leaf) else total_test(form)


@lru_cache(maxsize=_CACHED)
def compile_value(node: Expression) -> Evaluate:
    if isinstance(node, tree.Named | tree.Select | tree.Call) and (constant := constant_of(node)) is not ABSENT:
        return lambda step, item: constant
    match node:
        case tree.Constant(text):
            value = read_constant(text)
            return lambda step, item: value
        case tree.Name():
            return access.name(node)
        case tree.Local(name):
            slot = _slot(name)
            return lambda step, item: value if (value := step.memo[slot]) is not UNREADABLE else known(value)
        case tree.Named(_, body):
            return _once(compile_value(body))
        case tree.ValueOf() | tree.Recall():
            return access.definition(node)
        case tree.Select():
            return access.fields(node, compile_value)
        case tree.Has():
            return access.has(node, compile_value)
        case tree.Call():
            return _call(node)
        case tree.IfElse():
            test, then, otherwise = _truth(node.test), compile_value(node.then), compile_value(node.otherwise)
            return lambda step, item: then(step, item) if test(step, item) else otherwise(step, item)
        case tree.Loop():
            return _loop(node)
        case tree.FieldValues(field, read_as):
            read = reader(field, "word", read_as)
            return lambda step, item: each_way(read(step, item))
        case tree.NotFrom():
            return CompiledNotFrom(node, compile_value).holds
        case tree.Computed():
            return _computed(node)
        case tree.Required():
            return _required(node)
        case tree.Always() | AllOf() | AnyOf() | Not() | Leaf() | Count() | Earlier() | Total():
            return _truth(node)
        case _:
            assert_never(node)


def _truth(node: Condition) -> Evaluate:
    if isinstance(node, tree.Call) and {each.result for each in FUNCTIONS[node.function].overloads} == {"bool"}:
        return compile_value(node)
    test = _test(node)

    def truth(step: Step, item: Any) -> bool:
        step.cause = None
        if (found := test(step, item)) is None:
            raise Unknown(*(step.cause or ("", node)))
        return found

    return truth


@cache
def _slot(variable: str) -> object:
    """The key of a loop's variable in the step's memo."""
    return object()


def _once(body: Evaluate) -> Evaluate:
    """A function that evaluates `body` once for each step.

    It has its own budget, so it does not matter which rule asks first.
    """

    def once(step: Step, item: Any) -> Any:
        if (outcome := step.memo.get(body)) is None:
            left, step.budget = step.budget, _STEPS
            try:
                outcome = (body(step, None), None)
            except Unknown as unknown:
                outcome = (None, (unknown.cause, unknown.where, unknown.missing))
            step.memo[body], step.budget = outcome, left
        if outcome[1]:
            raise Unknown(*outcome[1])
        return outcome[0]

    return once


def _call(node: tree.Call) -> Evaluate:
    function, arguments = FUNCTIONS[node.function], list(map(compile_value, node.arguments))
    overloads, resolve, gathers = function.by_classes, function.resolve, function.gathers

    def call(step: Step, item: Any) -> Any:
        values = [argument(step, item) for argument in arguments]
        try:
            return function.call(step, values) if gathers else function.call(step, *values)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    def unary(step: Step, item: Any) -> Any:
        one = arguments[0](step, item)
        try:
            return (overloads.get(classes := (type(one),)) or resolve(classes))(step, one)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    if not gathers and len(arguments) == 1:
        return unary
    if gathers or len(arguments) != 2:
        return call
    (first, second), constant = arguments, constant_of(node.arguments[1])

    def binary(step: Step, item: Any) -> Any:
        """A fast path for two arguments. Most calls are of operators, and this takes half the time."""
        one, other = first(step, item), second(step, item) if constant is ABSENT else constant
        try:
            return (overloads.get(classes := (type(one), type(other))) or resolve(classes))(step, one, other)
        except Unknown as unknown:
            unknown.where = unknown.where or node
            raise

    if node.function != "in" or type(constant) is not list:
        return binary
    if not all(type(each) is str and "[" not in each for each in constant):
        return binary
    texts = frozenset(constant)  # so that a long list costs what a short one does

    def is_listed(step: Step, item: Any) -> Any:
        return text in texts if type(text := first(step, item)) is str and "[" not in text else binary(step, item)

    return is_listed


def _loop(node: tree.Loop) -> Evaluate:
    macro, over, slot = MACROS[node.macro], compile_value(node.over), _slot(node.variable)
    [types] = [types for types in macro.bodies if len(types) == len(node.bodies)]
    bodies = [
        (_truth(body) if kind == "bool" else compile_value(body), sum(1 for _ in tree.walk(body)))
        for body, kind in zip(node.bodies, types, strict=True)
    ]

    def of_element(step: Step, item: Any, body: Evaluate, cost: int) -> Callable[[Any], Any]:
        def apply(element: Any) -> Any:
            step.spend(cost)
            step.memo[slot] = element
            return body(step, item)

        return apply

    def members_of(container: Any, step: Step) -> tuple[Sequence[Any], bool]:
        container = known(step.open(container, [Wildcard.KEY])) if type(container) is str else container
        if type_of(type(container)) not in ("list", "map"):
            raise Unknown("it is no list or map", node.over)
        elements, complete = members(container)
        step.spend(0 if elements is container else len(elements) // 10)
        return elements, complete

    def loop(step: Step, item: Any) -> Any:
        container = over(step, item)
        outer = step.memo.get(slot)
        try:
            elements, complete = (container, True) if type(container) is list else members_of(container, step)
            return macro.meaning(elements, complete, *[of_element(step, item, *body) for body in bodies])
        except Unknown as unknown:
            unknown.where = unknown.where or node.over
            raise
        finally:
            step.memo[slot] = outer

    return loop


def _computed(node: tree.Computed, is_required: bool = False) -> Evaluate:
    operand = compile_value(node.operand)

    def compare(step: Step, item: Any) -> bool:
        given = operand(step, item)
        try:
            form = with_values(node.form, given)
        except Unknown as unknown:
            raise Unknown(unknown.cause, node.operand) from None
        step.spend(len(form.values))
        if is_required:  # only now is it known as what type the field is read
            require_fields(form, step, item)
        if (truth := _comparison(form)(step, item)) is None:
            raise Unknown("", replace(form, values=()))
        if (wider := with_held_texts(form, step)) and _comparison(wider)(step, item) is not truth:
            raise Unknown("it gives one answer as text and another as the JSON list that it holds", node.operand)
        return truth

    return compare


def _required(node: tree.Required) -> Evaluate:
    if isinstance(node.form, tree.Computed):
        return _computed(node.form, is_required=True)
    form, truth = tree.short_form(node), _truth(node.form)

    def required(step: Step, item: Any) -> Any:
        if form:
            require_fields(form, step, item)
        elif isinstance(node.form, tree.NotFrom):
            require_values(node.form.values, step, item)
        return truth(step, item)

    return required
