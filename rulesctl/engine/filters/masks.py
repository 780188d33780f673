"""Replacing what patterns match inside text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from rulesctl.engine.filters.checksums import checked
from rulesctl.engine.filters.matches import matches
from rulesctl.engine.pattern_sets import can_join, for_joined_text, pattern_set
from rulesctl.language.folding import unveiled, veils
from rulesctl.language.patterns import compile_pattern, utf8
from rulesctl.model.rules import Edit

_Span = tuple[int, int, Edit]  # in UTF-8
_JSON_SYNTAX = re.compile(rb'["{}\[\],:\\]').search
_MOST_KEYS, _LONGEST_KEY = 1024, 64


class Masker:
    """Applies all the masks that reach one place in a payload."""

    def __init__(self, masks: Sequence[Edit]) -> None:
        self._masks = sorted(masks, key=lambda mask: str(mask.pattern))
        patterns = [str(mask.pattern) for mask in self._masks]
        self._may_match = pattern_set(tuple(for_joined_text(each) if can_join(each) else "" for each in patterns))
        self._clean_keys: set[str] = set()  # records repeat their keys, and a search costs far more than a look-up

    @classmethod
    def of(cls, masks: Sequence[Edit]) -> "Masker | None":
        return cls(masks) if masks else None

    def mask(self, text: str, used: set[Edit], more: Sequence[_Span] = ()) -> str:
        """The masked text, or the very same text if nothing matches. One pass tells that for all the patterns.

        Every pattern sees the original text. Matches that overlap become one, named by the first and longest.
        """
        if not more and text.isascii() and self._may_match(text.encode()) == [0]:
            return text
        encoded, pieces, done = utf8(text), [], 0
        spans = [*self._spans(text), *more]
        for start, end, mask in sorted(spans, key=lambda span: (span[0], -span[1], span[2].replacement)):
            if start >= done:
                pieces += [encoded[done:start], utf8(mask.replacement)]
            if encoded[start:end] != utf8(mask.replacement):
                used.add(mask)
            done = max(done, end)
        masked = b"".join([*pieces, encoded[done:]])
        return text if masked == encoded else masked.decode("utf-8", "surrogatepass")

    def across(self, lines: Sequence[str]) -> dict[int, list[_Span]]:
        """What the masks find in the lines as one text, cut into each line's share, by the line's number."""
        shares: dict[int, list[_Span]] = {}
        if spans := self._spans("\n".join(lines)):
            starts = [0, *accumulate(len(utf8(line)) + 1 for line in lines)]
            for start, end, mask in spans:
                for at in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
                    first, last = max(start, starts[at]), min(end, starts[at + 1] - 1)
                    if first < last:
                        shares.setdefault(at, []).append((first - starts[at], last - starts[at], mask))
        return shares

    def may_change_keys(self, keys: Iterable[str]) -> bool:
        if self._clean_keys.issuperset(keys):
            return False
        joined = "\n".join(keys)
        if not joined.isascii() or self._may_match(joined.encode()) != [0]:
            return True
        if len(self._clean_keys) < _MOST_KEYS and joined.count("\n") < _MOST_KEYS:
            self._clean_keys.update(key for key in keys if len(key) <= _LONGEST_KEY)
        return False

    def crosses_values(self, text: str) -> bool:
        """Whether a match may take in more than one key or value of the JSON in the text."""
        encoded = utf8(text)
        return any(_JSON_SYNTAX(encoded, start, end) for start, end, _ in self._spans(text, whole=True))

    def _spans(self, text: str, whole: bool = False) -> list[_Span]:
        spans = self._found(utf8(text), whole)
        if (plain := unveiled(text)) != text and (hidden := self._found(utf8(plain), whole)):
            spans += _in_disguise(text, hidden)
        return spans

    def _found(self, text: bytes, whole: bool) -> list[_Span]:
        numbers = self._may_match(text)
        masks = [self._masks[number - 1] for number in numbers if number] if numbers else self._masks
        return [(start, end, mask) for mask in masks for start, end in _targets(mask, text, whole)]


def _targets(mask: Edit, text: bytes, whole: bool) -> Iterator[tuple[int, int]]:
    """What the mask replaces, or the whole of each match in which it replaces something."""
    spans = matches(str(mask.pattern), text)
    if not (spans and (mask.group or mask.checksum)):
        yield from spans
        return
    compiled = compile_pattern(str(mask.pattern), groups=True)
    group = mask.group if mask.group <= compiled.groups else 0  # lint refuses it; unlinted, all the match goes
    for span in spans:
        found = compiled.fullmatch(text, *span)
        for match in checked(compiled, found, group, mask.checksum) if mask.checksum else [found]:
            if match[group]:
                yield match.span(0 if whole else group)


def _in_disguise(text: str, spans: list[_Span]) -> list[_Span]:
    """Maps spans of the unveiled text back to the original.

    A span that takes part of a disguised stretch takes all of it.
    """
    plain, real, done = [0], [0], 0  # the same edges in both texts: each veil's start and end in turn
    for start, end, replacement in veils(text):
        between = len(utf8(text[done:start]))
        plain += [plain[-1] + between, plain[-1] + between + len(utf8(replacement))]
        real += [real[-1] + between, real[-1] + between + len(utf8(text[start:end]))]
        done = end

    def place(offset: int, edge: int, side: int) -> int:
        return real[edge + side] if edge % 2 else real[edge] + offset - plain[edge]

    return [
        (place(start, bisect_right(plain, start) - 1, 0), place(end, bisect_left(plain, end) - 1, 1), mask)
        for start, end, mask in spans
    ]
