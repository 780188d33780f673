"""Validated arguments as a tree, in which each value is linked to what the caller gave and to what rules see."""

import copy
import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rulesctl.engine import records
from rulesctl.engine.payloads import convert
from rulesctl.hosts.arguments import Path
from rulesctl.hosts.arguments.core_schema import CoreSchemas, Field, Record, Schema, item_schemas, value_schemas
from rulesctl.model.errors import PayloadError

ABSENT: Any = object()


@dataclass
class Node:
    """One value in its three forms: as the caller gave it, as the tool gets it, and as rules see it."""

    given: Any
    value: Any
    shown: Any
    parts: dict[Any, "Node"] = field(default_factory=dict)  # by their keys or indexes in `shown`
    rebuilt: Callable[[dict[Any, Any]], Any] | None = None  # a copy of `value` with some parts replaced
    source: Path = ()  # where in its parent the caller gives it
    has_default: bool = False
    filled_in: bool = False


class TreeReader:
    def __init__(self) -> None:
        self._core = CoreSchemas()

    def read(self, value: Any, given: Any, schemas: list[Schema]) -> Node:
        if value is None or type(value) in (str, int, float, bool):
            return Node(given, value, value)
        schemas = self._core.flattened(schemas)
        if name := _root_name(value):
            inner = self.read(getattr(value, name), given, self._core.root(type(value), schemas))
            rebuilt = inner.rebuilt
            whole = rebuilt and (lambda changes: _replaced(value, {name: rebuilt(changes)}))
            return Node(given, value, inner.shown, inner.parts, whole)
        if record := self._core.record(value, schemas):
            return self.record(value, given, record)
        if isinstance(value, Mapping):
            return self.record(value, given, Record({}, value_schemas(schemas)))
        if isinstance(value, tuple) and hasattr(value, "_fields"):  # the schema has it as an array, like any tuple
            return self._sequence(value, given, schemas, lambda items: type(value)(*items))
        if isinstance(value, list | tuple | deque):
            return self._sequence(value, given, schemas, type(value))
        if isinstance(value, set | frozenset):  # sorted, so that another process sees the same call
            shown = [self.read(item, ABSENT, item_schemas(schemas, 0)).shown for item in value]
            return Node(given, value, sorted(shown, key=canonical))
        return Node(given, value, _leaf(value, given))

    def _sequence(self, value: Any, given: Any, schemas: list[Schema], make: Callable[[list[Any]], Any]) -> Node:
        items = given if isinstance(given, list) and len(given) == len(value) else [ABSENT] * len(value)
        parts = {at: self.read(item, items[at], item_schemas(schemas, at)) for at, item in enumerate(value)}

        def rebuilt(changes: dict[Any, Any]) -> Any:
            return make([changes.get(at, item) for at, item in enumerate(value)])

        return Node(given, value, [part.shown for part in parts.values()], parts, rebuilt)

    def record(self, value: Any, given: Any, record: Record) -> Node:
        parts: dict[str, Node] = {}
        fields: dict[str, tuple[Any, Field]] = {}
        for key, item, declared in _members(value, record):
            source = next(
                (path for path in declared.sources if value_at(given, path) is not ABSENT), declared.sources[0]
            )
            if declared.name in parts:
                raise PayloadError(f"Two of the arguments go by the name `{declared.name[:100]}`.")
            part = parts[declared.name] = self.read(item, value_at(given, source), declared.schemas)
            part.source, part.has_default = source, declared.has_default
            fields[declared.name] = (key, declared)

        # A validator may have moved one of the caller's values to a field that the caller seems to have left out.
        is_object = isinstance(given, dict)
        read = {part.source[0]: part for part in parts.values() if part.given is not ABSENT}
        all_read = is_object and given.keys() <= read.keys()
        all_shown = all_read and all(_holds(part.shown, part.given) for part in read.values())
        set_fields = getattr(
            value, "model_fields_set" if hasattr(type(value), "model_fields") else "__fields_set__", None
        )
        for name, (key, declared) in fields.items():
            if set_fields is not None:
                is_default = key not in set_fields
            elif record.has_validator:
                is_default = all_read and declared.has_factory
            else:
                is_default = is_object and declared.has_default
            parts[name].filled_in = parts[name].given is ABSENT and (is_default or all_shown)

        def rebuilt(changes: dict[Any, Any]) -> Any:
            return _replaced(value, {fields[name][0]: item for name, item in changes.items()})

        return Node(given, value, _with_other_names(parts, fields), parts, rebuilt)


