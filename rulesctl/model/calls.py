"""A recorded call."""

from datetime import date, datetime
from typing import Any

import msgspec

from rulesctl.language.markers import ABSENT
from rulesctl.language.times import read_time
from rulesctl.language.values import Unknown
from rulesctl.model.errors import Error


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


def as_time(given: object) -> datetime:
    """In UTC, which is also where a time without an offset is taken to be."""
    try:
        return read_time(given.isoformat() if isinstance(given, date) else str(given).strip())
    except Unknown:
        raise Error(f"`{str(given)[:60]}` is not a time.\nWrite it like 2027-01-31T09:30:00Z.") from None
