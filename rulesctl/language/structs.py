"""The base of everything that a bundle holds, and its one spelling as bytes."""

import json
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import astuple

_SCALARS = frozenset((str, int, float, bool))
_encode = json.JSONEncoder(
    sort_keys=True,
    separators=(",", ":"),
    ensure_ascii=False,
    allow_nan=False,
    check_circular=False,
    default=msgspec.to_builtins,
).encode


class Frozen(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, rename="camel", gc=False):
    """An immutable value in a bundle. Unknown keys are refused, and defaults are left out of its JSON.

    That makes every default part of the bundle format: changing one changes what stored bundles mean.

    Such values form no cycles, so the garbage collector is spared them: it took a third of a large bundle's load.
    """


def canonical(value: object) -> bytes:
    """The value as canonical JSON: sorted keys, compact UTF-8 and exact integers, so the same bytes on any machine."""
    return _encode(_without_defaults(value)).encode()


def canonical_with(value: Frozen, written: dict[str, bytes]) -> bytes:
    """As `canonical`, where the members under these keys are canonical JSON already."""
    members = {key: _encode(each).encode() for key, each in _without_defaults(value).items()} | written
    return b"{%b}" % b",".join(b"%b:%b" % (canonical(key), members[key]) for key in sorted(members))


def _without_defaults(value: Any) -> Any:
    """The value without fields that equal their defaults. msgspec itself leaves one out only
    if it is the very same object.
    """
    if isinstance(value, Frozen):
        tag, fields = _layout(type(value))
        kept = tag.copy()
        for (key, default), found in zip(fields, astuple(value)):  # noqa: B905 - `strict` adds a fifth to the time
            if found is not default and found != default:
                kept[key] = found if type(found) in _SCALARS else _without_defaults(found)
        return kept
    if isinstance(value, (tuple, list)):
        return [each if type(each) in _SCALARS else _without_defaults(each) for each in value]
    return {key: _without_defaults(each) for key, each in value.items()} if isinstance(value, dict) else value


@cache
def _layout(kind: Any) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    """A value's tag, and each field's key and default."""
    config = kind.__struct_config__
    return {config.tag_field: config.tag} if config.tag_field else {}, [
        (each.encode_name, each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory())
        for each in msgspec.structs.fields(kind)
    ]
