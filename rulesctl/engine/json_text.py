"""Finding the JSON that a text holds: all of it, a line at a time, encoded again, or among other words.

Takes linear time: each attempt to parse sees only a stretch in proportion to what it reads, and the search goes on
from where it stopped.
"""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from rulesctl.engine.records import LOOP, STAND_IN
from rulesctl.language.markers import UNREADABLE
from rulesctl.language.paths import Key, Wildcard

_BLANK = re.compile(r"[\s\ufeff]*+").match
_OPENS_JSON = re.compile(r'[\s\ufeff]*+(?=[\[{"])').match
_OPENS_OBJECT = re.compile(r"""[\s\ufeff\[]*+\{\s*+(?:["'\u2018\u201c]|\\"|/[/*]|[\w$.-]*+(?:\s*+:|=|\s*+\Z))""").match
_NEXT_OBJECT = re.compile(r'\{(?:\s*+"(?:[^"\\]|\\.)*+"\s*+:|(?P<encoded>(?:\s|\\++[nrt])*+\\++"))').search
_LEADS_ARRAY = re.compile(r"[\s\[]*\[").match  # this and the next read backwards from an object
_LEADS_STRING = re.compile(r'(?:[\s\[]|[nrt]\\++)*+"').match
_CODE = re.compile(r"[=;{}]|@@").search
# A key with a literal value, in JSON, Python or JavaScript. In source code, a key mostly has a name for its value.
_LOOSE_KEY = re.compile(
    r"""(?:["']([^"'\n]++)(?=["'])|[{,]\s*+(\w++))(?=["']?\s*+:\s*+\\*+"""
    r"""(?:[-\d"'\[{(<]|[bu]["']|(?i:true|false|null|none)\b|[\w.]++\([-\d"']))"""
)
_NUMBERED = re.compile(r"\\++(?:u\{?([0-9a-fA-F]{1,4})\}?|x([0-9a-fA-F]{2})|U0000([0-9a-fA-F]{4})|([0-7]{3}))")
_WORD_BREAK = re.compile(r"\\++[nrt]?|\W")
_ESCAPED_COLON = re.compile(r"\\u003[aA]").search
_FIRST_STRETCH = 2048
_LONG_TEXT = 8192
_LONGEST_TOKEN = 12  # an error this near the end of a stretch may come from the cut


class _RepeatedKey(ValueError):
    pass


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKey("a key is repeated, and readers differ on which value counts")
    return fields


_PLAINLY = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)
EXACTLY = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False, parse_float=Decimal, parse_constant=Decimal)
read_json = _PLAINLY.decode


class Part(NamedTuple):
    start: int
    end: int
    value: Any  # an object, an array, or the text of a JSON string that holds one


