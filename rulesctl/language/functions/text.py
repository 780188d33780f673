"""Functions of text."""

import string
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rulesctl import limits
from rulesctl.language import numbers
from rulesctl.language.functions.declaration import Function, metered, overload, pay_for_text
from rulesctl.language.patterns import check_pattern, compile_pattern, searcher
from rulesctl.language.values import Meter, Unknown, known

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_SPACES = string.whitespace + "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


@lru_cache(maxsize=4096)
def _searcher(pattern: str) -> tuple[Callable[[str], bool | None], int]:
    """A function that searches for the pattern, and the size of the compiled pattern."""
    check_pattern(pattern)
    return searcher((pattern,)), compile_pattern(pattern).programsize


def _matches(meter: Meter, text: str, pattern: str) -> bool:
    try:
        search, size = _searcher(pattern)
    except ValueError:
        meter.spend(limits.EXPRESSION_STEPS // 10)  # finding that a pattern is too large takes long
        raise Unknown("its pattern is not valid") from None
    meter.spend(5 + (len(pattern) + size) // 10 + len(text) // 100 * (1 + size // 200))
    found = search(text)
    if found is None:
        raise Unknown("the text is disguised, and reads otherwise without that")
    return found


def _times(limit: Any) -> int:
    """A limit below zero is none."""
    if type(whole := numbers.bounded(numbers.exact(limit))) is not int:
        raise Unknown("its limit is no whole number")
    return max(-1, min(whole, 2**31))


def _found(text: str, part: str, most: int) -> int:
    return text.count(part) if most < 0 else min(most, text.count(part))


def _split(meter: Meter, text: str, separator: str, limit: Any = -1) -> list[str]:
    most = _times(limit)
    meter.spend(len(text) // 100)
    meter.spend(_found(text, separator, most))
    if most == 0:
        return []
    if separator:
        return text.split(separator, most - 1 if most > 0 else -1)
    cut = len(text) - 1 if most < 0 else min(most, len(text)) - 1
    return [*text[:cut], text[cut:]]


def _join(meter: Meter, parts: Any, separator: str = "") -> str:
    meter.spend(len(parts))
    if any(type(known(part)) is not str for part in parts):
        raise Unknown("the list holds more than text")
    pay_for_text(meter, sum(map(len, parts)) + len(parts) * len(separator))
    return separator.join(parts)


def _replace(meter: Meter, text: str, old: str, new: str, limit: Any = -1) -> str:
    meter.spend(len(text) // 100)
    if (growth := _found(text, old, _times(limit)) * (len(new) - len(old))) > 0:
        pay_for_text(meter, len(text) + growth)
    return text.replace(old, new, _times(limit))


def _read_as(reading: str) -> Callable[[Meter, str], list[str]]:
    def read(meter: Meter, text: str) -> list[str]:
        from rulesctl.language.read_as import reread

        meter.spend(100 * (1 + text.count(",")) + 5 * len(text) if reading == "email" else 20 + len(text) // 10)
        return [known(each) for each in reread([text], reading)]

    return read


def _one(reading: str) -> Callable[[Meter, str], str]:
    read = _read_as(reading)
    return lambda meter, text: read(meter, text)[0]


TEXT = (
    Function("contains", "method", "{0} contains exactly {1}", overload("text, text -> bool", str.__contains__)),
    Function("startsWith", "method", "{0} starts with {1}", overload("text, text -> bool", str.startswith)),
    Function("endsWith", "method", "{0} ends with {1}", overload("text, text -> bool", str.endswith)),
    Function("matches", "either", "{0} matches {1}", metered("text, text -> bool", _matches)),
    Function("lowerAscii", "method", "{0} in lower case", overload("text -> text", lambda t: t.translate(_LOWER))),
    Function("upperAscii", "method", "{0} in upper case", overload("text -> text", lambda t: t.translate(_UPPER))),
    Function("trim", "method", "{0} trimmed", overload("text -> text", lambda text: text.strip(_SPACES))),
    Function(
        "split", "method", ("{0} split at {1}", "{0} split at {1} into at most {2}"),
        metered("text, text -> list", _split), metered("text, text, number -> list", _split),
    ),
    Function(
        "join", "method", ("{0} joined", "{0} joined by {1}"),
        metered("list -> text", _join), metered("list, text -> text", _join),
    ),
    Function(
        "replace", "method", ("{0} with {2} for {1}", "{0} with {2} for {1} at most {3} times"),
        metered("text, text, text -> text", _replace), metered("text, text, text, number -> text", _replace),
    ),
    Function("emails", "function", "the addresses in {0}", metered("text -> list", _read_as("email"))),
    Function("links", "function", "the links in {0}", metered("text -> list", _read_as("link"))),
    Function("host", "function", "the host of {0}", metered("text -> text", _one("host"))),
    Function("path", "function", "the resolved path {0}", metered("text -> text", _one("path"))),
)  # fmt: skip
