"""Choosing the tools and fields that a new rule is about, so that it lints beside a Tools document."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.lint.catalogue import Catalogue, Spots, Tool
from rulesctl.lint.shapes import Shape
from rulesctl.model.errors import Error
from rulesctl.model.rules import Scope

LOOK_UP = "look_up"
_IS_PLAIN = re.compile(r"(?!(in|true|false|null)$)[A-Za-z_]\w*", re.ASCII).fullmatch  # in a path and an expression
_READS = ("get", "look", "read", "find", "search", "list")


class Limit(NamedTuple):
    """A condition on one input field, with a value that passes it and one that does not."""

    field: str
    operator: str
    value: Any
    passing: Any
    failing: Any


class Fit:
    """The fields that the templates need of the rule's tool.

    If its fields are not declared, any that they want will do.
    """

    def __init__(self, catalogue: Catalogue, scope: Scope, tool: str, *, named: bool) -> None:
        self._tool, self._declared = tool, catalogue.in_scope(scope)
        found = catalogue.matching(scope, tool, (), ())
        self.made_up = [] if found else [tool]  # the tools that the start must declare itself
        if named and not found and (close := nearest(tool, [each.name for each in self._declared or ()])):
            raise Error(f"No Tools document lists `{tool}`{did_you_mean(close)}\nName one that is listed, or add it.")
        subject = found[0] if found else Tool({"name": tool})
        self._name, self._input, self._output = subject.name, _fields(subject.input), _fields(subject.output)
        self._gives_text = any(spot.shape.types - {"number", "boolean", "null"} for spot in subject.output)

    @property
    def is_open(self) -> bool:
        return self._input is None

    @cached_property
    def amount(self) -> str | None:
        return self._pick("amount", lambda shape: "number" in shape.types and not shape.values)

    @cached_property
    def key(self) -> str | None:
        """The field that says what a call is about."""
        return self._pick("id", _is_text) or self.amount

    def text(self, usual: str) -> str:
        return self._needed(self._pick(usual, _is_text), "free text")

    def needed_key(self) -> str:
        return self._needed(self.key, "free text or a number")

    @cached_property
    def limit(self) -> Limit:
        if self.amount:
            return Limit(self.amount, "greaterThan", 100, 100, 101)
        if text := self._pick("text", _is_text):
            return Limit(text, "contains", "urgent", "routine", "urgent")
        for field, shape in (self._input or {}).items():
            if len(values := [each for each in shape.values or () if each is not None]) > 1:
                return Limit(field, "equals", values[0], values[1], values[0])
        flag = self._pick("force", lambda shape: "boolean" in shape.types and not shape.values)
        return Limit(self._needed(flag, "text, a number, or true or false"), "equals", True, False, True)

    @cached_property
    def look_up(self) -> str:
        """A tool to call first, which takes the same key: one that reads, if there is one."""
        others = [each for each in self._declared or () if each.name != self._name]
        sharing = [each.name for each in others if self.key in (_fields(each.input) or ())]
        if sharing:
            return min(sharing, key=lambda name: not name.lower().startswith(_READS))
        taken = {self._tool, *(each.name for each in others if _fields(each.input) is not None)}
        name = LOOK_UP
        while name in taken:
            name += "_first"
        if self._declared is not None and all(each.name != name for each in others):
            self.made_up.append(name)
        return name

    @cached_property
    def removable(self) -> tuple[str, str] | None:
        """The side and name of a field to remove, or None if the output may have any."""
        if self._output is None and self._gives_text:
            return None
        side, fields = ("output", self._output) if self._output else ("input", self._input)
        return side, "internal_note" if fields is None else self._needed(next(reversed(fields), None), "plainly named")

    @property
    def masked(self) -> tuple[str, str] | None:
        """The side and name of a field of text, or None if the output may hold text under any name."""
        if self._output is None and self._gives_text:
            return None
        texts = [name for name, shape in (self._output or {}).items() if _is_text(shape)]
        return ("output", texts[0]) if texts else ("input", self.text("text"))

    def _pick(self, usual: str, fits: Callable[[Shape], bool]) -> str | None:
        if self._input is None:
            return usual
        fitting = [name for name, shape in self._input.items() if fits(shape)]
        return min(fitting, key=lambda name: not name.lower().endswith(usual), default=None)

    def _needed(self, field: str | None, what: str) -> str:
        if field is None:
            raise Error(
                f"This kind starts from a field that is {what}, and `{self._tool}` declares none.\n"
                "Choose another kind, or leave out --tool and edit the rule."
            )
        return field


def _is_text(shape: Shape) -> bool:
    return "string" in shape.types and not shape.values


def _fields(spots: Spots) -> dict[str, Shape] | None:
    """The top-level fields, or None if the schema lists none."""
    top = spots[0]
    return (
        {name: top.at(each).shape for name, each in top.shape.fields.items() if _IS_PLAIN(name)}
        if top.shape.fields
        else None
    )
