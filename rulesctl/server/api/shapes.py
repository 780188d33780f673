"""The API's requests and answers, for validation and for the OpenAPI document."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from rulesctl import limits
from rulesctl.engine.records import Layout, mark_record
from rulesctl.model.decisions import Outcome, Verdict
from rulesctl.model.messages import Speaker
from rulesctl.model.rules import Phase, Severity, Status
from rulesctl.runtime.events import Action, JobState, Kind

LONGEST_WAIT = 60
_PAYLOADS: dict[object, str] = {"input": "input", "output": "output", "context": "context", "runsAs": "runs_as"}


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be printable text")
    return text


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS), AfterValidator(_printable)]


class Asked(BaseModel):
    """An unknown key is refused, because a misspelt `context` would leave its rules with nothing to read."""

    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel)


class Host(Asked):
    phases: list[Name] | None = Field(
        None, description="The checkpoints that the host runs. Default: both.", examples=[["before", "after"]]
    )
    speakers: list[Name] | None = Field(
        default=None, description="Whose messages the host reports. Default: both.", examples=[["user", "agent"]]
    )


class Model(Asked):
    """What JSON can't say of the objects that were made from one class."""

    at: list[list[str | int]] = Field(description="The way to each object.", examples=[[["output", "cards", 0]]])
    aliases: dict[str, list[Annotated[list[str], Field(min_length=1)]]] = Field(
        {}, description="By key, the other paths by which rules reach it.", examples=[{"card_id": [["cardId"]]}]
    )
    hidden: list[str] = Field([], description="Keys that rules read, but that no filtered or stored output holds.")

    def layout(self) -> Layout:
        return Layout({key: tuple(map(tuple, names)) for key, names in self.aliases.items()}, frozenset(self.hidden))


class Resume(Host):
    context: dict[str, Any] | None = Field(None, description="What the host knows, for rules that read `context`.")
    models: list[Model] = Field([], description="Only for payloads whose fields have aliases or are hidden.")

    @model_validator(mode="after")
    def _mark_records(self) -> Self:
        for model in self.models:
            layout = model.layout()
            for side, *place in filter(None, model.at):
                if (name := _PAYLOADS.get(side)) and hasattr(self, name):
                    mark_record(vars(self), [name, *place], layout, {})
        return self


class Start(Resume):
    mission: Name | None = None
    job: Name | None = None
    run: Name | None = Field(None, description="A run id of your own. If it exists, that job is resumed.")
    controls: dict[Name, Name] = Field({}, examples=[{"mustPassViolation": "stop"}])
    evals: bool = False


class Call(Resume):
    tool: Name
    input: Any
    step_id: Name | None = None
    runs_as: Any = Field(
        None, description="The filtered input with the tool's defaults filled in, which must pass too."
    )
    filled_in: list[Annotated[list[str | int], Field(min_length=1)]] = Field(
        [], description="The keys and indexes that lead to each value of `input` that the agent did not give."
    )


class Message(Resume):
    speaker: Speaker
    text: str
    step_id: Name | None = None
    occurrence: int | None = Field(
        None,
        ge=1,
        le=2**31,
        description="For a replayed history: which of its messages with this text it is. A repeat is not recorded.",
    )
    message_id: Name | None = Field(None, description="With `occurrence`: under a new id, the message is no repeat.")


class ListedTools(Host):
    server: Name
    tools: dict[Name, dict[Name, Name]] = Field(description="By tool, a hash of each part of its definition.")


class Before(Call):
    keeps_input: bool = Field(True, description="False if `after` will get the input as filtered, not the original.")


class Returned(Call):
    output: Any


class After(Returned):
    permit: Name | None = Field(None, description="From the decision that let the call through.")
    failed: bool = Field(False, description="The output is an error's text.")


class Abandon(Host):
    permit: Name | None = None
    tool: Name | None = Field(None, description="For the trail, where the decision had no permit.")
    state: Literal["withdrawn", "suspended", "lost"] = Field(
        description="The tool never started; will be called again under the same `stepId`; or was cut short."
    )


class Unreadable(Host):
    tool: Name
    phase: Phase
    step_id: Name | None = None


class Wait(Host):
    checkpoint: Name
    timeout: float = Field(20, ge=0, le=LONGEST_WAIT, description="Seconds after which the answer is `pause` again.")


class Finish(Host):
    failed: bool = False
    leave_paused: bool = Field(False, description="While a checkpoint is paused, do nothing instead of refusing.")


class Decide(Asked):
    action: Action
    reason: str = Field(min_length=1, max_length=limits.REASON_CHARACTERS)
    keep_going: bool = Field(False, alias="continue", description="With `deny`: reject the step, and spare the job.")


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


class RuleResult(BaseModel):
    rule: str
    verdict: Verdict
    message: str
    severity: Severity | None = None
    rejects: bool = False
    judged: bool = False
    shadow: bool = False
    detail: str = ""
    paths: list[str] = []
    revision: int | None = None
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
