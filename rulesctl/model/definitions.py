"""Values and Memories: what expressions name besides the step."""

from typing import Literal

from rulesctl.language.expressions import Always, Condition, Expression, Name
from rulesctl.language.structs import Frozen
from rulesctl.model.messages import STEP_OF, Speaker

Scope = tuple[str, ...]  # (), (mission,) or (mission, job)


class Value(Frozen, frozen=True):
    id: str
    json: str
    scope: Scope = ()
    name: str = ""
    description: str = ""


class Memory(Frozen, frozen=True):
    id: str
    tools: tuple[str, ...]
    only_if: Condition = Always()
    each: Expression | None = None
    key: Expression | None = None  # None if it holds one value, and is no map
    value: Expression = Name("output")
    keep: Literal["latest", "first"] = "latest"
    scope: Scope = ()
    name: str = ""
    description: str = ""
    speaker: Speaker | None = None  # whose messages write it, in place of `tools`

    @property
    def steps(self) -> tuple[str, ...]:
        """The steps that write the Memory: its `tools`, or the step name of its speaker's messages."""
        return (STEP_OF[self.speaker],) if self.speaker else self.tools

    @property
    def expressions(self) -> list[Expression]:
        return [each for each in (self.only_if, self.each, self.key, self.value) if each is not None]


Definition = Value | Memory


def is_visible(definition: Definition, scope: Scope) -> bool:
    return scope[: len(definition.scope)] == definition.scope
