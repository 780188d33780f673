"""The arguments of a tool that is known only by its JSON Schema, such as an MCP server's."""

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from rulesctl.engine.json_text import parsed
from rulesctl.engine.payloads import TOO_DEEP, convert
from rulesctl.hosts.arguments import Path
from rulesctl.language.folding import undisguised
from rulesctl.model.errors import PayloadError
from rulesctl.model.json_pointer import resolve_reference

Schema = dict[str, Any]
Alternative = list[Schema]  # one way through a schema's unions: the parts that then all apply

_MOST_READINGS = 1_000
_MOST_DEFAULTS = 100_000  # defaults within defaults can multiply


class SchemaArguments:
    """Defaults are sent along, so the tool gets what rules saw even if its own defaults differ from its schema's.

    A null default is left out: rules read it as absent, and many schemas state one that their own type forbids.
    """

    def __init__(self, given: Any, schema: Any, defaults: dict[str, Any] | None = None) -> None:
        """`defaults` are those of the function behind the schema, if it is known. They come before the schema's."""
        self._schema, self._own = schema if isinstance(schema, dict) else {}, defaults or {}
        if not isinstance(given, dict):
            raise PayloadError("The arguments must be one JSON object.")
        self.input, self.filled_in = self._complete(given)
        self.values = self.input

    def bind(self, input: Any) -> Any:
        bound, _ = self._complete(input)
        # A default of the function's that nothing has changed keeps its own type.
        self.values = bound | {name: own for name, own in self._own.items() if convert(own) == bound[name]}
        return bound

    def _complete(self, given: dict[str, Any]) -> tuple[Any, list[Path]]:
        own = {name: value for name, value in self._own.items() if name not in given}
        filler = _Filler(self._schema)
        if not self._schema and len(first := {undisguised(key): key for key in reversed(given)}) < len(given):
            raise _look_alike(next(key for key in given if first[undisguised(key)] != key))
        try:
            return filler.fill(own | given, self._schema, ()), [*((name,) for name in own), *filler.filled_in]
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None


def own_defaults(function: Callable[..., Any] | None, but: Collection[str] = ()) -> dict[str, Any]:
    """The defaults in a function's signature that are data, for parameters that can be passed by name."""
    defaults = {}
    with suppress(TypeError, ValueError):  # there is no function, or it has no signature
        for name, parameter in inspect.signature(function).parameters.items():  # type: ignore[arg-type]
            if parameter.default is not parameter.empty and parameter.kind is not parameter.POSITIONAL_ONLY:
                with suppress(PayloadError):
                    if convert(parameter.default) is not None:
                        defaults[name] = parameter.default
    return {name: default for name, default in defaults.items() if name not in but}


class _Filler:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self.filled_in: list[Path] = []

    def fill(self, value: Any, schema: Any, path: Path) -> Any:
        if not isinstance(schema, dict) or not isinstance(value, dict | list | str):
            return value
        if isinstance(value, str):
            # Some servers read JSON text where the schema has no text, and then fill in its defaults.
            held = parsed(value)
            if not isinstance(held, dict | list) or any(_fits(value, each) for each in self._readings(schema, value)):
                return value
            value = held
        readings = self._readings(schema, value)
        readings = [each for each in readings if _fits(value, each)] or [
            each for each in readings if all(_has_type(value, part) for part in each)
        ]
        if not readings:
            return value
        if isinstance(value, list):
            return [
                self.fill(item, _either([_item(part, at) for part in each] for each in readings), (*path, at))
                for at, item in enumerate(value)
            ]
        return self._fill_object(value, readings, path)

    def _fill_object(self, given: dict[str, Any], readings: list[Alternative], path: Path) -> dict[str, Any]:
        declared = {undisguised(name) for each in readings for name in _names(each)}
        known = [len(given.keys() & _names(each)) for each in readings]
        readings = [each for each, count in zip(readings, known, strict=True) if count == max(known)]
        defaults, *others = (self._defaults(each, given) for each in readings)
        for other in others:
            if differing := [name for name in defaults | other if defaults.get(name) != other.get(name)]:
                raise PayloadError(f"Give the argument `{differing[0]}`: the tool's schema has no one default for it.")
        whole = given | defaults
        for key in given:
            if not any(key in _names(each) for each in readings):
                if undisguised(key) in declared:
                    raise _look_alike(key)
                _refuse_stand_in(key, whole, readings)
        self.filled_in += [(*path, name) for name in defaults]
        if len(self.filled_in) > _MOST_DEFAULTS:
            raise PayloadError("The tool's schema fills in too many defaults to check.")
        return {
            key: self.fill(item, _either([_property(part, key) for part in each] for each in readings), (*path, key))
            for key, item in whole.items()
        }

    def _defaults(self, reading: Alternative, given: dict[str, Any]) -> dict[str, Any]:
        defaults = {}
        for part in reversed(reading):
            for name, schema in _table(part).items():
                if name not in given and (default := self._default(schema)) is not None:
                    defaults[name] = convert(default)  # a copy, which the tool may change
        return defaults

    def _default(self, schema: Any) -> Any:
        """The schema's default, or else that of the schema that it refers to."""
        readings = self._readings(schema, None)
        return next((part["default"] for each in readings for part in each if "default" in part), None)

    def _readings(self, schema: Any, value: Any, within: tuple[int, ...] = ()) -> list[Alternative]:
        if not isinstance(schema, dict) or id(schema) in within:
            return [[]]
        within += (id(schema),)
        choices = [
            [each] for each in (resolve_reference(self._root, schema.get("$ref")), *_listed(schema, "allOf")) if each
        ]
        choices += [branches for key in ("anyOf", "oneOf") if (branches := _listed(schema, key))]
        if "if" in schema:
            holds = any(_fits(value, each) for each in self._readings(schema["if"], value, within))
            choices.append([schema.get("then" if holds else "else")])
        readings = [[schema]]
        for branches in choices:
            inner = [each for branch in branches for each in self._readings(branch, value, within)]
            if len(readings) * len(inner) > _MOST_READINGS:
                raise PayloadError("The tool's schema has too many alternatives to find its defaults.")
            readings = [outer + each for outer in readings for each in inner]
        return readings


