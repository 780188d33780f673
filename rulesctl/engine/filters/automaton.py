"""A pattern as an automaton that finds where each match ends, and never follows a dead end twice.

It keeps RE2's order of preference among matches. RE2 itself says which characters a class takes, and where an anchor
holds. Remembering dead ends is from Reps, "Maximal-munch tokenization in linear time".
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from rulesctl.language.patterns import compile_pattern, utf8

_TOKEN = re.compile(
    r"(?P<flags>\(\?[imsU-]*[:)])|\(\?P?<\w+>|(?P<repeat>[*+?]|\{(0|[1-9][0-9]*)(,(0|[1-9][0-9]*)?)?\})(?P<lazy>\?)?"
    r"|\\Q(?P<quoted>.*?)(?:\\E|\Z)|\[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]"
    r"|\\[pPx]\{[^}]*\}|\\x..|\\[pP].|\\[0-7]{1,3}|\\.|.",
    re.DOTALL,
)
_ANCHORS = ("^", "$", r"\A", r"\z", r"\b", r"\B")
_RANGES = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_STRIDE = 16  # dead ends are noted at every so many characters
_MOST_MOVES = 200_000
_DONE = 0

Piece = tuple[Callable[[int], int], bool]  # adds its nodes before a given one; and whether it can match no text
State = tuple[tuple[int, ...], str]  # the nodes reached, the preferred first; and a character like the last one


class Automaton:
    def __init__(self, pattern: str) -> None:
        self._nodes: list[tuple[str, Any, int]] = [("done", None, 0)]
        self._moves: dict[tuple[State, str], tuple[bool, State]] = {}
        self._takes = cache(lambda test, character: bool(compile_pattern(test).fullmatch(utf8(character))))
        skip = self._repeated(self._single("(?s:.)", "take"), 0, None, lazy=True)
        self._start = skip[0](self._group(_TOKEN.finditer(pattern), frozenset())[0](_DONE))

    def stretches(self, text: str) -> Iterator[tuple[int, int]]:
        """For each match, the UTF-8 offsets at which its search starts and at which it ends."""
        moves, dead, start, offset = self._moves, set[tuple[int, State]](), 0, 0
        while start < len(text):
            state: State = ((self._start,), _like(text[start - 1 : start] if start else ""))
            end, passed = -1, []
            for at in range(start, len(text) + 1):
                if not at % _STRIDE:
                    if (at, state) in dead:
                        break
                    passed.append((at, state))
                move = state, text[at : at + 1]
                done, state = moves.get(move) or self._move(*move)
                if done:
                    end, passed = at, []
                if not state[0]:
                    break
            if end < 0:
                return
            dead.update(passed)
            size = len(utf8(text[start : max(end, start + 1)]))
            if end > start:
                yield offset, offset + size
            start, offset = max(end, start + 1), offset + size

    def _move(self, state: State, character: str) -> tuple[bool, State]:
        """Whether a match ends before this character, and the state after it."""
        before, after = utf8(state[1]), utf8(character)
        waiting, seen, reached, done = list(reversed(state[0])), set(), {}, False
        while waiting and not done:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            kind, detail, following = self._nodes[node]
            done = kind == "done"
            if kind == "fork":
                waiting += [following, detail]
            elif kind == "anchor" and compile_pattern(detail).match(before + after, len(before)):
                waiting.append(following)
            elif kind == "take" and character and self._takes(detail, character):
                reached[following] = True
        if len(self._moves) > _MOST_MOVES:
            self._moves.clear()
        move = self._moves[state, character] = done, (tuple(reached), _like(character))
        return move

    def _add(self, kind: str, detail: Any, following: int) -> int:
        self._nodes.append((kind, detail, following))
        return len(self._nodes) - 1

    def _single(self, test: str, kind: str) -> Piece:
        return partial(self._add, kind, test), kind == "anchor"

    def _group(self, tokens: Iterator[re.Match[str]], flags: frozenset[str]) -> Piece:
        choices: list[list[Piece]] = [[]]
        for token in tokens:
            text, pieces, mode = token[0], choices[-1], "".join(sorted(flags))
            if text == ")":
                break
            if text == "|":
                choices.append([])
            elif token["flags"]:
                on, _, off = text[2:-1].partition("-")
                if text.endswith(")"):
                    flags = flags.union(on).difference(off)
                else:
                    pieces.append(self._group(tokens, flags.union(on).difference(off)))
            elif text.startswith("("):
                pieces.append(self._group(tokens, flags))
            elif token["repeat"]:
                most = token[5] if token[4] else token[3]
                bounds = _RANGES.get(token["repeat"]) or (int(token[3]), int(most) if most else None)
                pieces[-1] = self._repeated(pieces[-1], *bounds, lazy=bool(token["lazy"]) != ("U" in flags))
            elif token["quoted"] is not None:
                pieces += [self._single(f"(?{mode}:\\x{{{ord(each):x}}})", "take") for each in token["quoted"]]
            else:
                pieces.append(self._single(f"(?{mode}:{text})", "anchor" if text in _ANCHORS else "take"))

        def build(following: int) -> int:
            first = None
            for pieces in reversed(choices):
                node = following
                for add, _ in reversed(pieces):
                    node = add(node)
                first = node if first is None else self._add("fork", node, first)
            return first or _DONE

        return build, any(all(empty for _, empty in pieces) for pieces in choices)

    def _repeated(self, piece: Piece, least: int, most: int | None, lazy: bool) -> Piece:
        add, may_be_empty = piece

        def ways(more: int, enough: int) -> tuple[str, int, int]:
            return ("fork", enough, more) if lazy else ("fork", more, enough)

        def build(following: int) -> int:
            node, needed = following, least
            if most is None:
                loop = self._add("fork", None, 0)
                self._nodes[loop] = ways(body := add(loop), following)
                node = body if least else self._add(*ways(body, following)) if may_be_empty else loop
                needed -= 1
            for _ in range((most or least) - least):
                node = self._add(*ways(add(node), following))
            for _ in range(needed):
                node = add(node)
            return node

        return build, may_be_empty or not least


def _like(character: str) -> str:
    """A character that every anchor takes for this one."""
    if character in ("", "\n"):
        return character
    return "a" if character == "_" or (character.isascii() and character.isalnum()) else " "
