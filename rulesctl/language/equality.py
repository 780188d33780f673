"""When two values are equal, and finding a key in a map.

Across types the answer is unknown, unless one value is null.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

from rulesctl.language import numbers
from rulesctl.language.markers import ABSENT
from rulesctl.language.values import TYPE_WORDS, Map, Meter, Unknown, all_members, known, members, truth_of_any, type_of

_HOLDS_THE_OTHER = "one text is a JSON list that holds the other"
_SCALARS = frozenset({str, int, bool})
_Pairs = list[tuple[Any, Any]]


def equal(meter: Meter, one: Any, other: Any) -> bool:
    if (kind := type(one)) is type(other) and kind in _SCALARS:
        if kind is str and (len(one) + len(other) > 1000 or "[" in one or "[" in other):
            meter.spend((len(one) + len(other)) // 1000)
            if other in _held(meter, one) or one in _held(meter, other):
                raise Unknown(_HOLDS_THE_OTHER)
        return one == other  # type: ignore[no-any-return]
    types = type_of(type(known(one))), type_of(type(known(other)))
    if "null" in types:
        return one is other
    match types:
        case ("number" | "text", "number" | "text"):
            one, other = comparable(meter, one, other)
        case ("list", "list") | ("map", "map"):
            if _are_plain_texts(meter, one, other):
                return bool(one == other)
            return truth_of_any(_comparisons(meter, [(one, other)]), decisive=False)
        case _ if types[0] != types[1] or types[0] == "any":
            raise Unknown(f"it compares {TYPE_WORDS[types[0]]} with {TYPE_WORDS[types[1]]}")
    return one == other  # type: ignore[no-any-return]


def _are_plain_texts(meter: Meter, one: Any, other: Any) -> bool:
    """Whether both are short lists of texts that hold no JSON list, which Python compares as `_comparisons` would."""
    if type(one) is not list or type(other) is not list or len(one) + len(other) > 100:
        return False
    if {*map(type, both := one + other)} != {str} or len(text := "".join(both)) > 1000 or "[" in text:
        return False
    meter.spend(1 + len(both))
    return True


def comparable(meter: Meter, one: Any, other: Any) -> tuple[Any, Any]:
    """Two numbers, or texts that spell them, in forms that Python compares exactly."""
    if type(one) in (str, Fraction) or type(other) in (str, Fraction):
        return numbers.paid(meter, one), numbers.paid(meter, other)
    return numbers.comparable(one, other)


def _held(meter: Meter, text: str) -> list[Any]:
    """The items of the JSON list that a text spells, if any. A tool may take `["admin"]` for that list."""
    if "[" not in text or type(held := meter.open(text)) is not list:
        return []
    meter.spend(len(held) // 10)
    return held


def _comparisons(meter: Meter, waiting: _Pairs) -> Iterator[Callable[[], bool]]:
    """All that must hold for the pairs to be equal. It does not recurse, since data may be nested very deep."""

    def same_size(one: Any, other: Any) -> bool:
        ours, theirs = all_members(one), all_members(other)
        meter.spend(1 + len(ours) + len(theirs))
        if len(ours) == len(theirs) and ours is one:
            waiting.extend(zip(one, other, strict=True))
        return len(ours) == len(theirs)

    def has_key(one: Any, other: Any, key: Any) -> bool:
        if (theirs := lookup(meter, other, key)) is not ABSENT:
            waiting.append((lookup(meter, one, key), theirs))
        return theirs is not ABSENT

    for one, other in waiting:
        kind = type_of(type(one))
        if kind not in ("list", "map") or kind != type_of(type(other)):
            yield partial(equal, meter, one, other)
            continue
        yield partial(same_size, one, other)
        if kind == "map":
            yield from (partial(has_key, one, other, key) for key in members(one)[0])


def is_among(meter: Meter, value: Any, elements: Any) -> bool:
    meter.spend(len(elements) // 10)
    if type(value) is str and "[" not in value and {*map(type, elements)} <= {str}:
        meter.spend(sum(map(len, elements)) // 1000)
        if (found := value in elements) or "[" not in "".join(elements):
            return found
    meter.spend(len(elements))
    return truth_of_any(partial(equal, meter, value, each) for each in elements)


def is_key(meter: Meter, key: Any, container: Any) -> bool:
    if lookup(meter, container, key) is not ABSENT:
        return True
    held = _held(meter, key) if type(key) is str else []
    meter.spend(len(held))
    if any(type(each) is str and lookup(meter, container, each) is not ABSENT for each in held):
        raise Unknown(_HOLDS_THE_OTHER)
    return False


def lookup(meter: Meter, container: Any, key: Any) -> Any:
    """The value under a key, or ABSENT. JSON's keys are text, so a number finds the key that spells it."""
    if type(key) is str and len(key) <= 1000:  # the commonest case, in a third of the time
        if isinstance(container, Map):
            return container.lookup(key)
        if key in container:
            return container[key]
    kind = type_of(type(known(key)))
    if kind not in ("text", "number") and (kind != "bool" or type(container) is not dict):
        raise Unknown(f"a key is text or a number, not {TYPE_WORDS[kind]}")
    if kind == "number":
        key = numbers.paid(meter, key)
    elif kind == "text" and len(key) > 1000:
        meter.spend(len(key) // 1000)
    if isinstance(container, Map):
        return container.lookup(key)
    # Only a map that is written out has keys that are not text, and those come first. To Python, true is 1.
    first = type(next(iter(container), ""))
    if key in container and (kind == "bool") == (first is bool and key in (0, 1)):
        return container[key]
    if type(container) is not dict and kind == "text":  # a model's fields, which have aliases
        return container.lookup(key)
    if kind == "number" and (spelt := numbers.as_text(key)) in container:
        return container[spelt]
    if kind == "text" and first is str:
        return ABSENT
    # What is left is a key of another type, or another spelling.
    meter.spend(len(container))
    found: list[Any] = []

    def is_it(each: Any) -> bool:
        found[:] = [each]
        return equal(meter, key, each)

    return container[found[0]] if truth_of_any(partial(is_it, each) for each in container) else ABSENT
