"""Following a path through a step."""

from typing import Any

from rulesctl.engine.facts.conversation import part_of
from rulesctl.engine.json_text import open_text
from rulesctl.engine.payloads import PLAIN, convert
from rulesctl.engine.records import Record
from rulesctl.engine.step import Step
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import CONVERSATION, ITEM, KNOWN, RESULT, Key, Path, Wildcard


def select(path: Path, step: Step, item: Any = None) -> list[Any]:
    """What lies at the end of the path, arrays not yet entered. Never empty: a dead end gives ABSENT."""
    found: list[Any] = []
    if path.root == RESULT:
        _select_result(path.keys, step, found)
    elif path.root == CONVERSATION:
        _follow(part_of(step, str(path.keys[0])), path.keys, 1, step, found)
    else:
        for root in _roots(path.root, step, item):
            _follow(root, path.keys, 0, step, found)
            if path.rows:
                _select_rows(root, path.keys, step, found)
    if Wildcard.DEPTH in path.keys:
        # Most places at any depth lack the key, and that says nothing about the field.
        return [node for node in found if node is not ABSENT] or [ABSENT]
    return found


def _roots(root: str, step: Step, item: Any) -> tuple[Any, ...]:
    if root == ITEM:
        return (item,)
    if root == KNOWN:
        return (step.input,) if step.phase == "before" else (step.input, step.output)
    if root == "payload":
        return (step.input if step.phase == "before" else step.output,)
    return (getattr(step, root),)


def _select_result(keys: tuple[Key, ...], step: Step, found: list[Any]) -> None:
    output = step.output if type(step.output) in PLAIN else convert(step.output)
    if type(output) is str and (held := step.json_in(output)) and held.whole:
        output = held.value
    _follow(output, ("output", *keys), 0, step, found)
    if not isinstance(output, dict) and output is not UNREADABLE:
        found[:] = [node for node in found if node is not ABSENT]
        _follow(output, keys, 0, step, found)


def _select_rows(root: Any, keys: tuple[Key, ...], step: Step, found: list[Any]) -> None:
    if arrays := [array for _, array in wrapped_arrays(root)]:
        found[:] = [node for node in found if node is not ABSENT]
        _follow(arrays, keys, 0, step, found)


def wrapped_arrays(payload: Any) -> list[tuple[str, list[Any]]]:
    """The arrays at the top of an object, with their keys."""
    fields = _as_data(payload)
    items = fields.items() if isinstance(fields, dict) else ()
    return [(key, array) for key, item in items if type(array := _as_data(item)) is list]


def _as_data(node: Any) -> Any:
    node = node if type(node) in PLAIN else convert(node)
    return open_text(node) if type(node) is str else node


def _follow(node: Any, keys: tuple[Key, ...], at: int, step: Step, found: list[Any]) -> None:
    if at == len(keys):
        found.append(node)
        return
    if type(node) is str:
        if "{" in node or "[" in node:
            node = step.open(node, keys[at:])
    elif type(node) not in PLAIN:
        node = step.open(node, keys[at:])
    key = keys[at]
    if isinstance(node, dict) and node:
        if type(key) is str:
            if type(node) is not Record:
                _follow(node.get(key, ABSENT), keys, at + 1, step, found)
                return
            for child, taken in node.reached_by(keys[at:]) or [(ABSENT, 1)]:
                _follow(child, keys, at + taken, step, found)
        elif key is Wildcard.KEY:
            for child in node.values():
                _follow(child, keys, at + 1, step, found)
        else:
            _follow(node, keys, at + 1, step, found)
            for child in node.values():
                _follow(child, keys, at, step, found)
    elif type(node) is list and node:
        for child in node:
            _follow(child, keys, at, step, found)
    else:
        found.append(UNREADABLE if node is UNREADABLE else ABSENT)
