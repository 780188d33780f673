"""The checkpoints that a call goes through. A job offers them, whether its rules run here or on a server."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rulesctl.language.markers import ABSENT
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import PayloadError
from rulesctl.model.messages import STEP_OF, Speaker, is_message
from rulesctl.model.names import check_name
from rulesctl.model.rules import Phase
from rulesctl.runtime.calls.states import CallState

Context = Mapping[str, Any] | None
Place = Sequence[str | int]  # the keys and indexes that lead to a value
SPENT = "spent"  # the permit of a request for an output that has been checked before


class Request(NamedTuple):
    """A checkpoint as the caller asks for it, unfiltered. It is never stored."""

    tool: str
    input: Any
    output: Any = ABSENT  # before the call
    step_id: str | None = None
    context: Context = None
    failed: bool = False
    keeps_input: bool = True  # False if the host will have only the filtered input after the call
    runs_as: Any = ABSENT  # the filtered input with the tool's defaults filled in, if a filter changes it
    filled_in: Sequence[Place] = ()  # where in the input the values are that the caller did not give
    permit: str | None = None  # after the call: from the decision that let it through
    speaker: Speaker | None = None  # of a message

    @classmethod
    def message(cls, speaker: Speaker, text: str, step_id: str | None = None, context: Context = None) -> "Request":
        if not is_message(speaker, text):
            raise PayloadError('A message has a speaker, "user" or "agent", and a text.')
        return cls(STEP_OF[speaker], {"text": text}, ABSENT, step_id, context, speaker=speaker)

    @property
    def phase(self) -> Phase:
        return "before" if self.output is ABSENT else "after"

    def repeated(self) -> "Request":
        """The request that takes a paused step up again. Its call has been counted already."""
        return self._replace(permit=SPENT) if self.phase == "after" else self

    def check_names(self) -> None:
        if self.speaker is None:
            check_name(self.tool, "A tool's name")
        if self.step_id is not None:
            check_name(self.step_id, "A step id")

    def __repr__(self) -> str:
        return f"Request(tool={self.tool!r}, phase={self.phase!r})"


class Preview(NamedTuple):
    """What a host has to know of a call before it asks for it."""

    input: Any  # as it would be filtered: the very object if no filter changes it
    pause: Decision | None = None  # the open pause of this very call
    ran: bool = False  # that pause is on its output, so the tool must not run again


class OutputPath(NamedTuple):
    field: str
    filter: str | None = None  # the id of the filter that changes it, and None where it is only read
    shadow: bool = False


class Checkpoints(ABC):
    run_id: str

    @abstractmethod
    def check(self, request: Request) -> Decision:
        """Decides a checkpoint, and returns once the decision is on the trail. It never waits out a pause."""

    @abstractmethod
    def preview(self, request: Request) -> Preview:
        """How the call's input would be filtered, and its open pause if it has one. It claims and records nothing."""

    @abstractmethod
    def ask_ahead(self, request: Request) -> Decision | None:
        """The pause, if `check` would wait for a person. Otherwise None, and nothing is claimed or recorded."""

    @abstractmethod
    def would_touch(self, request: Request) -> bool:
        """Whether a deterministic rule would filter or withhold this output. Nothing is recorded."""

    @abstractmethod
    def poll(self, decision: Decision) -> Decision | None:
        """The decision that follows a paused one, which claims any approval. None while the step waits for a person."""

    @abstractmethod
    def abandon(self, state: CallState, permit: str | None, tool: str | None = None) -> None:
        """Says that a call which was let through is withdrawn, suspended or lost. Without a permit, name its tool."""

    @abstractmethod
    def reject_unreadable(self, tool: str, phase: Phase, *, step_id: str | None = None) -> Decision:
        """Records a step that the host can't show to the rules. After a call, what depends on it becomes unknown."""

    @abstractmethod
    def output_paths(self, tool: str) -> list[OutputPath]:
        """The paths by which the job's rules reach the tool's output."""

    @abstractmethod
    def note_tools(self, server: str, tools: Mapping[str, Mapping[str, str]]) -> list[str]:
        """Takes a hash of each part of each tool's definition, and records those that have changed during the job.

        Gives the names of the tools whose every call the rules refuse.
        """

    def withdraw(self, decision: Decision) -> None:
        """Gives back the approval and the room in totals of a call that was let through and will not start."""
        if decision.permit:
            self.abandon(CallState.WITHDRAWN, decision.permit)
