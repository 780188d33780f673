"""The events of the audit trail. The store writes these values, and the console and the commands read them."""

import json
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import msgspec

from rulesctl.model.decisions import Outcome, RuleResult
from rulesctl.model.errors import StoreError
from rulesctl.model.rules import Phase, Revision
from rulesctl.model.settings import Controls

Kind = Literal[
    "start", "resume", "waiting", "refusal", "end", "checkpoint", "call", "action", "controller-test", "release",
    "halt", "lift", "erasure", "tool", "settlement",
]  # fmt: skip
JobState = Literal["unstarted", "waiting", "running", "stopped", "completed", "failed"]
Action = Literal["approve", "deny", "reevaluate"]
DONE = {"approve": "Approved", "deny": "Denied", "reevaluate": "Re-evaluated"}  # each action in the past tense
WORKSPACE_RUN = "(workspace)"  # the chain of events that belong to no job

_T = TypeVar("_T")

to_json = json.JSONEncoder(separators=(",", ":"), default=msgspec.to_builtins).encode
from_json = json.JSONDecoder(parse_constant=str).decode  # what is read back is shown, and JSON has no NaN


class Body(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What an event of one kind says."""

    kind: ClassVar[Kind]

    @property
    def summary(self) -> str:
        """One line on what happened, with no value from a step."""
        raise NotImplementedError

    def rules(self) -> list[str]:
        """The ids of the rules that fired, were judged or changed."""
        return []


class JobResumed(Body, frozen=True):
    kind: ClassVar[Kind] = "resume"
    bundle: str

    @property
    def summary(self) -> str:
        return f"on bundle {self.bundle[:12]}"


class JobStarted(Body, frozen=True):
    kind: ClassVar[Kind] = "start"
    bundle: str
    job: str | None
    controls: dict[str, str]
    evals: bool
    release: dict[str, Any] | None = None
    unsigned: bool = False
    reason: str = ""  # why it has to wait

    @property
    def summary(self) -> str:
        return self.reason or f"on {'the unsigned ' if self.unsigned else ''}bundle {self.bundle[:12]}"


class JobWaiting(JobStarted, frozen=True):
    kind: ClassVar[Kind] = "waiting"


class StartRefused(Body, frozen=True):
    kind: ClassVar[Kind] = "refusal"
    bundle: str
    reason: str

    @property
    def summary(self) -> str:
        return self.reason


class JobEnded(Body, frozen=True):
    kind: ClassVar[Kind] = "end"
    state: JobState
    reason: str
    by: str | None = None  # the person who stopped it with `jobs stop`

    @property
    def summary(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else self.state


class Checked(Body, frozen=True):
    kind: ClassVar[Kind] = "checkpoint"
    tool: str
    phase: Phase
    bundle: str
    unsigned: bool = False
    step_id: str | None = None
    failed: bool = False
    results: tuple[RuleResult, ...] = ()
    note: str | None = None
    payload: dict[str, Any] | None = None  # the step as filtered, if it paused or the policy keeps payloads
    remembered: dict[str, dict[str, Any]] | None = None  # beside a payload: by rule, the Memories' values that it used
    call: str | None = None  # beside the payload of an output: the checkpoint that let its call through, if known
    controls: Controls | None = None  # the job's, where a verdict's outcome may depend on them
    lapsed: bool = False  # a pause is refused that nobody denied: it timed out, or its approval can't be used

    @property
    def summary(self) -> str:
        about = self.note or ", ".join(
            f"{each.rule} ({'shadow ' * each.shadow}{each.verdict})" for each in self.results
        )
        return f"{self.phase} {self.tool}" + (f": {about}" if about else "")

    def rules(self) -> list[str]:
        return [each.rule for each in self.results]


class CallAbandoned(Body, frozen=True):
    """A call that was let through will not reach its checkpoint after."""

    kind: ClassVar[Kind] = "call"
    tool: str
    state: str  # withdrawn, suspended or lost

    @property
    def summary(self) -> str:
        return f"{self.tool}: {self.state}"


class ToolChanged(Body, frozen=True):
    """A server now describes one of its tools otherwise than it did earlier in the job."""

    kind: ClassVar[Kind] = "tool"
    tool: str
    changed: dict[str, tuple[str, str]]  # by part, such as `description`: its hash before and after

    @property
    def summary(self) -> str:
        return f"{self.tool}: its {' and '.join(self.changed)} changed"


class Acted(Body, frozen=True):
    kind: ClassVar[Kind] = "action"
    action: Action
    by: str
    reason: str
    tool: str
    phase: Phase
    bundle: str
    results: tuple[RuleResult, ...]

    @property
    def summary(self) -> str:
        return f"{self.action} by {self.by}: {self.reason}"

    def rules(self) -> list[str]:
        return [each.rule for each in self.results]


class HaltAdded(Body, frozen=True):
    kind: ClassVar[Kind] = "halt"
    tool: str
    only_mission: str | None
    until: str | None
    by: str
    reason: str

    @property
    def summary(self) -> str:
        return f"{self.tool} in {self.only_mission or 'every job'}, by {self.by}: {self.reason}"


class HaltLifted(Body, frozen=True):
    kind: ClassVar[Kind] = "lift"
    halt: str
    by: str
    reason: str

    @property
    def summary(self) -> str:
        return f"the halt {self.halt}, by {self.by}: {self.reason}"


class TotalSettled(Body, frozen=True):
    """Calls whose amounts were not known no longer make a rule's shared total unknown."""

    kind: ClassVar[Kind] = "settlement"
    rule: str
    calls: int
    by: str
    reason: str

    @property
    def summary(self) -> str:
        return f"the total of {self.rule}, by {self.by}: {self.reason}"


class Erased(Body, frozen=True):
    """A run was erased. This event stands for all those before it, and holds their number and the last one's hash."""

    kind: ClassVar[Kind] = "erasure"
    by: str
    reason: str
    length: int
    head: str

    @property
    def summary(self) -> str:
        return f"{self.length:,} events, by {self.by}: {self.reason}"


class ControllerTested(Body, frozen=True):
    kind: ClassVar[Kind] = "controller-test"
    ready: bool
    reason: str
    model: str | None
    url: str
    settings: str  # a short hash of the URL, model and key
    by: str | None

    @property
    def summary(self) -> str:
        return "Ready" if self.ready else f"Unavailable: {self.reason}"


class ReleaseChange(msgspec.Struct, frozen=True):
    rule: str
    change: Literal["added", "modified", "removed"]
    revision: Revision | None


class ReleaseSeen(Body, frozen=True):
    """The store saw a new release: its bundle, what was signed about it, and how it differs
    from the channel's one before.
    """

    kind: ClassVar[Kind] = "release"
    bundle: str
    workspace: str
    channel: str
    commit: str
    sequence: int
    changes: tuple[ReleaseChange, ...]
    expires: int | None = None
    issued: int = 0
    previous: str | None = None
    rollback: bool = False
    withdrawn: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"{self.channel}: bundle {self.bundle[:12]}, changes: {len(self.changes):,}"

    def rules(self) -> list[str]:
        return [each.rule for each in self.changes]


class Unreadable(Body, frozen=True):
    """The stand-in for a body that has been damaged."""

    @property
    def summary(self) -> str:
        return "This event can't be read. `rulesctl audit verify` finds damage."


_BODIES: dict[str, type[Body]] = {
    body.kind: body
    for body in (
        *(JobStarted, JobWaiting, JobResumed, StartRefused, JobEnded),
        *(Checked, CallAbandoned, ToolChanged, Acted, ControllerTested, ReleaseSeen),
        *(HaltAdded, HaltLifted, TotalSettled, Erased),
    )
}


class Event(NamedTuple):
    """A row of the trail, with the very text that its hash covers."""

    number: int  # orders all events of a store
    run: str
    position: int  # within the run, from 1
    time: str
    kind: str
    outcome: Outcome | None
    mission: str | None
    checkpoint: str | None  # the checkpoint that this event follows up
    fired_json: str
    body_json: str
    hash: str

    @property
    def id(self) -> str:
        """The event's id. For an event that records a checkpoint, this is the checkpoint's id too."""
        return f"{self.number}-{self.hash[:8]}"

    @property
    def fired(self) -> list[str]:
        with suppress(StoreError):
            return self._read(self.fired_json, list[str])
        return []

    @property
    def body(self) -> Body:
        """The event's body, or Unreadable. It never raises, so one damaged event hides no other."""
        with suppress(StoreError, KeyError):
            return self.body_as(_BODIES[self.kind])
        return Unreadable()

    def body_as(self, kind: type[_T]) -> _T:
        """The body of an event whose kind the caller knows."""
        return self._read(self.body_json, kind)

    def as_record(self) -> dict[str, Any]:
        columns = {"id": self.id, "run": self.run, "position": self.position, "time": self.time, "kind": self.kind}
        checkpoint = self.checkpoint or (self.id if self.kind == "checkpoint" else None)
        columns |= {"outcome": self.outcome, "mission": self.mission, "checkpoint": checkpoint}
        damaged = isinstance(self.body, Unreadable)
        body = {"unreadable": str(self.body_json)} if damaged else self._read(self.body_json, dict[str, Any])
        return {**columns, "fired": self.fired, **body, "hash": self.hash}

    def _read(self, text: str, kind: type[_T]) -> _T:
        try:
            return msgspec.convert(from_json(text), kind)
        except (ValueError, TypeError):
            raise self._damaged() from None

    def _damaged(self) -> StoreError:
        return StoreError(f"Event {self.number} can't be read.\n`rulesctl audit verify` finds damage.")