def _look_alike(key: str) -> PayloadError:
    """The error for a key such as `Amount`, which no rule about `amount` sees and which some
    servers read as `amount`.
    """
    return PayloadError(f"The argument `{key[:100]}` looks like another: spell it as the tool's schema does.")


def _refuse_stand_in(key: str, whole: dict[str, Any], readings: list[Alternative]) -> None:
    """Refuses a key that the schema lacks while an argument is left out: the tool might take it for that argument."""
    for reading in readings:
        is_open = any(part.get("additionalProperties") or part.get("patternProperties") for part in reading)
        wanted = [name for part in reading for name in (_listed(part, "required") if is_open else _table(part))]
        if absent := [name for name in wanted if name not in whole]:
            raise PayloadError(
                f"The tool's schema has no argument `{key[:100]}`, and it could be taken for `{absent[0]}`. "
                "Use the schema's names."
            )


def _fits(value: Any, reading: Alternative) -> bool:
    """Whether the value fits this branch of a union. A scalar's type is ignored, because many tools convert it."""
    for part in reading:
        if not _has_type(value, part):
            return False
        if isinstance(value, dict):
            table = _table(part)
            if any(name not in value for name in _listed(part, "required")):
                return False
            if part.get("additionalProperties") is False and not part.get("patternProperties") and value.keys() - table:
                return False
            if not all(_is_allowed(value[name], schema) for name, schema in table.items() if name in value):
                return False
    return True


def _has_type(value: Any, part: Schema) -> bool:
    kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else "string"
    return "type" not in part or kind in (_listed(part, "type") or [part["type"]])


def _is_allowed(value: Any, schema: Any) -> bool:
    return not isinstance(schema, dict) or value in (_listed(schema, "enum") or [schema.get("const", value)])


def _either(readings: Iterator[list[Any]]) -> Schema | None:
    """The schema of a child, given its schemas under each alternative of the parent."""
    branches = {tuple(id(each) for each in parts if each): [each for each in parts if each] for parts in readings}
    return {"anyOf": [{"allOf": parts} for parts in branches.values()]} if any(branches) else None


def _item(part: Schema, at: int) -> Any:
    leading = _listed(part, "prefixItems") or _listed(part, "items")
    if at < len(leading):
        return leading[at]
    return part.get("additionalItems" if isinstance(part.get("items"), list) else "items")


def _property(part: Schema, key: str) -> Any:
    if key in (table := _table(part)):
        return table[key]
    patterned = part.get("patternProperties")
    if isinstance(patterned, dict) and patterned:  # as alternatives, since the patterns are the server's to run
        return {"anyOf": [*patterned.values(), *filter(None, [part.get("additionalProperties")])]}
    return part.get("additionalProperties")


def _names(reading: Alternative) -> set[str]:
    return {name for part in reading for name in _table(part)}


def _table(part: Schema) -> Schema:
    return table if isinstance(table := part.get("properties"), dict) else {}


def _listed(part: Schema, key: str) -> list[Any]:
    return items if isinstance(items := part.get(key), list) else []
