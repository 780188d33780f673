"""The hashes by which the store finds a call again. Stored rows hold them, so their spelling can't change."""

import hashlib
import json
from typing import Any


def hash_of(parts: list[Any]) -> str:
    """The hash of some JSON values, which must hold nothing that a filter removes."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def input_key(tool: str, input: Any, step_id: str | None = None) -> str:
    return hash_of([step_id, tool, input])
