"""A call under construction, and how the engine sees it."""

from collections.abc import Iterator
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple

from rulesctl.engine.checker import Checker
from rulesctl.engine.step import Step
from rulesctl.language.markers import ABSENT
from rulesctl.language.paths import RESULT, Wildcard, parse_path
from rulesctl.model.calls import Call, as_message
from rulesctl.model.definitions import Memory
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.model.rules import Phase

Spot = tuple[str, ...]  # a root, then plain keys


class Draft(NamedTuple):
    tool: str
    phase: Phase
    roots: dict[str, Any]
    earlier: tuple[Call, ...] = ()
    memories: tuple[Memory, ...] = ()  # those that the conditions read, linked
    time: datetime | None = None

    def at(self, spot: Spot) -> Any:
        node: Any = self.roots
        for key in spot:
            node = node.get(key, ABSENT) if isinstance(node, dict) else ABSENT
        return node

    def put(self, spot: Spot, value: Any) -> "Draft":
        return self._replace(roots=_put(self.roots, spot, value))

    def put_each(self, values: dict[Spot, Any]) -> "Draft":
        return reduce(lambda draft, each: draft.put(*each), values.items(), self)

    def add(self, spot: Spot, value: Any) -> "Draft":
        """Gives the field one more value."""
        held = self.at(spot)
        return self.put(spot, [*held, value] if isinstance(held, list) else [None if held is ABSENT else held, value])

    def call(self) -> Call:
        if speaker := SPEAKER_OF.get(self.tool):
            text = self.at(("input", "text"))
            message = {
                "speaker": speaker,
                "text": text if type(text) is str else "",
                "context": self.roots.get("context"),
            }
            return as_message(message, time=self.time)
        output = self.roots.get("output", {}) if self.phase == "after" else ABSENT
        return Call(self.tool, self.roots.get("input", {}), output, self.roots.get("context"), time=self.time)

    def checked(self, checker: Checker) -> Step:
        """The draft as a checked step, in a job that has made the draft's earlier calls."""
        return checker.check_after(self.earlier, self.call())[1]


def _put(node: Any, keys: Spot, value: Any) -> Any:
    if not keys:
        return value
    fields = node if isinstance(node, dict) else {}
    fields = fields | {keys[0]: _put(fields.get(keys[0]), keys[1:], value)}
    return {key: each for key, each in fields.items() if each is not ABSENT}


def spots(field: str) -> Iterator[Spot]:
    """Places that the path selects, the plainest first."""
    path = parse_path(field)
    start = ("output", "output") if path.root == RESULT else ("input" if path.root == "$known" else path.root,)
    for depth in ((), ("nested",), ("nested", "deeper")) if Wildcard.DEPTH in path.keys or path.deep else ((),):
        fillers = {Wildcard.KEY: ("key",), Wildcard.DEPTH: depth}
        keys = [each for key in path.keys for each in (fillers[key] if isinstance(key, Wildcard) else (key,))]
        yield (*start, *keys, *((*depth, "field") if path.deep else ()))
    if path.root == RESULT and not path.keys:
        yield ("output",)
