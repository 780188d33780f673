"""Earlier calls that tell two versions of a Memory apart.

Each version is written by a call of its own, with what the rule needs to find there. Both versions then see those
calls: one alone, both in either order, or one that never finishes.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations, product

from msgspec.structs import replace

from rulesctl.analysis.queries import Demand, Draft, examples
from rulesctl.analysis.reach import tool_names
from rulesctl.language.expressions import AllOf, Expression, Not, Recall, rewrite
from rulesctl.language.markers import ABSENT
from rulesctl.model.calls import Call
from rulesctl.model.definitions import Memory
from rulesctl.model.rules import Rule

_MOST_CALLS = 2
_MOST_HISTORIES = 150  # for one call


def with_histories(goal: Sequence[Demand], start: Draft, strong: Rule, weak: Rule) -> Iterator[Draft]:
    """Drafts with earlier calls that tell the versions apart, if a Memory has changed.

    `goal` is a demand on each condition.
    """
    known = [{each.id: each for each in rule.memories} for rule in (strong, weak)]
    changed = [(each, other) for each in strong.memories if (other := known[1].get(each.id, each)) != each]
    if not changed:
        return
    ids = {each.id for each, _ in changed}
    tools = list(dict.fromkeys(name for pair in changed for each in pair for name in tool_names(each.tools)[:8]))
    apart = [each._replace(condition=_apart(each.condition, ids, side)) for side, each in enumerate(goal)]
    # The version whose call the other one's `onlyIf` leaves out.
    for alone in (None, 0, 1) if any(one.only_if != other.only_if for one, other in changed) else (None,):
        copies = [_copy(pair, side, side == alone) for pair in changed for side in (0, 1)]
        writers = {each.id for each in copies}
        for draft in islice(examples(apart, start._replace(memories=(*start.memories, *copies))), _MOST_CALLS):
            others = tuple(call for call in draft.earlier if call.tool not in writers)
            for calls in islice(
                _histories([call for call in draft.earlier if call.tool in writers], tools), _MOST_HISTORIES
            ):
                yield draft._replace(earlier=others + calls)


def _apart(condition: Expression, ids: set[str], side: int) -> Expression:
    def renamed(node: Expression) -> Expression:
        return replace(node, id=f"{node.id}-{side}") if isinstance(node, Recall) and node.id in ids else node

    return rewrite(condition, renamed)


def _copy(versions: tuple[Memory, Memory], side: int, alone: bool) -> Memory:
    """One version of a Memory under an id of its own, written by a tool of that name."""
    memory, id = versions[side], f"{versions[side].id}-{side}"
    only_if = AllOf((memory.only_if, Not(versions[1 - side].only_if))) if alone else memory.only_if
    return replace(memory, id=id, tools=(id,), only_if=only_if)


def _histories(calls: list[Call], tools: list[str]) -> Iterator[tuple[Call, ...]]:
    calls = [*calls, *(replace(call, output=ABSENT) for call in calls)]
    for length in (1, 2):
        for chosen, names in product(permutations(calls, length), product(tools, repeat=length)):
            yield tuple(replace(call, tool=name) for call, name in zip(chosen, names, strict=True))
