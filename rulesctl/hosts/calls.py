"""What the hosts that run tools have in common."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from rulesctl.engine.payloads import visible
from rulesctl.engine.plain_json import as_plain_json
from rulesctl.hosts.arguments import Arguments, InvalidArguments
from rulesctl.hosts.tool_output import ToolOutput, Visit, as_checked, as_text
from rulesctl.model.decisions import Decision
from rulesctl.model.errors import PayloadError
from rulesctl.runtime.calls.call import Call, Rebuild


class HostCall(Call):
    """A call whose arguments a host binds, and whose result has its data inside the host's envelope."""

    _unreadable: PayloadError | None = None

    def __init__(self, tool: str, arguments: Arguments, step_id: str | None = None) -> None:
        super().__init__(tool, arguments.input, step_id)
        self.take(arguments)

    def take(self, arguments: Arguments) -> None:
        self.arguments, self.input, self.filled_in = arguments, arguments.input, arguments.filled_in
        self.bound = arguments.input  # the arguments as last bound, as JSON values
        self.is_valid = not isinstance(arguments, InvalidArguments)

    def bind(self, input: Any) -> Any:
        self.bound = self.arguments.bind(input)
        return self.bound

    @abstractmethod
    def walk(self, result: Any, visit: Visit) -> Any:
        """The result, with each piece of its data passed through `visit`."""

    def read(self, result: Any) -> tuple[Any, Rebuild]:
        if self._unreadable:
            raise self._unreadable
        reading = ToolOutput(result, self._walk_models if self._models else self.walk)
        return reading.output, reading.filtered

    def as_data(self, value: Any) -> Any:
        """A result as JSON values, for a framework that writes it as text before `walk` gets it.

        Rules still read its models.
        """
        try:
            checked = as_checked(value)
        except PayloadError as error:  # raised here, it would count as the tool's own failure
            self._unreadable = error
            return ""
        if as_plain_json(checked):
            return checked
        data = visible(checked)
        self._models[as_text(data)] = checked
        return data

    @cached_property
    def _models(self) -> dict[str, Any]:
        return {}

    def _walk_models(self, result: Any, visit: Visit) -> Any:
        def visit_text(piece: Any) -> Any:
            if type(piece) is not str or piece not in self._models:
                return visit(piece)
            visited = visit(self._models[piece])
            return piece if visited is self._models[piece] else as_text(visible(visited))

        return self.walk(result, visit_text)


def pause_details(call: Call, decision: Decision) -> dict[str, Any]:
    """What a framework's interrupt carries. It holds no value from the step."""
    phase = "after" if call.ran else "before"
    return {"checkpoint": decision.checkpoint_id, "tool": call.tool, "phase": phase, "reason": decision.reason}
