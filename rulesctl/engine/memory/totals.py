"""`total`: a sum over the job's calls. It is kept as the least and the most that it can be."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from rulesctl.engine.memory.facts import NO_FACTS, UNKNOWN, Pending, agreed
from rulesctl.engine.memory.same import Key, as_filtered, keys_of, storable_keys, subject
from rulesctl.engine.readers import reader
from rulesctl.engine.step import Facts, Step
from rulesctl.language.comparisons import holds_between, predicate
from rulesctl.language.expressions import Total
from rulesctl.language.markers import UNREADABLE
from rulesctl.model.tool_names import matches_any

Bounds = tuple[Fraction, Fraction]


class Share(NamedTuple):
    """What a call added to a total."""

    key: str
    bounds: str


def total_test(total: Total) -> Callable[[Step, Any], bool | None]:
    name, wanted = subject(total), tuple(Fraction(str(value)) for value in total.values)
    holds, phase = predicate(total.operator, wanted), total.phase

    def test(step: Step, item: Any) -> bool | None:
        keys, facts = keys_of(total, step), NO_FACTS if step.facts is None else step.facts
        if keys is None or facts.get(name) is not None:
            return None
        # After a call, those still under way can be left out: each is checked with its own output in turn.
        if phase == "after" and step.phase == "before" and any(map(step.awaits, (name, *(key.plain for key in keys)))):
            return None
        sums = [_so_far(key, facts) for key in keys]
        # After the call, a share that was known before it is in the facts already.
        if (step.phase == phase or step.facts is None) and matches_any(step.tool, total.tools):
            sums = [_plus(bounds, _share(total, step)) for bounds in sums]
        return agreed(None if each is None else holds_between(holds, wanted, *each, whole=False) for each in sums)

    return test


def _so_far(key: Key, facts: Facts) -> Bounds | None:
    """Spellings of one value share a total. A store of version 1 kept one for each, and that still counts."""
    bounds = _read(facts.get(key.plain))
    return bounds if key.spelt == key.plain else _plus(bounds, _read(facts.get(key.spelt)))


def pending_sums(total: Total, step: Step) -> list[Pending]:
    return [Pending(key.plain, "sum") for key in storable_keys(total, step)]


def remember_share(total: Total, step: Step, facts: Facts) -> list[Share]:
    share = _share(total, step)
    if total.of and share != _share(total, as_filtered(step)):  # what a filter removed is never stored
        share = None
    keys = list(dict.fromkeys(key.plain for key in storable_keys(total, step)))
    for key in keys:
        _add(key, share, facts)
    return [Share(key, f"{share[0]} {share[1]}") for key in keys] if share else []


def take_back(share: Share, facts: Facts) -> None:
    """For a call that never started."""
    bounds = _read(share.bounds)
    _add(share.key, bounds and (-bounds[0], -bounds[1]), facts)


def _add(key: str, share: Bounds | None, facts: Facts) -> None:
    bounds = _plus(_read(facts.get(key)), share)
    facts[key] = f"{bounds[0]} {bounds[1]}" if bounds else UNKNOWN


def _plus(one: Bounds | None, other: Bounds | None) -> Bounds | None:
    return one and other and (one[0] + other[0], one[1] + other[1])


def _share(total: Total, step: Step) -> Bounds | None:
    """A tool may refuse a negative amount, so one lowers the least that the total can be, and not the most."""
    amounts = reader(total.of, "number")(step, None) if total.of else [1]
    if any(amount is UNREADABLE or amount in (math.inf, -math.inf) or abs(amount) > 10**300 for amount in amounts):
        return None
    exact = [Fraction(str(amount)) for amount in amounts]
    return sum(exact, Fraction()), sum((amount for amount in exact if amount > 0), Fraction())


def _read(fact: str | None) -> Bounds | None:
    try:
        low, high = ("0 0" if fact is None else fact).split()
        return Fraction(low), Fraction(high)
    except (ValueError, ZeroDivisionError):
        return None
