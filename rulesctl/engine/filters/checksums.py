"""The matches whose check digits are right."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_WORDS = re.compile(rb"[0-9A-Za-z]+")
_REACH = 128  # bytes: how long a match may be for others to be tried in it, which keeps the work linear


def checked(compiled: Any, match: Any, group: int, checksum: str) -> Iterator[Any]:
    """This match if it is right, and the right ones that it hides.

    A number beside other digits makes a match that starts too early or ends too late. So matches from each later
    word of the group are tried too, and a wrong one is tried again without its last word.
    """
    text, (start, end) = match.string, match.span()
    if end - start > _REACH:
        yield from [match] if _is_right(checksum, match[group]) else []
        return
    while match and match.start() < end and (words := _words(match, group)):
        for _, cut in reversed(words):
            if not _may_be(checksum, text[words[0][0] : cut]) and cut != words[-1][1]:
                continue
            shorter = match if cut == words[-1][1] else compiled.match(text, match.start(), cut)
            if shorter and _is_right(checksum, shorter[group]):
                yield shorter
                break
        match = compiled.search(text, words[0][1], end + _REACH) if len(words) > 1 else None


def _words(match: Any, group: int) -> list[tuple[int, int]]:
    return [word.span() for word in _WORDS.finditer(match.string, *match.span(group))] if match[group] else []


def _may_be(checksum: str, found: bytes) -> bool:
    """Whether its length is possible, which costs far less to learn than a match or a check digit."""
    number = b"".join(_WORDS.findall(found))
    return checksum != "iban" or len(number) == _iban_length(number[:2].upper())


@lru_cache(maxsize=4096)
def _iban_length(country: bytes) -> int:
    from stdnum import numdb

    layout = numdb.get("iban").info(country.decode())[0][1].get("bban", "")  # such as 4!a14!n
    return 4 + sum(map(int, re.findall(r"\d+", layout)))


def _is_right(checksum: str, found: bytes | None) -> bool:
    number = b"".join(_WORDS.findall(found or b"")).decode()
    return 0 < len(number) <= _REACH and _may_be(checksum, number.encode()) and bool(_validator(checksum)(number))


@lru_cache
def _validator(checksum: str) -> Any:
    if checksum == "luhn":
        from stdnum import luhn

        return luhn.is_valid
    from stdnum import iban

    return lambda number: iban.is_valid(number, check_country=False)  # a bank need not be in stdnum's lists
