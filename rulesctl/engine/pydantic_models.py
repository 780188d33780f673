"""Reading the fields of Pydantic's models and dataclasses, without importing Pydantic."""

import dataclasses
from functools import lru_cache
from typing import Any

from rulesctl.engine.plain_json import as_plain_json
from rulesctl.engine.records import Layout, Name, record
from rulesctl.model.errors import PayloadError


def is_model(value: Any) -> bool:
    return hasattr(type(value), "__pydantic_decorators__")


def model_fields(model: Any) -> Any:
    """The real values, by their Python names. A dump would lose excluded fields, a subclass's fields and infinity."""
    kind: Any = type(model)
    if getattr(kind, "__pydantic_root_model__", False):
        return model.root
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
        fields |= vars(model) if getattr(kind, "__pydantic_config__", {}).get("extra") == "allow" else {}
    else:
        fields = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    fields |= {name: getattr(model, name) for name in kind.__pydantic_decorators__.computed_fields}
    # A private attribute that is not plain data is a handle, such as a client or a lock, and no part of the payload.
    private = getattr(model, "__pydantic_private__", None) or {}
    private = {name: value for name, value in private.items() if as_plain_json(value)}
    extras = getattr(model, "__pydantic_extra__", None) or {}
    if extras and extras.keys() & (fields.keys() | private.keys()):
        raise PayloadError(
            f"A `{kind.__name__}` in the step's payload has an extra key with a field's name, so it can't be checked."
        )
    fields |= extras | private
    layout = _layout(kind, frozenset(private))
    return record(fields, layout) if layout.aliases or layout.hidden else fields


@lru_cache(maxsize=1024)
def _layout(kind: Any, private: frozenset[str]) -> Layout:
    declared = _declared(kind)
    aliases = {name: others for name, field in declared.items() if (others := _aliases(name, field))}
    return Layout(aliases, private | {name for name, field in declared.items() if getattr(field, "exclude", False)})


def _declared(kind: Any) -> dict[str, Any]:
    fields = getattr(kind, "__pydantic_fields__", None) or getattr(kind, "model_fields", {})
    return {**fields, **{name: each.info for name, each in kind.__pydantic_decorators__.computed_fields.items()}}


def _aliases(name: str, field: Any) -> tuple[Name, ...]:
    accepted = getattr(field, "validation_alias", None)
    aliases = [field.alias, getattr(field, "serialization_alias", None), *getattr(accepted, "choices", [accepted])]
    # A rule's path enters a list without saying so, and so the positions in an AliasPath are left out.
    names = [tuple(key for key in getattr(alias, "path", [alias]) if isinstance(key, str)) for alias in aliases]
    return tuple(dict.fromkeys(each for each in names if each and each != (name,)))


def dump_keys(model: Any) -> dict[str, str]:
    """The keys that fields have in a dump by alias, by their Python names."""
    declared = _declared(type(model)).items()
    return {name: getattr(field, "serialization_alias", field.alias) or name for name, field in declared}
