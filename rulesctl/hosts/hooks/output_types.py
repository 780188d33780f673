"""Keeping a filtered output within the type of Claude Code's built-in tool.

If it does not fit, Claude Code uses the original.
"""

import re
from typing import Any

# The fields whose type is a choice of words. A test holds this to the types that Claude Code publishes.
CHOICES = frozenset(
    """action cell_type disabledReason folder_audience kind level media_type mediaType method mode notText
    old_cell_type outcome rail rel role scope severity status taskType type unanswered verdict""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[a-z][a-z0-9_/+-]{0,23}|CONFIRMED|PLAUSIBLE").fullmatch
_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]*(\d{1,3}[a-z_]*)?").fullmatch  # such as sha256


def emptied(tool: Any, output: Any) -> Any:
    if tool == "Read" and isinstance(output, dict) and output.get("type", "text") != "text":
        # The model's API would refuse an empty image or PDF.
        file = {"filePath": "", "content": "", "numLines": 0, "startLine": 0, "totalLines": 0}
        return {"type": "text", "file": file}
    return _blank(output)


def _blank(value: Any, key: str = "") -> Any:
    """The value with the same shape and no data. Booleans stay, since some may only be true."""
    if isinstance(value, dict):
        return {name: _blank(item, name) for name, item in value.items() if _FIELD_NAME(name)}
    return value if value is None or isinstance(value, bool) or _is_choice(key, value) else type(value)()


def _is_choice(key: str, value: Any) -> bool:
    return key in CHOICES and isinstance(value, str) and _WORD(value) is not None


def in_shape(original: Any, filtered: Any, key: str = "") -> Any:
    """The filtered output with every key and type of the original."""
    if type(filtered) is not type(original) or _is_choice(key, original):
        return _blank(original, key)
    if isinstance(original, dict):
        gone, added = [name for name in original if name not in filtered], [n for n in filtered if n not in original]
        masked = dict(zip(gone, added, strict=True)) if len(gone) == len(added) else {}
        # A key that is no field's name is data, so it may be masked.
        return {
            name if _FIELD_NAME(name) else now: in_shape(item, filtered.get(now), name)
            for name, item in original.items()
            if (now := masked.get(name, name)) in filtered or _FIELD_NAME(name) or not added
        }
    return list(map(in_shape, original, filtered)) if isinstance(original, list) else filtered
