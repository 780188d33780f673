"""Bytes to JSON values, as YAML 1.2 reads them and within the limits.

PyYAML's own constructor follows YAML 1.1 (`no` is false), lets a repeated key win and sets no limits, so values
are built here from its C parser's events.
"""

import json
import math
import re
from bisect import bisect_right
from functools import cached_property
from sys import intern
from typing import Any, NamedTuple

import yaml
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from rulesctl import limits
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.scalars import index_in_source

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<integer>[-+]?(?:0|[1-9][0-9]*)|0x[0-9a-fA-F]+|0o[0-7]+)"
    r"|[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    r"|(?P<endless>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
).fullmatch
# What JSON allows in text and YAML does not: escaped surrogate pairs, and raw controls and line separators.
_JSON_ONLY = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_SYNTAX_FIXES = {
    "tab character|cannot start any token": "Indent with spaces, and quote text that starts with `@`, `` ` `` or `%`.",
    "mapping values are not allowed": "Quote text that holds `: `, and check this line's indentation.",
    "escape": "In double quotes a backslash starts an escape. Put patterns and Windows paths in single quotes.",
    "alphabetic or numeric": "Quote text that starts with `*` or `&`.",
    "expected ',' or": "Inside { } or [ ], quote text that holds a bracket, brace or `: `, and close what is open.",
}


class Place(NamedTuple):
    key: tuple[int, int]
    value: tuple[int, int]
    style: str | None = None  # of a scalar: its quote, its block's sign, or nothing
    text: str = ""  # of a scalar

    @property
    def spelling(self) -> str | None:
        """A plain scalar as it was typed."""
        return self.text if self.style == "" else None


class ParsedFile:
    """One file's documents, and its problems. After one that ends the reading, the documents before it remain."""

    def __init__(self, name: str, data: bytes, *, with_places: bool = False) -> None:
        self.text = ""
        self.documents: list[Any] = []
        self.problems: list[Problem] = []
        self._places: dict[tuple[int, str | int], Place] | None = {} if with_places else None
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._aliased = 0
        self._is_respelt = False
        try:
            self._read(name, data)
        except _Refusal as refusal:
            self.problems.append(refusal.args[0])
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):  # the parser looks ahead, and can meet its own limit first
                self.problems.append(_too_deep(error.problem_mark).args[0])
                return
            fix = next((fix for cause, fix in _SYNTAX_FIXES.items() if re.search(cause, error.problem or "")), None)
            begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            fix = fix or "Check the indentation, quotes and brackets here and on the lines above."
            self._note("syntax", f"This is not valid YAML: {error.problem}{begun}.", fix, _position(error.problem_mark))
        except yaml.reader.ReaderError as error:
            before = self.text.encode()[: error.position].decode(errors="ignore")
            self._note("syntax", "The file holds a control character.", "Delete it.", _end_of(before))
        if self.problems and not with_places and self.problems[0].code == "repeated-key":
            self.problems = ParsedFile(name, data, with_places=True).problems

    def place(self, pointer: Pointer) -> Place:
        """Where the pointer leads, or the nearest thing above it that exists. Needs `with_places`."""
        node, place = self.documents, Place((1, 1), (1, 1))
        for key in pointer:
            if self._places is None or (id(node), key) not in self._places:
                break
            place, node = self._places[id(node), key], node[key]  # type: ignore[index]
        return place._replace(key=self._as_written(place.key), value=self._as_written(place.value))

    def position_in(self, place: Place, offset: int) -> tuple[int, int]:
        """The line and column of a character within the text at this place."""
        if place.style is None or place.value[0] > len(self._line_starts):
            return place.value
        start = self._line_starts[place.value[0] - 1] + place.value[1] - 1
        index = index_in_source(self.text, start, place.style, place.text, offset)
        line = bisect_right(self._line_starts, index)
        return line, index - self._line_starts[line - 1] + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(r"\r\n?|\n", self.text))]

    def _as_written(self, position: tuple[int, int]) -> tuple[int, int]:
        """The position in the file itself.

        The parser saw JSON with some characters respelt, which moved the rest of their line.
        """
        line, column = position
        if self._is_respelt:
            start = self._line_starts[line - 1]
            for found in _JSON_ONLY.finditer(self.text, start):
                if found.start() - start >= column - 1:
                    break
                column -= len(_respelt(found)) - len(found[0])
        return line, column

    def _read(self, name: str, data: bytes) -> None:
        if len(data) > limits.FILE_BYTES:
            raise _refusal("limit", f"The file is larger than {limits.FILE_BYTES // limits.MIB} MiB.", "Split it.")
        try:
            text = self.text = data.decode(json.detect_encoding(data))
            text.encode()
        except UnicodeError as error:
            where = _end_of(data[: getattr(error, "start", 0)].decode(errors="ignore"))
            raise _refusal("encoding", "The file is not UTF-8 or UTF-16 text.", "Save it as UTF-8.", where) from None
        if name.lower().endswith(".json") and text.strip():
            text = _json_as_yaml(text)
            self._is_respelt = len(text) != len(self.text)
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._next()
        while type(self._next()) is DocumentStartEvent:
            self.documents.append(self._value(event := self._next(), 0))
            if self._places is not None:
                self._places[id(self.documents), len(self.documents) - 1] = _place(event, event)
            self._next()

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None and event.tag not in ("!", "tag:yaml.org,2002:str"):
            fix = "Remove it, or quote text that starts with `!`."
            raise _refusal("syntax", f"The YAML tag `{event.tag}` is not supported.", fix, _position(event.start_mark))
        if kind is ScalarEvent:
            value = event.value if event.style or event.tag else _plain(event)
        elif depth >= limits.FILE_DEPTH:
            raise _too_deep(event.start_mark)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value, next_event = [], self._next
            while type(item := next_event()) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
                if self._places is not None:
                    self._places[id(value), len(value) - 1] = _place(item, item)
        if event.anchor:
            self._anchors[event.anchor] = (value, *_measure(value))
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        next_event, places, merge_event = self._next, self._places, None
        while type(key_event := next_event()) is ScalarEvent:
            key, event = intern(key_event.value), next_event()  # shared texts are less to hold and send
            # Most values are bare words. Reading them here saves two calls for each, in the hottest loop of lint.
            if type(event) is ScalarEvent and event.tag is None and event.anchor is None:
                value = intern(event.value)
                if (value < ":" or value in _WORDS) and not event.style:
                    value = _plain(event)
            else:
                value = self._value(event, depth)
            if key in mapping:
                self._repeated(mapping, key_event)
                continue
            mapping[key] = value
            if places is not None:
                places[id(mapping), key] = _place(key_event, event)
            if key == "<<" and not key_event.style:
                merge_event = key_event
        if type(key_event) is not MappingEndEvent:
            fix = "Quote text that starts with `{`, `[` or `*`."
            raise _refusal("syntax", "A key must be plain text.", fix, _position(key_event.start_mark))
        if merge_event is not None:
            self._merge(mapping, merge_event)
        return mapping

    def _repeated(self, mapping: dict[str, Any], key_event: Any) -> None:
        first = self._places[id(mapping), key_event.value].key[0] if self._places else 0
        again = _position(key_event.start_mark)
        message = f"`{key_event.value}` stands twice, on lines {first} and {again[0]}, so one would be ignored."
        self._note("repeated-key", message, "Join the two, or remove one.", again)

    def _merge(self, mapping: dict[str, Any], event: Any) -> None:
        merged = mapping.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                fix = "Write `<<: *name`, where `&name` marks a mapping."
                raise _refusal("syntax", "`<<` can merge only mappings.", fix, _position(event.start_mark))
            for key in [key for key in source if key not in mapping]:
                mapping[key] = source[key]
                if self._places is not None:
                    self._places[id(mapping), key] = self._places[id(source), key]

    def _alias(self, event: Any, depth: int) -> Any:
        where = _position(event.start_mark)
        if event.anchor not in self._anchors:
            fix = f"Mark a finished value with `&{event.anchor}` above, or quote text that starts with `*`."
            raise _refusal("syntax", f"`*{event.anchor}` names no anchor.", fix, where)
        value, size, height = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > limits.FILE_ALIASED_VALUES:
            message = f"Aliases add more than {limits.FILE_ALIASED_VALUES:,} values to this file."
            raise _refusal("limit", message, "Use fewer aliases inside anchored values, or split the file.", where)
        if depth + height > limits.FILE_DEPTH:
            raise _too_deep(event.start_mark)
        return value

    def _note(self, code: str, message: str, fix: str, position: tuple[int, int]) -> None:
        self.problems.append(Problem(code, message, fix, position=position))


