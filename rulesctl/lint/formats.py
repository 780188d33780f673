"""Findings as text, JSON, GitHub annotations, GitLab's Code Quality report and SARIF."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from rulesctl.lint.findings import Finding

_WIDTH = 100  # of the part of a line that is shown
_SEVERITIES = {"error": "major", "warning": "minor", "notice": "info"}  # GitLab's names


class Annotation(NamedTuple):
    """A remark that a forge shows beside a line, or on the whole run if it has no file."""

    level: str  # error, warning or notice
    title: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None


def as_text(findings: Sequence[Finding]) -> str:
    blocks = []
    for each in findings:
        message = " ".join(each.message.splitlines())
        lines = [f"{each.file}:{each.line}:{each.column}: {each.severity} [{each.code}] {message}"]
        start = max(0, each.column - _WIDTH + 20)
        if shown := each.source.replace("\t", " ")[start : start + _WIDTH].rstrip():
            lines += [f"{each.line:>5} | {shown}", f"      | {' ' * (each.column - 1 - start)}^"]
        blocks.append("\n".join([*lines, f"  fix: {' '.join(each.fix.splitlines())}"]))
    return "\n\n".join(blocks)


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"findings": msgspec.to_builtins(findings)}, indent=2)


def annotations_of(findings: Sequence[Finding]) -> list[Annotation]:
    return [
        Annotation(each.severity, each.code, f"{each.message}\n{each.fix}", each.file, each.line, each.column)
        for each in findings
    ]


def workflow_commands(annotations: Iterable[Annotation]) -> str:
    """The annotations as commands for GitHub Actions, one a line.

    Their text is escaped, so it can't end or start a command.
    """

    def escaped(text: object, special: str) -> str:
        return "".join(quote(each) if each in special or not each.isprintable() else each for each in str(text))

    lines = []
    for each in annotations:
        properties = {"file": each.file, "line": each.line, "col": each.column, "title": each.title}
        named = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items() if value is not None)
        lines.append(f"::{each.level} {named}::{escaped(each.message, '%')}")
    return "\n".join(lines)


def code_quality(annotations: Iterable[Annotation]) -> str:
    """GitLab's report, of the annotations that have a file.

    GitLab compares branches by fingerprint, and shows one finding for each. So a fingerprint leaves out the line, which
    moves, and numbers the findings that are otherwise alike.
    """
    import hashlib

    seen: Counter[str] = Counter()
    report = []
    for each in annotations:
        if each.file is None:
            continue
        identity = json.dumps([each.file, each.title, each.message])
        seen[identity] += 1
        report.append(
            {
                "description": " ".join(each.message.splitlines()),
                "check_name": each.title,
                "fingerprint": hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest(),
                "severity": _SEVERITIES[each.level],
                "location": {"path": each.file, "lines": {"begin": each.line or 1}},
            }
        )
    return json.dumps(report, indent=2)


def _sarif_result(finding: Finding) -> dict[str, object]:
    # In a message, single braces mark a placeholder and `[text](target)` is a link.
    text = re.sub(r"[{}]", r"\g<0>\g<0>", f"{finding.message} {finding.fix}")
    text = re.sub(r"\[([^\]]*)\](?=\()", r"\\[\1\\]", text)
    region = {"startLine": finding.line, "startColumn": finding.column, "endLine": finding.line}
    region["endColumn"] = max(len(finding.source.rstrip()), finding.column) + 1
    return {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(finding.file)}, "region": region}}],
    }


def _sarif_rule(code: str) -> dict[str, object]:
    """The SARIF description of a check. GitHub's code scanning asks for all three texts."""
    return {
        "id": code,
        "shortDescription": {"text": f"rulesctl lint: {code}"},
        "fullDescription": {"text": f"A finding of the `{code}` check on a file of rules."},
        "help": {"text": f"Each result ends with its fix. rulesctl's docs/lint.md has examples under `{code}`."},
    }


def as_sarif(findings: Sequence[Finding]) -> str:
    results = [_sarif_result(each) for each in findings]
    driver = {"name": "rulesctl", "rules": [_sarif_rule(code) for code in sorted({each.code for each in findings})]}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}, indent=2
    )


FORMATS: dict[str, Callable[[Sequence[Finding]], str]] = {
    "text": as_text,
    "json": as_json,
    "github": lambda findings: workflow_commands(annotations_of(findings)),
    "gitlab": lambda findings: code_quality(annotations_of(findings)),
    "sarif": as_sarif,
}
