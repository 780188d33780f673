"""The checks of a rules repo in GitHub Actions. Each gives annotations and a part of the job summary."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from rulesctl.cases.coverage import Coverage
from rulesctl.cases.report import Report
from rulesctl.cases.running import Runner, cases_of
from rulesctl.diff import Review, compare, render
from rulesctl.forges.github import codeowners
from rulesctl.forges.github.comment import MARKER, Comments
from rulesctl.forges.github.event import Event, PullRequest, variable
from rulesctl.lint import lint
from rulesctl.lint.formats import annotation, as_github, as_text
from rulesctl.model.errors import Error, NotPermitted
from rulesctl.source.repository import Repository
from rulesctl.source.workspace import Workspace

_MOST_CHARACTERS = 15_000  # of one block, so that with its fences it fits a comment, and all of them a job summary


class Checked(NamedTuple):
    name: str
    ok: bool
    annotations: str  # the only way that rule text reaches the log, where a line could be a workflow command
    summary: str


def check_rules(workspace: Workspace, repository: Repository, minimum: float, *, owners: bool) -> list[Checked]:
    findings = lint(workspace)
    clean = all(finding.severity != "error" for finding in findings)
    checks = [Checked("Lint", clean, as_github(findings), _section("Lint", as_text(findings) or "No problems."))]
    if clean:
        results = list(map(Runner(workspace).run, cases_of(workspace)))
        report = Report(workspace, results, Coverage(workspace.rulebook.rules, results), minimum)
        checks.append(Checked("Tests", report.ok, report.as_github(), _section("Tests", report.as_text())))
        if owners and workspace.rulebook.access:
            checks.append(_check_owners(workspace, repository))
    return checks


def _check_owners(workspace: Workspace, repository: Repository) -> Checked:
    try:
        if codeowners.plan(repository, workspace.rulebook.access).up_to_date:
            return Checked("CODEOWNERS", True, "", "")
    except Error as error:
        return _failed("CODEOWNERS", str(error))
    return _failed("CODEOWNERS", "CODEOWNERS does not match access.yaml.\nRun `rulesctl codeowners`, and commit it.")


def check_change(event: Event, repository: Repository, replay: Callable[[Review], Review]) -> list[Checked]:
    """The gate and the comment, for an event that proposes a change."""
    try:
        base = event.base(repository)
        if base is None:
            return []
        review = replay(compare(repository, base, "HEAD"))
    except (Error, OSError) as error:
        # An earlier comment must not go on describing a change that has moved on.
        summary = f"{MARKER}\n{_section('Rules review', f'This change could not be reviewed. {error}')}"
        gate, noteworthy = _failed("Review", str(error))._replace(summary=summary), True
    else:
        lines = [
            annotation(
                "error", f"{each.name} may loosen the rules.\n{each.advice}", file=each.file or ".", title=each.id
            )
            for each in review.unexplained
        ]
        gate = Checked("Review", not (lines or review.broken), "\n".join(lines), render(review, "markdown"))
        noteworthy = bool(review.changes)
    pull, token = event.pull_request, os.environ.get("GITHUB_TOKEN", "").strip()
    if pull is None or pull.from_fork or not token:
        return [gate]
    return [gate, _comment(pull, token, gate.summary, repository.prefix, create=noteworthy)]


def _comment(pull: PullRequest, token: str, review: str, folder: str, *, create: bool) -> Checked:
    try:
        comments = Comments(variable("GITHUB_API_URL"), variable("GITHUB_REPOSITORY"), pull.number, token)
        comments.keep(review, folder, create=create)
    except NotPermitted as error:  # a read-only token, as some bots' pull requests get
        message = f"The review is in the job summary alone, and an earlier comment may be out of date. {error}"
        return Checked("Comment", True, annotation("warning", message, title="Comment"), "")
    except Error as error:
        return _failed("Comment", str(error))
    return Checked("Comment", True, "", "")


def _failed(name: str, message: str) -> Checked:
    return Checked(name, False, annotation("error", message, title=name), _section(name, message))


def _section(title: str, text: str) -> str:
    """In a code block that the text can't close, so it stays text."""
    text = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS - 1000]}\n…\n{text[-1000:]}"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"## {title}\n\n{fence}\n{text}\n{fence}"
