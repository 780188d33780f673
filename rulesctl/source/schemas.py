"""The JSON Schemas in schemas/, which are the one definition of the file formats."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jsonschema_rs

from rulesctl.language.paths import AUTHOR_ROOTS, CONVERSATION, CONVERSATION_PARTS, ITEM, parse_path, under
from rulesctl.language.patterns import check_pattern
from rulesctl.language.suggestions import nearest

KINDS = (
    "Guardrail", "Rule", "Value", "Memory", "Guarantee", "Test", "Tools", "Scope", "Policy", "Controller", "Access",
)  # fmt: skip
ANY_KIND = "Any"  # the schema that editors use for a file of several kinds
SCHEMA_NAMES = (*KINDS, ANY_KIND)

_PACKAGE = Path(__file__).parent.parent
# The wheel holds the folder inside the package, and a checkout beside it.
_FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


def schema_path(kind: str) -> Path:
    return _FOLDER / f"{kind.lower()}.schema.json"


def schema_text(kind: str) -> str:
    return schema_path(kind).read_text(encoding="utf-8")


@cache
def schema(kind: str) -> dict[str, Any]:
    return json.loads(schema_text(kind))  # type: ignore[no-any-return]


def element_path(text: str) -> str:
    return ITEM if text == "." else under(ITEM, text)


def _check_step_path(text: str) -> None:
    root = parse_path(text).root
    if root not in AUTHOR_ROOTS:
        close = nearest(root, AUTHOR_ROOTS)
        meant = close + text.removeprefix(root) if close else under("input", text or "amount")
        raise ValueError(f"a path starts at `input`, `output`, `payload` or `context`\nDid you mean `{meant}`?")


def _check_read_path(text: str) -> None:
    """Checks a path that a condition reads, which may be into the conversation too."""
    root, keys, deep, _ = parse_path(text)
    if root != CONVERSATION and not (root not in AUTHOR_ROOTS and nearest(root, [CONVERSATION])):
        _check_step_path(text)
    elif root != CONVERSATION or deep or keys[0] not in CONVERSATION_PARTS:
        close = nearest(str(keys[0]), CONVERSATION_PARTS) if keys else None
        raise ValueError(
            "the conversation is read as `conversation.user`, `conversation.agent` or `conversation.lastUser`\n"
            f"Did you mean `conversation.{close or 'user'}`?"
        )


def _check_field_path(text: str) -> None:
    if not text:
        raise ValueError("it is empty\nName a field, such as `amount`.")
    parse_path(under("input", text))


# Each raises ValueError, with the cause on one line and the fix on the next.
FORMATS: dict[str, Callable[[str], object]] = {
    "re2": check_pattern,
    "step-path": _check_step_path,
    "read-path": _check_read_path,
    "field-path": _check_field_path,
    "element-path": lambda text: parse_path(element_path(text)),
}


def _passes(check: Callable[[str], object]) -> Callable[[str], bool]:
    @lru_cache(maxsize=4096)  # rules name the same few fields again and again
    def passes(text: str) -> bool:
        try:
            check(text)
        except ValueError:
            return False
        return True

    return passes


@cache
def validator(kind: str) -> Callable[[Any], bool]:
    """Says quickly whether a document is valid. `lint.schema_errors` says why one is not."""
    formats = {name: _passes(check) for name, check in FORMATS.items()}
    return jsonschema_rs.Draft202012Validator(schema(kind), formats=formats, validate_formats=True).is_valid
