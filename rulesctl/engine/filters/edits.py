"""Applying filters. All edits move through a payload together, so their order never matters."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import msgspec

from rulesctl.engine.filters.masks import Masker
from rulesctl.engine.json_text import EXACTLY, Held, json_in, unescaped
from rulesctl.engine.payloads import PLAIN, convert
from rulesctl.engine.records import LOOP, STAND_IN, Name, Record
from rulesctl.engine.selection import wrapped_arrays
from rulesctl.language.folding import unveiled
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import RESULT, Key, Wildcard, parse_path
from rulesctl.language.patterns import compile_pattern, utf8
from rulesctl.model.rules import Edit

_write_json_exactly = msgspec.json.Encoder(decimal_format="number").encode
_LONGEST_CACHED = 64
_NAMING_KEYS = {"value": ("name", "key"), "Value": ("Name", "Key")}  # as in {"name": "PIN", "value": "1234"}
_EditPath = tuple[tuple[Key, ...], bool, Edit]  # the keys still to follow, and whether the path is deep


class Unfilterable(Exception):
    """A path leads into broken JSON text that names its keys, so what should go may still be in there."""


def apply_edits(payload: Any, edits: Iterable[Edit], used: set[Edit] | None = None) -> Any:
    """A filtered copy, or the very payload if nothing changed. `used` gains the edits that found something."""
    filtered = edited(payload, edits, set() if used is None else used)
    return payload if filtered is payload else convert(filtered)


def edited(payload: Any, edits: Iterable[Edit], used: set[Edit], held: Held | None = None) -> Any:
    """As `apply_edits`, but the copy shares unchanged parts with the payload.

    `held` is the JSON in a text, if already read.
    """
    trails: set[_EditPath] = set()
    for edit in edits:
        path = parse_path(edit.field)
        if path.rows:
            trails.update(((key, *path.keys), path.deep, edit) for key, _ in wrapped_arrays(payload))
        if path.root == RESULT:
            trails.add((("output", *path.keys), path.deep, edit))
            held = held or (json_in(payload) if type(payload) is str else None)
            if isinstance(held.value if held and held.whole else payload, dict):
                continue
        trails.add((path.keys, path.deep or not path.keys, edit))
    position = _position(frozenset(trails))
    if held and held.is_exact and not (position.removes or position.empties):
        return _rewrite_text(held, position, used, whole=True)
    return _rewrite(payload, position, used, whole=True)


class _Position:
    """Where a set of edits has got to in a payload, and where each key takes it next."""

    def __init__(self, given: frozenset[_EditPath], labels: frozenset[str] = frozenset()) -> None:
        """`labels` are the masks' `key` patterns that the key of this value matches."""
        trails = given | {(keys[1:], deep, edit) for keys, deep, edit in given if keys[:1] == (Wildcard.DEPTH,)}
        arrived = [(deep, edit) for keys, deep, edit in trails if not keys]
        self.removes = {edit for deep, edit in arrived if edit.pattern is None and not deep}
        self.empties = {edit for deep, edit in arrived if edit.pattern is None and deep}
        masks = [(deep, edit) for deep, edit in arrived if edit.pattern and (not edit.key or edit.key in labels)]
        self.mask_text = Masker.of([edit for _, edit in masks])
        self.mask_keys = Masker.of([edit for _, edit in masks if not edit.key])
        self.mask_lines = Masker.of([edit for _, edit in masks if edit.lines])
        self.mask_number = Masker.of([edit for deep, edit in masks if edit.key or not deep])
        self.key_patterns = frozenset(edit.key for _, edit in arrived if edit.key)
        self._labels = labels
        self.ahead = {keys for keys, _, _ in trails if keys}
        self._trails = trails
        self._named = {keys[0] for keys, _, _ in trails if keys}
        self._next: dict[str | None, _Position | None] = {}

    @cached_property
    def others(self) -> "_Position | None":
        """This position without the edits that remove or empty everything here."""
        trails = frozenset(trail for trail in self._trails if trail[2] not in (self.removes or self.empties))
        return _position(trails, self._labels) if trails else None

    @cached_property
    def only_removed(self) -> dict[str, set[Edit]]:
        """The fields that are removed here, each with its edits, if nothing else happens here or further down."""
        fields: dict[str, set[Edit]] = {}
        for keys, deep, edit in self._trails:
            if len(keys) != 1 or not isinstance(keys[0], str) or deep or edit.pattern is not None:
                return {}
            fields.setdefault(keys[0], set()).add(edit)
        return fields

    @cached_property
    def in_text(self) -> "_Position":
        """The position to use for the JSON inside a text, whose numbers are text too."""
        trails = ((keys, deep and (bool(keys) or edit.pattern is None), edit) for keys, deep, edit in self._trails)
        return _position(frozenset(trails), self._labels)

    def under(self, key: str) -> "_Position":
        """This position with the masks whose `key` pattern matches this key."""
        labels = (_labels_of if len(key) <= _LONGEST_CACHED else _labels_of.__wrapped__)(self.key_patterns, key)
        return _position(self._trails, self._labels | labels) if labels else self

    def after(self, key: str) -> "_Position | None":
        name = key if key in self._named else None
        if name not in self._next:
            stay = {trail for trail in self._trails if trail[0][:1] in ((), (Wildcard.DEPTH,))}
            move = {
                (keys[1:], deep, edit) for keys, deep, edit in self._trails if keys[:1] in ((name,), (Wildcard.KEY,))
            }
            self._next[name] = _position(frozenset(stay | move)) if stay or move else None
        return self._next[name]

    def after_any(self, names: tuple[Name, ...]) -> "_Position | None":
        """The position after a field that has several names. The edits that follow any of the names apply together."""
        trails: set[_EditPath] = set()
        for name in names:
            position: _Position | None = self
            for key in name:
                position = position and position.after(key)
            trails |= position._trails if position else set()
        return _position(frozenset(trails)) if trails else None


