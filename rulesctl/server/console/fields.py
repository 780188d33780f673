"""A step as a list of fields, with those that a rule looked at marked."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from rulesctl.language.paths import Key, Wildcard, parse_path, spell

_PATH_CHARACTERS = 200


class Field(NamedTuple):
    path: str
    value: str
    is_text: bool
    matched: bool
    cut: int  # characters left out of the value


class Fields(NamedTuple):
    rows: list[Field]
    left_out: int

    @property
    def whole(self) -> bool:
        return not self.left_out and not any(row.cut for row in self.rows)


def fields_of(payload: dict[str, Any], paths: Iterable[str], most: int, characters: int) -> Fields:
    """The step's fields in their own order. If not all fit, those that a rule matched are kept first."""
    patterns = list(_patterns(paths, "output" if "output" in payload else "input"))
    is_matched = lru_cache(1024)(lambda keys, opens: any(_covers(pattern, keys, opens) for pattern in patterns))
    kept: dict[bool, list[tuple[int, Field]]] = {True: [], False: []}
    count = 0
    for count, (place, value) in enumerate(_leaves(payload), start=1):
        opens = isinstance(value, str) and value[:100].lstrip().startswith(("{", "["))
        matched = is_matched(tuple(key for key in place if isinstance(key, str)), opens)
        if len(kept[matched]) < most:
            kept[matched].append((count, _field(_spelt(place), value, matched, characters)))
    rows = [field for _, field in sorted([*kept[True], *kept[False]][:most])]
    return Fields(rows, count - len(rows))


def remembered_fields(remembered: dict[str, dict[str, Any]] | None, most: int, characters: int) -> Fields:
    """What a checkpoint's rules read of the job's past, each value once."""
    values = {name: value for used in (remembered or {}).values() for name, value in used.items()}
    rows, count = [], 0
    for count, ((name, *place), value) in enumerate(_leaves(values), start=1):
        if count <= most:
            is_path = str(name).startswith(("memory", "conversation"))  # the others are phrases
            path = str(name)[:_PATH_CHARACTERS] + _spelt(("_", *place)).removeprefix("_") * is_path
            rows.append(_field(path, value, False, characters))
    return Fields(rows, count - len(rows))


def _field(path: str, value: Any, matched: bool, characters: int) -> Field:
    text = value if isinstance(value, str) else json.dumps(value)
    return Field(path, text[:characters], isinstance(value, str), matched, max(len(text) - characters, 0))


def _leaves(payload: dict[str, Any]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    stack: list[tuple[tuple[str | int, ...], Iterator[tuple[Any, Any]]]] = [((), iter(payload.items()))]
    while stack:
        place, members = stack[-1]
        for key, value in members:
            if value and isinstance(value, dict | list):
                stack.append(((*place, key), iter(value.items()) if isinstance(value, dict) else enumerate(value)))
                break
            yield (*place, key), value
        else:
            stack.pop()


def _spelt(place: tuple[str | int, ...]) -> str:
    parts = [f"[{key}]" if isinstance(key, int) else spell("", (key[:_PATH_CHARACTERS],)) for key in place]
    path = "".join(parts).removeprefix(".")
    return path if len(path) <= _PATH_CHARACTERS else f"{path[:100]}…{path[-100:]}"


def _patterns(paths: Iterable[str], checked: str) -> Iterator[tuple[Key, ...]]:
    for text in paths:
        with suppress(ValueError):
            path = parse_path(text)
            yield (checked if path.root == "payload" else path.root, *path.keys)


def _covers(pattern: tuple[Key, ...], keys: tuple[str, ...], opens: bool) -> bool:
    """Whether the field is at the path or below it. Rules also look inside text that `opens` as JSON."""
    if not pattern or not keys:
        return not pattern or opens
    if pattern[0] is Wildcard.DEPTH:
        return any(_covers(pattern[1:], keys[skip:], opens) for skip in range(len(keys) + 1))
    same = pattern[0] is Wildcard.KEY or pattern[0].casefold() == keys[0].casefold()
    return same and _covers(pattern[1:], keys[1:], opens)
