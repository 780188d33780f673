"""The calls to try, in search of one that breaks a guarantee."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rulesctl.analysis.queries import Demand, Draft, examples
from rulesctl.guarantees.circumstances import circumstances
from rulesctl.guarantees.proofs import Breach
from rulesctl.guarantees.trials import BreachSearch
from rulesctl.language.expressions import Always, Condition, Leaf, Total, find
from rulesctl.language.paths import parse_path
from rulesctl.language.reads import fields_of
from rulesctl.model.names import is_name

_EXAMPLES = 6  # tried for one question
_SPLITS = (2, 5, 20, 200)  # into how many calls a total is split
_MANY_RULES = 64  # beyond which the engine tries their bounds sooner than the analysis finds a gap
_MOST_CALLS = 1_000  # that are made to pass a count


def attempts(trial: BreachSearch, condition: Condition, passes: list[Demand], start: Draft) -> Iterator[Breach | None]:
    """Tries calls for which `if` is true: alone, in a total, or with messages and a time.

    Last come calls where it is unknown.
    """

    def each_example(wanted: Demand, times: int = 1, varied: Sequence[str] = ()) -> Iterator[Breach | None]:
        for draft in islice(examples([wanted, *passes], start), _EXAMPLES) if is_name(start.tool) else ():
            yield trial.run(draft.earlier, [_numbered(draft, varied, number).call() for number in range(times)])

    if len(passes) > _MANY_RULES and is_name(start.tool):
        yield from (trial.run(each.earlier, [each.call()]) for each in _at_the_bounds(condition, passes, start))
    yield from each_example(Demand(condition, True, True))
    for total in find(condition, Total):
        # A rule may keep a total for each user, say, where the guarantee adds them all up.
        apart = {field for each in passes for kept in find(each.condition, Total) for field in kept.same}
        varied = sorted(apart.difference(total.same))
        for share, times in _shares(total):
            for fields in ((), varied) if varied else ((),):
                yield from each_example(Demand(share, True, True), times, fields)
    for earlier, call in circumstances([Demand(condition, True, True), *passes], start) if is_name(start.tool) else ():
        yield trial.run(earlier, [call])
    yield from each_example(Demand(condition, True, False))


def _at_the_bounds(condition: Condition, passes: list[Demand], start: Draft) -> Iterator[Draft]:
    """A call for which `if` is true, with one field at or beside each value that it is compared with."""
    leaves = [leaf for each in (condition, *(each.condition for each in passes)) for leaf in find(each, Leaf)]
    for draft in islice(examples([Demand(condition, True, True)], start), 1):
        for field in dict.fromkeys(fields_of(condition)):
            path = parse_path(field)
            values = [value for leaf in leaves if leaf.field == field for value in leaf.values]
            values += [value + step for value in values if isinstance(value, int | float) for step in (1, -1)]
            yield from (draft.put((path.root, *map(str, path.keys)), value) for value in dict.fromkeys(values))


def _shares(total: Total) -> Iterator[tuple[Condition, int]]:
    """Ways to pass the total's bound: what each call must be, and how many calls are enough."""
    if not total.values or total.phase != "before":
        return
    bound = max(total.values)
    if total.of is None:
        yield Always(), int(min(max(bound, 0), _MOST_CALLS)) + 1
        return
    for split in _SPLITS:
        yield Leaf(total.of, "number", "greaterThanOrEqual", (bound // split or 1,)), 2 * split + 1


def _numbered(draft: Draft, fields: Sequence[str], number: int) -> Draft:
    """The draft with a value in each of those fields that no draft with another `number` has."""
    for path in map(parse_path, fields):
        draft = draft.put((path.root, *map(str, path.keys)), f"v{number + 1}")
    return draft
