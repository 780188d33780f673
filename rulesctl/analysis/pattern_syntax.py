"""The structure of a pattern that RE2 has accepted. What each character or class matches is left to RE2."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple


class Character(NamedTuple):
    source: str  # a pattern of its own, with the flags in force


class Edge(NamedTuple):
    kind: str  # A, z, b and B as their escapes say; ^ and $ at any line


class Repeat(NamedTuple):
    part: Node
    least: int
    most: int | None


class Group(NamedTuple):
    branches: list[list[Node]]


Node = Character | Edge | Repeat | Group

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_MEMBER = rf"(?:{_ESCAPE}|[^\]])"
_NAMED_CLASS = r"\[:\^?[a-z]+:\]|\\[dDsSwW]|\\[pP](?:\{[^}]*\}|.)"
_COUNT = r"(?:0|[1-9][0-9]{0,8})"  # RE2 reads any other count as plain text
_TOKENS = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|\(\?(?P<flags>[imsU-]*)\)"
    r"|(?P<open>\((?:\?P?<[^>]*>|\?(?P<scoped>[imsU-]*):)?)"
    rf"|(?P<repeat>[*+?]|\{{(?P<least>{_COUNT})(?P<comma>,(?P<most>{_COUNT})?)?\}})\??"
    r"|\\(?P<edge>[AzbB])"
    rf"|\[\^?+(?:\](?:-{_MEMBER})?)?+(?:{_NAMED_CLASS}|{_MEMBER}(?:-{_MEMBER})?)*+\]|{_ESCAPE}|.",
    re.DOTALL,
).finditer
_DEEPEST_REPEAT = 8
_LONG_CHOICE = 8
_COUNTS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def parse(pattern: str) -> Group:
    """The pattern as a tree.

    Raises ValueError for repeats nested so deeply that a walk, which doubles at each, would take too long.
    """
    group, flags = Group([[]]), ""
    outer: list[tuple[Group, str]] = []
    for token in _TOKENS(pattern):
        text, branch = token[0], group.branches[-1]
        if token["quoted"] is not None:
            branch += (Character(f"(?{flags}:\\x{{{ord(each):x}}})") for each in token["quoted"])
        elif token["flags"] is not None:
            flags = _with_flags(flags, token["flags"])
        elif token["open"]:
            outer.append((group, flags))
            group, flags = Group([[]]), _with_flags(flags, token["scoped"] or "")
            branch.append(group)
        elif text == ")":
            group, flags = outer.pop()
        elif text == "|":
            group.branches.append([])
        elif token["repeat"]:
            branch.append(Repeat(branch.pop(), *_counts(token)))
            if _repeats_in(branch[-1]) > _DEEPEST_REPEAT:
                raise ValueError("its repeats are nested too deeply")
        elif token["edge"]:
            branch.append(Edge(token["edge"]))
        elif text in "^$":
            branch.append(Edge(text if "m" in flags else "A" if text == "^" else "z"))
        else:
            branch.append(Character(f"(?{flags}:{text})"))
    return group


def alternatives(pattern: str) -> list[str]:
    """The pattern split into one for each word of a long choice in it. Together they match just where it does."""
    tokens = list(_TOKENS(pattern))
    start = tokens[0].end() if tokens and tokens[0]["flags"] is not None else 0
    if any(each["quoted"] is not None or (each["flags"] is not None and each.start()) for each in tokens):
        return [pattern]
    depth, top, inner = 0, [(0, start)], []  # the spans of what opens and divides a choice
    choices = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        depth += bool(token["open"]) - (token[0] == ")")
        if token["open"] and depth == 1:
            inner = [token.span()]
        elif token[0] == "|" and depth < 2:
            (inner if depth else top).append(token.span())
        elif token[0] == ")" and not depth and not (following and following["repeat"]):
            choices.append([*inner, token.span()])
    spans = max([[*top, (len(pattern), 0)], *(choices if len(top) == 1 else ())], key=len)
    if len(spans) <= _LONG_CHOICE:
        return [pattern]
    return [
        pattern[: spans[0][1]] + pattern[one[1] : other[0]] + pattern[spans[-1][0] :] for one, other in pairwise(spans)
    ]


def _repeats_in(node: Node) -> int:
    if isinstance(node, Group):
        return max((_repeats_in(part) for branch in node.branches for part in branch), default=0)
    return 1 + _repeats_in(node.part) if isinstance(node, Repeat) else 0


def _with_flags(flags: str, change: str) -> str:
    added, _, removed = change.partition("-")
    return "".join(sorted(set(flags + added) - set(removed)))


def _counts(token: re.Match[str]) -> tuple[int, int | None]:
    if token["least"] is None:
        return _COUNTS[token["repeat"]]
    most = token["most"] if token["comma"] else token["least"]
    return int(token["least"]), None if most is None else int(most)
