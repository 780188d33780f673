"""Whether a text holds a value as a whole token.

A value is taken as it is but for its letter case, since a look-alike of an address is another address. The text is
taken as a person sees it.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial

from rulesctl.language.folding import CJK, unveiled

_JOINERS = ".-@+/\\%"  # between two words, these make one token of them
_IS_CJK = partial(re.match, CJK)  # compiled on first use, since that takes 3 ms
_ASCII_RUNS = re.compile(r"[!-~]{1,100}").findall
_RUNS = re.compile(r"[a-z0-9]+").findall
_IBAN = re.compile(r"[a-z]{2}[0-9]{2}[a-z0-9]{11,30}").fullmatch
_NEXT_GROUP = re.compile(r" (?=[a-z]{0,3}[0-9])[a-z0-9]{1,4}(?![a-z0-9])").match
_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,30}))(?:\.([0-9]+))?").fullmatch
_THOUSANDS = re.compile(r"(?<=[0-9])(?=(?:[0-9]{3})+$)")
_ZEROS = re.compile(r"0*"), re.compile(r"(?:\.0{1,2}(?![0-9]))?")  # `1.000` is a thousand in much of the world


@lru_cache(maxsize=65536)
def _lower(character: str) -> str:
    """The character in lower case, if that is its own other case: the Kelvin sign does not become `k`."""
    lower = character.lower()
    return lower if lower.upper() == character else character


def folded(text: str) -> str:
    """The text in lower case, with single spaces."""
    lower = text.lower() if text.isascii() else text.translate({ord(each): _lower(each) for each in set(text)})
    return " ".join(lower.split())


def token_texts(values: Iterable[str]) -> set[str]:
    """The `text` of each one's Token. For all but IBANs and numbers that takes a fifth of the time of making it."""
    texts = set(map(folded, values))
    respelt = [
        each for each in texts if ("." in each and _NUMBER(each)) or (" " in each and _IBAN(each.replace(" ", "")))
    ]
    return texts.difference(respelt).union(Token(each).text for each in respelt)


class Token:
    """A value to look for."""

    def __init__(self, value: str) -> None:
        self.text = folded(value)
        self.is_plain = unveiled(value) == value
        self._spellings, self._zeros, self._cut_short = [self.text], None, ""
        if _IBAN(compact := self.text.replace(" ", "")):
            grouped = " ".join(compact[at : at + 4] for at in range(0, len(compact), 4))
            self.text, self._spellings = compact, [compact, grouped, self.text]
            is_valid = int("".join(str(int(each, 36)) for each in compact[4:] + compact[:4])) % 97 == 1
            self._cut_short = "" if is_valid or len(compact) % 4 else grouped
        elif number := _NUMBER(self.text):
            fraction = f".{number[2] or ''}".rstrip("0").rstrip(".")
            self._spellings = [number[1] + fraction, _THOUSANDS.sub(",", number[1]) + fraction]
            self.text, self._zeros = self._spellings[0], _ZEROS[not fraction]

    @property
    def anchor(self) -> str:
        """An ASCII stretch that every spelling of the token has, by which most texts are ruled out quickly.

        It may be empty.
        """
        runs = _ASCII_RUNS(self._spellings[-1]) + _ASCII_RUNS(self.text[:4])
        return max((run for run in runs if all(run in each for each in self._spellings)), key=len, default="")

    def may_be_among(self, runs: set[str]) -> bool:
        """False if no text that has only these runs of ASCII letters and digits can hold the token."""
        kept = -1 if self._zeros is _ZEROS[0] else None  # zeros may follow a fraction
        return any(runs.issuperset(_RUNS(spelling)[:kept]) for spelling in self._spellings)

    def is_in(self, text: str) -> bool:
        """Whether the text, which must be `folded` already, holds the value as a whole token."""
        return any(
            not (spelling == self._cut_short and _NEXT_GROUP(text, end)) and _is_whole(text, start, end)
            for spelling in dict.fromkeys(self._spellings)
            for start, end in self._places(spelling, text)
        )

    def _places(self, spelling: str, text: str) -> Iterator[tuple[int, int]]:
        start = text.find(spelling)
        while start >= 0:
            end = start + len(spelling)
            zeros = self._zeros and self._zeros.match(text, end)
            yield start, zeros.end() if zeros else end
            start = text.find(spelling, end)


class Words:
    """An index of a `folded` text, which answers for most tokens without a search."""

    def __init__(self, text: str) -> None:
        self.text, self._words = text, set(text.split())

    def has(self, token: Token) -> bool | None:
        """What `token.is_in` says of the text, or None if only that can tell."""
        if token.text in self._words or token.text in self._bare:
            return True
        return None if token.may_be_among(self._runs) else False

    @cached_property
    def _bare(self) -> set[str]:
        return {word.lstrip('([{<"').rstrip('")]}>.,:;!?') for word in self._words}

    @cached_property
    def _runs(self) -> set[str]:
        return set(_RUNS(" ".join(self._words)))


def _is_whole(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 4) : start][::-1], text[end : end + 4]
    if text[start].isdigit() and before[:1] in ("-", ".") and before[:2] not in ("--", ".."):
        return False
    return not (_goes_on(text[start], before, _JOINERS + "'\u2019") or _goes_on(text[end - 1], after, _JOINERS))


def _goes_on(edge: str, beyond: str, joiners: str) -> bool:
    """Whether the token is longer on one side. `beyond` holds the characters there, the nearest first."""
    if beyond.startswith(("..", "--")):
        return False
    if edge.isdigit() and beyond[:1] in (",", ":", "'") and beyond[1:2].isdigit():
        return True
    first = beyond.lstrip(joiners)[:1]
    if not first or (first == beyond[0] and bool(_IS_CJK(first)) != bool(_IS_CJK(edge))):
        return False
    return first.isalnum() or first == "_" or unicodedata.category(first) in ("Mn", "Mc", "Me", "Cf")
