"""Every problem in every file of a workspace, in one run."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from rulesctl.lint import definitions, filtered, judged, layout, overlaps, settings, shared_totals, sources
from rulesctl.lint.allow_lists import check_allow_lists
from rulesctl.lint.catalogue import Catalogue
from rulesctl.lint.definitions import Definitions, as_rule
from rulesctl.lint.fields import check_fields
from rulesctl.lint.findings import Finding, LintFailed, locate
from rulesctl.lint.logic import check_logic
from rulesctl.lint.plain_forms import with_plain_forms
from rulesctl.lint.selectors import check_selectors
from rulesctl.lint.texts import check_literals, check_value
from rulesctl.lint.values import check_values
from rulesctl.model.definitions import Memory, Value
from rulesctl.model.rules import Rule
from rulesctl.source.document import Document
from rulesctl.source.files import SourceFile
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
    catalogue, defined = Catalogue(workspace), Definitions(workspace)

    @cache
    def expression_check() -> Callable[[Document, Rule], Iterable[Problem]]:
        from rulesctl.lint.expressions import ExpressionChecks  # much code, which short forms never need

        return ExpressionChecks(catalogue, defined).check

    def check(document: Document, rule: Rule, file: SourceFile) -> Iterable[Problem]:
        # Values of mixed types can't be compared, and are reported already.
        if document.problems and any(each.code == "value-type" for each in document.problems):
            return
        if document.kind == "Memory" or (document.kind != "Guardrail" and (document.expressions or document.problems)):
            yield from expression_check()(document, rule)
            yield from check_literals(document)
            document, rule = with_plain_forms(document, rule, defined)
        yield from check_selectors(document, rule, catalogue)
        yield from check_fields(document, rule, catalogue)
        yield from check_values(document, rule, file)
        yield from check_logic(document, rule, catalogue, defined)
        if document.kind == "Rule" and catalogue.in_scope(rule.scope):
            yield from check_allow_lists(document, rule, catalogue)

    for file in workspace.files:
        for document in file.documents:
            content = as_rule(document.content) if type(document.content) is Memory else document.content
            content = document.guarantee.as_rule() if document.guarantee else content
            if type(content) is Rule:
                for problem in check(document, content, file):
                    yield file.path, problem
            elif type(content) is Value:
                yield from ((file.path, problem) for problem in check_value(document, file))


CHECKS: tuple[Check, ...] = (
    _unreadable,
    _dead_rules,
    *definitions.CHECKS,
    *filtered.CHECKS,
    *layout.CHECKS,
    *overlaps.CHECKS,
    *judged.CHECKS,
    *settings.CHECKS,
    *shared_totals.CHECKS,
    *sources.CHECKS,
)


def lint(workspace: Workspace) -> list[Finding]:
    problems: dict[str, list[Problem]] = defaultdict(list)
    for check in CHECKS:
        for path, problem in check(workspace):
            problems[path].append(problem)
    return locate(workspace, problems)


def require_clean(workspace: Workspace) -> Workspace:
    """The workspace, or LintFailed if it has an error. A rule that could not be read must not be silently missing."""
    if errors := [finding for finding in lint(workspace) if finding.severity == "error"]:
        raise LintFailed(errors)
    return workspace


def read_clean(folder: str | os.PathLike[str]) -> Workspace:
    return require_clean(read_folder(Path(folder)))
