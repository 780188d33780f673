"""What an operator or function gives for what its arguments can be, and when it can give nothing."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

from rulesctl.language.constants import SmallBudget
from rulesctl.language.expressions import Call
from rulesctl.language.functions import FUNCTIONS
from rulesctl.language.functions.declaration import Function, Overload
from rulesctl.language.patterns import check_pattern
from rulesctl.language.spelling import spell
from rulesctl.language.times import read_zone
from rulesctl.language.values import TYPE_WORDS, Type, Unknown
from rulesctl.lint.places import Fault
from rulesctl.lint.possible import (
    Fixed,
    Made,
    Options,
    constants,
    describe,
    either,
    elements_of,
    is_declared,
    members_of,
    spelt_types,
    types_of,
)

_MOST_FOLDS = 200
_ELEMENTS_NEEDED: dict[str, Type] = {"sum": "number", "join": "text", "math.least": "number", "math.greatest": "number"}
_GIVES_TEXTS = ("split", "emails")
_KEEPS_ELEMENTS = ("+", "sort", "distinct", "flatten")


def shown(node: Any) -> str:
    text = spell(node)
    return f"`{text if len(text) <= 80 else text[:79] + '…'}`"


def type_fault(at: Any, message: str, fix: str, *involved: Options) -> Fault:
    """A fault in the types. Its code tells whether it was found by way of a Tools document."""
    if any(map(is_declared, involved)):
        return Fault(at, ("wrong-type", "error", message, f"{fix} If the tool has changed, update the Tools document."))
    return Fault(at, ("expression-type", "error", message, fix))


def result_of(call: Call, arguments: Sequence[Options]) -> Options:
    """What the call can give for these arguments. Raises Fault if it can give nothing."""
    function = FUNCTIONS[call.function]
    _check_literals(call, arguments)
    if call.function == "[_]":
        return _folded(call, arguments) or (
            Made("list", either(each for one in arguments for each in one), size=len(arguments)),
        )
    if call.function == "{_}":
        keys, values = (either(each for one in arguments[at::2] for each in one) for at in (0, 1))
        return _folded(call, arguments) or (Made("map", values, keys, len(arguments) // 2),)
    given = arguments
    if function.gathers and not (len(arguments) == 1 and elements_of(arguments[0])):
        given = [(Made("list", either(each for one in arguments for each in one)),)]
    overloads = _fitting(function, *((frozenset(types_of(each)), frozenset(spelt_types(each))) for each in given))
    if not overloads:
        raise _no_overload(call, given)
    if call.function in ("==", "!=", "in"):
        check_comparable(call, arguments[0], members_of(arguments[1]) if call.function == "in" else arguments[1])
    if (needed := _ELEMENTS_NEEDED.get(call.function)) and (held := elements_of(given[0])) and not can_be(held, needed):
        message = f"`{call.function}` needs each element to be {TYPE_WORDS[needed]}, and here it is {describe(held)}."
        raise type_fault(call, message, "Pick the right field with `map`, as in `items.map(i, i.price)`.", held)
    return _folded(call, arguments) or tuple(
        _made(call, result, given) for result in sorted({each.result for each in overloads})
    )


def can_be(options: Options, wanted: Type) -> bool:
    return wanted in types_of(options) or wanted in spelt_types(options)


@lru_cache(maxsize=4096)
def _fitting(function: Function, *arguments: tuple[frozenset[Type], frozenset[Type]]) -> list[Overload]:
    """The overloads that fit. As in `Function.fitting`, but text stands only for the types that it can spell."""
    types, spelt = zip(*arguments, strict=True)
    found: list[Overload] = []
    for given in product(*types):
        fitting = function.fitting(given)
        exact = [
            each
            for each in fitting
            if all(wanted in (one, "any") for one, wanted in zip(given, each.parameters, strict=True))
        ]
        found += exact or [
            each
            for each in fitting
            if all(
                wanted in (one, "any", *also) for one, wanted, also in zip(given, each.parameters, spelt, strict=True)
            )
        ]
    return found


def _no_overload(call: Call, arguments: Sequence[Options]) -> Fault:
    function, types = FUNCTIONS[call.function], list(map(types_of, arguments))
    message = f"`{call.function.strip('_')}` can't take {' and '.join(map(describe, arguments))}."
    takes = [" and ".join(TYPE_WORDS[each] for each in one.parameters) for one in function.overloads]
    fix = f"It takes {'; or '.join(takes)}."
    if call.function == "in":
        fix = "It looks in a list or a map. For a part of a text, write `text.contains(part)`."
    elif call.function[0] in "<>" and types[0] == {"bool"}:
        fix = "Comparisons don't chain. Write `a < x && x < b`."
    elif call.function == "contains" and "list" in types[0]:
        fix = "For a list, write `element in list`."
    elif call.function.startswith("get") or any(each & {"time", "duration"} for each in types):
        fix = f"Read text with `timestamp(…)` or `duration(…)`, as in `duration('24h')`. {fix}"
    elif call.function == "+" and {"text"} in types:
        fix = f"To join it to text, write `string(…)`. {fix}"
    return type_fault(call, message, fix, *arguments)


def check_comparable(at: Call, one: Options, other: Options) -> None:
    """Raises Fault where every comparison of the two is across types, and so unknown."""
    ours, theirs = types_of(one) - {"null"}, types_of(other) - {"null"}
    is_number = ("number" in ours and can_be(other, "number")) or ("number" in theirs and can_be(one, "number"))
    if ours and theirs and not ours & theirs and not is_number:
        message = f"{shown(at)} compares {describe(one)} with {describe(other)}, so its result is unknown."
        fix = "Compare values of one type."
        if "list" in ours | theirs:
            fix = "To look for an element in a list, write `element in list`."
        elif {"time", "duration"} & (ours | theirs):
            fix = "Read text with `timestamp(…)` or `duration(…)`."
        elif ours | theirs == {"bool", "text"}:
            fix = "Write `true` and `false` without quotes, and text with them."
        raise type_fault(at, message, fix, one, other)


def _check_literals(call: Call, arguments: Sequence[Options]) -> None:
    """Raises Fault for a second argument that is wrong whatever the first one is."""
    for value in constants(arguments[1]) if len(arguments) == 2 else ():
        at = call.arguments[1]
        if call.function == "matches" and type(value) is str:
            check_literal_pattern(at, value)
        elif (call.function == "timestamp" or call.function.startswith("get")) and type(value) is str:
            try:
                read_zone(value)
            except Unknown as unknown:
                raise _always_unknown(at, f"`{value[:80]}`", unknown) from None
        elif call.function in ("/", "%") and value == 0 and len(arguments[1]) == 1:
            raise _always_unknown(call, shown(call), Unknown("it divides by zero"))


def check_literal_pattern(at: Any, pattern: str) -> None:
    try:
        check_pattern(pattern)
    except ValueError as error:
        cause, fix = str(error).rsplit("\n", 1)
        raise Fault(at, ("pattern", "error", f"`{pattern[:80]}` is not a valid pattern: {cause}.", fix)) from None


def _always_unknown(at: Any, subject: str, unknown: Unknown) -> Fault:
    fix = "Mend it. Until then the result is unknown, and the rule fires."
    return Fault(at, ("always-unknown", "error", f"{subject} has no value: {unknown.cause}.", fix))


def _folded(call: Call, arguments: Sequence[Options]) -> Options:
    """The results for arguments that are all constants. Empty if they are not."""
    function, values = FUNCTIONS[call.function], list(map(constants, arguments))
    if not all(values) or prod(map(len, values)) > (1 if function.gathers else _MOST_FOLDS):
        return ()
    results, failures = [], []
    for given in product(*values):
        try:
            results.append(Fixed(function.call(SmallBudget(), *([list(given)] if function.gathers else given))))
        except Unknown as unknown:
            failures.append((given, unknown))
        except OverflowError:
            return ()
    # Other failures may be for rows of a table that never meet.
    unread = [each for each in failures if call.function in ("timestamp", "duration") and type(each[0][0]) is str]
    if unread:
        raise _always_unknown(call.arguments[0], f"`{call.function}({unread[0][0][0][:80]!r})`", unread[0][1])
    if not results:
        raise _always_unknown(call, shown(call), failures[0][1])
    return either(results)


def _made(call: Call, result: Type, arguments: Sequence[Options]) -> Made:
    if result == "text":
        return Made("text", made_by=call.function)
    if result != "list":
        return Made(result)
    if call.function in _KEEPS_ELEMENTS:
        held = either(each for one in arguments for each in elements_of(one))
        if call.function == "flatten":
            held = either([*held, *elements_of(held)]) if len(arguments) == 1 else ()
        return Made("list", held or None)
    if call.function == "lists.range":
        return Made("list", (Made("number"),), size=int(max(map(float, constants(arguments[0])), default=0)) or None)
    return Made("list", (Made("text", made_by=call.function),) if call.function in _GIVES_TEXTS else None)
