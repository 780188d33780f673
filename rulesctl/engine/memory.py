"""`earlier` and `total`: the facts that a job keeps, and the tests that read them.

A fact is one short text under a hash of its condition and the call's `same` values, so a check costs the same at
any step of a job. A call whose `same` values can't be read goes under the hash of the condition alone, and makes
every answer that it might have changed unknown.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import product
from typing import Any, Literal, NamedTuple

import msgspec

from rulesctl import limits
from rulesctl.engine.payloads import convert
from rulesctl.engine.readers import reader
from rulesctl.engine.selection import select
from rulesctl.engine.step import Facts, Step
from rulesctl.language.comparisons import holds_between, predicate
from rulesctl.language.expressions import Earlier, Total
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import parse_path
from rulesctl.language.structs import canonical
from rulesctl.model.tool_names import matches_any

_TRUTHS = {"yes": True, "no": False}
_WORDS = {True: "yes", False: "no", None: "unknown"}
Bounds = tuple[Fraction, Fraction]


class Pending(NamedTuple):
    """A fact that a call will write when it finishes."""

    key: str
    keep: Literal["any", "latest", "sum"]  # whether some call held, whether the last one did, or a total


class Share(NamedTuple):
    """What a call added to a total."""

    key: str
    bounds: str


class Forgotten:
    """Facts that are all unknown."""

    def get(self, key: str, /) -> str:
        return _WORDS[None]

    def __setitem__(self, key: str, value: str, /) -> None:
        pass


def subject(node: Earlier | Total) -> str:
    """Names what is remembered. Totals that differ only in their limit share it."""
    return hashlib.sha256(
        canonical(node if isinstance(node, Earlier) else [node.tools, node.of, node.same])
    ).hexdigest()


def earlier_test(earlier: Earlier) -> Callable[[Step, Any], bool | None]:
    name = subject(earlier)

    def test(step: Step, item: Any) -> bool | None:
        keys, facts = _keys(name, earlier, step), step.facts or {}
        if keys is None:
            return None
        if not keys:
            return False
        truth = agreed(recalled(key, facts, step) for key in keys)
        if (earlier.latest or not truth) and (facts.get(name) is not None or name in step.pending):
            return None
        return truth

    def recalled(key: str, facts: Facts, step: Step) -> bool | None:
        truth = _TRUTHS.get(facts.get(key) or "no")
        return None if (earlier.latest or not truth) and key in step.pending else truth

    return test


def total_test(total: Total) -> Callable[[Step, Any], bool | None]:
    name, wanted = subject(total), tuple(Fraction(str(value)) for value in total.values)
    holds, phase = predicate(total.operator, wanted), total.phase

    def test(step: Step, item: Any) -> bool | None:
        keys, facts = _keys(name, total, step), step.facts or {}
        if keys is None or facts.get(name) is not None:
            return None
        # After a call, those still under way can be left out: each is checked with its own output in turn.
        if phase == "after" and step.phase == "before" and any(key in step.pending for key in (name, *keys)):
            return None
        sums = [_read_bounds(facts.get(key)) for key in keys]
        # After the call, a share that was known before it is in the facts already.
        if (step.phase == phase or step.facts is None) and matches_any(step.tool, total.tools):
            sums = [_with_share(bounds, total, step) for bounds in sums]
        return agreed(None if each is None else holds_between(holds, wanted, *each, whole=False) for each in sums)

    return test


def agreed(truths: Iterable[bool | None]) -> bool | None:
    """A `same` field with several values asks about each. Whether one or all should count can't be known."""
    distinct = set(truths)
    return distinct.pop() if len(distinct) == 1 else None


def without_output(step: Step) -> Step:
    """The call as known while it runs, or once it has raised."""
    as_run = step.as_run and without_output(step.as_run)
    return msgspec.structs.replace(step, phase="after", output=UNREADABLE, memo={}, as_run=as_run)


def pending_facts(node: Earlier | Total, name: str, step: Step) -> list[Pending]:
    keep: Any = "sum" if isinstance(node, Total) else "latest" if node.latest else "any"
    return [Pending(key, keep) for key in _storable_keys(name, node, step)]


