"""What Pydantic's core schema says of a validated value: the fields of a record, and the schemas of its parts."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rulesctl.hosts.arguments import Path

Schema = Mapping[str, Any]
_INNER = ("schema", "choices", "steps", "lax_schema", "strict_schema", "python_schema", "json_schema")
_RECORDS = ("model-fields", "dataclass-args", "typed-dict")


class Field(NamedTuple):
    name: str  # in the tool's JSON Schema
    sources: list[Path]  # the places in the caller's arguments that it is read from, in order
    schemas: list[Schema]
    has_default: bool = False
    has_factory: bool = False


class Record(NamedTuple):
    fields: dict[str, Field]  # by Python name
    extras: list[Schema]
    has_validator: bool = True  # which may move a value from one name to another


class CoreSchemas:
    """Walks core schemas. It remembers the definitions that it passes, so that it can follow references to them."""

    def __init__(self) -> None:
        self._definitions: dict[str, Schema] = {}

    def flattened(self, schemas: list[Schema]) -> list[Schema]:
        """Every schema that the value may have met: through references, unions, defaults and validators."""
        found: dict[int, Schema] = {}
        waiting = schemas[::-1]
        while waiting:
            if id(schema := waiting.pop()) in found:
                continue
            found[id(schema)] = schema
            self._definitions |= {
                each["ref"]: each for each in (schema, *schema.get("definitions", ())) if "ref" in each
            }
            if target := self._definitions.get(schema.get("schema_ref", "")):
                waiting.append(target)
            if "cls" not in schema:  # a class's schema is entered only for its instances
                waiting += list(_inner(schema))[::-1]
        return list(found.values())

    def record(self, value: Any, schemas: list[Schema]) -> Record | None:
        """The fields of a model, a dataclass or a typed dict. None for any other value."""
        kind = type(value)
        if hasattr(kind, "__config__") and hasattr(kind, "__fields__"):
            return _version_1_record(kind)
        if isinstance(value, dict):
            typed = [each for each in schemas if each["type"] == "typed-dict"]
            fitting = [each for each in typed if _required(each) <= value.keys()]
            best = max(fitting or typed, key=lambda each: len(value.keys() & each["fields"]), default=None)
            return best and _record(best, best, schemas)  # type: ignore[return-value]
        if not hasattr(kind, "model_fields") and not dataclasses.is_dataclass(kind):
            return None
        return self.class_record(kind, schemas)

    def class_record(self, kind: type, schemas: list[Schema]) -> Record:
        for owner, inner in self._of_class(kind, schemas):
            if table := next((each for each in inner if each["type"] in _RECORDS), None):
                return _record(table, owner, [*schemas, owner, *inner])
        if hasattr(kind, "__config__"):
            return _version_1_record(kind)
        return Record({each.name: Field(each.name, [(each.name,)], []) for each in dataclasses.fields(kind)}, [])

    def root(self, kind: type, schemas: list[Schema]) -> list[Schema]:
        """The schemas of what a root model holds."""
        return next((inner for _, inner in self._of_class(kind, schemas)), [])

    def _of_class(self, kind: type, schemas: list[Schema]) -> Iterator[tuple[Schema, list[Schema]]]:
        own = getattr(kind, "__pydantic_core_schema__", None)
        for owner in [*schemas, *self.flattened([own] if own else [])]:
            if owner.get("cls") is kind and "schema" in owner:
                yield owner, self.flattened([owner["schema"]])


def item_schemas(schemas: list[Schema], at: int) -> list[Schema]:
    listed = [each["items_schema"] for each in schemas if each.get("items_schema")]
    return [items[min(at, len(items) - 1)] if isinstance(items, list) else items for items in listed]


def value_schemas(schemas: list[Schema]) -> list[Schema]:
    return [each["values_schema"] for each in schemas if "values_schema" in each]


def _inner(schema: Schema) -> Iterator[Schema]:
    for key in _INNER:
        inner = schema.get(key)
        if key == "choices" and isinstance(inner, dict):
            inner = list(inner.values())
        for each in inner if isinstance(inner, list) else [inner]:
            if isinstance(choice := each[0] if isinstance(each, tuple) else each, dict):
                yield choice


def _required(table: Schema) -> set[str]:
    return {name for name, field in table["fields"].items() if field.get("required", table.get("total", True))}


def _record(table: Schema, owner: Schema, around: list[Schema]) -> Record:
    config, listed = owner.get("config", {}), table["fields"]
    fields = {}
    for name, field in listed.items() if isinstance(listed, dict) else ((each["name"], each) for each in listed):
        alias = field.get("validation_alias") if config.get("validate_by_alias", True) else None
        paths = (
            [] if not alias else [[alias]] if isinstance(alias, str) else alias if type(alias[0]) is list else [alias]
        )
        sources = [tuple(path) for path in paths]
        shown = next((path[0] for path in sources if len(path) == 1), name)
        if not sources or config.get("validate_by_name"):
            sources.append((name,))
        schema = field["schema"]
        fields[name] = Field(shown, sources, [schema], schema["type"] == "default", "default_factory" in schema)
    has_validator = any(each["type"].startswith("function") or each.get("post_init") for each in around)
    return Record(fields, [table["extras_schema"]] if "extras_schema" in table else [], has_validator)


def _version_1_record(kind: Any) -> Record:
    """The fields of a Pydantic 1 model, which LangChain still takes."""
    fields = {}
    for name, field in kind.__fields__.items():
        sources: list[Path] = [(field.alias,), *[(name,)] * kind.__config__.allow_population_by_field_name]
        fields[name] = Field(field.alias, sources, [], not field.required, field.default_factory is not None)
    return Record(fields, [])
