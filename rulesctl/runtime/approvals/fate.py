"""What became of a paused step. An approval is not the end of it: the job checks the step again."""

from typing import NamedTuple

from rulesctl.model.decisions import Outcome
from rulesctl.runtime.events import Acted, CallAbandoned, Checked, Event
from rulesctl.runtime.store import Connection
from rulesctl.runtime.store.halts import halts_in_force
from rulesctl.runtime.store.pauses import Pause, overtaking_event
from rulesctl.runtime.store.trail import find_event, follow_ups

_GIVEN = {
    "pause": "it paused again",
    "reject": "it was rejected",
    "stop": "the job was stopped",
}


class Fate(NamedTuple):
    outcome: Outcome | None  # what the job got, or will get. None while that is open
    words: str
    event: str | None = None  # the one that tells more
    halt: str | None = None  # the id of a halt that would reject the step now, even with its approval


def actions_on(connection: Connection, pause: Pause) -> list[Event]:
    """The events of what people did with this pause, oldest first."""
    return [each for each in follow_ups(connection, find_event(connection, pause.id)) if isinstance(each.body, Acted)]


def fate_of(connection: Connection, pause: Pause) -> Fate:
    later = follow_ups(connection, find_event(connection, pause.id))
    if pause.state == "denied":
        denial = next((each for each in reversed(later) if each.kind == Acted.kind), None)
        if denial and denial.outcome == "stop":
            return Fate("stop", "The step was refused, and its job is stopped for good.")
        return Fate("reject", "The step was refused, and its job goes on.")
    if pause.state == "expired":
        return Fate("reject", f"{pause.note} The step is rejected, and its job goes on.")
    answers = [each for each in later if each.kind != Acted.kind and each.outcome != "pause"]
    answers += filter(None, [overtaking_event(connection, pause)])
    answers.sort(key=lambda each: each.number)
    # A later refusal, because the approval is spent, does not undo that the step went on.
    passed = [each for each in answers if each.outcome == "continue" or each.kind == CallAbandoned.kind]
    last = (passed if passed and not pause.open and pause.state == "approved" else answers)[-1:]
    for event in last:
        match event.body:
            case CallAbandoned(state="withdrawn"):
                pass
            case CallAbandoned(state=state):
                return Fate("continue", f"The step was let through, and the call was then {state}.", event.id)
            case Checked() if event.outcome == "continue":
                return Fate("continue", "The job took up the approval, and the step went on.", event.id)
            case Checked(note=note, results=results) if event.outcome in _GIVEN:
                why = note or "; ".join(each.reason for each in results if each.holds_up and each not in pause.results)
                said = f"The step did not go on. When the job asked again, {_GIVEN[event.outcome]}: {why}"
                return Fate(event.outcome, said, event.id)
    if not pause.open:
        return Fate("stop", f"Its job ended before it was {'decided' if pause.state == 'paused' else 'taken up'}.")
    words = "The job has not taken up the approval yet. When it does, the step is checked again."
    words = f"It needs {pause.needs}." if pause.waits else words
    for halt in halts_in_force(connection) if pause.phase == "before" else ():
        if halt.covers(pause.tool, find_event(connection, pause.id).mission):
            halted = f"Until the halt {halt.id} ends, the step is rejected even if approved, and the approval is spent."
            return Fate(None, f"{words} {halted}", halt=halt.id)
    return Fate(None, words)
