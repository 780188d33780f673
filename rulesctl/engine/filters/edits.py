"""Applying filters. All edits move through a payload together, so their order never matters."""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from rulesctl.engine.filters.masks import masker
from rulesctl.engine.payloads import PLAIN, convert, open_text, read_json_exactly
from rulesctl.engine.records import LOOP, STAND_IN, Name, Record
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import RESULT, Key, Wildcard, parse_path
from rulesctl.model.rules import Edit

_write_json_exactly = msgspec.json.Encoder(decimal_format="number").encode
_Trail = tuple[tuple[Key, ...], bool, Edit]  # the keys still to follow, and whether the path is deep


class Unfilterable(Exception):
    """A path leads into broken JSON text, so what the filter should remove may still be in there."""


def apply_edits(payload: Any, edits: Iterable[Edit]) -> Any:
    """A filtered copy, or the very payload if nothing changed."""
    trails: set[_Trail] = set()
    for edit in edits:
        path = parse_path(edit.field)
        if path.root == RESULT:
            trails.add((("output", *path.keys), path.deep, edit))
            whole = open_text(payload) if type(payload) is str else payload
            if isinstance(whole, dict):
                continue
        trails.add((path.keys, path.deep or not path.keys, edit))
    filtered = _rewrite(payload, _position(frozenset(trails)), whole=True)
    return payload if filtered is payload else convert(filtered)


class _Position:
    """Where a set of edits has got to in a payload, and where each key takes it next."""

    def __init__(self, given: frozenset[_Trail]) -> None:
        trails = given | {(keys[1:], deep, edit) for keys, deep, edit in given if keys[:1] == (Wildcard.DEPTH,)}
        arrived = [(deep, edit) for keys, deep, edit in trails if not keys]
        self.removes = any(edit.pattern is None and not deep for deep, edit in arrived)
        self.empties = any(edit.pattern is None and deep for deep, edit in arrived)
        self.mask_text = masker([edit for _, edit in arrived if edit.pattern is not None])
        self.mask_number = masker([edit for deep, edit in arrived if edit.pattern is not None and not deep])
        self.on_the_way = len(arrived) < len(trails)
        self._trails = trails
        self._named = {keys[0] for keys, _, _ in trails if keys}
        self._next: dict[str | None, _Position | None] = {}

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
        """For a field with several names: the edits that follow any of them apply together."""
        trails: set[_Trail] = set()
        for name in names:
            position: _Position | None = self
            for key in name:
                position = position and position.after(key)
            trails |= position._trails if position else set()
        return _position(frozenset(trails)) if trails else None


_position = lru_cache(maxsize=4096)(_Position)


def _rewrite(given: Any, position: _Position, whole: bool = False) -> Any:
    """Returns `given` itself if nothing changed, and ABSENT if it is to be removed."""
    if position.removes:
        return ABSENT
    node = given if type(given) in PLAIN or type(given) is Decimal else convert(given)
    kind = type(node)
    rewritten: Any
    if kind is str:
        rewritten = _rewrite_text(node, position, whole)
    elif position.empties:
        rewritten = node if node in ({}, []) else {} if isinstance(node, dict) else [] if kind is list else None
    elif kind is dict or kind is Record:
        rewritten = _rewrite_object(node, position)
    elif kind is list:
        items = [_rewrite(item, position) for item in node]
        rewritten = items if any(new is not old for new, old in zip(items, node, strict=True)) else node
    elif position.mask_number and kind in (int, float, Decimal):
        spelt = str(node)
        masked = position.mask_number(spelt)
        rewritten = node if masked is spelt else masked
    else:
        return given
    return given if rewritten is node else rewritten


def _rewrite_object(node: dict[str, Any], position: _Position) -> dict[str, Any]:
    rewritten, names = node, node.names if type(node) is Record else None
    for key, old in node.items():
        inner = position.after_any(names(key)) if names else position.after(key)
        if inner is not None and (new := _rewrite(old, inner)) is not old:
            if rewritten is node:
                rewritten = node.copy()
            if new is ABSENT:
                del rewritten[key]
            else:
                rewritten[key] = new
    return rewritten


def _rewrite_text(text: str, position: _Position, whole: bool) -> str:
    opened = open_text(text, read_json_exactly)
    if type(opened) in (dict, list):
        rewritten = _rewrite(opened, position)
        if rewritten is not opened:
            try:
                text = _write_json_exactly(rewritten).decode()
            except UnicodeEncodeError:
                raise Unfilterable from None
        if whole:
            return text
    elif position.empties:
        return ""
    elif opened is UNREADABLE and text in (STAND_IN, LOOP):
        return text
    elif opened is UNREADABLE and position.on_the_way:
        raise Unfilterable
    return position.mask_text(text) if position.mask_text else text
