"""Keeping, of a value, only the parts that rules read and that no filter touched."""

from collections.abc import Iterable, Sequence
from typing import Any

from rulesctl import limits
from rulesctl.engine.records import Record
from rulesctl.engine.step import Step
from rulesctl.language import numbers
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import Wildcard
from rulesctl.language.reads import Each
from rulesctl.language.values import NOT_KEPT, Map, Partial, Unknown

Need = tuple[tuple[str | Each, ...], str]  # the keys that are still to follow, and the use of what they lead to
_WHOLE: Need = ((), "whole")


def marked(step: Step, original: Any, filtered: Any, names: frozenset[str]) -> Any:
    """The original, with UNREADABLE for whatever a filter changed.

    A key may itself be data, so one that was removed is left only if it is among the `names` that rules spell out.
    """
    if original is filtered or original is UNREADABLE:
        return original
    if type(original) is str and type(filtered) is str and original != filtered:
        original, filtered = step.open(original), step.open(filtered)
    if isinstance(original, dict) and isinstance(filtered, dict):
        kept = original.copy()
        for key, item in original.items():
            if key in filtered or key in names:
                kept[key] = marked(step, item, filtered[key], names) if key in filtered else UNREADABLE
            else:
                del kept[key]
        return kept if len(kept) == len(original) else Partial(kept)
    if isinstance(original, list | tuple) and isinstance(filtered, list | tuple) and len(original) == len(filtered):
        return [marked(step, *pair, names) for pair in zip(original, filtered, strict=True)]
    return original if type(original) is type(filtered) and original == filtered else UNREADABLE


def below(needs: Iterable[Need], *keys: str | Each) -> list[Need]:
    """What is needed of the value that any of these keys leads to."""
    return [(path[1:], use) if path else _WHOLE for path, use in needs if (path[0] in keys if path else use == "whole")]


def needed(step: Step, value: Any, needs: Sequence[Need], depth: int = 0) -> Any:
    """The value with NOT_KEPT in place of every part that no rule reads. The work counts against the step's budget."""
    step.spend(1)
    if depth > limits.PAYLOAD_DEPTH:
        raise Unknown("it is nested too deeply")
    uses, goes_on = {use for path, use in needs if not path}, any(path for path, _ in needs)
    if value is None or value is UNREADABLE:
        return value
    if not goes_on and uses <= {"presence"}:
        return NOT_KEPT
    if type(value) is str and not uses & {"whole", "size"}:
        value = _opened(step, value, needs)
    if isinstance(value, list | tuple):
        positions = (key for key in _named(needs) if numbers.loosely_spelt(key) is not None)
        inner = below(needs, Each.ELEMENT, Each.ENTRY, *positions) + [_WHOLE] * ("members" in uses)
        return [needed(step, each, inner, depth + 1) for each in value]
    if isinstance(value, dict | Map):
        return _needed_entries(step, value, needs, bool(uses - {"presence"}), depth)
    if value is not UNREADABLE and not uses & {"whole", "size"}:
        return NOT_KEPT
    step.spend(len(value) // 100 if type(value) is str else 0)  # a list may hold one long text many times
    return value


def _named(needs: Iterable[Need]) -> set[str]:
    return {key for path, _ in needs if path and type(key := path[0]) is str}


def _opened(step: Step, text: str, needs: Sequence[Need]) -> Any:
    """The JSON that the text holds. A key that may lead into a part that does not parse stays unknown."""
    value, named = step.open(text), _named(needs)
    sure = {key for key in named if step.open(text, (key,)) is not UNREADABLE}
    any_key = any(type(path[0]) is Each if path else use in ("keys", "members") for path, use in needs)
    if value is UNREADABLE or (sure == named and not (any_key and step.open(text, (Wildcard.KEY,)) is UNREADABLE)):
        return value
    return Partial({key: item for key, item in value.items() if key in sure} if type(value) is dict else {})


def _needed_entries(step: Step, value: Any, needs: Sequence[Need], needs_keys: bool, depth: int) -> Any:
    named = _named(needs)
    every_key = needs_keys or any(path[:1] == (Each.ENTRY,) for path, _ in needs)
    keys, complete = value.members() if isinstance(value, Map) else (value, True)
    hidden = value.layout.hidden if type(value) is Record else ()
    kept = {}
    for key in dict.fromkeys(
        [*(key for key in keys if key not in hidden), *sorted(named)] if every_key else sorted(named)
    ):
        try:
            item = value.get(key, ABSENT) if type(value) is dict else value.lookup(key)
        except Unknown:  # it may not be there at all, so it is none of the keys
            item, complete = ABSENT if every_key else UNREADABLE, False
        if item is not ABSENT:
            kept[key] = needed(step, item, below(needs, key, Each.ENTRY), depth + 1)
    return kept if complete or not every_key else Partial(kept)
