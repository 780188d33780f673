"""The macros' loops, compiled. Each round is charged the size of its body."""

from collections.abc import Sequence
from typing import Any

from rulesctl.engine.access import Compile, Evaluate, variable_slot
from rulesctl.engine.step import Step
from rulesctl.language import expressions as tree
from rulesctl.language.macros import MACROS
from rulesctl.language.paths import Wildcard
from rulesctl.language.values import OUT_OF_STEPS, Unknown, known, members, type_of

_INCOMPLETE = "not all of its keys are known"


def compile_loop(node: tree.Loop, compile_value: Compile, compile_truth: Compile) -> Evaluate:
    macro, over, slot = MACROS[node.macro], compile_value(node.over), variable_slot(node.variable)
    [types] = [types for types in macro.bodies if len(types) == len(node.bodies)]
    bodies = dict(zip(types, node.bodies, strict=True))
    holds, test_cost = (compile_truth(bodies["bool"]), _size(bodies["bool"])) if "bool" in bodies else (None, 0)
    result, result_cost = (compile_value(bodies["any"]), _size(bodies["any"])) if "any" in bodies else (None, 0)
    decisive, finish = macro.decisive, macro.finish

    def quantify(step: Step, item: Any) -> Any:
        assert holds is not None
        elements, complete, memo, doubt = over(step, item), True, step.memo, None
        outer = memo.get(slot)
        try:
            if type(elements) is not list:
                elements, complete = _members(elements, step)
            for memo[slot] in elements:
                step.budget -= test_cost
                try:
                    if step.budget < 0:
                        raise Unknown(OUT_OF_STEPS)
                    if holds(step, item) is decisive:
                        return decisive
                except Unknown as unknown:
                    if unknown.cause == OUT_OF_STEPS:
                        raise
                    doubt = doubt or (unknown.cause, unknown.where, unknown.missing)
            if doubt or not complete:
                raise Unknown(*(doubt or (_INCOMPLETE, None, False)))
            return not decisive
        except Unknown as unknown:
            unknown.where = unknown.where or node.over
            raise
        finally:
            memo[slot] = outer

    def gather(step: Step, item: Any) -> Any:
        elements, complete, memo, kept = over(step, item), True, step.memo, []
        outer = memo.get(slot)
        try:
            if type(elements) is not list:
                elements, complete = _members(elements, step)
            if not complete:
                raise Unknown(_INCOMPLETE)
            for element in elements:
                memo[slot] = element
                if holds:
                    step.spend(test_cost)
                    if not holds(step, item):
                        continue
                step.budget -= result_cost
                if result and step.budget < 0:
                    raise Unknown(OUT_OF_STEPS)
                kept.append(result(step, item) if result else element)
            return finish(kept) if finish else kept
        except Unknown as unknown:
            unknown.where = unknown.where or node.over
            raise
        finally:
            memo[slot] = outer

    return gather if decisive is None else quantify


def _size(body: tree.Expression) -> int:
    return sum(1 for _ in tree.walk(body))


def _members(container: Any, step: Step) -> tuple[Sequence[Any], bool]:
    container = known(step.open(container, [Wildcard.KEY])) if type(container) is str else container
    if type_of(type(container)) not in ("list", "map"):
        raise Unknown("it is no list or map")
    elements, complete = members(container)
    step.spend(0 if elements is container else len(elements) // 10)
    return elements, complete
