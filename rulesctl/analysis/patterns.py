"""What a pattern can match: examples of it, or a proof that it matches nothing or everything.

Anchors and word edges see only four sorts of neighbour: no character, a line feed, a word character, and any other.
So a walk through the pattern need only track the sort of the last character, and which sorts may come next.
"""

import re
import string
from functools import cache, lru_cache

import re2

from rulesctl.analysis.pattern_syntax import Character, Edge, Group, Node, Repeat, parse
from rulesctl.language.patterns import compile_pattern, pattern_options, utf8

NO_CHARACTER, _LINE, _WORD, _OTHER = 1, 2, 4, 8
_ANY = NO_CHARACTER | _LINE | _WORD | _OTHER
_WORD_CHARACTERS = string.ascii_lowercase + string.digits + string.ascii_uppercase + "_"
_UNPRINTABLE = "".join(chr(code) for code in (*range(32), 127) if chr(code) != "\n")
_ASCII = {_WORD: _WORD_CHARACTERS, _OTHER: " " + string.punctuation.replace("_", "") + _UNPRINTABLE, _LINE: "\n"}
_NEIGHBOURS = {NO_CHARACTER: "", _WORD: "a", _OTHER: " ", _LINE: "\n"}
_VARIANTS = 4

# By the sort of the last character and the sorts that may follow it: a text that gets there.
_States = dict[tuple[int, int], str]

# Without one of these, every part of a pattern matches something and no part constrains another.
_MAY_BE_IMPOSSIBLE = re.compile(r".\^|\$.|\\[AzbBP]", re.DOTALL).search
_STARTS_WITH_A_LETTER = re.compile(r"\^?\w\w[^|]*").fullmatch
_WHOLE_TEXT = re.compile(r"\(\?[imU]*s[imU]*\)(\^|\\A)\.\*(\$|\\z)").fullmatch


def examples(pattern: str) -> list[str]:
    """A few short texts in which RE2 finds the pattern, always the same ones. Empty if none is found."""
    try:
        search, tree = compile_pattern(pattern).search, parse(pattern)
        texts = [text for variant in range(_VARIANTS) for text in _texts(tree, variant)[:1]]
    except (ValueError, RecursionError):
        return []
    return [text for text in dict.fromkeys(texts) if search(utf8(text))]


@lru_cache(maxsize=4096)
def matches_nothing(pattern: str) -> bool:
    """Whether the pattern is certain to match no text."""
    try:
        return bool(_MAY_BE_IMPOSSIBLE(pattern)) and not _texts(parse(pattern), None)
    except (ValueError, RecursionError):
        return False


@lru_cache(maxsize=4096)
def matches_everything(pattern: str) -> bool:
    """Whether the pattern is certain to match every text: it has an empty match at the start
    of any, or at the end of any.
    """
    if _STARTS_WITH_A_LETTER(pattern):
        return False
    match, texts = compile_pattern(pattern).fullmatch, [utf8(text) for text in _NEIGHBOURS.values()]
    return (
        all(match(text, 0, 0) for text in texts)
        or all(match(text, len(text), len(text)) for text in texts)
        or bool(_WHOLE_TEXT(pattern))
    )


def _texts(tree: Node, variant: int | None) -> list[str]:
    """Example texts for the pattern. With no variant they only show that there is a way through, and need not match."""
    states = _walk(tree, {(sort, _ANY): text for sort, text in _NEIGHBOURS.items()}, variant)
    ends = [(text, next(sort for sort in _NEIGHBOURS if sort & allowed)) for (_, allowed), text in states.items()]
    texts = [text + _NEIGHBOURS[sort] for text, sort in ends]
    return sorted(texts, key=len) if not variant else texts


def _walk(node: Node, states: _States, variant: int | None) -> _States:
    reached: _States = {}
    match node:
        case Character(source):
            for sort, characters in _members(source).items():
                text = next((text for (_, allowed), text in states.items() if allowed & sort), None)
                if text is not None:
                    reached[sort, _ANY] = "" if variant is None else text + _pick(source, characters, variant)
        case Edge(kind):
            for (last, allowed), text in states.items():
                if still := allowed & may_follow(kind, last):
                    reached.setdefault((last, still), text)
        case Group(branches):
            first = (variant or 0) % len(branches)
            for branch in branches[first:] + branches[:first]:
                inner = states
                for part in branch:
                    inner = _walk(part, inner, variant)
                reached |= {state: text for state, text in inner.items() if state not in reached}
        case Repeat():
            return _repeat(node, states, variant)
    return reached


def _repeat(node: Repeat, states: _States, variant: int | None) -> _States:
    for _ in range(node.least):
        before, states = states, _walk(node.part, states, variant)
        if variant is None and before.keys() == states.keys():
            return states
    reached, count = dict(states), node.least
    while count != node.most:
        states = _walk(node.part, states, variant)
        states = {state: text for state, text in states.items() if state not in reached}
        if not states:
            break
        reached |= states
        count += 1
    return reached


def sort_of(character: str) -> int:
    return _WORD if character in _WORD_CHARACTERS else _LINE if character == "\n" else _OTHER


def may_follow(kind: str, last: int) -> int:
    """The sorts of character that may come after an edge of this kind."""
    if kind in "A^":
        return _ANY if last == NO_CHARACTER or (kind == "^" and last == _LINE) else 0
    if kind in "z$":
        return NO_CHARACTER if kind == "z" else NO_CHARACTER | _LINE
    return _ANY & ~_WORD if (last == _WORD) == (kind == "b") else _WORD


@lru_cache(maxsize=4096)
def _members(source: str) -> dict[int, str]:
    """For each sort of character that the class may match, its first few ASCII members.

    Empty text if all lie beyond ASCII.
    """
    try:
        compiled = re2.compile(utf8(f"{source}+"), pattern_options())
        highest = compiled.possiblematchrange(1)[1]
    except re2.error:
        compiled, highest = compile_pattern(f"{source}+"), b"\xff"
    members = {sort: found[0].decode() for sort, text in _ASCII.items() if (found := compiled.search(text.encode()))}
    if _OTHER not in members and highest >= b"\x80":
        members[_OTHER] = ""
    return members


def _pick(source: str, characters: str, variant: int) -> str:
    characters = characters or _beyond_ascii(source)
    return characters[(0, -1, len(characters) // 2, 1)[variant] % len(characters)]


@lru_cache(maxsize=4096)
def _beyond_ascii(source: str) -> str:
    search = compile_pattern(source).search
    found = search(_code_points(0xA1, 0xD800)) or search(_code_points(0x80, 0x110000))
    return found[0].decode(errors="replace") if found else "\ufffd"


@cache
def _code_points(start: int, stop: int) -> bytes:
    return "".join(map(chr, range(start, stop))).encode(errors="ignore")
