"""What changed in a Value or Memory, in plain words."""

import json
from collections.abc import Iterator
from typing import Any

from rulesctl.diff.describing.conditions import both_described, let_differences, meaning
from rulesctl.diff.describing.words import apart, label_differences, lacking, quoted
from rulesctl.model.definitions import Definition, Memory, Value
from rulesctl.model.rulebook import scope_name
from rulesctl.model.wording import (
    describe_definition,
)


def describe_definition_change(old: Definition | None, new: Definition | None) -> tuple[str, ...]:
    if old and new:
        return tuple(_definition_differences(old, new)) or ("only its spelling changed",)
    definition = old or new
    assert definition is not None
    where = f" {'to' if new else 'from'} {scope_name(definition.scope)}" if definition.scope else ""
    return (f"{'added' if new else 'removed'}{where}", describe_definition(definition))


def _definition_differences(old: Definition, new: Definition) -> Iterator[str]:
    if isinstance(old, Value) and isinstance(new, Value):
        yield from _value_differences(json.loads(old.json), json.loads(new.json), "")
    elif isinstance(old, Memory) and isinstance(new, Memory):
        yield from (f"its {key} is now {now} (was: {was})" for key, (was, now) in _memory_differences(old, new))
        yield from let_differences(old.expressions, new.expressions)
    if old.scope != new.scope:
        yield f"now visible in {scope_name(new.scope)} (was {scope_name(old.scope)})"
    yield from label_differences(old, new)


def _memory_differences(old: Memory, new: Memory) -> Iterator[tuple[str, tuple[str, str]]]:
    if old.steps != new.steps:
        yield "list of tools", apart(", ".join(old.steps), ", ".join(new.steps), old.steps, new.steps)
    for key, name in {"onlyIf": "only_if", "each": "each", "key": "key", "value": "value"}.items():
        was, now = (part and meaning(part) for part in (getattr(old, name), getattr(new, name)))
        if was != now:
            yield key, both_described(was, now)
    if old.keep != new.keep:
        yield "keep", (old.keep, new.keep)


def _value_differences(old: Any, new: Any, place: str) -> Iterator[str]:
    """Sentences on how a Value's data changed. Values are compared as JSON text, in which 1 is not true."""
    if quoted(old) == quoted(new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{place}.{key}" if place else key
            if key in old and key in new:
                yield from _value_differences(old[key], new[key], inner)
            else:
                yield f"adds {inner}: {quoted(new[key])}" if key in new else f"drops {inner} (was {quoted(old[key])})"
        return
    words = f"is now {quoted(new)} (was {quoted(old)})"
    if isinstance(old, list) and isinstance(new, list):
        was, now = (list(map(quoted, each)) for each in (old, new))
        edits = {"adds": lacking(now, was), "drops": lacking(was, now)}
        said = " and ".join(f"{verb} {', '.join(values)}" for verb, values in edits.items() if values)
        # An expression can read a list by position, so a new order is never left unsaid.
        in_order = lacking(now, edits["adds"]) == lacking(was, edits["drops"])
        words = said if said and in_order else words
    yield f"{place} {words}".lstrip()
