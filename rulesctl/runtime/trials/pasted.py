"""A step as a person pastes it."""

from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from rulesctl.language.markers import ABSENT
from rulesctl.model.call_keys import KEYS, slip_in
from rulesctl.model.calls import Call, as_message, as_time
from rulesctl.model.errors import Error
from rulesctl.model.rules import Phase, Rule
from rulesctl.model.tool_names import is_glob

_SHAPE = 'Paste one step as JSON: {"tool": "…", "input": {…}}. It may have "output", "context", "time" and "earlier".'


class Pasted(NamedTuple):
    call: Call  # it has an output only at the checkpoint after
    earlier: list[Call]
    has_output: bool  # as it was pasted

    @property
    def phase(self) -> Phase:
        return "before" if self.call.output is ABSENT else "after"


def read_step(data: Any, phase: Phase | None, now: datetime | None, rule: Rule | None = None) -> Pasted:
    """The step in pasted JSON.

    `now` is the time of calls that have none. Given a rule, a tool or speaker may be left to it.
    """
    call = _call(data, now, rule, _only_tool(rule) if rule else None)
    phases = rule.phases if rule else ("before", "after")
    phase = phase or (phases[0] if call.output is ABSENT else phases[-1])
    if phase == "after" and call.output is ABSENT:
        raise Error(f"The checkpoint after a step needs its output.\n{_SHAPE}")
    listed = data.get("earlier") or []
    earlier = (_call(each, now, rule, None) for each in (listed if isinstance(listed, list) else [listed]))
    finished = [replace(each, output=ABSENT) if each.failed else each for each in earlier if each.ran]
    return Pasted(call if phase == "after" else replace(call, output=ABSENT), finished, call.output is not ABSENT)


def _only_tool(rule: Rule) -> str | None:
    return rule.tool or next((name for name in rule.tools if not is_glob(name)), None if rule.tools else "step")


def _call(data: Any, now: datetime | None, rule: Rule | None, tool: str | None) -> Call:
    if not isinstance(data, dict):
        raise Error(f"That is not a step.\n{_SHAPE}")
    if slip := slip_in(data):
        raise Error(f"{slip}.\n{_SHAPE}")
    about: dict[str, Any] = {key: str(data[key]) for key in ("mission", "job") if data.get(key) is not None}
    about |= {"time": now if data.get("time") is None else as_time(data["time"]), "ran": data.get("ran") is not False}
    if data.keys() & {"speaker", "text"} and not data.keys() & {"tool", "input"}:
        return as_message({"speaker": rule and rule.speaker} | data, **about)
    if not data.keys() & {"tool", "input", "output"}:
        raise Error(f"That is not a step.\n{_SHAPE}")
    if "input" not in data and (strays := sorted(data.keys() - KEYS - {"earlier"})):
        raise Error(f"No rule would see `{strays[0][:60]}`. The tool's arguments go under `input`.\n{_SHAPE}")
    if not isinstance(tool := data.get("tool", tool), str):
        raise Error(f"The step does not name its tool.\n{_SHAPE}")
    step = data.get("input", {}), data.get("output", ABSENT), data.get("context")
    return Call(tool, *step, failed=data.get("failed") is True, **about)
