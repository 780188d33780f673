"""The API's responses. These models only describe them for the OpenAPI document: routes write the JSON themselves."""

from typing import Any, Literal

from msgspec.structs import fields
from pydantic import BaseModel, ConfigDict, Field, create_model

from rulesctl.model import decisions
from rulesctl.model.decisions import Outcome, Verdict
from rulesctl.model.rules import Phase, Status
from rulesctl.runtime.events import Action, JobState, Kind


class Failure(BaseModel):
    error: str = Field(description="The name of the Python error, such as JobRefused.")
    message: str


class JobAnswer(BaseModel):
    run: str
    state: JobState
    mission: str | None
    job: str | None
    bundle: str
    checksReplies: bool = Field(description="Whether an active rule applies to the agent's messages.")


class RefusedTools(BaseModel):
    refused: list[str]


_RESULT_FIELDS: dict[str, Any] = {
    each.name: (each.type, ... if each.required else each.default) for each in fields(decisions.RuleResult)
}


class RuleResult(create_model("RuleResult", **_RESULT_FIELDS)):  # type: ignore[misc]
    answer: dict[str, Any] | None = Field(None, description="The controller's model and numbers.")


class Decision(BaseModel):
    outcome: Outcome
    checkpoint: str
    reason: str
    fired: list[str]
    input: Any = Field(description="As filtered. Run the tool with this.")
    output: Any = Field(description="As filtered, and null unless the outcome is `continue`.")
    unchanged: list[Literal["input", "output"]] = Field(description="Those of the two that are just as they were sent.")
    results: list[RuleResult]
    note: str
    failed: bool = Field(description="The output is what a failed call gave.")
    permit: str | None = Field(description="For `after` and `abandon`. Null if nothing depends on the call's end.")


class PausedOutput(BaseModel):
    decision: Decision | None = Field(description="Null unless this call has run and its output is still held.")


class Preview(BaseModel):
    filtered: bool
    input: Any = Field(description="As filtered, and null unless a filter changes it.")
    pause: Decision | None = Field(description="The open pause of this very call.")
    ran: bool = Field(description="That pause is on the call's output.")
    needed: bool = Field(description="False if no call of this tool is ever filtered or paused in this job.")


class AskedAhead(BaseModel):
    decision: Decision | None = Field(description="Null unless the call waits for a person.")


class Touched(BaseModel):
    touched: bool


class Abandoned(BaseModel):
    state: str


class OutputPath(BaseModel):
    field: str
    filter: str | None = Field(description="The id of the filter that changes it. Null where it is only read.")
    shadow: bool


class OutputPaths(BaseModel):
    paths: list[OutputPath]


class PauseState(BaseModel):
    state: Literal["paused", "approved", "denied", "expired"]
    open: bool = Field(description="False once its decision has been claimed, or its job has ended.")


class Cause(BaseModel):
    rule: str
    verdict: Verdict
    reason: str


class Checkpoint(BaseModel):
    id: str
    run: str
    tool: str
    phase: Phase
    mission: str | None
    since: str
    causes: list[Cause]
    actions: list[Action] = Field(description="What this caller may do.")
    people: int = Field(description="How many must approve.")
    approvers: list[str] = Field(description="Those who have.")
    deadline: str | None = Field(description="After it the step is rejected, even if it was approved.")


class Fate(BaseModel):
    outcome: Outcome | None = Field(description="What the job got, or will get. Null while that is open.")
    words: str
    event: str | None
    halt: str | None = Field(description="A halt that would reject the step now, even with its approval.")


class FullCheckpoint(Checkpoint, PauseState):
    fate: Fate = Field(description="What became of the step.")
    payload: dict[str, Any] = Field(description="The step, as filtered.")
    remembered: dict[str, dict[str, Any]] = Field(description="By rule, what Memories had, and sources lacked.")
    results: list[RuleResult]


class Checkpoints(BaseModel):
    checkpoints: list[Checkpoint]


class Decided(BaseModel):
    id: str
    action: Action
    by: str
    outcome: Outcome


class RuleAnswer(BaseModel):
    id: str
    name: str
    summary: str
    status: Status
    scope: list[str]
    inherited: bool
    revision: int
    note: str
    author: str
    date: str
    commit: str
    rule: dict[str, Any] = Field(description="As the bundle holds it.")


class Definition(BaseModel):
    """A Value or a Memory. In a job on an unsigned bundle it has no revision."""

    id: str
    kind: Literal["Value", "Memory"]
    name: str
    scope: list[str]
    summary: str
    revision: int | None = None
    note: str | None = None
    author: str | None = None
    date: str | None = None
    commit: str | None = None


class Rules(BaseModel):
    bundle: str
    release: dict[str, Any]
    problem: str | None = Field(description="Why the server could not take up the channel's newest release.")
    policy: dict[str, Any]
    rules: list[RuleAnswer]
    definitions: list[Definition]


class Event(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    run: str
    position: int
    time: str
    kind: Kind
    outcome: Outcome | None
    mission: str | None
    checkpoint: str | None
    fired: list[str]
    hash: str


class Events(BaseModel):
    events: list[Event]
    next: int | None = Field(description="Pass it as `past` for the next page. Null on the last one.")


class Lack(BaseModel):
    reason: Literal["notRecorded", "notSampled", "notChecked", "erased", "filtered"]
    count: int
    message: str


class Calls(BaseModel):
    lacks: list[Lack]
    calls: list[dict[str, Any]] = Field(description="Each is a line of the file that `rulesctl eval` reads.")


class Explanation(BaseModel):
    run: str
    state: JobState
    mission: str | None
    bundle: str | None
    events: list[Event]
    rules: list[dict[str, Any]]
    definitions: list[Definition] = Field(description="The Values and Memories behind those rules.")
    next: int | None = Field(description="Pass it as `past` for the next page of events. Null on the last one.")
