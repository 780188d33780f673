"""`same`: the keys under which calls with equal values share a fact.

A call whose values can't be read goes under the subject alone, and makes every answer that it might change unknown.
Stored facts hold these hashes, so their spelling can't change.
"""

import hashlib
import json
import math
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl import limits
from rulesctl.engine.payloads import convert
from rulesctl.engine.selection import select
from rulesctl.engine.step import Step
from rulesctl.language import numbers
from rulesctl.language.expressions import Earlier, Total
from rulesctl.language.markers import ABSENT, UNREADABLE
from rulesctl.language.paths import parse_path
from rulesctl.language.structs import canonical

_SIDES = ("input", "output", "context")
_sorted_json = json.JSONEncoder(sort_keys=True).encode


class Key(NamedTuple):
    spelt: str  # of the values as the call wrote them
    plain: str  # of the values as a tool may read them: `007` as 7, and JSON text as what it holds


def subject(node: Earlier | Total) -> str:
    """A name for what the node remembers. Totals that differ only in their limit have the same one."""
    if isinstance(node, Total) and node.is_tallied:
        return _hashed(node.summed)
    return _hashed(node if isinstance(node, Earlier) else (node.tools, node.of, node.same))


@lru_cache(maxsize=4096)
def _hashed(subject: Any) -> str:
    return hashlib.sha256(canonical(subject)).hexdigest()


def keys_of(node: Earlier | Total, step: Step) -> list[Key] | None:
    """A key for each combination of the call's `same` values. An absent field equals nothing, but shares a total."""
    choices = []
    # Jobs share a total in whatever order their rules list the fields.
    for field in sorted(set(node.same)) if isinstance(node, Total) and node.is_tallied else node.same:
        if (_spellings, field) not in step.memo:  # many rules ask about the same field
            step.memo[_spellings, field] = _spellings(field, step)
        if (pairs := step.memo[_spellings, field]) is None:
            return None
        choices.append(pairs or ([("", "")] if isinstance(node, Total) else []))
    if math.prod(map(len, choices)) > limits.SAME_VALUES:
        return None
    name = subject(node)
    keys = []
    for same in product(*choices):
        spelt, plain = [pair[0] for pair in same], [pair[1] for pair in same]
        keys.append(Key(key := _key(name, spelt), key if plain == spelt else _key(name, plain)))
    return keys


def _spellings(field: str, step: Step) -> list[tuple[str, str]] | None:
    """Each of the field's values as it was written and in its plain form, both as JSON. None if one can't be read."""
    nodes = select(parse_path(field), step)
    if any(each is UNREADABLE for each in nodes):
        return None
    pairs = set()
    for value in _comparable(convert([each for each in nodes if each is not ABSENT])):
        plain = _comparable([_plain(value, step)]) or [value]
        pairs |= {(_sorted_json(value), _sorted_json(each)) for each in plain}
    return sorted(pairs)


def storable_keys(node: Earlier | Total, step: Step) -> list[Key]:
    """The keys under which the call may be stored.

    What a filter removed is never hashed, so such a call counts as unreadable.
    """
    keys, filtered = keys_of(node, step), as_filtered(step)
    roots = {parse_path(field).root for field in node.same}
    is_untouched = all(root in _SIDES and getattr(filtered, root) is getattr(step, root) for root in roots)
    if keys is not None and (is_untouched or keys == keys_of(node, filtered)):
        return keys
    return [Key(name := subject(node), name)]


def as_filtered(step: Step) -> Step:
    remaining = step.filtered_output if step.remaining_output is None else step.remaining_output
    output = UNREADABLE if step.output is UNREADABLE else remaining
    return replace(step, input=step.filtered_input, output=output, context=step.filtered_context, memo={})


def _key(name: str, values: list[str]) -> str:
    return hashlib.sha256(json.dumps([name, *values]).encode()).hexdigest()


def _comparable(node: Any) -> Any:
    """The value in a form that ignores what no tool would tell apart: 7, 7.0, "7" and [7] are one."""
    if type(node) is list:
        parts = [_comparable(item) for item in node if item is not None]
        return [value for part in parts for value in (part if type(part) is list else [part])]
    if isinstance(node, dict):
        return {key: _comparable(item) for key, item in node.items()}
    if type(node) is float and node.is_integer():
        node = int(node)
    return node if type(node) is str else json.dumps(node)


def _plain(node: Any, step: Step) -> Any:
    if type(node) is str:
        if (number := numbers.loosely_spelt(node)) is not None:
            return numbers.as_text(number)
        if not node.lstrip().startswith(("[", "{")) or not isinstance(opened := step.open(node), dict | list):
            return node
        node = _comparable(opened)
    if isinstance(node, dict):
        return {key: _plain(item, step) for key, item in node.items()}
    return [_plain(item, step) for item in node] if type(node) is list else node
