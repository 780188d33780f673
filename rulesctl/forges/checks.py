"""The checks of a rules repo in CI. Each gives annotations and a part of the summary."""

import re
from collections.abc import Callable
from typing import NamedTuple

from rulesctl.cases.coverage import Coverage
from rulesctl.cases.report import Report
from rulesctl.cases.running import CaseRunner, cases_of
from rulesctl.diff import Review, compare, render
from rulesctl.forges import codeowners
from rulesctl.forges.comments import MARKER
from rulesctl.forges.pipeline import Pipeline
from rulesctl.lint import lint
from rulesctl.lint.formats import Annotation, annotations_of, as_text
from rulesctl.model.errors import Error, NotPermitted
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import Workspace

_MOST_CHARACTERS = 15_000  # of one block, so that with its fences it fits a comment, and all of them a job summary


class CheckResult(NamedTuple):
    name: str
    ok: bool
    annotations: list[Annotation]
    summary: str


def check_rules(
    workspace: Workspace, repository: Repository, minimum: float, owners: codeowners.Dialect | None
) -> list[CheckResult]:
    """Lint, the tests and, given its dialect, CODEOWNERS."""
    findings = lint(workspace)
    clean = all(finding.severity != "error" for finding in findings)
    checks = [
        CheckResult("Lint", clean, annotations_of(findings), _section("Lint", as_text(findings) or "No problems."))
    ]
    if clean:
        results = list(map(CaseRunner(workspace).run, cases_of(workspace)))
        report = Report(workspace, results, Coverage(workspace.rulebook.rules, results), minimum)
        checks.append(CheckResult("Tests", report.ok, report.annotations(), _section("Tests", report.as_text())))
        if owners and workspace.rulebook.access:
            checks.append(_check_owners(workspace, repository, owners))
    return checks


def _check_owners(workspace: Workspace, repository: Repository, dialect: codeowners.Dialect) -> CheckResult:
    try:
        if codeowners.plan(repository, workspace.rulebook.access, dialect).up_to_date:
            return CheckResult("CODEOWNERS", True, [], "")
    except Error as error:
        return _failed("CODEOWNERS", str(error))
    fix = f"Run `rulesctl codeowners --ci {dialect.name}`, and commit it."
    return _failed("CODEOWNERS", f"CODEOWNERS does not match access.yaml.\n{fix}")


def check_change(pipeline: Pipeline, repository: Repository, replay: Callable[[Review], Review]) -> list[CheckResult]:
    """The gate and the comment, for a run that proposes a change."""
    try:
        base = pipeline.base(repository)
        if base is None:
            return []
        review = replay(compare(repository, base, "HEAD"))
    except (Error, OSError) as error:
        # An earlier comment must not go on describing a change that has moved on.
        summary = f"{MARKER}\n{_section('Rules review', f'This change could not be reviewed. {error}')}"
        gate, noteworthy = _failed("Review", str(error))._replace(summary=summary), True
    else:
        unexplained = [
            Annotation("error", each.id, f"{each.name} may loosen the rules.\n{each.advice}", each.file or ".")
            for each in review.unexplained
        ]
        gate = CheckResult("Review", not (unexplained or review.broken), unexplained, render(review, "markdown"))
        noteworthy = bool(review.changes)
    return [gate, *_comment(pipeline, gate.summary, repository.prefix, create=noteworthy)]


def _comment(pipeline: Pipeline, review: str, folder: str, *, create: bool) -> list[CheckResult]:
    try:
        comments = pipeline.comments()
        if comments is None:
            return []
        comments.keep(review, folder, create=create)
    except NotPermitted as error:  # a read-only token, as some bots' pull requests get
        message = f"The review is in the job's summary alone, and an earlier comment may be out of date. {error}"
        return [CheckResult("Comment", True, [Annotation("warning", "Comment", message)], _section("Comment", message))]
    except Error as error:
        return [_failed("Comment", str(error))]
    return [CheckResult("Comment", True, [], "")]


def _failed(name: str, message: str) -> CheckResult:
    return CheckResult(name, False, [Annotation("error", name, message)], _section(name, message))


def _section(title: str, text: str) -> str:
    """A heading and the text, in a code block that the text can't close."""
    text = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS - 1000]}\n…\n{text[-1000:]}"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"## {title}\n\n{fence}\n{text}\n{fence}"
