"""The search for a text in which some patterns are found and others are not.

z3's own patterns have no word edges, and their work ignores its limits. So this walks the patterns' automata side by
side, for a fixed number of moves. Which characters a class has is left to RE2.
"""

import heapq
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import product

from rulesctl.analysis.pattern_syntax import Character, Edge, Group, Node, Repeat, parse
from rulesctl.analysis.patterns import NO_CHARACTER, may_follow, sort_of
from rulesctl.language.patterns import compile_pattern, utf8

_MOST_STATES = 6_000  # of one pattern
_START, _FOUND = 0, 1
_READABLE = f"x{string.ascii_lowercase}{string.digits}{string.ascii_uppercase} {string.punctuation}"
# Beyond ASCII, a class that is written in ASCII tells apart only the two letters that `(?i)` folds to k and s.
_ALPHABET = _READABLE + "".join(map(chr, range(128))) + "\xe9\u212a\u017f\x80"
_ONE_CODE_POINT = re.compile(r"\(\?[msU]*:(?:\\x\{([0-9a-f]+)\}|([^.]))\)").fullmatch
_REACHES_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|\\[pP2-7]|\\x(?![0-7][0-9a-fA-F])").search


class TooHard(Exception):
    """The search ran out of moves, so it proves nothing either way."""


class Effort:
    """The moves that are left to one search."""

    def __init__(self, moves: int) -> None:
        self.left = moves

    def spend(self, moves: int) -> None:
        self.left -= moves
        if self.left < 0:
            raise TooHard


class _Automaton:
    """An automaton that accepts any text in which the pattern is found.

    Its first and last states take any character.
    """

    def __init__(self, pattern: str) -> None:
        self.reads: dict[int, list[tuple[str, int]]] = defaultdict(list)
        self._skips: dict[int, list[tuple[str, int]]] = defaultdict(list)  # moves that read no character
        self._size = 2
        try:
            self._skips[self._add(parse(pattern), _START)].append(("", _FOUND))
        except (ValueError, RecursionError):
            raise TooHard from None
        self.sources = {source for moves in self.reads.values() for source, _ in moves}
        self.reached, self.left = cache(self._reached), self._distances()

    def _state(self, *after: int) -> int:
        if self._size == _MOST_STATES:
            raise TooHard
        for each in after:
            self._skips[each].append(("", self._size))
        self._size += 1
        return self._size - 1

    def _add(self, node: Node, at: int) -> int:
        """Adds the node after a state, and gives the state that it ends in."""
        match node:
            case Character(source):
                self.reads[at].append((source, end := self._state()))
            case Edge(kind):
                self._skips[at].append((kind, end := self._state()))
            case Group(branches):
                ends = []
                for branch in branches:
                    end = at
                    for part in branch:
                        end = self._add(part, end)
                    ends.append(end)
                end = self._state(*ends)
            case Repeat(part, least, most):
                for _ in range(least):
                    at = self._add(part, at)
                ends = [self._state(at)]
                if most is None:
                    self._skips[self._add(part, ends[0])].append(("", ends[0]))
                for _ in range((most or least) - least):
                    ends.append(self._add(part, ends[-1]))
                end = self._state(*ends)
        return end

    def _reached(self, state: int, last: int, following: int) -> list[int]:
        """The states that read a character or accept, among those reachable between characters of these two sorts."""
        found, seen = [state], {state}
        for at in found:
            for kind, to in self._skips.get(at, ()):
                if to not in seen and (not kind or may_follow(kind, last) & following):
                    seen.add(to)
                    found.append(to)
        return [each for each in found if each in self.reads or each == _FOUND]

    def _distances(self) -> dict[int, int]:
        """For each state, the fewest characters to a match."""
        left = {_FOUND: 0}
        for at in (*range(self._size - 1, _FOUND, -1), _START):
            moves = [(1, self.reads.get(at, ())), (0, self._skips.get(at, ()))]
            left[at] = min((cost + left.get(to, _MOST_STATES) for cost, each in moves for _, to in each), default=0)
        return left

    def after(self, state: int, last: int, character: str) -> list[int]:
        reached = self.reached(state, last, sort_of(character))
        if _FOUND in reached:
            return [_FOUND]
        found = [to for at in reached for source, to in self.reads[at] if _has(source, character)]
        return [*found, _START] if state == _START else found


