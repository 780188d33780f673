"""Whether one text can have some properties and lack others: such a text, or the few that conflict."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rulesctl.analysis.automata import Effort, TooHard, find_text
from rulesctl.engine.json_text import open_text
from rulesctl.language.comparisons import OPERATORS
from rulesctl.language.folding import forms, unveiled
from rulesctl.language.patterns import compile_pattern, utf8

_BEYOND_ASCII = r"[^\x00-\x7f]"
_MOST_TOGETHER = 20  # of one fact's values in one search


class Fact(NamedTuple):
    """A property of a text: it passes the test with one of the values.

    The tests are `equals`, `startsWith`, `endsWith` and `contains` as in a short form; `has`, which is exact;
    `pattern`, on the text as it stands; `lists`, for a JSON list with the value in it; and `disguised`.
    """

    test: str
    values: tuple[str, ...]


DISGUISED = Fact("disguised", ("",))


class TextConflict(NamedTuple):
    """No text has all of `held` and none of `denied`."""

    held: Sequence[Fact]
    denied: Sequence[Fact]


@lru_cache(maxsize=4096)
def passes(fact: Fact) -> Callable[[str], object]:
    match fact:
        case ("has", values):
            return lambda text: any(value in text for value in values)
        case ("pattern", values):
            return lambda text: any(compile_pattern(value).search(utf8(text)) for value in values)
        case ("lists", values):
            return lambda text: (
                "[" in text and type(held := open_text(text)) is list and any(each in values for each in held)
            )
        case ("disguised", _):
            return lambda text: unveiled(text) != text
    return OPERATORS[fact.test].meaning(fact.values)  # type: ignore[index]


def text_with(held: Sequence[Fact], denied: Sequence[Fact], effort: Effort) -> str | TextConflict | None:
    """A text with all the `held` facts and none of the `denied`, or their conflict.

    None if the search found neither.
    """
    try:
        found = _search(held, denied, effort)
        for fact in held if isinstance(found, TextConflict) and len(held) > 1 else ():
            assert isinstance(found, TextConflict)
            fewer = _search([each for each in found.held if each != fact], found.denied, effort)
            found = fewer if isinstance(fewer, TextConflict) else found
    except TooHard:
        return None
    return found


def _search(held: Sequence[Fact], denied: Sequence[Fact], effort: Effort) -> str | TextConflict | None:
    blamed: dict[Fact, None] = {}
    if listed := next((fact for fact in held if fact.test == "equals"), None):
        for text in listed.values:
            if all(passes(fact)(text) for fact in held):
                if not (culprit := next((fact for fact in denied if passes(fact)(text)), None)):
                    return text
                blamed[culprit] = None
        return TextConflict(held, list(blamed))
    needles = [fact for fact in denied if fact.test == "contains"]
    for fact in held:
        if fact.test == "contains" and (within := _needles_within(fact, needles, effort)):
            return TextConflict([fact], within)
    longest = max(held, key=lambda fact: len(fact.values), default=None)
    if longest and len(longest.values) > _MOST_TOGETHER:
        for value in longest.values:
            found = _search([Fact(each.test, (value,)) if each is longest else each for each in held], denied, effort)
            if not isinstance(found, TextConflict):
                return found
            blamed |= dict.fromkeys(found.denied)
        return TextConflict(held, list(blamed))
    patterns: list[str] = []
    surely, possibly = ([_joined(fact, spell) for fact in held] for spell in (_surely, _possibly))
    # Most of what is denied never comes up, so a value joins the search only once a text has run into it.
    for wanted in (surely, possibly) if surely != possibly else (surely,):
        while (candidate := find_text(wanted, patterns, effort)) is not None:
            if not (culprit := next((fact for fact in denied if passes(fact)(candidate)), None)):
                return candidate if all(passes(fact)(candidate) for fact in held) else None
            effort.spend(len(culprit.values))
            value = next(each for each in culprit.values if passes(Fact(culprit.test, (each,)))(candidate))
            if (pattern := _surely(culprit.test, value)) in patterns:
                return None
            patterns.append(pattern)
            blamed[culprit] = None
    return TextConflict(held, list(blamed))


def _needles_within(fact: Fact, needles: Sequence[Fact], effort: Effort) -> list[Fact]:
    """The `needles` of which a text must contain one if it contains one of the fact's values.

    Empty if that is not certain.
    """
    found: dict[Fact, None] = {}
    for folded, clean in map(forms, fact.values):
        effort.spend(sum(len(each.values) for each in needles) // 8)
        # The value may have been found in either form of the text, so a needle must follow in both.
        in_folded = [each for each in needles if any(forms(needle)[0] in folded for needle in each.values)]
        in_clean = [
            each for each in needles if any((forms(needle)[1] or "\0" + clean) in clean for needle in each.values)
        ]
        if not in_folded or (clean and not in_clean):
            return []
        found |= dict.fromkeys(in_folded[:1] + in_clean[:1])
    return list(found)


def _joined(fact: Fact, spell: Callable[[str, str], str]) -> str:
    # `\E` ends a quotation that a pattern left open.
    patterns = (spell(fact.test, value) for value in fact.values)
    return "|".join(f"(?:{each}\\E)" if _OPEN_QUOTE(each) else f"(?:{each})" for each in patterns)


_OPEN_QUOTE = re.compile(r"(?:\\Q.*?\\E|\\[^Q]|[^\\])*+\\Q", re.DOTALL).match


def _quoted(text: str) -> str:
    return "".join(f"\\x{{{ord(each):x}}}" for each in text)


def _surely(test: str, value: str) -> str:
    """A pattern that is found only in texts that pass."""
    if test == "contains":
        letters = [
            f"[{each.lower()}{each.upper()}]" if each.isascii() and each.isalpha() else _quoted(each) for each in value
        ]
        return (_quoted("\u200b") + "?" if value.isascii() else "").join(letters)
    if test == "lists":
        return rf"\A{_quoted(json.dumps([value]))}\z"
    if test in ("pattern", "disguised"):
        return value if test == "pattern" else _quoted("\u200b")
    return r"\A" * (test in ("equals", "startsWith")) + _quoted(value) + r"\z" * (test in ("equals", "endsWith"))


def _possibly(test: str, value: str) -> str:
    """A pattern that is found in every text that passes."""
    if test == "contains":
        return f"{_surely(test, value)}|{_BEYOND_ASCII}" if value.isascii() else ""
    if test == "pattern" and r"\B" in value and compile_pattern(value).search(b""):
        return f"{_BEYOND_ASCII}|{value}"  # RE2 finds `\B` between the bytes of one character too
    return {"lists": r"[\[{]", "disguised": _BEYOND_ASCII}.get(test) or _surely(test, value)
