"""Findings, and the one place where a pointer into the data becomes a line and a column."""

import re
from functools import lru_cache
from typing import Literal

import msgspec

from rulesctl.model.errors import Refused
from rulesctl.model.wording import count_of
from rulesctl.source.files import SourceFile
from rulesctl.source.problems import Pointer, Problem
from rulesctl.source.reader import ParsedFile
from rulesctl.source.workspace import Workspace, shown_path


class Finding(msgspec.Struct, frozen=True):
    code: str
    severity: Literal["error", "warning"]
    message: str
    fix: str
    file: str  # from the current folder
    line: int
    column: int
    source: str  # the line itself


class LintFailed(Refused):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        lines = [f"{each.file}:{each.line}:{each.column}: {each.message} {each.fix}" for each in self.findings[:20]]
        return "\n".join([f"The rules have {count_of(len(self.findings), 'error')}:", *lines])


@lru_cache(maxsize=1)
def _with_places(path: str, data: bytes) -> ParsedFile:
    return ParsedFile(path, data, with_places=True)


def spelling_at(file: SourceFile, at: Pointer) -> str | None:
    """A value as it was typed, if that was without quotes."""
    return _with_places(file.path, file.data).place(at).spelling


def locate(workspace: Workspace, problems: dict[str, list[Problem]]) -> list[Finding]:
    """The problems as findings, with lines and columns.

    Only files with a problem are read a second time to find those.
    """
    data = {file.path: file.data for file in workspace.files}
    findings = []
    for path, found in sorted(problems.items()):
        reading = _with_places(path, data.get(path, b""))
        lines, shown, located = re.split(r"\r\n?|\n", reading.text), shown_path(workspace, path), []
        for problem in found:
            place = reading.place(problem.at)
            line, column = problem.position or (place.key if problem.on_key else place.value)
            if problem.offset is not None:
                line, column = reading.position_in(place, problem.offset)
            source = lines[line - 1][:1000] if line <= len(lines) else ""
            located.append(
                Finding(problem.code, problem.severity, problem.message, problem.fix, shown, line, column, source)
            )
        findings += sorted(dict.fromkeys(located), key=lambda finding: (finding.line, finding.column))
    return findings
