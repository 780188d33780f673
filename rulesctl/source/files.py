"""One file of the policies folder, read into documents."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import msgspec

from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.definitions import Definition
from rulesctl.model.errors import Error
from rulesctl.model.rules import Rule, Scope
from rulesctl.model.settings import Setting
from rulesctl.source.definitions import read_memory, read_value
from rulesctl.source.document import Document
from rulesctl.source.guardrails import read_guardrail, with_usual_case
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.reader import ParsedFile
from rulesctl.source.rules import read_guarantee, read_rule
from rulesctl.source.schemas import KINDS, validator
from rulesctl.source.settings import read_access, read_controller, read_policy

_READERS: dict[str, Callable[[Document], Rule | Definition | Setting]] = {
    "Guardrail": read_guardrail,
    "Rule": read_rule,
    "Value": read_value,
    "Memory": read_memory,
    "Policy": read_policy,
    "Controller": read_controller,
    "Access": read_access,
}
_NAMED_KINDS = [kind for kind in KINDS if kind != "Guardrail"]


class SourceFile(msgspec.Struct):
    path: str  # from the policies folder, with forward slashes
    data: bytes
    documents: list[Document]
    problems: list[Problem]  # those that belong to no document

    @property
    def sound(self) -> bool:
        """Whether all of the file became model values."""
        return not self.problems and all(each.valid and not each.problems for each in self.documents)

    def by_id(self) -> dict[str, Document]:
        """The file's rules, definitions and settings, by id."""
        return {name: each for each in reversed(self.documents) if each.content and (name := each.id)}


def is_hidden(path: str) -> bool:
    return path.startswith(".") or "/." in path


def is_read(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json")) and not is_hidden(path)


def scope_of(path: str) -> Scope:
    """The scope of a file's path. Names are composed (NFC), because file systems differ on how they spell accents."""
    folders = unicodedata.normalize("NFC", path).split("/")[:-1]
    if len(folders) < 2 or folders[0] != "missions":
        return ()
    return (folders[1], folders[3]) if len(folders) >= 4 and folders[2] == "jobs" else (folders[1],)


def folder_of(scope: Scope) -> str:
    """Where a scope's files go, from the policies folder: empty, or ending with a slash."""
    for name in scope:
        if not re.fullmatch(r"[^./\\][^/\\]*", name) or not name.isprintable():
            raise Error(f"`{name}` can't be a folder's name.\nLeave out slashes and a leading dot.")
    return "".join(f"{level}/{name}/" for level, name in zip(("missions", "jobs"), scope, strict=False))


def read_file(path: str, data: bytes) -> SourceFile:
    reading = ParsedFile(path, data)
    return source_file(path, data, reading.documents, reading.problems)


def source_file(path: str, data: bytes, values: list[Any], problems: list[Problem]) -> SourceFile:
    file = SourceFile(path, data, [], problems)
    for number, value in enumerate(values):
        if isinstance(value, list):
            for index, item in enumerate(value):
                _add_document(file, item, (number, index))
        elif value is not None:
            _add_document(file, value, (number,))
    return file


def _add_document(file: SourceFile, data: Any, at: Pointer) -> None:
    kind = ("Guardrail" if "$guardrailType" in data else data.get("kind")) if isinstance(data, dict) else None
    if kind not in KINDS or (kind == "Guardrail" and "$guardrailType" not in data):
        file.problems.append(_unknown_kind(data, at))
        return
    valid = validator(kind)(data)
    if kind == "Guardrail" and not valid:
        data = with_usual_case(data)
        if data["$guardrailType"] != "custom":
            message = f"Only `custom` guardrails run here, not `{data['$guardrailType']}`."
            fix = "UiPath's built-in validators call its own service. Write a `kind: Rule` in its place."
            file.problems.append(Problem("unknown-kind", message, fix, (*at, "$guardrailType")))
            return
        valid = validator(kind)(data)
    document = Document(file.path, at, scope_of(file.path), kind, data, valid)
    if valid and kind in _READERS:
        document.content = _READERS[kind](document)
    elif valid and kind == "Guarantee":
        document.guarantee = read_guarantee(document)
    file.documents.append(document)


def _unknown_kind(data: Any, at: Pointer) -> Problem:
    fix = f"Write `$guardrailType: custom`, or `kind:` with one of {', '.join(_NAMED_KINDS)}."
    keys = data if isinstance(data, dict) else {}
    if "kind" in keys:
        close = nearest(str(data["kind"]), _NAMED_KINDS)
        message = f"`{str(data['kind'])[:60]}` is not a kind of document" + did_you_mean(close)
        return Problem("unknown-kind", message, fix, (*at, "kind"))
    if "guardrails" in keys:
        fix = (
            "For a whole agent.json, run `rulesctl import uipath FILE`, and keep the file outside the policies folder."
        )
    for marker in ("kind", "$guardrailType"):
        if "guardrails" not in keys and (slip := nearest(marker, keys)):
            return Problem(
                "unknown-kind", f"`{slip}` is not a key here; did you mean `{marker}`?", fix, (*at, slip), on_key=True
            )
    return Problem("unknown-kind", "This document does not say what kind it is.", fix, at)
