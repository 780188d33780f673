"""`earlier`: whether a call of the job fits.

Two spellings of one value, such as 7 and `007`, may be one thing to the tool or two, so each is unknown to the other.
"""

from collections.abc import Callable
from typing import Any

from rulesctl.engine.facts.kept import NO_FACTS, TRUTHS, UNKNOWN, Pending, agreed, remember_truth
from rulesctl.engine.memory.same import Key, keys_of, storable_keys, subject
from rulesctl.engine.step import Facts, Step
from rulesctl.language.expressions import Earlier


def _odd(key: Key) -> str:
    """The fact that says which spelling other than the plain one has been used, or is unknown if several have."""
    return f"odd{key.plain}"


def earlier_test(earlier: Earlier) -> Callable[[Step, Any], bool | None]:
    name, latest = subject(earlier), earlier.latest

    def test(step: Step, item: Any) -> bool | None:
        keys, facts = keys_of(earlier, step), NO_FACTS if step.facts is None else step.facts
        if keys is None:
            return None
        if not keys:
            return False
        truth = agreed(recalled(key, facts, step) for key in keys)
        return None if (latest or not truth) and (facts.get(name) is not None or step.awaits(name)) else truth

    def recalled(key: Key, facts: Facts, step: Step) -> bool | None:
        truth = TRUTHS.get(facts.get(key.spelt) or "no")
        if truth and not latest:
            return True
        if step.awaits(key.spelt) or facts.get(_odd(key)) not in (None, key.spelt) or step.awaits(_odd(key)):
            return None
        return None if key.plain != key.spelt and (facts.get(key.plain) or step.awaits(key.plain)) else truth

    return test


def pending_truths(earlier: Earlier, step: Step) -> list[Pending]:
    keys = storable_keys(earlier, step)
    names = [*(key.spelt for key in keys), *(_odd(key) for key in keys if key.plain != key.spelt)]
    return [Pending(name, "latest" if earlier.latest else "any") for name in names]


def remember_call(earlier: Earlier, truth: bool | None, step: Step, facts: Facts) -> None:
    for key in storable_keys(earlier, step):
        remember_truth(Pending(key.spelt, "latest" if earlier.latest else "any"), truth, facts)
        if key.plain != key.spelt and (earlier.latest or truth is not False):
            facts[_odd(key)] = key.spelt if facts.get(_odd(key)) in (None, key.spelt) else UNKNOWN
