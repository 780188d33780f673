"""Building a call that meets demands: take one that is unmet, and make the move that leaves the fewest unmet."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, product
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.analysis.demands import Demand, at_checkpoint
from rulesctl.analysis.drafts import Draft, spots
from rulesctl.analysis.reach import tool_names
from rulesctl.analysis.samples import BROKEN, numbers, values_for
from rulesctl.analysis.source_moves import source_moves
from rulesctl.engine.checker import Checker
from rulesctl.engine.evaluate import compile_condition
from rulesctl.language.expressions import AllOf, Always, Constant, Count, Earlier, Leaf, NotFrom, Required, Total, find
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import ITEM, Path, parse_path
from rulesctl.language.reads import fields_of
from rulesctl.language.values import read_constant
from rulesctl.model.definitions import Memory
from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import matches_any

Examples = Callable[[Sequence[Demand], Draft, Iterator[int]], Iterator[Draft]]
_MOST_UNMET = 250  # a call that needs more fields than this is no small witness
_MOST_MOVES = 400  # for one demand
_MOST_REPEATS = 2_000  # elements of an array, or earlier calls


@lru_cache(maxsize=256)
def _remembering(conditions: tuple[Any, ...], memories: tuple[Memory, ...]) -> Checker:
    """A checker with no rule to apply, which only keeps the facts that these conditions read."""
    return Checker([Rule("", "", (), AllOf(conditions), memories=memories)])


class Builder(NamedTuple):
    effort: Iterator[int]  # one is taken for each move that is tried
    examples: Examples  # for elements and earlier calls
    hints: Mapping[Path, Sequence[str]] = {}

    def meet(self, demands: list[Demand], draft: Draft) -> Draft | None:
        """A call like the draft, on which the engine has confirmed each of these demands on atoms."""
        checker = _remembering(
            tuple(each.condition for each in demands if not isinstance(each.condition, Leaf)), draft.memories
        )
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
            for _, moved in zip(self.effort, _moves(target, demands, draft, self), strict=False):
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
    """Whether a change that is made to meet one demand is likely to affect the other."""
    paths = [parse_path(each.condition.field) for each in (one, other) if isinstance(each.condition, Leaf | Count)]
    return not paths or (
        len(paths) == 2 and (paths[0].deep or paths[1].deep or paths[0].keys[-1:] == paths[1].keys[-1:])
    )


def _moves(target: Demand, demands: list[Demand], draft: Draft, builder: Builder) -> Iterator[Draft]:
    target, demands = _plain(target), list(map(_plain, demands))
    atom = target.condition
    peers = [each for each in demands if type(each.condition) is type(atom) and each != target]
    moves: Iterator[Draft]
    if isinstance(atom, Leaf):
        moves = _leaf_moves(target, peers, draft, builder.hints.get(parse_path(atom.field), ()))
    elif isinstance(atom, Count):
        moves = _count_moves(atom, [each.condition for each in peers], draft, builder)
    elif isinstance(atom, Earlier):
        moves = _earlier_moves(target, peers, draft, builder)
    elif isinstance(atom, Total):
        moves = _total_moves(atom, [each.condition for each in peers], draft)
    elif isinstance(atom, NotFrom):
        moves = chain(source_moves(atom, [each.condition for each in peers], draft), _field_moves(atom, draft))
    else:
        moves = _field_moves(atom, draft)
    yield from islice(moves, _MOST_MOVES)
    for field in (atom.field,) if isinstance(atom, Leaf | Count) else fields_of(atom):
        spot = next(spots(field))
        yield draft.put(spot, ABSENT)
        yield from (draft.put(spot[:length], text) for text in _broken(peers) for length in range(len(spot), 0, -1))
        if field in getattr(atom, "same", ()):
            yield draft.put(spot, list(range(limits.SAME_VALUES + 1)))


def _broken(peers: list[Demand]) -> list[str]:
    """Broken JSON text to try in a field. No path leads into it, but its words are still found."""
    leaves = [each for each in peers if isinstance(each.condition, Leaf) and each.condition.values]
    words = [
        leaf.values[0] for leaf, truth, _ in leaves if leaf.operator == ("contains" if truth else "doesNotContain")
    ]
    return [BROKEN, " ".join([BROKEN, *words])] if words else [BROKEN]


def _plain(demand: Demand) -> Demand:
    """The demand without its `ifAbsent`, which makes no difference to the changes worth trying."""
    return demand._replace(condition=demand.condition.form) if isinstance(demand.condition, Required) else demand


def _field_moves(atom: Any, draft: Draft) -> Iterator[Draft]:
    """Drafts with small changes to the fields that the atom reads, for what the solver did not settle."""
    places = [spot for field in fields_of(atom) if len(spot := next(spots(field))) > 1]
    numbered = [spot for spot in places if type(draft.at(spot)) in (int, float)]
    yield draft.put_each({spot: str(draft.at(spot)) for spot in numbered})
    # Two texts are compared letter by letter and added end to end, even if they spell numbers.
    for spot, large, small in product(places, ("1000000", "1000000e-1"), "90") if places[1:] else ():
        yield draft.put_each(dict.fromkeys(places, small) | {spot: large})
    constants = [read_constant(each.json) for each in find(atom, Constant)][:8]
    listed = [each for value in constants for each in (list(value)[:8] if isinstance(value, list | dict) else [value])]
    near = numbers(each for each in listed if type(each) in (int, float))
    for value in (*near, *(each for each in listed if type(each) is str), "x", 1, 0, "", [], True, False, ["x"]):
        yield from (draft.put(spot, value) for spot in places)
        yield draft.put_each(dict.fromkeys(places, value))
        yield from (draft.put_each(dict.fromkeys(places, rest) | {places[0]: value}) for rest in (0, 1) if places[1:])
    for spot in places:  # a path enters a list, where an expression does not
        yield from (
            draft.put(spot[:at], [held])
            for at in (len(spot), len(spot) - 1)
            if (held := draft.at(spot[:at])) is not ABSENT
        )
        if type(text := draft.at(spot)) is str:  # and it looks into the JSON that a text quotes
            yield draft.put(spot, f"see {json.dumps({'key': text})}")


def _leaf_moves(target: Demand, peers: list[Demand], draft: Draft, hints: Sequence[str]) -> Iterator[Draft]:
    related = [each for each in peers if _overlap(each, target)]
    for spot in spots(target.condition.field):
        yield from (draft.put(spot, value) for value in islice(values_for([target, *related], hints), _MOST_MOVES // 2))
        if draft.at(spot) is not ABSENT:
            yield from (draft.add(spot, value) for value in values_for([target, *related], hints))


def _count_moves(count: Count, peers: list[Count], draft: Draft, builder: Builder) -> Iterator[Draft]:
    where = count.where or Always()
    goals = [[Demand(where, True, True)]]
    goals += [
        [Demand(where, truth, strict), Demand(peer.where or Always(), not truth, True)]
        for peer in peers
        for truth, strict in ((True, True), (False, True), (True, False))
    ]
    blank = Draft(draft.tool, draft.phase, {})
    elements = [
        each.roots.get(ITEM, {}) for goal in goals for each in islice(builder.examples(goal, blank, builder.effort), 1)
    ]
    sizes = numbers((value for each in (count, *peers) for value in each.values), whole=True)
    arrays = [[element] * size for size in sizes if size <= _MOST_REPEATS for element in elements]
    for spot in spots(count.field):
        spot = spot[: -1 if parse_path(count.field).deep else None]
        yield from (draft.put(spot, array) for array in [*arrays, "many"])
        if isinstance(held := draft.at(spot), list):
            yield from (draft.put(spot, held + array) for array in arrays)
            yield from (draft.add(spot[:-1], {spot[-1]: array}) for array in arrays if len(spot) > 1)


def _earlier_moves(target: Demand, peers: list[Demand], draft: Draft, builder: Builder) -> Iterator[Draft]:
    own, *others = (
        Demand(at_checkpoint(each.condition.where or Always(), "after"), each.truth, each.strict)
        for each in (target, *peers)
    )
    for tool in tool_names(target.condition.tools):
        for goal in ([own, *others], [own]):
            for past in islice(builder.examples(goal, Draft(tool, "after", {}), builder.effort), 3):
                yield _after(past, target.condition.same, draft)


def _total_moves(total: Total, peers: list[Total], draft: Draft) -> Iterator[Draft]:
    amounts = numbers((value for each in (total, *peers) for value in each.values), whole=total.of is None)
    earlier = [Draft(tool, "after", {}) for tool in tool_names(total.tools)]
    # Calls that differ in a field which only another total goes by are left out of that one.
    extra = [next(spots(field)) for peer in peers for field in peer.same if field not in total.same]
    earlier += [past.put(spot, "b2") for past in earlier for spot in extra[:4]]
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