_automaton = lru_cache(maxsize=512)(_Automaton)


def find_text(wanted: Sequence[str], denied: Sequence[str], effort: Effort) -> str | None:
    """A short text that has all of the wanted patterns and none of the denied, or None if there is none."""
    found, lacking = list(map(_automaton, wanted)), list(map(_automaton, denied))
    alphabet = _alphabet({source for each in (*found, *lacking) for source in each.sources}, effort)
    # Each wanted pattern takes one of its ways, and each denied one takes all of them at once.
    first = (_START,) * len(found), NO_CHARACTER, frozenset((at, _START) for at in range(len(lacking)))
    waiting, number = [(0, 0, "", first)], 0
    seen: dict[object, list[frozenset[tuple[int, int]]]] = defaultdict(list)
    while waiting:
        *_, text, (states, last, threats) = heapq.heappop(waiting)
        pairs = list(zip(found, states, strict=True))
        if all(_FOUND in each.reached(state, last, NO_CHARACTER) for each, state in pairs) and not any(
            _FOUND in lacking[at].reached(state, last, NO_CHARACTER) for at, state in threats
        ):
            return text
        for character in alphabet:
            effort.spend(1 + len(pairs))
            if not all(choices := [each.after(state, last, character) for each, state in pairs]):
                continue
            effort.spend(len(threats))
            later = frozenset((at, to) for at, state in threats for to in lacking[at].after(state, last, character))
            for chosen in () if any(to == _FOUND for _, to in later) else product(*choices):
                others = seen[chosen, sort := sort_of(character)]
                effort.spend(1 + len(others) // 8)
                if not any(
                    each <= later for each in others
                ):  # another state with fewer denied matches begun gets as far
                    others.append(later)
                    left = sum(each.left[state] for each, state in zip(found, chosen, strict=True))
                    heapq.heappush(waiting, (left, number := number + 1, text + character, (chosen, sort, later)))
    return None


def _alphabet(sources: Iterable[str], effort: Effort) -> list[str]:
    """One character of each kind that the classes tell apart, the most readable first."""
    ordered = sorted(sources)
    characters = dict.fromkeys([*_ALPHABET, *sorted({each for source in ordered for each in _bounds(source)})])
    effort.spend(len(characters) * len(ordered) // 16)
    kinds: dict[object, str] = {}
    for each in characters:
        kinds.setdefault((sort_of(each), *(_has(source, each) for source in ordered)), each)
    return list(kinds.values())


@lru_cache(maxsize=1 << 17)
def _has(source: str, character: str) -> bool:
    if only := _only(source):
        return character == only
    return bool(compile_pattern(source).fullmatch(utf8(character)))


@lru_cache(maxsize=4096)
def _only(source: str) -> str | None:
    found = _ONE_CODE_POINT(source)
    return (found[2] or chr(int(found[1], 16))) if found else None


@lru_cache(maxsize=4096)
def _bounds(source: str) -> list[str]:
    """The first character in each of the class's ranges, and the first after it. Those in ASCII may be left out."""
    if only := _only(source):
        runs = [only]
    elif _REACHES_BEYOND_ASCII(source):
        found = compile_pattern(f"{source}+").finditer(_all_characters())
        runs = [each[0].decode(errors="surrogatepass") for each in found]
    else:
        runs = []
    return [each for run in runs for each in (run[0], chr(min(ord(run[-1]) + 1, 0x10FFFF)))]


@cache
def _all_characters() -> bytes:
    return utf8("".join(map(chr, range(0x80, 0x110000))))