class _Refusal(Exception):
    """Carries the Problem that ends the reading of a file."""


def _refusal(code: str, message: str, fix: str, position: tuple[int, int] = (1, 1)) -> _Refusal:
    return _Refusal(Problem(code, message, fix, position=position))


def _too_deep(mark: Any) -> _Refusal:
    message = f"This is nested more than {limits.FILE_DEPTH} levels deep."
    return _refusal("limit", message, "Flatten it.", _position(mark))


def _plain(event: Any) -> Any:
    text = event.value
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER(text) if text[0] <= "9" else None
    if number is None:
        return text
    if len(text) < 1000 and not number["endless"]:
        if number["integer"]:
            return int(text, 0)
        if math.isfinite(value := float(text)):
            return value
    message = f"`{text[:40]}` reads as a number that JSON can't hold."
    raise _refusal("syntax", message, "Put it in quotes if it is text.", _position(event.start_mark))


def _measure(value: Any) -> tuple[int, int]:
    """The size in values, long text counting as several, and the height."""
    if not isinstance(value, dict | list):
        return 1 + (len(value) // 64 if isinstance(value, str) else 0), 0
    parts = [_measure(part) for part in ([*value, *value.values()] if isinstance(value, dict) else value)]
    return 1 + sum(size for size, _ in parts), 1 + max((height for _, height in parts), default=0)


def _json_as_yaml(text: str) -> str:
    """Checks a JSON text's syntax, and respells it so that the YAML reader gives the same values, with their places."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        fix = "JSON has no comments, trailing commas or single quotes. For those, name the file .yaml."
        raise _refusal("syntax", f"This is not valid JSON: {error.msg}.", fix, (error.lineno, error.colno)) from None
    except RecursionError:
        pass  # the YAML reader names the limit and the place
    return _JSON_ONLY.sub(_respelt, text).replace("\t", " ")


def _respelt(found: re.Match[str]) -> str:
    character = json.loads(f'"{found[0]}"')
    return f"\\U{ord(character):08X}" if character != "\\" else found[0]


def _position(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


def _end_of(text: str) -> tuple[int, int]:
    return text.count("\n") + 1, len(text) - text.rfind("\n")


def _place(key: Any, value: Any) -> Place:
    scalar = (value.style or "", value.value) if type(value) is ScalarEvent else (None, "")
    return Place(_position(key.start_mark), _position(value.start_mark), *scalar)
