"""Expressions compiled to functions of a step. Rule text never becomes Python source.

A test gives true, false or None for unknown. Anything else gives a value, or raises Unknown.
"""

from functools import lru_cache
from typing import Any, assert_never

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine import access
from rulesctl.engine.access import Evaluate
from rulesctl.engine.calls import compile_call
from rulesctl.engine.loops import compile_loop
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
from rulesctl.language.values import Unknown, known, read_constant

_CACHED = 65536
_STEPS = limits.EXPRESSION_STEPS
_TESTS = (tree.Always, AllOf, AnyOf, Leaf, Count, Earlier, Total)


@lru_cache(maxsize=_CACHED)
def compile_condition(condition: Condition) -> Test:
    """The condition as a test of a step.

    Each part that `all`, `any` and `not` combine has the whole budget of steps.
    """
    return plain_test(condition, _general_test) or _general_test(condition)


@lru_cache(maxsize=_CACHED)
def _general_test(condition: Condition) -> Test:
    if isinstance(condition, tree.Always | Leaf | Earlier | Total):
        return _test(condition)
    return _logic(condition, _STEPS)


@lru_cache(maxsize=_CACHED)
def _test(node: Condition) -> Test:
    match node:
        case tree.Always():
            return lambda step, item: True
        case Leaf() | Count() | Total():
            return _comparison(node)
        case Earlier():
            return earlier_test(node)
    return _logic(node)


def _logic(node: Condition, budget: int = 0, *, raises: bool = False) -> Test:
    """Compiles an `all`, an `any` or a single part to one function, which also applies any `not` around them.

    Given a budget, each part starts with that. With `raises`, it raises Unknown in place of giving None.
    """
    whole, is_negated = _without_not(node)
    is_any = isinstance(whole, AnyOf)
    decisive = is_any != is_negated
    # For each part: its function, the truth that settles the whole, the opposite truth, and the node to blame if it
    # gives no boolean. A test has no such node, since it gives None for unknown.
    parts: list[tuple[Evaluate, bool, bool, Expression | None]] = []
    for each in whole.parts if isinstance(whole, AllOf | AnyOf) else (whole,):
        part, flips = _without_not(each)
        settles = is_any != flips
        if budget and isinstance(part, AllOf | AnyOf):
            parts.append((compile_condition(part), settles, not settles, None))
        elif budget and part is not node and (test := plain_test(part, _general_test)):
            parts.append((test, settles, not settles, None))
        elif isinstance(part, _TESTS):
            parts.append((_test(part), settles, not settles, None))
        else:
            parts.append((compile_value(part), settles, not settles, part))

    def combined(step: Step, item: Any) -> Truth:
        is_known = True
        if raises:
            step.cause = None
        for evaluate, settles, goes_on, where in parts:
            if budget:
                step.budget = budget
            try:
                if (truth := evaluate(step, item)) is goes_on:
                    continue
                if truth is settles:
                    return decisive
                if where is not None:
                    step.cause = ("it is neither true nor false", where, False)
            except Unknown as unknown:
                step.cause = (unknown.cause, unknown.where, unknown.missing)  # not the exception, which holds the step
            is_known = False
        if is_known:
            return not decisive
        if raises:
            raise Unknown(*(step.cause or ("", node)))
        return None

    return combined


def _without_not(node: Condition) -> tuple[Condition, bool]:
    """What is under any `not`s, and whether their number is odd."""
    is_negated = False
    while isinstance(node, Not):
        node, is_negated = node.part, not is_negated
    return node, is_negated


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
            slot = access.variable_slot(name)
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
            return compile_call(node, compile_value)
        case tree.IfElse():
            test, then, otherwise = _truth(node.test), compile_value(node.then), compile_value(node.otherwise)
            return lambda step, item: then(step, item) if test(step, item) else otherwise(step, item)
        case tree.Loop():
            return compile_loop(node, compile_value, _truth)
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
    """A function that gives true or false, or raises Unknown."""
    if _gives_truth(node):
        return compile_value(node)
    if isinstance(node, Not) and _gives_truth(node.part):
        value = compile_value(node.part)
        return lambda step, item: not value(step, item)
    return _logic(node, raises=True)


def _gives_truth(node: Expression) -> bool:
    """Whether the node's function in `compile_value` can give only true or false, so its result needs no check."""
    match node:
        case tree.Call(name):
            return all(each.result == "bool" for each in FUNCTIONS[name].overloads)
        case tree.Loop(name):
            return MACROS[name].result == "bool"
        case tree.Named(_, body):
            return isinstance(body, Not | AllOf | AnyOf) or _gives_truth(body)
    return isinstance(node, tree.Has)


def _once(body: Evaluate) -> Evaluate:
    """A function that evaluates `body` once for each step, whose memo then has the value under `body`.

    It has its own budget, so it does not matter which rule asks first.
    """
    doubt = (body, Unknown)  # the key of why it is unknown

    def once(step: Step, item: Any) -> Any:
        if body in (memo := step.memo):
            return memo[body]
        if doubt not in memo:
            left, step.budget = step.budget, _STEPS
            try:
                value = memo[body] = body(step, None)
                return value
            except Unknown as unknown:
                memo[doubt] = (unknown.cause, unknown.where, unknown.missing)
            finally:
                step.budget = left
        raise Unknown(*memo[doubt])

    return once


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
