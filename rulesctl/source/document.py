"""One document of a file, and what it became."""

from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from rulesctl.language.expressions import Condition, Expression
from rulesctl.model.definitions import Definition
from rulesctl.model.guarantees import Guarantee
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import Setting
from rulesctl.source.problems import Pointer, Problem

_Node = TypeVar("_Node", bound=Condition)


class Written(NamedTuple):
    """The text of one expression."""

    at: Pointer  # from its document
    text: str
    expression: Expression
    offsets: list[tuple[Expression, int]]  # each node, and where in the text its name or operator is


class Document(msgspec.Struct):
    path: str  # of its file, from the policies folder, with forward slashes
    at: Pointer
    scope: Scope
    kind: str
    data: dict[str, Any]
    valid: bool  # by its schema
    content: Rule | Definition | Setting | None = None
    problems: list[Problem] = []
    places: list[tuple[Condition, Pointer]] = []
    expressions: list[Written] = []
    guarantee: Guarantee | None = None  # apart from `content`, which has revisions and goes into bundles

    @property
    def id(self) -> str | None:
        """The id by which history follows the document."""
        if self.kind in ("Policy", "Controller", "Access"):
            return self.kind.lower()
        given = self.data.get("id")
        has_id = self.kind in ("Guardrail", "Rule", "Value", "Memory", "Guarantee")
        return given if has_id and isinstance(given, str) else None

    @property
    def rule(self) -> Rule | None:
        return self.content if isinstance(self.content, Rule) else None

    @property
    def change_note(self) -> str:
        return str(self.data.get("changeNote") or "").strip()

    def problem(
        self, code: str, message: str, fix: str, *at: str | int, severity: Literal["error", "warning"] = "error"
    ) -> Problem:
        """A problem in this document. `at` leads from the document to the place."""
        return Problem(code, message, fix, self.at + at, severity)

    def report(self, code: str, message: str, fix: str, *at: str | int) -> None:
        self.problems.append(self.problem(code, message, fix, *at))

    def placed(self, node: _Node, *at: str | int) -> _Node:
        self.places.append((node, at))
        return node

    def place_of(self, node: Condition) -> Pointer:
        """The way from this document to where a part of its condition was written."""
        return next((at for each, at in self.places if each is node), ())


def whole(value: Any) -> Any:
    """A whole float as an integer, so that 100.0 and 100 give one digest. Any other value is unchanged."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) <= 2**53 else value
