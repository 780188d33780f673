"""The tools that a workspace declares, and where a path leads in their schemas."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from rulesctl.language.paths import Key, Wildcard
from rulesctl.lint.shapes import ANYTHING, TYPES, Schema, Shape
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.tool_names import aliases, covers, is_glob, mcp_form
from rulesctl.source.workspace import Workspace


class Spot(NamedTuple):
    """One place in one schema."""

    schema: Schema
    shape: Shape

    def at(self, inner: Any) -> "Spot":
        return Spot(self.schema, self.schema.shape(inner))


Spots = tuple[Spot, ...]
ANYWHERE: Spots = (Spot(Schema(True), ANYTHING),)


class Tool:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.name: str = entry["name"]
        self._entry = entry

    @cached_property
    def input(self) -> Spots:
        return _top(self._entry.get("inputSchema"))

    @cached_property
    def output(self) -> Spots:
        [top] = _top(self._entry.get("outputSchema"))
        # MCP servers wrap what is not an object in `result`, and send it bare as text too.
        return (top, top.at(top.shape.fields["result"])) if top.shape.fields.keys() == {"result"} else (top,)


Tools = tuple[Tool, ...]
UNDECLARED: Tools = (Tool({"name": ""}),)
_TEXT_ALONE = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_MESSAGE: Tools = (Tool({"name": "a message", "inputSchema": _TEXT_ALONE}),)
_OF_MCP: Tools = (  # the steps that the MCP proxy makes of the protocol's own methods, which no server lists
    Tool(
        {
            "name": "resources/read",
            "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
        }
    ),
    *(Tool({"name": name}) for name in ("prompts/get", "sampling/createMessage", "sampling/result")),
)


def _top(root: Any) -> Spots:
    schema = Schema(root)
    return (Spot(schema, schema.shape(root)),)


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self._lists = [
            (each.scope, tuple(map(Tool, each.data["tools"])) if each.valid else None)
            for each in workspace.documents
            if each.kind == "Tools" and each.data.get("tools") != []
        ]
        self.in_scope = cache(self._in_scope)
        self.matching = cache(self._matching)
        self.follow = cache(follow)
        self.ends: dict[int, End] = {}  # by the id of a condition, as far as they have been asked for

    def _in_scope(self, scope: Scope) -> Tools | None:
        """All that a job under this scope can call. None unless a list, at or above it, speaks for every such job."""
        above = [tools for home, tools in self._lists if scope[: len(home)] == home]
        lists = above + [tools for home, tools in self._lists if home[: len(scope)] == scope and home != scope]
        return None if not above or None in lists else tuple(tool for tools in lists for tool in tools or ())

    def _matching(self, scope: Scope, name: str | None, globs: tuple[str, ...], excepted: tuple[str, ...]) -> Tools:
        """The tools that a guardrail's name, or else the globs, stand for."""
        declared = self.in_scope(scope)
        if declared is None:
            return UNDECLARED
        if any("/" in each for each in (*globs, name or "")):
            declared += _OF_MCP
        selector = Rule("", "", (), tool=name, tools=globs, except_tools=excepted)
        # A server lists its tools bare, and a host calls them `mcp__SERVER__TOOL`.
        bare = {alias for each in (globs if name is None else (name,)) for alias in aliases(each)[1:]}
        found = tuple(
            tool for tool in declared if bare & {tool.name, mcp_form(tool.name)} or covers(selector, tool.name)
        )
        by_server = any(glob.startswith("mcp__") and is_glob(glob) for glob in globs)
        return found + UNDECLARED if by_server and not all(t.name.startswith("mcp__") for t in declared) else found

    def covered_by(self, rule: Rule) -> Tools:
        if rule.speaker:
            return _MESSAGE
        return self.matching(rule.scope, rule.tool, rule.tools, rule.except_tools)


class End(NamedTuple):
    """Where a path leads."""

    spots: Spots  # arrays not yet entered; empty if a key is missing
    repeated: bool = False  # it may have gone through an array or a wildcard
    missing: int = 0  # the position of the key that no schema has
    beside: tuple[str, ...] = ()  # the keys that stand there instead

    @property
    def unknown(self) -> bool:
        return types_of(self.spots) == TYPES


def follow(spots: Spots, keys: tuple[Key, ...]) -> End:
    repeated = False
    for at, key in enumerate(keys):
        repeated |= isinstance(key, Wildcard) or "array" in types_of(spots)
        here = below(spots) if key is Wildcard.DEPTH else entered(spots)
        # Text may hold JSON. Beside an object in the same schema, it is more likely an error message.
        with_text = {spot.schema for spot in here if "string" in spot.shape.types and not spot.shape.values}
        if with_text - {spot.schema for spot in here if "object" in spot.shape.types}:
            return End(ANYWHERE, repeated)
        spots = here if key is Wildcard.DEPTH else tuple(found for spot in here for found in fields_at(spot, key))
        if not spots:
            return End((), repeated, at, tuple({name: None for spot in here for name in spot.shape.fields}))
    return End(tuple(dict.fromkeys(spots)), repeated)


@lru_cache(maxsize=1024)
def types_of(spots: Spots) -> frozenset[str]:
    return frozenset(name for spot in spots for name in spot.shape.types)


def elements(spots: Spots) -> Spots:
    return tuple(spot.at(spot.shape.items) for spot in spots if "array" in spot.shape.types)


@lru_cache(maxsize=1024)
def entered(spots: Spots) -> Spots:
    """The spots, and the elements of those that are arrays, nested ones too."""
    return _closure(spots, lambda spot: elements((spot,)))


@lru_cache(maxsize=1024)
def below(spots: Spots) -> Spots:
    """The spots, and everything inside them."""
    return _closure(spots, lambda spot: (*elements((spot,)), *fields_at(spot, Wildcard.KEY)))


def fields_at(spot: Spot, key: Key) -> list[Spot]:
    shape = spot.shape
    inner = [shape.fields.get(key, shape.rest)] if isinstance(key, str) else [*shape.fields.values(), shape.rest]
    return [found for found in map(spot.at, inner) if found.shape.types] if "object" in shape.types else []


def _closure(spots: Spots, inside: Callable[[Spot], Iterable[Spot]]) -> Spots:
    found, waiting = dict.fromkeys(spots), list(spots)
    while waiting:
        if len(found) > 100_000:  # recursive schemas that are combined can unfold without end
            return ANYWHERE
        new = dict.fromkeys(spot for spot in inside(waiting.pop()) if spot not in found)
        found |= new
        waiting += new
    return tuple(found)


def tool_names(tools: list[str]) -> str:
    names = list(dict.fromkeys(f"`{name}`" for name in tools))
    return " or ".join(names) if len(names) <= 3 else f"any of the {len(names)} tools"