class Held:
    """What one text holds."""

    __slots__ = (
        "_decoder", "_inner", "_loose", "_words", "broken", "disputed", "is_exact", "parts", "text", "value", "whole",
    )  # fmt: skip

    def __init__(self, text: str, decoder: json.JSONDecoder) -> None:
        self.text, self._decoder = text, decoder
        self.parts: list[Part] = []
        self.whole = True  # nothing stands beside its JSON
        self.broken = text in (STAND_IN, LOOP)
        self.disputed = False  # broken here, though another reader may parse it: a repeated key, or too deep
        self._inner: dict[int, Held] = {}  # by the start of each part that is a string
        self._loose: set[str] | None = None
        self._words: set[str] | None = None
        self.is_exact = decoder is EXACTLY  # no number in it has been rounded
        try:
            if len(text) < _LONG_TEXT or not self._take_whole():
                self._find_parts()
        except (ValueError, ArithmeticError, RecursionError):
            self.broken = self.disputed = True
        values = [self._inner[at].value if at in self._inner else value for at, _, value in self.parts]
        self.whole = self.whole and (self.broken or bool(values))
        self.value: Any = UNREADABLE if self.broken else values[0] if len(values) == 1 else values or text

    def _take_whole(self) -> bool:
        """Reads a text that is one object or array in native code, in half the time. False if it is anything else.

        That parser keeps the last of a repeated key, and what it drops takes at least one colon with it.
        """
        text, fractions = self.text, list[str]()

        def fraction(spelt: str) -> Any:
            fractions[:] = [spelt]
            return self._decoder.parse_float(spelt)

        if text[0] not in "[{" or ("\\" in text and _ESCAPED_COLON(text)):
            return False
        try:
            value = msgspec.json.Decoder(float_hook=fraction).decode(text)
            if msgspec.json.encode(value).count(b":") != text.count(":"):
                return False
        except (ValueError, RecursionError):
            return False
        self.parts.append(Part(0, len(text.rstrip()), value))
        self.is_exact |= not fractions
        return True

    def _find_parts(self) -> None:
        text, at = self.text, 0
        # While the text is JSON from its start, any array or string counts, and what does not parse is broken.
        while opening := _OPENS_JSON(text, at):
            value, end = self._parse(opening.end(), _FIRST_STRETCH if at else len(text))
            if value is UNREADABLE or not self._take(opening.end(), end, value):
                break
            at = end
        if self.broken or _OPENS_OBJECT(text, at):
            self.broken = True
        elif _BLANK(text, at).end() < len(text):  # type: ignore[union-attr]
            self.whole = False
            if text.find("{", 0, at) < 0:  # such as the `[1]` before a footnote
                self.parts, self._inner, at = [], {}, 0
            self._find_among_words(at)

    def _find_among_words(self, at: int) -> None:
        text, arrays_from, after_prose = self.text, 0, True
        while found := _NEXT_OBJECT(text, at):
            start, before = found.start(), text[at : found.start()]
            after_prose = after_prose and not _CODE(before)
            lead = (_LEADS_STRING if found["encoded"] else _LEADS_ARRAY)(before[::-1])
            value, end = UNREADABLE, found.end()
            if lead and (found["encoded"] or start >= arrays_from):
                value, end = self._parse(start - lead.end())
                arrays_from = max(arrays_from, end)
            if lead and value is not UNREADABLE:
                start -= lead.end()
            elif not found["encoded"]:
                value, end = self._parse(start)
            if value is UNREADABLE or not self._take(start, end, value):
                # Cut short. Source code and diffs end in the middle of an object all the time.
                self.broken |= after_prose and value is UNREADABLE and end == len(text)
                after_prose = False
            at = max(end, found.start() + 1)

    def _parse(self, start: int, size: int = _FIRST_STRETCH) -> tuple[Any, int]:
        """The value there and its end, or UNREADABLE and how far it was JSON."""
        while True:
            stretch = self.text[start : start + size]  # an error counts the lines before it, so it gets no more
            try:
                value, end = self._decoder.raw_decode(stretch)
                return value, start + end
            except json.JSONDecodeError as error:
                end = len(stretch) if error.msg.startswith("Unterminated") else error.pos
            if start + size >= len(self.text) or end < size - _LONGEST_TOKEN:
                return UNREADABLE, start + end
            size *= 8

    def _take(self, start: int, end: int, value: Any) -> bool:
        if type(value) is str:
            inner = json_in(value, self._decoder)
            if inner is None or inner.value is value:
                return False
            self._inner[start] = inner
            self.whole &= inner.whole
            self.broken |= inner.broken
            self.disputed |= inner.disputed
        self.parts.append(Part(start, end, value))
        return True

    def beside(self) -> list[str]:
        """What stands before, between and after the parts."""
        edges = [0, *(edge for part in self.parts for edge in part[:2]), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def names(self, keys: Sequence[Key]) -> bool:
        """Whether each of these keys may be written in the text, however it is quoted or escaped."""
        if self._words is None:
            plain = _NUMBERED.sub(_character, _NUMBERED.sub(_character, self.text))  # an escape may itself be escaped
            self._words = {*_WORD_BREAK.split(plain), *re.split(r"\W", plain), *re.split(r"\W", self.text)}
        return all(word in self._words for key in keys if isinstance(key, str) for word in _words_of(key))

    def hides(self, keys: Sequence[Key]) -> bool:
        """Whether these keys may lead into something that does not parse, such as a Python `repr` among words."""
        if self.whole or not keys:
            return False
        if self._loose is None:
            found = {quoted or bare for words in self.beside() for quoted, bare in _LOOSE_KEY.findall(words)}
            self._loose = {unescaped(key).rstrip("\\") for key in found}
        first = keys[1] if keys[0] is Wildcard.DEPTH else keys[0]
        if first in self._loose or (first is Wildcard.KEY and self._loose):
            text = unescaped(self.text)
            if all(key in text for key in keys if isinstance(key, str)):
                return True
        return any(inner.hides(keys) for inner in self._inner.values())


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[4], 8) if escape[4] else int(escape[1] or escape[2] or escape[3], 16))


def _words_of(key: str) -> list[str]:
    """The words of a key. Empty for a key that is not plain ASCII, which can be spelt in too
    many ways to rule it out.
    """
    return re.findall(r"\w+", key) if re.fullmatch(r"[\w .$@-]*", key, re.ASCII) else []


def unescaped(text: str) -> str:
    r"""The text with each of JSON's `\uXXXX` escapes replaced by its character."""
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)


def json_in(text: str, decoder: json.JSONDecoder = _PLAINLY) -> Held | None:
    """The JSON that the text holds. None for a text that plainly holds none."""
    return Held(text, decoder) if "{" in text or ("[" in text and _OPENS_JSON(text)) else None


def open_text(text: str) -> Any:
    """The object or array that the text holds, a list if it holds several, UNREADABLE if broken, or else the text."""
    return held.value if (held := json_in(text)) else text


def is_prose(text: str) -> bool:
    """Whether no path can lead into the text."""
    held = json_in(text)
    return not (held and (held.value is not text or held.hides([Wildcard.KEY])))


def parsed(text: str) -> Any:
    """The object or array that the text is, to an ordinary JSON parser, or else the text."""
    held = json_in(text)
    is_one = held and held.whole and not held.broken and len(held.parts) == 1
    return held.value if held and is_one and held.value is held.parts[0].value else text
