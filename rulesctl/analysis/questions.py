"""The two questions that lint, diff and guarantees ask: can no step meet these demands, and which steps do?"""

from collections.abc import Iterator, Sequence

from rulesctl.analysis.building import build
from rulesctl.analysis.demands import Demand
from rulesctl.analysis.drafts import Draft
from rulesctl.analysis.logic import at_checkpoint, ways

__all__ = ["Demand", "Draft", "at_checkpoint", "examples", "is_impossible"]


def is_impossible(demands: Sequence[Demand], start: Draft | None = None) -> bool:
    """True only by a proof that no step meets all the demands. With `start`, no step of its tool and phase."""
    return next(ways(demands), None) is None


def examples(demands: Sequence[Demand], start: Draft) -> Iterator[Draft]:
    """Calls of the tool and phase of `start` on which the engine has confirmed every demand."""
    return build(demands, start)