def _as_json(value: Any) -> str:
    """NaN and Infinity are no JSON, but Python writes them, so they go back as they came."""
    try:
        return _write_json_exactly(value).decode()
    except ValueError:
        return _write_json_exactly(_with_raw_numbers(value)).decode()


def _with_raw_numbers(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_raw_numbers(each) for key, each in value.items()}
    if type(value) is list:
        return list(map(_with_raw_numbers, value))
    return msgspec.Raw(str(value).encode()) if type(value) is Decimal else value


_position = lru_cache(maxsize=4096)(_Position)


@lru_cache(maxsize=4096)
def _labels_of(patterns: frozenset[str], key: str) -> frozenset[str]:
    spellings = {utf8(key), utf8(unveiled(key))}
    return frozenset(each for each in patterns if any(map(compile_pattern(each).search, spellings)))


def _rewrite(given: Any, position: _Position, used: set[Edit], whole: bool = False) -> Any:
    """Returns `given` itself if nothing changed, and ABSENT if it is to be removed."""
    node = given if type(given) in PLAIN or type(given) is Decimal else convert(given)
    kind = type(node)
    rewritten: Any
    if position.removes or position.empties:
        rewritten = ABSENT if position.removes else _emptied(node)
        if rewritten is not node:
            used |= position.removes or position.empties
            if position.others:  # what each edit finds does not depend on the others
                with suppress(Unfilterable):
                    _rewrite(node, position.others, used, whole)
    elif kind is str:
        if ("{" in node or "[" in node) and (held := json_in(node, EXACTLY)):
            rewritten = _rewrite_text(held, position, used, whole)
        else:
            rewritten = position.mask_text.mask(node, used) if position.mask_text else node
    elif kind is dict or kind is Record:
        rewritten = _rewrite_object(node, position, used)
    elif kind is list:
        items = _rewrite_items(node, position, used)
        rewritten = items if any(new is not old for new, old in zip(items, node, strict=True)) else node
    elif position.mask_number and kind in (int, float, Decimal):
        spelt = str(node)
        masked = position.mask_number.mask(spelt, used)
        rewritten = node if masked is spelt else masked
    else:
        return given
    return given if rewritten is node else rewritten


def _emptied(node: Any) -> Any:
    if type(node) is str:
        held = json_in(node)
        if held and held.whole and not held.broken and len(held.parts) == 1:
            return node if not held.value else "{}" if type(held.value) is dict else "[]"
        return node and ""
    return node if node in ({}, []) else {} if isinstance(node, dict) else [] if type(node) is list else None