def remember_truth(fact: Pending, truth: bool | None, facts: Facts) -> None:
    if fact.keep != "any" or truth or (truth is None and facts.get(fact.key) != "yes"):
        facts[fact.key] = _WORDS[truth]


def remember_share(total: Total, name: str, step: Step, facts: Facts) -> list[Share]:
    share = _share(total, step)
    if total.of and share != _share(total, _as_filtered(step)):  # what a filter removed is never stored
        share = None
    keys = _storable_keys(name, total, step)
    for key in keys:
        _add(key, share, facts)
    return [Share(key, f"{share[0]} {share[1]}") for key in keys] if share else []


def take_back(share: Share, facts: Facts) -> None:
    """For a call that never started."""
    bounds = _read_bounds(share.bounds)
    _add(share.key, bounds and (-bounds[0], -bounds[1]), facts)


def _add(key: str, share: Bounds | None, facts: Facts) -> None:
    bounds = _read_bounds(facts.get(key))
    facts[key] = f"{bounds[0] + share[0]} {bounds[1] + share[1]}" if bounds and share else _WORDS[None]


def _with_share(bounds: Bounds | None, total: Total, step: Step) -> Bounds | None:
    share = _share(total, step)
    return None if bounds is None or share is None else (bounds[0] + share[0], bounds[1] + share[1])


def _share(total: Total, step: Step) -> Bounds | None:
    """A tool may refuse a negative amount, so one lowers the least that the total can be, and not the most."""
    amounts = reader(total.of, "number")(step, None) if total.of else [1]
    if any(amount is UNREADABLE or amount in (math.inf, -math.inf) or abs(amount) > 10**300 for amount in amounts):
        return None
    exact = [Fraction(str(amount)) for amount in amounts]
    return sum(exact, Fraction()), sum((amount for amount in exact if amount > 0), Fraction())


def _read_bounds(fact: str | None) -> Bounds | None:
    try:
        low, high = ("0 0" if fact is None else fact).split()
        return Fraction(low), Fraction(high)
    except (ValueError, ZeroDivisionError):
        return None


def _storable_keys(name: str, node: Earlier | Total, step: Step) -> list[str]:
    """What a filter removed is never hashed into the store: such a call counts as unreadable."""
    keys = _keys(name, node, step)
    return [name] if keys is None or keys != _keys(name, node, _as_filtered(step)) else keys


def _as_filtered(step: Step) -> Step:
    remaining = step.filtered_output if step.remaining_output is None else step.remaining_output
    output = UNREADABLE if step.output is UNREADABLE else remaining
    filtered = {"input": step.filtered_input, "output": output, "context": step.filtered_context}
    return msgspec.structs.replace(step, **filtered, memo={})


def _keys(name: str, node: Earlier | Total, step: Step) -> list[str] | None:
    """One for each combination of the call's `same` values. An absent field equals nothing, but shares a total."""
    choices = []
    for field in node.same:
        nodes = select(parse_path(field), step)
        if any(each is UNREADABLE for each in nodes):
            return None
        values = _comparable(convert([each for each in nodes if each is not ABSENT]))
        spelt = sorted({json.dumps(value, sort_keys=True) for value in values})
        choices.append(spelt or ([""] if isinstance(node, Total) else []))
    if math.prod(map(len, choices)) > limits.SAME_VALUES:
        return None
    return [hashlib.sha256(json.dumps([name, *same]).encode()).hexdigest() for same in product(*choices)]


def _comparable(node: Any) -> Any:
    """As a tool would tell values apart: 7, 7.0, "7" and [7] are one."""
    if type(node) is list:
        parts = [_comparable(item) for item in node if item is not None]
        return [value for part in parts for value in (part if type(part) is list else [part])]
    if isinstance(node, dict):
        return {key: _comparable(item) for key, item in node.items()}
    if type(node) is float and node.is_integer():
        node = int(node)
    return node if type(node) is str else json.dumps(node)
