"""The console's words for names, times and events."""

import re
from datetime import UTC, datetime

from rulesctl.model import wording
from rulesctl.model.messages import SPEAKER_OF
from rulesctl.runtime.events import DONE, Acted, CallAbandoned, Checked, Event, JobEnded, Unreadable

_WORDS = {
    "mustPass": "Must pass",
    "approvalRequired": "Approval required",
    "mustPassViolation": "A must-pass rule is violated",
    "approvalRequiredViolation": "Approval is required",
    "controllerFailure": "The controller fails",
    "unsupportedController": "A host lacks a checkpoint",
    "controller-test": "Controller test",
    "refusal": "Job refused at its start",
    "waiting": "Waiting for a host",
    "lapsed": "Timed out or lapsed",
    "unchecked": "Refused unchecked",
    "denied": "Denied by a person",
    "expired": "Timed out",
    "fired": "Fired",
    "shadow-pause": "Would have paused",
    "shadow-reject": "Would have rejected",
    "shadow-stop": "Would have stopped",
    "shadow-warning": "Would have warned of",
    "shadow-filter": "Would have filtered",
    "probability": "Probability of yes",
    "noul": "Probability of yes",  # as older events have it
}
_HEADLINES = {
    "start": "Job started",
    "resume": "Job resumed",
    "waiting": "Job waits for a host",
    "refusal": "Job refused",
    "controller-test": "Controller tested",
    "release": "New release",
    "tool": "Tool changed",
    "halt": "Calls halted",
    "lift": "Halt lifted",
    "settlement": "Total settled",
    "erasure": "Run erased",
}


def label(name: str) -> str:
    return _WORDS.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).capitalize()


def _moment(time: str | int) -> datetime:
    return datetime.fromtimestamp(time, UTC) if isinstance(time, int) else datetime.fromisoformat(time).astimezone(UTC)


def time_words(time: str | int, pattern: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return _moment(time).strftime(pattern)
    except (ValueError, OverflowError, TypeError):  # the page that reports a damaged trail must still open
        return str(time)


def ago(time: str) -> str:
    try:
        seconds = (datetime.now(UTC) - _moment(time)).total_seconds()
    except (ValueError, OverflowError, TypeError):
        return "at an unreadable time"
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    spans = (f"{wording.count_of(int(seconds // size), unit)} ago" for unit, size in units if seconds >= size)
    return next(spans, "just now")


def event_words(event: Event) -> tuple[str, str]:
    """An event in a few words, and the rest of its summary."""
    match body := event.body:
        case Checked():
            step = f"{body.phase} {body.tool}"
            name = body.tool if body.tool in SPEAKER_OF else step
            again = ", asked again" * bool(event.checkpoint)
            return name[0].upper() + name[1:] + again, body.summary.removeprefix(step).removeprefix(": ")
        case CallAbandoned():
            return f"Call {body.state}", body.tool
        case Acted():
            scope = {"reject": " (the step alone)", "stop": " (and the job stopped)"}.get(str(event.outcome), "")
            return f"{DONE[body.action]} by {body.by}{scope}", body.reason
        case JobEnded():
            return f"Job {body.state}", body.reason
        case Unreadable():
            return "Unreadable event", ""
    return _HEADLINES.get(event.kind) or label(event.kind), body.summary
