"""Loops that are nested deep enough to use up an expression's budget of steps."""

from collections.abc import Iterator

from rulesctl import limits
from rulesctl.language.expressions import Expression, Local, Loop, Named, find, operands
from rulesctl.lint.inference import Inference
from rulesctl.lint.places import Fault
from rulesctl.lint.possible import size_of

_USUAL_SIZE = 100  # of a list whose size only the step tells


def costly_loops(node: Expression, inference: Inference, rounds: int = 1) -> Iterator[Fault]:
    """Reports loops that may use up the budget.

    `rounds` is how often the node is evaluated; a `let` is evaluated once.
    """
    if not isinstance(node, Loop):
        for operand in operands(node):
            yield from costly_loops(operand, inference, 1 if isinstance(node, Named) else rounds)
        return
    yield from costly_loops(node.over, inference, rounds)
    size = size_of(inference.of(node.over))
    if size is None:
        # Parts of an outer loop's element add up to no more than the step holds.
        size = 1 if _is_part_of_an_element(node.over) else _USUAL_SIZE
    if rounds * size < limits.EXPRESSION_STEPS:
        for body in node.bodies:
            yield from costly_loops(body, inference, rounds * size)
        return
    message = (
        f"This loop runs {rounds * size:,} times if each list in the step has {_USUAL_SIZE} elements."
        f" After {limits.EXPRESSION_STEPS:,} steps the result is unknown, and the rule fires."
    )
    fix = "Work the inner list out once in a `let`, or look its entries up by key."
    yield Fault(node, ("deep-loops", "warning", message, fix))


def _is_part_of_an_element(over: Expression) -> bool:
    while isinstance(over, Loop):
        over = over.over
    return bool(find(over, Local))
