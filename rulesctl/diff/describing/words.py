"""Small parts of the sentences that say what changed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict

from rulesctl.language.structs import canonical
from rulesctl.model.definitions import Definition
from rulesctl.model.rules import Rule

_LABELS = {"name": "name", "message": "message", "log_level": "log level", "escalation": "escalation"}


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=asdict)


def apart(was: str, now: str, old: object, new: object) -> tuple[str, str]:
    """The words for two things that differ or, where those would read alike, the things themselves."""
    return (was, now) if was != now else (canonical(old).decode(), canonical(new).decode())


def lacking(these: Sequence[Any], those: Sequence[Any]) -> list[Any]:
    known = set(those)
    return [each for each in these if each not in known]


def label_differences(old: Rule | Definition, new: Rule | Definition) -> Iterator[str]:
    for key, label in _LABELS.items():
        if getattr(old, key, None) != getattr(new, key, None):
            yield f"its {label} is now {quoted(getattr(new, key))} (was {quoted(getattr(old, key))})"
    if old.description != new.description:
        yield "its description changed"
