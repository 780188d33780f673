"""`total`: a sum over calls, kept as the least and the most that it can be.

A job's own total with no window is one of its facts. Any other is a tally.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

from rulesctl.engine.facts import tallies
from rulesctl.engine.facts.kept import NO_FACTS, UNKNOWN, Pending, agreed
from rulesctl.engine.memory.same import Key, as_filtered, keys_of, storable_keys, subject
from rulesctl.engine.readers import reader
from rulesctl.engine.step import Facts, Slot, Step
from rulesctl.language.comparisons import holds_between, predicate
from rulesctl.language.expressions import Name, Total
from rulesctl.language.markers import UNREADABLE
from rulesctl.model.tool_names import matches_any

Bounds = tuple[Fraction, Fraction]


class Share(NamedTuple):
    """What a call added to a total."""

    key: str
    bounds: str  # for a tally, a `Tally` as text
    slot: Slot | None = None  # this and the next field say where in the tallies it is
    bucket: int = 0

    @property
    def is_running(self) -> bool:
        """Whether the share is only a placeholder for an amount that the call is yet to give."""
        return self.bounds == tallies.RUNNING.as_text()


def total_test(total: Total) -> Callable[[Step, Any], bool | None]:
    wanted = tuple(Fraction(str(value)) for value in total.values)
    holds, sums_at = predicate(total.operator, wanted), sums_reader(total)

    def test(step: Step, item: Any) -> bool | None:
        if (keys := keys_of(total, step)) is None:
            return None
        sums = sums_at(keys, step)
        truth = agreed(None if each is None else holds_between(holds, wanted, *each, whole=False) for each in sums)
        if truth is None and total.is_tallied:
            step.cause = _why_unknown(total, keys, step, NO_FACTS if step.facts is None else step.facts, sums)
        return truth

    return test


def sums_reader(total: Total) -> Callable[[list[Key], Step], list[Bounds | None]]:
    """What the total comes to at a step, with that step's own share, for each of its `same` values."""
    phase, so_far = total.phase, _tallied if total.is_tallied else _remembered

    def sums_at(keys: list[Key], step: Step) -> list[Bounds | None]:
        facts = NO_FACTS if step.facts is None else step.facts
        # After a call, those still under way can be left out: each is checked with its own output in turn.
        sums = so_far(total, keys, step, facts, phase == "after" and step.phase == "before")
        # After the call, a share that was known before it is in the facts already.
        if (step.phase == phase or step.facts is None) and matches_any(step.tool, total.tools):
            return [_plus(bounds, _share(total, step)) for bounds in sums]
        return sums

    return sums_at


def _remembered(total: Total, keys: list[Key], step: Step, facts: Facts, awaits: bool) -> list[Bounds | None]:
    name = subject(total)
    if facts.get(name) is not None or (awaits and any(map(step.awaits, (name, *(key.plain for key in keys))))):
        return [None]
    return [_so_far(key, facts) for key in keys]


def _tallied(total: Total, keys: list[Key], step: Step, facts: Facts, awaits: bool) -> list[Bounds | None]:
    unreadable, *found = (
        tallies.so_far(_slot(total, key), step.now, facts.tallies)
        for key in (subject(total), *(key.plain for key in keys))
    )
    if any(each.unknown or (awaits and each.running) for each in (unreadable, *found)):
        return [None]
    return [(Fraction(each.low), Fraction(each.high)) for each in found]


def _why_unknown(
    total: Total, keys: list[Key], step: Step, facts: Facts, sums: list[Bounds | None]
) -> tuple[str, Any, bool] | None:
    if None in sums:
        return "a call that counts towards the total is still running, or its values could not be read", None, False
    if any(tallies.is_dateless(_slot(total, key.plain), step.now, facts.tallies) for key in keys):
        return "no time was given", Name("now"), False
    return None


def _slot(total: Total, key: str) -> Slot:
    return Slot(total.across, total.within, subject(total), key)


def slots_of(total: Total, step: Step) -> list[Slot]:
    """The tallies that the step reads, and adds to if it counts."""
    return [_slot(total, key.plain) for key in keys_of(total, step) or ()]


def _so_far(key: Key, facts: Facts) -> Bounds | None:
    """A job's own total so far.

    Spellings of one value share a total. A store of version 1 kept one for each, and that still counts.
    """
    bounds = _read(facts.get(key.plain))
    return bounds if key.spelt == key.plain else _plus(bounds, _read(facts.get(key.spelt)))


def pending_sums(total: Total, step: Step) -> list[Pending]:
    return [Pending(key.plain, "sum") for key in storable_keys(total, step)]


def remember_share(total: Total, step: Step, facts: Facts) -> list[Share]:
    share = _share(total, step)
    if total.of and share != _share(total, as_filtered(step)):  # what a filter removed is never stored
        share = None
    keys = list(dict.fromkeys(key.plain for key in storable_keys(total, step)))
    if total.is_tallied:
        name = subject(total)
        amount = tallies.Tally(*share) if share else tallies.UNKNOWN_AMOUNT
        return [_tally(total, key, tallies.UNKNOWN_AMOUNT if key == name else amount, step, facts) for key in keys]
    for key in keys:
        _add(key, share, facts)
    return [Share(key, f"{share[0]} {share[1]}") for key in keys] if share else []


def remember_running(total: Total, step: Step, facts: Facts) -> list[Share]:
    """Marks a call as running in a tally of outputs, so that every job knows its amount to be open until it ends."""
    keys = dict.fromkeys(key.plain for key in storable_keys(total, step))
    return [_tally(total, key, tallies.RUNNING, step, facts) for key in keys]


def _tally(total: Total, key: str, tally: tallies.Tally, step: Step, facts: Facts) -> Share:
    slot = _slot(total, key)
    bucket = tallies.bucket_at(slot, step.now)
    tallies.add(slot, bucket, tally, facts.tallies)
    return Share(key, tally.as_text(), slot, bucket)


def stop_running(shares: Iterable[Share], facts: Facts, leaves: tallies.Tally = tallies.NOTHING) -> None:
    """Removes the marks of a call that has ended. A lost call `leaves` an unknown amount in their place."""
    for share in shares:
        if share.slot and share.is_running:
            tallies.add(share.slot, share.bucket, tallies.RUNNING.plus(leaves, -1), facts.tallies, -1)


@contextmanager
def leaving_out(shares: Sequence[Share], facts: Facts) -> Iterator[None]:
    """Hides a suspended call's marks for a while, so that it does not wait for itself when it is asked for again."""
    stop_running(shares, facts)
    yield
    for share in shares:
        if share.slot and share.is_running:
            tallies.add(share.slot, share.bucket, tallies.RUNNING, facts.tallies)


def take_back(share: Share, facts: Facts) -> None:
    """Takes a share out of its total, for a call that never started."""
    if share.slot:
        tallies.add(share.slot, share.bucket, tallies.read_tally(share.bounds), facts.tallies, -1)
        return
    bounds = _read(share.bounds)
    _add(share.key, bounds and (-bounds[0], -bounds[1]), facts)


def _add(key: str, share: Bounds | None, facts: Facts) -> None:
    bounds = _plus(_read(facts.get(key)), share)
    facts[key] = f"{bounds[0]} {bounds[1]}" if bounds else UNKNOWN


def _plus(one: Bounds | None, other: Bounds | None) -> Bounds | None:
    return one and other and (one[0] + other[0], one[1] + other[1])


def _share(total: Total, step: Step) -> Bounds | None:
    """The least and the most that the call adds.

    A tool may refuse a negative amount, so one lowers the least that the total can be, and not the most.
    """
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
