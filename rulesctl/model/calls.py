"""A recorded call or message."""

from datetime import date, datetime
from typing import Any, Literal

import msgspec

from rulesctl.language.markers import ABSENT
from rulesctl.language.times import read_time
from rulesctl.language.values import Unknown
from rulesctl.model.decisions import Outcome
from rulesctl.model.errors import Error
from rulesctl.model.messages import SPEAKER_OF, STEP_OF, Speaker, is_message
from rulesctl.model.names import check_name


class TrailNotes(msgspec.Struct, frozen=True, rename="camel"):
    """What `audit export` knows of a call that a job checked, beyond what any log would."""

    before: Outcome | None = None  # the outcomes that it got
    after: Outcome | None = None
    controls: dict[str, str] = {}
    evals: bool = False
    halted: bool = False
    only_after: bool = False  # it had no checkpoint before
    started: datetime | None = None  # when it was let through, if it paused first
    withdrawn: tuple[tuple[datetime, datetime], ...] = ()  # from and until when it held a permit that it gave back
    unfinished: Literal["running", "lost", "suspended"] | None = None  # why a call that ran has no output
    ended: datetime | None = None  # when it was lost, or taken up again
    output_context: Any = None  # where that differs from the context before
    filtered: tuple[str, ...] = ()  # the paths at which a filter changed the payload
    lacks: tuple[Literal["earlierSteps", "otherJobs"], ...] = ()  # what the export has left out


class Call(msgspec.Struct, frozen=True):
    tool: str
    input: Any
    output: Any = ABSENT
    context: Any = None
    run: str | None = None  # the calls of one run are each other's earlier steps
    mission: str | None = None
    job: str | None = None
    line: int = 0
    time: datetime | None = None  # in UTC
    output_time: datetime | None = None  # of the checkpoint after, if that is not `time` too
    violation: Any = None  # a label, which only `controller calibrate` reads and checks
    speaker: Speaker | None = None  # of a message: see `as_message`
    failed: bool = False  # the output is an error
    ran: bool = True  # a call that was refused is no earlier step
    trail: TrailNotes | None = None

    def check_name(self) -> None:
        """Refuses a call whose tool has an unprintable name, which includes the step names of messages."""
        if SPEAKER_OF.get(self.tool) != self.speaker:
            check_name(self.tool, "A tool's name")


def as_message(data: dict[str, Any], **about: Any) -> Call:
    """The message that a calls file, a test or a person wrote as {"speaker", "text"}."""
    if not is_message(data.get("speaker"), data.get("text")) or data.keys() & {"tool", "input", "output"}:
        raise Error(
            "A message has `speaker` and `text`, and no `tool`, `input` or `output`.\n"
            'Write {"speaker": "user", "text": "…"}, or "agent" for the speaker.'
        )
    speaker = data["speaker"]
    return Call(STEP_OF[speaker], {"text": data["text"]}, ABSENT, data.get("context"), speaker=speaker, **about)


def as_time(given: object) -> datetime:
    """The time in UTC. One without an offset is taken to be in UTC already. Raises Error."""
    try:
        return read_time(given.isoformat() if isinstance(given, date) else str(given).strip())
    except Unknown:
        raise Error(f"`{str(given)[:60]}` is not a time.\nWrite it like 2027-01-31T09:30:00Z.") from None
