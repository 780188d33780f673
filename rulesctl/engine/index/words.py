"""Text comparisons as words to look for, so that one search of a step's fields answers for all of them.

Each value is searched between two marks, and so a word with a mark finds a value's start or end. Letter case is
ignored, and so is the field in which a word is found. Both only let more rules through.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ahocorasick_rs import AhoCorasick, Implementation

from rulesctl.engine.pattern_shapes import Piece, Shape, literal_runs, shapes
from rulesctl.language.comparisons import Operator
from rulesctl.language.folding import forms, unveiled

MARK = "\1"  # no folding changes it, or joins it to another character
_STRETCH = 32_768  # characters searched at a time, because every occurrence of a word comes back as an object
_SMALL = 4000  # characters in all words. The quickest automaton takes about 250 bytes for each
_SHORTEST = 3  # a shorter part of a pattern rules out too little, unless it is tied to an end


def words_needed(operator: Operator, values: Sequence[Any]) -> list[list[str]]:
    """Lists of words. Where the comparison holds or is unknown, the marked text has a word from each list."""
    if operator == "contains":
        return [[form for value in values for form in forms(value) if form]]
    if operator != "matchesRegex":
        start, end = MARK * (operator != "endsWith"), MARK * (operator != "startsWith")
        return [[f"{start}{value.casefold()}{end}" for value in values]]
    choices = [_runs(shape) for pattern in values for shape in shapes(operator, pattern)]
    if len(choices) == 1:
        return [[run] for run in choices[0][:2]]
    return [[runs[0] for runs in choices]] if all(choices) else []


def _runs(shape: Shape) -> list[str]:
    """The longest first."""
    pieces = list(shape.pieces)
    for at, edge in ((0, Piece("^")), (-1, Piece("$"))):
        if pieces and pieces[at] == edge and "m" not in shape.flags:
            pieces[at] = Piece(MARK, literal=True)
    runs = literal_runs(Shape(shape.flags, tuple(pieces)))
    return sorted((run.casefold() for run in runs if len(run) + (MARK in run) >= _SHORTEST), key=len, reverse=True)


def word_search(bits: dict[str, int]) -> Callable[[str], int]:
    """From a marked text to the bits of the words that it has."""
    owners: dict[str, int] = {}
    for word, bit in zip(map(_encodable, bits), bits.values(), strict=True):
        owners[word] = owners.get(word, 0) | bit
    kind = Implementation.DFA if sum(map(len, owners)) <= _SMALL else Implementation.ContiguousNFA
    find = AhoCorasick(list(owners), store_patterns=True, implementation=kind).find_matches_as_strings
    reach = _STRETCH + max(map(len, owners), default=0)

    def search(text: str) -> int:
        found = 0
        for word in find(text.lower(), True) if text.isascii() and len(text) < _STRETCH else in_stretches(text):
            found |= owners[word]
        return found

    def in_stretches(text: str) -> set[str]:
        text = text.lower() if text.isascii() else _encodable(_every_form(text))
        return set().union(*(set(find(text[at : at + reach], True)) for at in range(0, len(text), _STRETCH)))

    return search


def _every_form(text: str) -> str:
    """Those that `contains` compares, and the one that patterns search."""
    folded, clean = forms(text)
    return folded if folded == clean == text else "\n".join({folded, clean, unveiled(text).casefold()})


def _encodable(text: str) -> str:
    """With `?` for each lone surrogate."""
    return text.encode(errors="replace").decode()
