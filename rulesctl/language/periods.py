"""Lengths of time as people write them in a file's keys, such as 24h or 7d. The model holds whole seconds."""

import re

SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
PERIOD = "^([1-9][0-9]{0,8}[smhdw]){1,5}$"


def read_period(text: str) -> int:
    """The seconds in a text that matches PERIOD."""
    return sum(int(count) * SECONDS_IN[unit] for count, unit in re.findall("([0-9]+)([a-z])", text))


def period_words(seconds: int) -> str:
    """The period in words that can follow "the last": "hour", "24 hours", "7 days"."""
    units = [("day", 86_400)] * (seconds > 86_400) + [("hour", 3_600), ("minute", 60), ("second", 1)]
    name, count = next((name, seconds // size) for name, size in units if seconds % size == 0)
    return name if count == 1 else f"{count:,} {name}s"
