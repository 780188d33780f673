"""Rules. A guardrail and a `kind: Rule` both become a `Rule`."""

from typing import Any, Literal

from rulesctl.language.expressions import Always, Condition
from rulesctl.language.reads import fields_of
from rulesctl.language.structs import Frozen
from rulesctl.model.approvals import ApprovalTerms
from rulesctl.model.definitions import Memory
from rulesctl.model.definitions import Scope as Scope
from rulesctl.model.messages import Speaker

Phase = Literal["before", "after"]
Severity = Literal["warning", "approvalRequired", "mustPass"]
Status = Literal["active", "draft", "inactive", "shadow"]

PHASES: tuple[Phase, ...] = ("before", "after")
# The payload that each checkpoint checks.
SIDE_OF: dict[str, Literal["input", "output"]] = {"before": "input", "after": "output"}


class Question(Frozen, frozen=True, tag_field="type"):
    question: str


class YesNo(Question, frozen=True, tag="condition"):
    violation_if: Literal["yes", "no"] = "yes"
    pass_at_or_below: float = 0.3
    violation_at_or_above: float = 0.7


class Level(Frozen, frozen=True):
    name: str
    criteria: str


class Rating(Question, frozen=True, tag="rate", rename={"passes": "pass", "min_confidence": "minConfidence"}):
    levels: tuple[Level, ...]
    cutoff: str
    passes: Literal["atOrAbove", "atOrBelow"]
    min_confidence: float = 0.7


class Category(Frozen, frozen=True):
    name: str
    criteria: str
    outcome: Literal["pass", "violation", "uncertain"]


class Choice(Question, frozen=True, tag="category"):
    categories: tuple[Category, ...]
    min_confidence: float = 0.7


Judged = YesNo | Rating | Choice


class Edit(Frozen, frozen=True):
    """What a filter does to one path: remove it or, given a pattern, replace the matches in its text."""

    field: str
    pattern: str | None = None
    replacement: str = ""
    title: str = ""
    group: int = 0  # the part of each match to replace; 0 is all of it
    checksum: Literal["luhn", "iban"] | None = None
    key: str | None = None  # a pattern: only values under a key that it matches are masked
    lines: bool = False  # a list of texts is also read as the lines of one text


class Rule(Frozen, frozen=True):
    """One rule. With a `severity` it finds violations, and with `edits` it is a filter.

    A judged rule's `condition` is its `onlyIf`.
    """

    id: str
    name: str
    phases: tuple[Phase, ...]
    condition: Condition = Always()
    judged: Judged | None = None
    severity: Severity | None = None
    edits: tuple[Edit, ...] = ()
    scope: Scope = ()
    status: Status = "active"
    for_evals: bool = True
    tool: str | None = None  # a guardrail's literal name
    tools: tuple[str, ...] = ()  # globs; with no `tool` either, every step
    except_tools: tuple[str, ...] = ()
    rejects: bool = False
    message: str = ""
    description: str = ""
    log_level: Literal["Info", "Warning", "Error"] = "Warning"
    escalation: dict[str, Any] | None = None
    memories: tuple[Memory, ...] = ()  # those that it depends on, once it is linked
    speaker: Speaker | None = None  # with one, it applies to those messages and to no tool
    with_conversation: bool = False  # the controller is shown the latest messages too
    approval: ApprovalTerms = ApprovalTerms()  # of a step that it pauses

    def named_fields(self) -> list[str]:
        """The paths that its condition reads or its edits change, each once."""
        return list(dict.fromkeys([*fields_of(self.condition), *(edit.field for edit in self.edits)]))

    def applies_in(self, scope: Scope) -> bool:
        return scope[: len(self.scope)] == self.scope

    def is_in_force(self, scope: Scope, *, evals: bool = False, drafts: bool = False) -> bool:
        is_on = self.status in ("active", "shadow") or (drafts and self.status == "draft")
        return is_on and self.applies_in(scope) and (self.for_evals or not evals)


class Revision(Frozen, frozen=True):
    number: int
    commit: str
    author: str
    date: str
    note: str

    def as_record(self) -> dict[str, Any]:
        about = {"note": self.note, "author": self.author, "date": self.date, "commit": self.commit}
        return {"revision": self.number, **about}
