"""Building a call that meets demands: take one that is unmet, and make the move that leaves the fewest unmet."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rulesctl.analysis.demands import Demand
from rulesctl.analysis.drafts import Draft, spots
from rulesctl.analysis.logic import at_checkpoint, ways
from rulesctl.analysis.reach import tool_names
from rulesctl.analysis.samples import BROKEN, numbers, values_for
from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_condition
from rulesctl.language.expressions import AllOf, Always, Count, Earlier, Leaf, Total
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import ITEM, parse_path
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import matches_any

_MOST_WAYS = 12
_MOST_UNMET = 250  # a call that needs more fields than this is no small witness
_MOST_MOVES = 400  # for one demand
_EFFORT = 2_000  # moves tried for one call, its elements and its earlier calls
_MOST_REPEATS = 2_000  # elements of an array, or earlier calls


def build(demands: Sequence[Demand], start: Draft, effort: Iterator[int] | None = None) -> Iterator[Draft]:
    effort = effort or iter(range(_EFFORT))
    for way in islice(ways(demands), _MOST_WAYS):
        if draft := _meet(way, start, effort):
            yield draft


@lru_cache(maxsize=256)
def _remembering(memories: tuple[Earlier | Total, ...]) -> Checker:
    """Checks nothing, and keeps the facts that these conditions read."""
    return Checker([Rule("", "", (), AllOf(memories))])


def _meet(demands: list[Demand], draft: Draft, effort: Iterator[int]) -> Draft | None:
    checker = _remembering(tuple(each.condition for each in demands if isinstance(each.condition, Earlier | Total)))
    tests = [(demand, compile_condition(demand.condition)) for demand in demands]

    def unmet(draft: Draft) -> list[Demand]:
        step, item = draft.checked(checker), draft.roots.get(ITEM)
        truths = [(demand, test(step, item)) for demand, test in tests]
        return [
            demand for demand, truth in truths if truth is not demand.truth and (demand.strict or truth is not None)
        ]

    left, seen = unmet(draft), [draft]
    while 0 < len(left) <= _MOST_UNMET and len(seen) < len(demands) + 4:
        target, best = left[0], None
        # Demands on other fields get their own turn, so a move is perfect once it leaves only those.
        elsewhere = {each for each in left[1:] if not _overlap(each, target)}
        for _, moved in zip(effort, _moves(target, demands, draft, effort), strict=False):
            after = unmet(moved)
            if target not in after and moved not in seen and (best is None or len(after) < len(best[1])):
                best = moved, after
                if elsewhere.issuperset(after):
                    break
        if best is None:
            return None
        draft, left = best
        seen.append(draft)
    return None if left else draft


def _overlap(one: Demand, other: Demand) -> bool:
    """Whether a move for one is likely to bear on the other."""
    paths = [parse_path(each.condition.field) for each in (one, other) if isinstance(each.condition, Leaf | Count)]
    return not paths or (
        len(paths) == 2 and (paths[0].deep or paths[1].deep or paths[0].keys[-1:] == paths[1].keys[-1:])
    )


def _moves(target: Demand, demands: list[Demand], draft: Draft, effort: Iterator[int]) -> Iterator[Draft]:
    atom = target.condition
    peers = [each for each in demands if type(each.condition) is type(atom) and each != target]
    if isinstance(atom, Leaf):
        moves = _leaf_moves(target, peers, draft)
    elif isinstance(atom, Count):
        moves = _count_moves(atom, [each.condition for each in peers], draft, effort)
    elif isinstance(atom, Earlier):
        moves = _earlier_moves(target, peers, draft, effort)
    elif isinstance(atom, Total):
        moves = _total_moves(atom, [each.condition for each in peers], draft)
    else:
        return
    yield from islice(moves, _MOST_MOVES)
    for field in (atom.field,) if isinstance(atom, Leaf | Count) else atom.same:
        spot = next(spots(field))
        yield draft.put(spot, ABSENT)
        yield from (draft.put(spot[:length], BROKEN) for length in range(len(spot), 0, -1))


def _leaf_moves(target: Demand, peers: list[Demand], draft: Draft) -> Iterator[Draft]:
    related = [each for each in peers if _overlap(each, target)]
    for spot in spots(target.condition.field):
        yield from (draft.put(spot, value) for value in islice(values_for([target, *related]), _MOST_MOVES // 2))
        if draft.at(spot) is not ABSENT:
            yield from (draft.add(spot, value) for value in values_for([target, *related]))


def _count_moves(count: Count, peers: list[Count], draft: Draft, effort: Iterator[int]) -> Iterator[Draft]:
    where = count.where or Always()
    goals = [[Demand(where, True, True)]]
    goals += [
        [Demand(where, truth, strict), Demand(peer.where or Always(), not truth, True)]
        for peer in peers
        for truth, strict in ((True, True), (False, True), (True, False))
    ]
    blank = Draft(draft.tool, draft.phase, {})
    elements = [each.roots.get(ITEM, {}) for goal in goals for each in islice(build(goal, blank, effort), 1)]
    sizes = numbers((value for each in (count, *peers) for value in each.values), whole=True)
    arrays = [[element] * size for size in sizes if size <= _MOST_REPEATS for element in elements]
    for spot in spots(count.field):
        spot = spot[: -1 if parse_path(count.field).deep else None]
        yield from (draft.put(spot, array) for array in [*arrays, "many"])
        if isinstance(held := draft.at(spot), list):
            yield from (draft.put(spot, held + array) for array in arrays)
            yield from (draft.add(spot[:-1], {spot[-1]: array}) for array in arrays if len(spot) > 1)


def _earlier_moves(target: Demand, peers: list[Demand], draft: Draft, effort: Iterator[int]) -> Iterator[Draft]:
    own, *others = (
        Demand(at_checkpoint(each.condition.where or Always(), "after"), each.truth, each.strict)
        for each in (target, *peers)
    )
    for tool in tool_names(target.condition.tools):
        for goal in ([own, *others], [own]):
            for past in islice(build(goal, Draft(tool, "after", {}), effort), 3):
                yield _after(past, target.condition.same, draft)


def _total_moves(total: Total, peers: list[Total], draft: Draft) -> Iterator[Draft]:
    amounts = numbers((value for each in (total, *peers) for value in each.values), whole=total.of is None)
    earlier = [Draft(tool, "after", {}) for tool in tool_names(total.tools)]
    if total.of is None:
        counts = [times for amount in amounts for times in (amount - 1, amount) if 0 < times <= _MOST_REPEATS]
        yield from (_after(past, total.same, draft, times) for times in counts for past in earlier)
        return
    spot = next(spots(total.of))
    for amount in [*amounts, "lots"]:
        if matches_any(draft.tool, total.tools) and total.phase in ("before", draft.phase):
            yield draft.put(spot, amount)
        yield from (_after(past.put(spot, amount), total.same, draft) for past in earlier)


def _after(past: Draft, same: tuple[str, ...], draft: Draft, times: int = 1) -> Draft:
    """The draft as a later step than `past`, and alike in the `same` fields."""
    for spot in (next(spots(field)) for field in same):
        value: Any = next((held for held in (past.at(spot), draft.at(spot)) if held is not ABSENT), "a1")
        past, draft = past.put(spot, value), draft.put(spot, value)
    call = past.call()
    return draft._replace(earlier=draft.earlier + (call if call.output else replace(call, output=ABSENT),) * times)
