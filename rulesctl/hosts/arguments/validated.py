"""The arguments of a tool whose framework validates them with Pydantic.

Rules are shown the validated objects, and the tool gets those very objects. Only a change has them validated again.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from rulesctl.engine.payloads import TOO_DEEP
from rulesctl.hosts.arguments import Path
from rulesctl.hosts.arguments.core_schema import Record, Schema
from rulesctl.hosts.arguments.value_tree import ABSENT, Node, TreeReader, canonical, value_at
from rulesctl.model.errors import PayloadError


class ValidatedArguments:
    def __init__(
        self,
        given: Any,
        values: Any,
        validate: Callable[[Any], Any],
        schema: Schema | None = None,
        record: Record | None = None,
    ) -> None:
        """`validate` made `values` from `given`. A `record` describes them where no core schema does."""
        self._validate, self._schemas, self._record = validate, [schema] if schema else [], record
        self._first = self._last = self._read(values, given)
        self.input, self.filled_in = self._first.shown, list(_filled_in(self._first, ()))

    @property
    def values(self) -> Any:
        return self._last.value

    def bind(self, input: Any) -> Any:
        if _same(input, self._first.shown):
            self._last = self._first
            return self._last.shown
        given = _as_given(self._first, input)
        try:
            values = self._validated(given)
        except PayloadError:  # a strict model takes an approved id or time only as an object
            given = _as_given(self._first, _with_own_types(self._first, input))
            values = self._validated(given)
        self._last = self._read(_kept(self._first, self._read(values, given), input), given)
        return self._last.shown

    def spelt_out(self) -> Any:
        """JSON that validates to the very `values`, for a tool that can't be handed objects."""
        given = _as_given(self._last, self._last.shown, with_defaults=True)
        if not _same(self._read(self._validated(given), given).shown, self._last.shown):
            raise PayloadError("The tool's arguments change each time that they are validated.")
        return given

    def _validated(self, given: Any) -> Any:
        try:
            return self._validate(copy.deepcopy(given))
        except Exception:  # its text may hold values
            raise PayloadError("The tool can't take its arguments as the rules left them.") from None

    def _read(self, values: Any, given: Any) -> Node:
        reader = TreeReader()
        try:
            if self._record:
                return reader.record(values, given, self._record)
            return reader.read(values, given, self._schemas)
        except RecursionError:
            raise PayloadError(TOO_DEEP) from None


def _filled_in(node: Node, path: Path) -> Iterator[Path]:
    for key, part in node.parts.items():
        yield from [(*path, key)] if part.filled_in else _filled_in(part, (*path, key))


def _as_given(node: Node, wanted: Any, with_defaults: bool = False) -> Any:
    """What a caller would give to have `wanted`. An unchanged part is as it was given, which is known to validate.

    A changed record keeps no key but those of its fields, so a removed value can't return under another name.
    """
    if node.given is not ABSENT and not (with_defaults and node.parts) and _same(wanted, node.shown):
        return node.given
    if not _has_same_shape(node, wanted):
        return wanted
    if isinstance(wanted, list):
        return [_as_given(node.parts[at], item, with_defaults) for at, item in enumerate(wanted)]
    given: dict[str, Any] = {}
    for key, item in wanted.items():
        if (part := node.parts.get(key)) is None:
            given[key] = item
        elif not (
            part.given is ABSENT
            and part.has_default
            and _same(item, part.shown)
            and (item is None or not with_defaults)
        ):
            _put(given, part.source, _as_given(part, item, with_defaults))
    return given


def _with_own_types(node: Node, wanted: Any) -> Any:
    """`wanted`, with each changed default in the type that the default had."""
    if _has_same_shape(node, wanted):
        items = wanted.items() if isinstance(wanted, dict) else enumerate(wanted)
        typed = {key: _with_own_types(node.parts[key], item) if key in node.parts else item for key, item in items}
        return typed if isinstance(wanted, dict) else list(typed.values())
    if node.given is ABSENT and not _same(wanted, node.shown):
        with suppress(TypeError, ValueError, NotImplementedError):
            return msgspec.convert(wanted, type(node.value))
    return wanted


def _kept(old: Node, fresh: Node, wanted: Any) -> Any:
    """The newly validated value, with the old objects wherever nothing changed, so that no
    factory or validator counts twice.
    """
    if _same(wanted, old.shown):
        return old.value
    if fresh.rebuilt and _has_same_shape(old, wanted) and _has_same_shape(fresh, wanted):
        items = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
        shared = items.keys() & old.parts.keys() & fresh.parts.keys()
        return fresh.rebuilt({key: _kept(old.parts[key], fresh.parts[key], items[key]) for key in shared})
    # A masked or approved value has been through its validator once already.
    return wanted if not old.rebuilt and type(old.value) is type(wanted) else fresh.value


def _has_same_shape(node: Node, wanted: Any) -> bool:
    if not node.rebuilt or not isinstance(wanted, dict if isinstance(node.shown, dict) else list):
        return False
    return isinstance(wanted, dict) or len(wanted) == len(node.shown)


def _put(holder: Any, path: Path, item: Any) -> None:
    step, *rest = path
    if isinstance(step, int):
        holder += [None] * (abs(step) + 1 - len(holder))
    if rest:
        inner = value_at(holder, (step,))
        inner = copy.copy(inner) if isinstance(inner, dict | list) else [] if isinstance(rest[0], int) else {}
        _put(inner, tuple(rest), item)
        item = inner
    holder[step] = item


def _same(one: Any, other: Any) -> bool:
    """Whether two values are equal as JSON. Unlike `==`, it tells true from 1, and NaN equals itself."""
    return one is other or canonical(one) == canonical(other)
