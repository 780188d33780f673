"""The bodies of the API's requests, which are validated against these models."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from rulesctl import limits
from rulesctl.engine.records import Layout, mark_record
from rulesctl.model.messages import Speaker
from rulesctl.model.rules import Phase
from rulesctl.runtime.events import Action
from rulesctl.server.names import Name

LONGEST_WAIT = 60
_PAYLOADS: dict[object, str] = {"input": "input", "output": "output", "context": "context", "runsAs": "runs_as"}


class RequestBody(BaseModel):
    """A request's body. An unknown key is refused.

    A misspelt `context` would leave its rules with nothing to read.
    """

    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel)


class Host(RequestBody):
    phases: list[Name] | None = Field(
        None, description="The checkpoints that the host runs. Default: both.", examples=[["before", "after"]]
    )
    speakers: list[Name] | None = Field(
        default=None, description="Whose messages the host reports. Default: both.", examples=[["user", "agent"]]
    )


class Model(RequestBody):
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


class Decide(RequestBody):
    action: Action
    reason: str = Field(min_length=1, max_length=limits.REASON_CHARACTERS)
    keep_going: bool = Field(False, alias="continue", description="With `deny`: reject the step, and spare the job.")