def _rewrite_items(node: list[Any], position: _Position, used: set[Edit]) -> list[Any]:
    if position.only_removed:
        return _without_fields(node, position, used)
    items = [_rewrite(item, position, used) for item in node]
    if position.mask_lines and position.mask_text and len(node) > 1 and all(type(item) is str for item in node):
        for at, shares in position.mask_lines.across(node).items():
            if json_in(node[at]):  # paths lead into it, so what is left of it is filtered as any other text
                items[at] = _rewrite(position.mask_lines.mask(node[at], used, shares), position, used)
            else:
                items[at] = position.mask_text.mask(node[at], used, shares)
    return items


def _without_fields(rows: list[Any], position: _Position, used: set[Edit]) -> list[Any]:
    """A fast path for rows that only lose fields.

    Removing columns from a table takes a quarter of the time of a visit to every cell.
    """
    kept, fields, found = rows.copy(), tuple(position.only_removed), set()
    for at, row in enumerate(rows):
        if type(row) is not dict:
            kept[at] = _rewrite(row, position, used)
            continue
        copy = None
        for field in fields:
            if field in row:
                copy = kept[at] = copy or row.copy()
                del copy[field]
                found.add(field)
    used.update(*(position.only_removed[field] for field in found))
    return kept


def _rewrite_object(node: dict[str, Any], position: _Position, used: set[Edit]) -> dict[str, Any]:
    rewritten, names = node, node.names if type(node) is Record else None
    for key, old in node.items():
        inner = position.after_any(names(key)) if names else position.after(key)
        if inner is not None and inner.key_patterns:
            inner = inner.under(key)
            for naming in _NAMING_KEYS.get(key, ()):
                inner = inner.under(node[naming]) if type(node.get(naming)) is str else inner
        if inner is not None and (new := _rewrite(old, inner, used)) is not old:
            if rewritten is node:
                rewritten = node.copy()
            if new is ABSENT:
                del rewritten[key]
            else:
                rewritten[key] = new
    if position.mask_keys and position.mask_keys.may_change_keys(node):
        return _with_masked_keys(node, rewritten, position.mask_keys, used)
    return rewritten


def _with_masked_keys(
    node: dict[str, Any], rewritten: dict[str, Any], masker: Masker, used: set[Edit]
) -> dict[str, Any]:
    """The object with its keys masked. Keys that become the same are numbered, so that no value is lost."""
    hidden = node.layout.hidden if type(node) is Record else ()  # under another name, it would be shown
    masked = {key: new for key in node if key not in hidden and (new := masker.mask(key, used)) != key}
    if not masked:
        return rewritten
    renamed, taken = rewritten.copy(), rewritten.keys() - masked.keys()
    numbers: dict[str, count[int]] = {}
    renamed.clear()
    for key, value in rewritten.items():
        name = masked.get(key, key)
        while key in masked and name in taken:
            name = f"{masked[key]} ({next(numbers.setdefault(masked[key], count(2)))})"
        taken.add(name)
        renamed[name] = value
    return renamed


def _rewrite_text(held: Held, position: _Position, used: set[Edit], whole: bool) -> str:
    """A text with the JSON in it filtered.

    Each changed part is written in its place, and the words around it are masked as text.
    """
    text = held.text
    if text in (STAND_IN, LOOP):
        return text
    masker = None if whole and held.whole and not held.broken else position.mask_text
    if masker and held.parts and masker.crosses_values(text):
        # Such a match would not survive writing a part anew, so it goes first.
        parts, held = len(held.parts), Held(text := masker.mask(text, used), EXACTLY)
        if len(held.parts) < parts and (plain := unescaped(text)) != text and masker.mask(plain, set()) is not plain:
            raise Unfilterable
        masker = None
    if any(map(held.names if held.broken else held.hides, position.ahead)):
        raise Unfilterable
    inside, pieces, done = position.in_text if masker else position, [], 0
    for start, end, value in held.parts:
        if (rewritten := _rewrite(value, inside, used, whole and held.whole)) is not value:
            try:
                pieces += [text[done:start], _as_json(rewritten)]
            except UnicodeEncodeError:
                raise Unfilterable from None
            done = end
    pieces.append(text[done:] if done else text)
    if masker:
        pieces[::2] = [masker.mask(piece, used) for piece in pieces[::2]]
    return "".join(pieces) if done else pieces[0]
