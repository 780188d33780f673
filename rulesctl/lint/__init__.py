"""Every problem in every file of a workspace, in one run."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from rulesctl.lint import layout, overlaps, questions, settings
from rulesctl.lint.catalogue import Catalogue
from rulesctl.lint.fields import check_fields
from rulesctl.lint.findings import Finding, LintFailed, locate
from rulesctl.lint.logic import check_logic
from rulesctl.lint.selectors import check_selectors
from rulesctl.lint.values import check_values
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace, read_folder

Check = Callable[[Workspace], Iterable[tuple[str, Problem]]]  # gives a file's path, and a problem in it


def _unreadable(workspace: Workspace) -> Iterable[tuple[str, Problem]]:
    for file in workspace.files:
        yield from ((file.path, problem) for problem in file.problems)
        for document in file.documents:
            yield from ((file.path, problem) for problem in document.problems)
            if not document.valid:
                from rulesctl.lint.schema_errors import explain

                yield from ((file.path, problem) for problem in explain(document, file))


def _dead_rules(workspace: Workspace) -> Iterable[tuple[str, Problem]]:
    catalogue = Catalogue(workspace)
    for file, document in ((each, document) for each in workspace.files for document in each.documents):
        # Values of mixed types can't be compared, and are reported already.
        if (rule := document.rule) and not (document.problems and "value-type" in {p.code for p in document.problems}):
            for problem in (
                *check_selectors(document, rule, catalogue),
                *check_fields(document, rule, catalogue),
                *check_values(document, rule, file),
                *check_logic(document, rule, catalogue),
            ):
                yield document.path, problem


CHECKS: tuple[Check, ...] = (
    _unreadable,
    _dead_rules,
    *layout.CHECKS,
    *overlaps.CHECKS,
    *questions.CHECKS,
    *settings.CHECKS,
)


def lint(workspace: Workspace) -> list[Finding]:
    problems: dict[str, list[Problem]] = defaultdict(list)
    for check in CHECKS:
        for path, problem in check(workspace):
            problems[path].append(problem)
    return locate(workspace, problems)


def require_clean(workspace: Workspace) -> Workspace:
    """For whatever evaluates or ships rules: one that could not be read must not be silently missing."""
    if errors := [finding for finding in lint(workspace) if finding.severity == "error"]:
        raise LintFailed(errors)
    return workspace


def read_clean(folder: str | os.PathLike[str]) -> Workspace:
    return require_clean(read_folder(Path(folder)))
