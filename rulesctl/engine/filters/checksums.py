"""The matches whose check digits are right."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

_WORDS = re.compile(rb"[0-9A-Za-z]+")
_SIGNS = bytes(each for each in range(256) if not bytes([each]).isalnum())
_AS_WORDS = bytes.maketrans(_SIGNS, b" " * len(_SIGNS))
_AS_DIGITS = {ord(each): str(int(each, 36)) for each in string.digits + string.ascii_letters}
_PLAIN = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(b"0123456789", bytes([0, 2, 4, 6, 8, 1, 3, 5, 7, 9]))  # Luhn's: twice each, its digits added
_REACH = 128  # bytes: how long a match may be for others to be tried in it, which keeps the work linear


def checked(compiled: Any, match: Any, group: int, checksum: str) -> Iterator[Any]:
    """This match if its check digits are right, and any right matches that overlap it.

    A number beside other digits makes a match that starts too early or ends too late. So matches from each later word
    of the group are tried too, and a wrong one is tried again without its last word.
    """
    text, (start, end) = match.string, match.span()
    if end - start > _REACH:
        yield from [match] if _is_right(checksum, match[group]) else []
        return
    possible = _luhn_lengths if checksum == "luhn" else _iban_lengths
    while match and (start := match.span()[0]) < end:
        first, last = match.span(group)
        if not (words := text[first:last].translate(_AS_WORDS).split()):
            return
        lengths = [*accumulate(map(len, words))]
        for length in possible(b"".join(words), lengths):
            if length < lengths[-1]:
                cut = [word.end() for word in _WORDS.finditer(text, first, last)][lengths.index(length)]
            shorter = match if length == lengths[-1] else compiled.match(text, start, cut)
            if shorter and _is_right(checksum, shorter[group]):
                yield shorter
                break
        if len(words) == 1:
            return
        match = compiled.search(text, text.index(words[0], first) + lengths[0], end + _REACH)


# These two give those of `lengths` at which the number could be right, longest first. That is far quicker than
# matching the pattern at each length.


def _luhn_lengths(number: bytes, lengths: list[int]) -> list[int]:
    digits = len(number) - len(number.lstrip(b"0123456789"))
    plain, doubled = b"\0" + number.translate(_PLAIN), b"\0" + number.translate(_DOUBLED)
    return [at for at in reversed(lengths) if at <= digits and sum(plain[at::-2] + doubled[at - 1 :: -2]) % 10 == 0]


def _iban_lengths(number: bytes, lengths: list[int]) -> list[int]:
    return [length] if (length := _iban_length(number[:2].upper())) in lengths else []


@lru_cache(maxsize=4096)
def _iban_length(country: bytes) -> int:
    from stdnum import numdb

    layout = numdb.get("iban").info(country.decode())[0][1].get("bban", "")  # such as 4!a14!n
    return 4 + sum(map(int, re.findall(r"\d+", layout)))


def _is_right(checksum: str, found: bytes | None) -> bool:
    if not 0 < len(number := (found or b"").translate(None, _SIGNS)) <= _REACH:
        return False
    if checksum == "luhn":
        return bool(_luhn_lengths(number, [len(number)]))
    # stdnum takes ten times as long to find that the sum is wrong.
    is_summed = int((number[4:] + number[:4]).decode().translate(_AS_DIGITS)) % 97 == 1
    return is_summed and len(number) == _iban_length(number[:2].upper()) and _fits_its_country(number.decode())


def _fits_its_country(number: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(number, check_country=False))  # a bank need not be in stdnum's lists
