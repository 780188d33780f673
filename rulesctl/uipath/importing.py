"""An agent.json's guardrails, as files in the policies folder."""

import json
import re
import unicodedata
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from rulesctl.lint import lint
from rulesctl.model.errors import Error
from rulesctl.model.rulebook import scope_name
from rulesctl.model.rules import Scope
from rulesctl.source.files import SourceFile, folder_of, read_file
from rulesctl.source.guardrails import with_usual_case
from rulesctl.source.reader import ParsedFile
from rulesctl.source.schemas import schema
from rulesctl.source.workspace import Workspace, read_folder, shown_path
from rulesctl.source.writer import as_yaml
from rulesctl.uipath.notes import OUR_KEYS, Note, differences

_OF_AN_AGENT = {"messages", "resources", "inputSchema"}


class Imported(msgspec.Struct, frozen=True):
    id: str
    name: str
    file: str  # from the current folder
    changed: bool


class ImportReport(msgspec.Struct):
    imported: list[Imported] = []
    refused: list[Note] = []
    differences: list[Note] = []


class _NotTaken(Exception):
    """A guardrail can't be imported. The exception's text is the reason."""


def read_guardrails(name: str, data: bytes) -> list[Any]:
    """The guardrails in a whole agent.json, in its array alone, or in a file with one guardrail."""
    reading = ParsedFile(name if name.lower().endswith((".yaml", ".yml")) else "agent.json", data)
    if reading.problems:
        problem = reading.problems[0]
        raise Error(f"{name}, line {(problem.position or (1,))[0]}: {problem.message}\n{problem.fix}")
    agent = reading.documents[0] if len(reading.documents) == 1 else None
    if isinstance(agent, dict) and "guardrails" in agent:
        agent = [] if agent["guardrails"] is None else agent["guardrails"]
    elif isinstance(agent, dict) and "$guardrailType" in agent:
        agent = [agent]
    elif isinstance(agent, dict) and (Path(name).name == "agent.json" or agent.keys() & _OF_AN_AGENT):
        agent = []  # UiPath leaves the key out of an agent that has none
    if not isinstance(agent, list):
        raise Error(f"{name} has no `guardrails` array.\nName the agent.json at the top of the agent's project.")
    return agent


def import_guardrails(guardrails: list[Any], policies: Path, scope: Scope, replace: bool) -> ImportReport:
    """Writes each guardrail that passes lint by itself. One that does not holds up no other."""
    target, report = _Target(policies, scope, replace), ImportReport()
    for number, given in enumerate(guardrails, start=1):
        keys = given if isinstance(given, dict) else {}
        id_, name = str(keys.get("id") or ""), str(keys.get("name") or f"Guardrail {number}")
        try:
            guardrail = _checked(keys, policies)
            report.imported.append(Imported(id_, name, *target.write(guardrail)))
            report.differences += differences(guardrail)
        except _NotTaken as reason:
            report.refused.append(Note(id_, name, str(reason)))
    return report


def _checked(given: dict[str, Any], policies: Path) -> dict[str, Any]:
    if "$guardrailType" not in given:
        raise _NotTaken("It has no `$guardrailType`, so UiPath ignores it too.")
    usual: dict[str, Any] = with_usual_case(given)
    guardrail = {key: usual[key] for key in schema("Guardrail")["properties"] if key in usual} | usual
    file = read_file("guardrail.json", json.dumps(guardrail).encode())
    if errors := [each for each in lint(Workspace(policies, [file], [])) if each.severity == "error"]:
        raise _NotTaken(" ".join(f"{each.message} {each.fix}" for each in errors[:3]))
    return guardrail


def _slug(text: str) -> str:
    """A file name for the text, in ASCII, which every file system and locale can hold."""
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))[:60].strip("-")


class _Target:
    def __init__(self, policies: Path, scope: Scope, replace: bool) -> None:
        self._folder = folder_of(scope)
        self._workspace = read_folder(policies) if policies.is_dir() else Workspace(policies, [], [])
        self._scope, self._replace = tuple(unicodedata.normalize("NFC", name) for name in scope), replace
        self._holders = {each.id: (file, each) for file in self._workspace.files for each in file.documents}
        self._paths = {file.path.casefold() for file in self._workspace.files}
        self._numbers: dict[str, count[int]] = defaultdict(lambda: count(2))
        self._written: set[str] = set()

    def write(self, guardrail: dict[str, Any]) -> tuple[str, bool]:
        """Writes a guardrail. Returns the file that holds it, and whether that changed."""
        if guardrail["id"] in self._written:
            raise _NotTaken("An earlier guardrail in the file has the same id. Give it one of its own.")
        self._written.add(guardrail["id"])
        if guardrail["id"] in self._holders:
            file, old = self._holders[guardrail["id"]]
            guardrail, path = {key: old.data[key] for key in OUR_KEYS if key in old.data} | guardrail, file.path
            if old.scope != self._scope:
                raise _NotTaken(f"Its id is already used for {scope_name(old.scope)}, in {path}. Ids are unique.")
            if old.data == guardrail:
                return shown_path(self._workspace, path), False
            self._check_replaceable(file)
        else:
            path = self._free_path(_slug(guardrail["name"]) or _slug(guardrail["id"]) or "guardrail")
        location = self._workspace.folder / path
        location.parent.mkdir(parents=True, exist_ok=True)
        location.write_bytes(as_yaml(guardrail).encode())
        return shown_path(self._workspace, path), True

    def _check_replaceable(self, file: SourceFile) -> None:
        kinds = [each.kind for each in file.documents]
        if kinds != ["Guardrail"] or file.problems or file.path.lower().endswith(".json"):
            raise _NotTaken(f"Its id is already used in {file.path}. Remove it there, and import again.")
        if not self._replace:
            raise _NotTaken(f"It differs from {file.path}, which has its id. Add --replace to overwrite that file.")

    def _free_path(self, slug: str) -> str:
        path = f"{self._folder}guardrails/{slug}.yaml"
        while path.casefold() in self._paths:
            path = f"{self._folder}guardrails/{slug}-{next(self._numbers[slug])}.yaml"
        self._paths.add(path.casefold())
        return path
