"""Jev's names for our terms.

They are outside its provider because a test's `answers` may use them, and needs no SDK.
"""

from typing import Any

TYPES = {"condition": "noul", "rate": "score", "category": "choice"}


def in_our_words(answer: Any) -> Any:
    if not isinstance(answer, dict):
        return answer
    ours = {"probability" if name == "noul" else name: value for name, value in answer.items()}
    for name, theirs in TYPES.items():
        if answer.get("type") == theirs:
            ours["type"] = name
    return ours
