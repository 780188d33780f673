"""The two questions that lint, diff and guarantees ask: can no step meet these demands, and which steps do?

z3 takes a tenth of a second to load, so it is asked only what the cheap path leaves open.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from rulesctl.analysis.branches import as_bound, open_branches
from rulesctl.analysis.building import Builder
from rulesctl.analysis.demands import Demand, at_checkpoint
from rulesctl.analysis.drafts import Draft
from rulesctl.language.expressions import Always, Condition, Count, Earlier, Leaf, Total

__all__ = ["Demand", "Draft", "at_checkpoint", "entails", "examples", "is_impossible"]

_MOST_WAYS = 8
_GLANCE = 40  # moves tried for an example, before the solver is asked for a proof
_EFFORT = 2_000  # moves tried for one call, its elements and its earlier calls


def is_impossible(demands: Sequence[Demand], start: Draft | None = None) -> bool:
    """Whether it is proved that no step meets all the demands. With `start`, only steps of its tool and phase count."""
    if (ways := open_branches(demands)) == []:
        return True
    builder, blank = Builder(iter(range(_GLANCE)), _cheap_examples), start or Draft("any_tool", "after", {})
    if any(builder.meet(way, blank) for way in ways or ()):
        return False
    from rulesctl.analysis.solving import Solver

    with Solver(demands, start, entails) as solver:
        return solver.is_impossible()


@lru_cache(maxsize=4096)
def entails(narrow: Condition, wide: Condition, strict: bool = False) -> bool:
    """Whether `wide` is not false wherever `narrow` is not or, if `strict`, is true wherever `narrow` is."""
    return is_impossible([Demand(narrow, True, strict), Demand(wide, False, not strict)])


def examples(demands: Sequence[Demand], start: Draft) -> Iterator[Draft]:
    """Calls of the tool and phase of `start` on which the engine has confirmed every demand."""
    return _examples(demands, start, iter(range(_EFFORT)))


def _cheap_examples(demands: Sequence[Demand], start: Draft, effort: Iterator[int]) -> Iterator[Draft]:
    builder = Builder(effort, _cheap_examples)
    return filter(None, (builder.meet(way, start) for way in open_branches(demands) or ()))


def _examples(demands: Sequence[Demand], start: Draft, effort: Iterator[int]) -> Iterator[Draft]:
    if (ways := open_branches(demands)) == []:
        return
    # Half of the effort is kept for the solver's solutions.
    builder, unmet = Builder(islice(effort, _EFFORT // 2), _examples), ways is None
    for way in ways or ():
        others = [
            each.condition for each in way if not isinstance(each.condition, Leaf | Count | Earlier | Total | Always)
        ]
        glance = builder._replace(effort=islice(effort, _GLANCE)) if others else builder
        if draft := all(map(as_bound, others)) and glance.meet(way, start):
            yield draft
        unmet = unmet or bool(others) or not draft
    if unmet:
        from rulesctl.analysis.solutions import Solution
        from rulesctl.analysis.solving import Solver

        with Solver(demands, start, entails) as solver:
            for way in islice(solver.ways(), _MOST_WAYS):
                solution = Solution(solver, lambda goal, blank: _examples(goal, blank, effort))
                if draft := Builder(effort, _examples, solution.hints()).meet(way, solution.call(start)):
                    yield draft
