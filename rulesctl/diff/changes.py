"""What a review holds."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from rulesctl.guarantees.proofs import Proof
from rulesctl.model.calls import Call
from rulesctl.model.rulebook import Rulebook
from rulesctl.model.rules import Phase

Direction = Literal["loosens", "both", "unknown", "tightens", "equivalent"]
DIRECTIONS: tuple[Direction, ...] = ("loosens", "both", "unknown", "tightens", "equivalent")  # as reviewers read them
MAY_LOOSEN = DIRECTIONS[:3]
Subject = Literal[
    "rule", "value", "memory", "guarantee", "policy", "controller", "access", "trust", "scope", "test", "tools"
]


def combined(directions: set[Direction]) -> Direction:
    """The direction of several changes that are made together."""
    if "both" in directions or {"loosens", "tightens"} <= directions:
        return "both"
    order: tuple[Direction, ...] = ("unknown", "loosens", "tightens")
    return next((each for each in order if each in directions), "equivalent")


def new_note(old: str, new: str) -> str:
    """The new change note, or empty text if it says nothing new.

    Rewrapping it or adding invisible characters does not count.
    """
    was, now = ([each for each in note if each.isprintable() and each != " "] for note in (old, new))
    return new.strip() if now and now != was else ""


class Witness(msgspec.Struct, frozen=True):
    """A call that the engine has run under both versions of a rule. With an output, it is the checkpoint after."""

    direction: Direction
    call: Call
    earlier: tuple[Call, ...]
    evals: bool  # in a job started with evals=True
    was: str
    now: str


class Use(msgspec.Struct, frozen=True):
    """What a change to a Value or Memory does to one rule that uses it."""

    rule: str
    direction: Direction
    witnesses: tuple[Witness, ...]
    reason: str
    kind: Literal["Rule", "Guarantee"] = "Rule"


class Example(msgspec.Struct, frozen=True):
    """A recorded call that is treated differently."""

    line: int
    tool: str
    phase: Phase
    was: str
    now: str
    values: dict[str, Any] | None = None  # only when asked for


class Impact(msgspec.Struct):
    """What one change does to the recorded calls."""

    changed: int = 0  # calls whose outcome changes
    affected: int = 0  # those, and calls that keep their outcome but are warned of, filtered or judged differently
    outcomes: dict[str, int] = {}  # such as "pause, now continue"
    examples: list[Example] = []


class Replay(msgspec.Struct, frozen=True):
    calls: int
    changed: int


class Change(msgspec.Struct, frozen=True):
    id: str
    subject: Subject
    name: str
    change: Literal["added", "removed", "modified"]
    direction: Direction
    details: tuple[str, ...]  # what changed, in plain words
    reason: str = ""  # what explains the direction where no witness does
    witnesses: tuple[Witness, ...] = ()
    note: str = ""  # only one that came with this change
    file: str | None = None  # from the repository's root
    old: Any = None  # as written, and not linked
    new: Any = None
    replay: Impact | None = None
    uses: tuple[Use, ...] = ()  # of a Value or Memory, loosening first
    readers: tuple[str, ...] = ()  # the other rules whose results it may change

    @property
    def may_loosen(self) -> bool:
        return self.direction in MAY_LOOSEN

    @property
    def advice(self) -> str:
        """How to get the change past `--check`, if it does not pass."""
        if self.note or not self.may_loosen:
            return ""
        if self.subject == "scope":
            return "Give it a `kind: Scope` with a `description` that says why."
        if self.change != "removed":
            return "Add a new `changeNote` that says why."
        if self.subject in ("test", "tools"):
            key = "cases" if self.subject == "test" else "tools"
            return f"Keep it with `{key}: []` and a `changeNote`. An empty one may be deleted later."
        if self.subject in ("rule", "guarantee"):
            return "Keep it with `status: inactive` and a `changeNote`. An inactive one may be deleted later."
        if self.uses:
            return "Keep it until no rule uses it."
        return "Keep the file, and make the change in it with a `changeNote`."


class Broken(msgspec.Struct, frozen=True):
    """A guarantee that the change leaves without a proof. No note makes up for that."""

    proof: Proof
    file: str


class Review(msgspec.Struct, frozen=True):
    changes: tuple[Change, ...]  # loosening first
    rulebook: Callable[[], Rulebook]  # reads all of the new version, which only a replay needs
    base: str | None = None  # the merge base
    head: str | None = None  # None for the working tree
    notices: tuple[str, ...] = ()
    replay: Replay | None = None
    broken: tuple[Broken, ...] = ()

    @property
    def unexplained(self) -> list[Change]:
        """The changes that fail `--check`: they may loosen, and have no new note."""
        return [change for change in self.changes if change.advice]
