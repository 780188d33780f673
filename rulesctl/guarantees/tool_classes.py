"""Names that stand for every tool: one for each way in which a few selectors can take a name or leave it.

All the patterns run as one automaton. Its state is an integer, with a bit for each place that a pattern has reached.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import count

from rulesctl.model.rules import Rule
from rulesctl.model.tool_names import mcp_form, spellings

Pattern = tuple[str, ...]  # each part is `*`, or a glob for one character

_PART = re.compile(r"\*+|\[!?+\]?+[^\]]*\]|.", re.DOTALL)
_SERVER: Pattern = (*"mcp__", "?", "*", *"__")
_MOST_STATES = 20_000


class TooManyNames(Exception):
    """The globs overlap in more ways than are worth trying."""


def representatives(within: Rule, others: Iterable[Rule]) -> Iterator[str]:
    """One name for each class of tools that `within` covers and that these rules can't tell apart, shortest first."""
    own = _taking(within)
    rest = {each for rule in (within, *others) for each in (*_taking(rule), *_leaving(rule))} | {(*"mcp__", "*")}
    parts: list[str | None] = [part for pattern in sorted(own) for part in (*pattern, None)]
    alive = (1 << len(parts)) - 1
    parts += [part for pattern in sorted(rest - own) for part in (*pattern, None)]
    places: dict[str | None, int] = {}
    for at, part in enumerate(parts):
        places[part] = places.get(part, 0) | 1 << at
    ends, stars = places.pop(None), places.pop("*")
    singles = {part: bits for part, bits in places.items() if part}
    moves = {
        letter: sum(bits for part, bits in singles.items() if fnmatchcase(letter, part)) for letter in _letters(singles)
    }
    start = (ends << 1 | 1) & ((1 << len(parts)) - 1)
    queue, seen, told = [(start | (start & stars) << 1, "")], set(), set()
    for state, name in queue:
        for letter, bits in moves.items():
            reached = (state & bits) << 1 | state & stars
            reached |= (reached & stars) << 1
            if reached & alive and reached not in seen:
                seen.add(reached)
                queue.append((reached, name + letter))
                if reached & ends & alive and reached & ends not in told:
                    told.add(reached & ends)
                    yield name + letter
        if len(seen) > _MOST_STATES:
            raise TooManyNames


def _taking(rule: Rule) -> set[Pattern]:
    if rule.tool is not None:
        plain = set(map(_literal, spellings(rule)))
    else:
        plain = {each for glob in rule.tools or ("*",) for form in (glob, mcp_form(glob)) for each in _readings(form)}
    return plain | {_SERVER + pattern for pattern in plain}


def _leaving(rule: Rule) -> set[Pattern]:
    return {each for glob in rule.except_tools for each in _readings(glob)}


def _readings(glob: str) -> set[Pattern]:
    """The patterns that a glob stands for.

    It also matches its own text, which needs a second pattern only if it has brackets.
    """
    pattern = tuple("*" if part[0] == "*" else part for part in _PART.findall(glob))
    return {pattern, _literal(glob)} if "[" in glob else {pattern}


def _literal(name: str) -> Pattern:
    return tuple(f"[{letter}]" if letter in "*?[" else letter for letter in name)


def _letters(parts: Iterable[str]) -> list[str]:
    """The letters worth trying: one that no part names, those that some part does, and the
    neighbours of a range's ends.
    """
    named = {letter for part in parts for letter in part}
    ends = {ord(letter) for part in parts if len(part) > 1 for letter in part}
    named |= {chr(end + step) for end in ends for step in (-1, 1) if 0 <= end + step < 0x110000}
    other = next(letter for letter in map(chr, count(ord("x"))) if letter.isalpha() and letter not in named)
    return [other, *sorted(named, key=lambda letter: (not letter.isalnum(), not letter.isprintable(), letter))]
