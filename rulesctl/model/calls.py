"""A recorded call."""

from typing import Any

import msgspec

from rulesctl.language.markers import ABSENT


class Call(msgspec.Struct, frozen=True):
    tool: str
    input: Any
    output: Any = ABSENT
    context: Any = None
    run: str | None = None  # the calls of one run are each other's earlier steps
    mission: str | None = None
    job: str | None = None
    line: int = 0
