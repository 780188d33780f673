"""What the hosts that run tools have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from rulesctl.hosts.results import Reading, Visit
from rulesctl.model.decisions import Decision
from rulesctl.runtime.calls.call import Call, Rebuild


class HostCall(Call):
    """A call whose result has its data inside a host's envelope."""

    @abstractmethod
    def walk(self, result: Any, visit: Visit) -> Any:
        """The result, with each piece of its data passed through `visit`."""

    def read(self, result: Any) -> tuple[Any, Rebuild]:
        reading = Reading(result, self.walk)
        return reading.output, reading.filtered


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
