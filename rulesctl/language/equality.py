"""When two values are equal, and finding a key in a map. Across types the answer is unknown, but beside null."""

from functools import partial
from typing import Any

from rulesctl.language import numbers
from rulesctl.language.markers import ABSENT
from rulesctl.language.values import TYPE_WORDS, Map, Meter, Unknown, all_members, known, truth_of_any, type_of


def equal(meter: Meter, one: Any, other: Any) -> bool:
    if type(one) is type(other) and type(one) in (str, int, bool):
        if type(one) is str and (len(one) > 1000 or "[" in one or "[" in other):
            meter.spend(len(one) // 1000)
            if _lists(meter, one, other) or _lists(meter, other, one):
                raise Unknown("one text is a JSON list that holds the other")
        return one == other  # type: ignore[no-any-return]
    if known(one) is None or known(other) is None:
        return one is other
    types = type_of(type(one)), type_of(type(other))
    match types:
        case ("number" | "text", "number" | "text"):
            one, other = numbers.comparable(
                *(numbers.from_text(each) if type(each) is str else each for each in (one, other))
            )
        case ("list", "list"):
            meter.spend(len(one))
            pairs = (partial(equal, meter, *pair) for pair in zip(one, other, strict=True))
            return len(one) == len(other) and truth_of_any(pairs, decisive=False)
        case ("map", "map"):
            keys = all_members(one)
            meter.spend(len(keys))
            entries = (partial(_same_entry, meter, one, other, key) for key in keys)
            return len(keys) == len(all_members(other)) and truth_of_any(entries, decisive=False)
        case _ if types[0] != types[1] or types[0] == "any":
            raise Unknown(f"it compares {TYPE_WORDS[types[0]]} with {TYPE_WORDS[types[1]]}")
    return one == other  # type: ignore[no-any-return]


def _lists(meter: Meter, text: str, wanted: str) -> bool:
    """A tool may take `["admin"]` for the list that it spells."""
    if "[" not in text[:100] or type(held := meter.open(text)) is not list:
        return False
    meter.spend(len(held) // 10)
    return wanted in held


def _same_entry(meter: Meter, one: Any, other: Any, key: Any) -> bool:
    theirs = lookup(meter, other, key)
    return theirs is not ABSENT and equal(meter, lookup(meter, one, key), theirs)


def is_among(meter: Meter, value: Any, elements: Any) -> bool:
    plain = type(value) is str and "[" not in value and {*map(type, elements)} <= {str}
    meter.spend(len(elements) // 10 if plain else len(elements))
    return value in elements if plain else truth_of_any(partial(equal, meter, value, each) for each in elements)


def lookup(meter: Meter, container: Any, key: Any) -> Any:
    """The value under a key, or ABSENT. JSON's keys are text, so a number finds the key that spells it."""
    kind = type_of(type(known(key)))
    if kind not in ("text", "number"):
        raise Unknown(f"a key is text or a number, not {TYPE_WORDS[kind]}")
    key = numbers.exact(key)
    if isinstance(container, Map):
        return container.lookup(key)
    if key in container:
        return container[key]
    if type(container) is not dict and kind == "text":  # a model's fields, which have aliases
        return container.lookup(key)
    if kind == "number" and (spelt := numbers.as_text(key)) in container:
        return container[spelt]
    # What is left is a key of the other type, or another spelling. Those of a payload are all text.
    if kind == "text" and type(next(iter(container), "")) is str and type(next(reversed(container), "")) is str:
        return ABSENT
    meter.spend(len(container))
    found: list[Any] = []

    def is_it(each: Any) -> bool:
        found[:] = [each]
        return equal(meter, key, each)

    return container[found[0]] if truth_of_any(partial(is_it, each) for each in container) else ABSENT
