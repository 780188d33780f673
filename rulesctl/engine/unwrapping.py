"""What a Python value that is not JSON stands for, one level at a time so that its size can be counted."""

import dataclasses
import enum
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from os import PathLike, fspath
from typing import Any, Final

import msgspec

from rulesctl.engine.pydantic_models import is_model, model_fields

OPAQUE: Final = object()  # stands for a value that has no JSON form
SIZED: Final = (str, bytes, bytearray, memoryview, Mapping, list, tuple, Set, MappingView, deque)


def unwrap(node: Any) -> Any:
    """One level of the value, or OPAQUE."""
    if isinstance(node, enum.Enum):
        return node.value
    if isinstance(node, str):
        return str.__str__(node)
    if isinstance(node, int):
        return int(node)
    if isinstance(node, Decimal) and node.is_finite() and node.adjusted() < 4000 and node == int(node):
        return int(node)
    if isinstance(node, float | Decimal):
        return float(node)
    if isinstance(node, Mapping):
        return dict(node)
    if isinstance(node, tuple) and hasattr(node, "_asdict"):
        return node._asdict()
    if isinstance(node, list | tuple | Set | MappingView | deque):
        return list(node)  # type: ignore[arg-type]
    if isinstance(node, PathLike):
        return fspath(node)
    if is_model(node):
        return model_fields(node)
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if isinstance(node, msgspec.Struct):
        return _struct_fields(node)
    if attributes := getattr(type(node), "__attrs_attrs__", None):
        return {each.name: getattr(node, each.name) for each in attributes if not each.name.startswith("_")}
    if type(node).__module__.startswith(("pydantic", "ipaddress")) and not isinstance(node, Iterator):
        return str(node)  # a URL or an address; a SecretStr shows its stars, as it does to a model
    try:
        return str(node, "utf-8") if isinstance(node, bytes | bytearray | memoryview) else msgspec.to_builtins(node)
    except (TypeError, ValueError):
        return OPAQUE


def _struct_fields(struct: Any) -> Any:
    config = struct.__struct_config__
    pairs = zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True)
    fields = {} if config.tag is None else {config.tag_field: config.tag}
    fields |= {name: value for name, value in pairs if value is not msgspec.UNSET}
    return list(fields.values()) if config.array_like else fields
