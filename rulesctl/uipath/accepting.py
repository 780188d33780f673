"""What UiPath demands of a guardrail beyond our own schema."""

import re
import warnings
from typing import Any

import msgspec

from rulesctl.uipath.notes import fields_in

_PATH = re.compile(r"[^.\[\]*]*(\[\*\]){0,2}(\.[^.\[\]*]+(\[\*\]){0,2})*").fullmatch

# By number from 1: each type of recipient, and the keys that it needs.
_RECIPIENTS = {
    "userid": ("value",),
    "groupid": ("value",),
    "useremail": ("value",),
    "assetuseremail": ("assetName", "folderPath"),
    "groupname": ("value",),
    "assetgroupname": ("assetName", "folderPath"),
    "argumentemail": ("argumentName",),
    "argumentgroupname": ("argumentName",),
    "workload": ("value", "displayName"),
    "roundrobin": ("value", "displayName"),
    "customassignees": ("value",),
}
_SPELLINGS = {str(number): name for number, name in enumerate(_RECIPIENTS, start=1)} | {"staticgroupname": "groupname"}
_FROM_A_TOOL = ("userid", "groupid", "workload", "roundrobin", "customassignees")


class Inexpressible(Exception):
    """UiPath can't express this rule. The exception's text is the reason."""


class _App(msgspec.Struct, rename="camel"):
    name: str
    version: int
    folder_name: str
    id: str | None = None
    folder_id: str | None = None
    app_process_key: str | None = None
    runtime: str | None = None


def check_accepted(guardrail: dict[str, Any]) -> None:
    """Raises Inexpressible for what UiPath would refuse to start with, or would load and never apply."""
    for field in fields_in(guardrail):
        if not _PATH(field["path"]):
            raise Inexpressible(f"UiPath's paths have only keys and `[*]`, so it would never find `{field['path']}`.")
    for rule in guardrail["rules"]:
        if rule.get("operator") == "matchesRegex":
            _check_pattern(rule["value"])
    if guardrail["action"]["$actionType"] == "escalate":
        try:
            msgspec.convert(guardrail["action"].get("app"), _App, strict=False)
        except msgspec.ValidationError:
            raise Inexpressible("UiPath escalates to an `app`, with a `name`, `version` and `folderName`.") from None
        _check_recipient(guardrail["action"].get("recipient"))


def _check_pattern(pattern: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # `[[:alpha:]]` compiles with a warning, and means something else
        try:
            re.compile(pattern)
        except (re.error, Warning, RecursionError) as error:
            raise Inexpressible(f"UiPath reads patterns with Python's `re`, which objects: {error}.") from None


def _check_recipient(recipient: Any) -> None:
    given = recipient if isinstance(recipient, dict) else {}
    kind = str(given.get("type")).lower()
    if isinstance(given.get("type"), int) or not kind.isdigit():
        kind = _SPELLINGS.get(kind, kind)
    if kind not in _RECIPIENTS:
        raise Inexpressible("UiPath escalates to a `recipient` of a `type` that it knows, such as 3 for an address.")
    needed = ("toolName", "outputPath") if given.get("source") == "toolOutput" and kind in _FROM_A_TOOL else None
    for key in needed or _RECIPIENTS[kind]:
        if not isinstance(given.get(key), str):
            raise Inexpressible(f"UiPath needs `{key}`, as text, in a `recipient` of this type.")