@dataclass(frozen=True)
class _Extra:
    """The key of a model's extra value, which may be spelt like one of its fields."""

    name: str


def _members(value: Any, record: Record) -> Iterator[tuple[Any, Any, Field]]:
    """Each part's key in Python, its value and its field."""

    def undeclared(key: Any) -> Field:
        [name] = [key] if type(key) is str else convert({key: None})
        return Field(name, [(name,)], record.extras)

    if isinstance(value, Mapping):
        yield from ((key, item, record.fields.get(key) or undeclared(key)) for key, item in value.items())
        return
    stored = getattr(value, "__dict__", {})
    for name, declared in record.fields.items():
        if (item := stored[name] if name in stored else getattr(value, name, ABSENT)) is not ABSENT:
            yield name, item, declared
    for name, item in (getattr(value, "__pydantic_extra__", None) or {}).items():
        yield _Extra(name), item, undeclared(name)
    for name in getattr(value, "__fields_set__", ()) if hasattr(value, "__config__") else ():
        if name not in record.fields:
            yield name, stored[name], undeclared(name)


def _with_other_names(parts: dict[str, Node], fields: dict[str, tuple[Any, Field]]) -> dict[str, Any]:
    """The object as shown, in which a rule also reaches a field by its Python name or any alias."""
    shown, aliases = {name: part.shown for name, part in parts.items()}, {}
    for name, (key, declared) in fields.items():
        paths = [tuple(step for step in path if isinstance(step, str)) for path in (*declared.sources, (key,))]
        if others := tuple(dict.fromkeys(path for path in paths if path and path[0] not in shown)):
            aliases[name] = others
    return records.record(shown, records.Layout(aliases, frozenset())) if aliases else shown


def _root_name(value: Any) -> str | None:
    if getattr(value, "__pydantic_root_model__", False):
        return "root"
    return "__root__" if getattr(value, "__custom_root_type__", False) else None


def _leaf(value: Any, given: Any) -> Any:
    """What rules see of a single value.

    A secret that the caller gave is revealed, and an object shows as what it was made from.
    """
    try:
        return convert(
            value.get_secret_value() if given is not ABSENT and hasattr(value, "get_secret_value") else value
        )
    except PayloadError:
        return f"<{type(value).__name__}>" if given is ABSENT else given


def _replaced(value: Any, changes: dict[Any, Any]) -> Any:
    twin = value.copy() if hasattr(value, "__config__") else copy.copy(value)
    for key, item in changes.items():
        if isinstance(twin, Mapping):
            twin[key] = item  # type: ignore[index]
        elif isinstance(key, _Extra):
            twin.__pydantic_extra__[key.name] = item
        else:
            object.__setattr__(twin, key, item)
    return twin


def value_at(given: Any, path: Path) -> Any:
    for step in path:
        if isinstance(given, list) and isinstance(step, int) and -len(given) <= step < len(given):
            given = given[step]
        else:
            given = given.get(step, ABSENT) if isinstance(given, dict) else ABSENT
    return given


def _holds(shown: Any, given: Any) -> bool:
    """Whether `shown` holds everything that was given, unchanged."""
    if isinstance(given, dict) and isinstance(shown, dict):
        return all(key in shown and _holds(shown[key], item) for key, item in given.items())
    if isinstance(given, list) and isinstance(shown, list):
        return len(given) == len(shown) and all(map(_holds, shown, given))
    return bool(shown == given)


def canonical(shown: Any) -> str:
    return json.dumps(shown, sort_keys=True, default=repr)
