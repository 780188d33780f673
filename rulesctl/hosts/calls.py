"""What the hosts that run tools have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rulesctl.engine.payloads import visible
from rulesctl.engine.plain_json import as_plain_json
from rulesctl.hosts.results import Reading, Visit, as_checked, as_text
from rulesctl.model.decisions import Decision
from rulesctl.runtime.calls.call import Call, Rebuild


class HostCall(Call):
    """A call whose result has its data inside a host's envelope."""

    @abstractmethod
    def walk(self, result: Any, visit: Visit) -> Any:
        """The result, with each piece of its data passed through `visit`."""

    def read(self, result: Any) -> tuple[Any, Rebuild]:
        reading = Reading(result, self._walk_models if self._models else self.walk)
        return reading.output, reading.filtered

    def as_data(self, value: Any) -> Any:
        """For a framework that writes a result as JSON text before `walk` gets it. Rules still read its models."""
        if as_plain_json(checked := as_checked(value)):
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


def with_defaults(given: Mapping[str, Any], properties: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the tool will really get, by the `properties` of its JSON Schema."""
    declared = {name: each.get("default") for name, each in properties.items() if isinstance(each, dict)}
    return {name: default for name, default in declared.items() if default is not None} | dict(given)


def without_defaults(filtered: Mapping[str, Any], checked: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    """A default that no filter changed is left to the tool, which has it in its own type."""
    return {name: value for name, value in filtered.items() if name in given or value != checked[name]}
