"""The matches whose check digits are right."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_WORDS = re.compile(rb"[0-9A-Za-z]+")
_SIGNS = bytes(each for each in range(256) if not bytes([each]).isalnum())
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
    while match and match.start() < end and (words := _words(match, group)):
        for _, cut in reversed(words):
            if cut != words[-1][1] and not _may_be(checksum, text[words[0][0] : cut]):
                continue
            shorter = match if cut == words[-1][1] else compiled.match(text, match.start(), cut)
            if shorter and _is_right(checksum, shorter[group]):
                yield shorter
                break
        match = compiled.search(text, words[0][1], end + _REACH) if len(words) > 1 else None


def _words(match: Any, group: int) -> list[tuple[int, int]]:
    start, end = match.span(group)
    return [word.span() for word in _WORDS.finditer(match.string, start, end)] if end > start else []


def _may_be(checksum: str, found: bytes) -> bool:
    """Whether its length and its sum are possible, which costs far less to learn than a match or a full check."""
    number = found.translate(None, _SIGNS)
    if checksum == "luhn":
        return number.isdigit() and sum(number[::-2].translate(_PLAIN) + number[-2::-2].translate(_DOUBLED)) % 10 == 0
    return len(number) == _iban_length(number[:2].upper())


@lru_cache(maxsize=4096)
def _iban_length(country: bytes) -> int:
    from stdnum import numdb

    layout = numdb.get("iban").info(country.decode())[0][1].get("bban", "")  # such as 4!a14!n
    return 4 + sum(map(int, re.findall(r"\d+", layout)))


def _is_right(checksum: str, found: bytes | None) -> bool:
    number = (found or b"").translate(None, _SIGNS).decode()
    return 0 < len(number) <= _REACH and _may_be(checksum, number.encode()) and bool(_validator(checksum)(number))


@lru_cache
def _validator(checksum: str) -> Any:
    if checksum == "luhn":
        from stdnum import luhn

        return luhn.is_valid
    from stdnum import iban

    return lambda number: iban.is_valid(number, check_country=False)  # a bank need not be in stdnum's lists
