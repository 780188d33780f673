"""Patterns as sequences of repeated pieces, to show that whatever matches one also matches another.

A search for a sequence finds every stretch of it too. Whatever is not understood here stays one opaque piece,
which implies only itself.
"""

import math
import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rulesctl.language.patterns import compile_pattern, utf8


class Piece(NamedTuple):
    text: str
    literal: bool = False  # `text` is one character that stands for itself
    least: int = 1
    most: float = 1


class Shape(NamedTuple):
    """One alternative of a pattern."""

    flags: str
    pieces: tuple[Piece, ...]


_FLAGS = re.compile(r"\(\?([ims]+)\)")
_UNREAD = re.compile(r"\\[QC0-7]|\(\?[a-zA-Z-]*\)")  # these change how what follows them is read
_TOKEN = re.compile(r"\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\\[pPx]\{[^}]*\}|\\x..|\\[pP].|\\.|.", re.DOTALL)
_REPEAT = re.compile(r"(?:([*+?])|\{(0|[1-9][0-9]{0,3})(,(0|[1-9][0-9]{0,3})?)?\})\??")
_NEGATES = re.compile(r"\[:?\^|\\[WPDS]|\\p\{\^")
_RANGES = {"*": (0, math.inf), "+": (1, math.inf), "?": (0, 1)}


@lru_cache(maxsize=4096)
def shapes(operator: str, value: str) -> tuple[Shape, ...]:
    """The alternatives of `matchesRegex`, or the one that `startsWith`, `endsWith` or `equals` amounts to."""
    if operator != "matchesRegex":
        start = () if operator == "endsWith" else (Piece("^"),)
        end = () if operator == "startsWith" else (Piece("$"),)
        return (Shape("", (*start, *(Piece(character, True) for character in value), *end)),)
    flags = _FLAGS.match(value)
    body = value[flags.end() :] if flags else value
    alternatives = None if _UNREAD.search(body) else _alternatives(body)
    if alternatives is None:
        return (Shape("opaque", (Piece(f"<{value}>"),)),)
    return tuple(Shape("".join(sorted(set(flags[1]))) if flags else "", pieces) for pieces in alternatives)


def _alternatives(body: str) -> list[tuple[Piece, ...]] | None:
    found: list[list[Piece]] = [[]]
    at = 0
    while at < len(body):
        start, depth = at, 0
        for token in _TOKEN.finditer(body, at):
            depth += (token[0] == "(") - (token[0] == ")")
            at = token.end()
            if depth == 0:
                break
        text = body[start:at]
        if text == "|":
            found.append([])
            continue
        if depth or text in ("{", "[", *_RANGES):
            return None
        literal = (len(text) == 1 and text not in ".^$") or (
            len(text) == 2 and text[0] == "\\" and not text[1].isalnum()
        )
        least, most = 1, 1.0
        if repeat := _REPEAT.match(body, at):
            at = repeat.end()
            least = _RANGES[repeat[1]][0] if repeat[1] else int(repeat[2])
            most = _RANGES[repeat[1]][1] if repeat[1] else float(repeat[4] or math.inf) if repeat[3] else least
        found[-1].append(Piece(text[-1] if literal else text, literal, least, most))
    return [tuple(pieces) for pieces in found]


def implies(narrow: Shape, wide: Shape) -> bool:
    """Whether every text in which `narrow` is found has `wide` in it too."""
    if narrow.flags != wide.flags:
        # Ignoring case only adds matches, unless a class is negated.
        negates = any(_NEGATES.search(piece.text) for piece in wide.pieces if not piece.literal)
        if narrow.flags != wide.flags.replace("i", "") or negates:
            return False
    needed = list(wide.pieces)
    for end in (0, -1):
        while needed and needed[end].least == 0:
            needed.pop(end)
    last = len(needed) - 1
    return any(
        all(_within(narrow.pieces[start + at], piece, wide.flags, at in (0, last)) for at, piece in enumerate(needed))
        for start in range(len(narrow.pieces) - last)
    )


def _within(narrow: Piece, wide: Piece, flags: str, at_edge: bool) -> bool:
    """Whether `wide` matches all that `narrow` does.

    At an edge of the search, extra repeats simply lie outside the match.
    """
    if narrow.least < wide.least or (narrow.most > wide.most and not at_edge):
        return False
    if narrow[:2] == wide[:2]:
        return True
    if wide.literal:
        return False
    if narrow.literal and (wide.text[0] in "[." or wide.text in (r"\d", r"\w", r"\s")):
        return bool(compile_pattern(f"(?{flags}:{wide.text})").fullmatch(utf8(narrow.text)))
    choices = [None if piece.literal else _choices(piece.text) for piece in (narrow, wide)]
    return choices[0] is not None and choices[1] is not None and set(choices[0]) <= set(choices[1])


def _choices(text: str) -> list[tuple[Piece, ...]] | None:
    group = re.fullmatch(r"\((?:\?:|(?!\?))(.*)\)", text, re.DOTALL)
    return _alternatives(group[1]) if group else None


def literal_runs(shape: Shape) -> list[str]:
    """Texts that every match holds, but for their letter case."""
    runs = groupby(shape.pieces, lambda piece: piece.literal and piece.least == piece.most == 1)
    texts = ["".join(piece.text for piece in pieces) for plain, pieces in runs if plain]
    return [text for text in texts if "i" not in shape.flags or text.isascii()]
