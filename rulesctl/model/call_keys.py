"""The keys of a recorded call, and the slips that people make in them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_OF_CALLS = ("tool", "input", "output", "outputTime", "failed")
KEYS = frozenset({*_OF_CALLS, "speaker", "context", "run", "mission", "job", "time", "ran", "violation", "trail"})
_OTHER_NAMES = {
    "run": "runid",
    "mission": "missionid missionname",
    "job": "jobname",
    "tool": "toolname",
    "input": "arg argument param parameter toolinput toolarg",
    "output": "result response tooloutput toolresult toolresponse",
    "failed": "iserror",
}
_NAMES = {name: key for key in KEYS - {"trail"} for name in (key.lower(), *_OTHER_NAMES.get(key, "").split())}


def slip_in(data: dict[str, Any]) -> str | None:
    """What to say of a key that looks like a slip for a missing one. Other unknown keys are ignored."""
    for key in data.keys() - KEYS:
        if (meant := _meant(key)) and meant not in data and not (meant in _OF_CALLS and "speaker" in data):
            return f"`{key}` is not a key here; write `{meant}`"
    return None


@lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    """The key that this one is another spelling or name of, or differs from by one dropped or swapped letter."""
    word = re.sub(r"[\s_-]", "", key.lower())
    if meant := _NAMES.get(word) or _NAMES.get(word.removesuffix("s")):
        return meant
    long = (name for name in KEYS if len(name) >= 5 and name != "trail")
    return next((name for name in long if word in _misspelt(name.lower())), None)


def _misspelt(name: str) -> Iterator[str]:
    for at in range(1, len(name) - 1):
        yield name[:at] + name[at + 1 :]
        yield name[:at] + name[at + 1] + name[at] + name[at + 2 :]
