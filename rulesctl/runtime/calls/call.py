"""A tool call, as the procedure sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from rulesctl.model.errors import StepFailed
from rulesctl.runtime.calls.checkpoints import Place
from rulesctl.runtime.calls.states import CallState
from rulesctl.runtime.events import to_json

Rebuild = Callable[[Any], Any]  # makes a call's result from its output as filtered


class Call(ABC):
    """One call of a tool. `guard` and each host subclass it to say how.

    `input` is the arguments as the tool will get them.
    """

    signals: tuple[type[Exception], ...] = ()  # by which a tool asks its framework to come back to it: no failures
    state = CallState.ASKED
    is_valid = True  # False if its framework has refused the arguments: `invoke` then only gives the error
    filled_in: Sequence[Place] = ()  # the values of `input` that the caller did not give, and a repeat may not match

    def __init__(self, tool: str, input: Any, step_id: str | None = None) -> None:
        """A host gives a step id only if it will replay a paused call under the same one."""
        self.tool, self.input, self.step_id = tool, input, step_id

    @property
    def ran(self) -> bool:
        """Whether the tool has run: in this attempt, or in an earlier one whose output paused."""
        return self.state.has_run

    @abstractmethod
    def bind(self, input: Any) -> Any:
        """Makes this the input that `invoke` uses, and gives it as the tool will get it, with defaults filled in.

        It is called when a filter changes the input, or an approval is for other values in the places `filled_in`.
        Raises PayloadError if the tool can't take it.
        """

    @abstractmethod
    def invoke(self) -> Any:
        """Runs the tool. Under `run_async` this gives an awaitable."""

    def read(self, result: Any) -> tuple[Any, Rebuild]:
        """The output to show to the rules, and a function that makes a result of it as filtered.

        Raises PayloadError.
        """
        return result, lambda output: output

    def failed(self, result: Any) -> bool:
        return False

    def restore(self, output: Any, failed: bool) -> Any:
        """A result made from a paused output as the store holds it, for a process that never saw the original."""
        if failed:
            text = output[0] if type(output) is list and output else output
            raise StepFailed(text if isinstance(text, str) else to_json(text))
        return output
