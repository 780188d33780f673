"""The tools in a file of OpenAI's or Anthropic's tool definitions, or in a saved MCP list."""

import io
from collections.abc import Iterator
from typing import Any

from rulesctl.model.errors import Error
from rulesctl.source.json_files import read_values

_SPELLINGS = {
    "description": ("description",),
    "inputSchema": ("inputSchema", "input_schema", "parameters"),
    "outputSchema": ("outputSchema", "output_schema"),
}
_FIX = "Give a list of OpenAI's or Anthropic's tool definitions, or the result of MCP's `tools/list`."


def read_definitions(stream: io.BufferedReader, name: str) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for value, line in read_values(stream, name):
        for tool in _tools_in(value, f"{name}, line {line}"):
            if found.setdefault(tool["name"], tool) != tool:
                raise Error(f"{name} defines `{tool['name'][:80]}` in two ways.\nKeep one of them.")
    if not found:
        raise Error(f"{name} defines no tool.\n{_FIX}")
    return [found[each] for each in sorted(found)]


def _tools_in(value: Any, place: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for each in value:
            yield from _tools_in(each, place)
    elif not isinstance(value, dict):
        raise Error(f"{place}: this is no tool definition.\n{_FIX}")
    elif inner := [key for key in ("result", "tools", "functions", "function", "custom") if value.get(key) is not None]:
        yield from _tools_in(value[inner[0]], place)
    elif isinstance(name := value.get("name") or value.get("type"), str):  # a built-in tool may have only a type
        given = ((ours, value.get(theirs)) for ours, spellings in _SPELLINGS.items() for theirs in spellings)
        tool = {key: each for key, each in given if each}
        if not all(isinstance(each, str if key == "description" else dict) for key, each in tool.items()):
            raise Error(f"{place}: a schema of `{name[:80]}` is no object, or its description no text.\n{_FIX}")
        yield {"name": name, **tool}
    else:
        raise Error(f"{place}: this is no tool definition.\n{_FIX}")
