"""The shapes of tools, as recorded calls show them. Only names and types are kept, never a value."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rulesctl.engine.json_text import open_text, parsed
from rulesctl.language.markers import ABSENT
from rulesctl.lint.shapes import TYPE_OF
from rulesctl.model.calls import Call
from rulesctl.model.errors import Error, PayloadError
from rulesctl.model.names import check_name

_DEEPEST = 25  # each level is two in the document, which must stay within a file's limit
_MOST_FIELDS = 200  # an object with more is a table, whose keys are data
_MANY_FIELDS = 12

_NAME = re.compile(r"(?!.*[0-9]{4})(?![0-9a-f-]{12})[@$#]?[^\W\d][\w .:-]{0,63}").fullmatch
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?").fullmatch


class _Seen:
    """All the values that stood in one place."""

    __slots__ = ("count", "fields", "is_table", "items", "rest", "types")

    def __init__(self) -> None:
        self.count = 0
        self.types: set[str] = set()
        self.fields: dict[str, _Seen] = {}
        self.rest: _Seen | None = None  # under keys that are data, such as ids and dates
        self.items: _Seen | None = None
        self.is_table = False

    def add(self, value: Any, depth: int = 0) -> None:
        self.count += 1
        if type(value) is str:
            opened = open_text(value)
            if depth or parsed(value) is value:
                self.types.add("string")
                if _NUMERAL(value) or value in ("true", "false"):  # rules read these as what they spell
                    self.types.add("boolean" if value.isalpha() else "number")
            if type(opened) not in (dict, list):
                return
            value = opened
        self.types.add(TYPE_OF.get(type(value), "null"))
        if depth < _DEEPEST and type(value) is dict:
            for key, item in value.items():
                (self.fields.get(key) or self._under(key)).add(item, depth + 1)
        elif depth < _DEEPEST and type(value) is list and value:
            self.items = self.items or _Seen()
            for item in value:
                self.items.add(item, depth + 1)

    def _under(self, key: str) -> "_Seen":
        if len(self.fields) >= _MOST_FIELDS:
            self._become_table()
        if not self.is_table and _NAME(key):
            return self.fields.setdefault(key, _Seen())
        self.rest = self.rest or _Seen()
        return self.rest

    def _become_table(self) -> None:
        fields, self.fields, self.is_table = self.fields, {}, True
        for key, seen in fields.items():
            self._under(key).absorb(seen)

    def absorb(self, other: "_Seen") -> None:
        self.count += other.count
        self.types |= other.types
        if other.is_table:
            self._become_table()
        for key, seen in (*other.fields.items(), *([("", other.rest)] if other.rest else [])):
            self._under(key).absorb(seen)
        if other.items:
            self.items = self.items or _Seen()
            self.items.absorb(other.items)

    def schema(self, is_input: bool = False) -> dict[str, Any]:
        if not is_input and self._keys_are_data():
            self._become_table()
        if self.types <= {"null"}:
            return {}
        types = sorted(self.types, key=("object", "array", "string", "number", "boolean", "null").index)
        schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types}
        if self.fields:
            schema["properties"] = {key: self.fields[key].schema() for key in sorted(self.fields)}
        if self.rest or (is_input and types == ["object"] and not self.fields):
            schema["additionalProperties"] = self.rest.schema() if self.rest else False
        if self.items:
            schema["items"] = self.items.schema()
        return schema

    def _keys_are_data(self) -> bool:
        """Whether an object's keys look like data and not field names: many with values of one
        kind, that are all codes or all rare.
        """
        fields = self.fields.values()
        if len({frozenset(seen.types - {"null", "number"}) for seen in (*fields, *filter(None, [self.rest]))}) > 1:
            return False
        if self.rest and self.rest.count > sum(seen.count for seen in fields):
            return True
        are_rare = all(seen.count * 4 <= self.count for seen in fields)
        return len(fields) >= _MANY_FIELDS and (are_rare or all(key.isupper() for key in self.fields))


def infer_tools(calls: Iterable[Call]) -> list[dict[str, Any]]:
    """Entries for a Tools document, by name."""
    inputs: dict[str, _Seen] = defaultdict(_Seen)
    outputs: dict[str, _Seen] = defaultdict(_Seen)
    for call in calls:
        try:
            check_name(call.tool.strip() and call.tool, "A tool's name")
        except PayloadError as error:
            raise Error(f"Line {call.line}: {error}") from None
        inputs[call.tool].add(call.input)
        if call.output is not ABSENT:
            outputs[call.tool].add(call.output)
    if not inputs:
        raise Error('The file holds no call.\nEach line holds one: {"tool": "…", "input": {…}, "output": …}.')
    return [
        {"name": name, "inputSchema": inputs[name].schema(is_input=True)}
        | ({"outputSchema": outputs[name].schema()} if name in outputs else {})
        for name in sorted(inputs)
    ]
