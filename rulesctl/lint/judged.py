"""Checks on judged rules that a schema can't make. They read the raw data, so a slip elsewhere hides none."""

import re
from collections.abc import Iterator
from typing import Any

from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.rules import YesNo
from rulesctl.source.document import Document
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace

_COMMAND = re.compile(
    r"\W*(please )?(do not|don.t|never|always|ensure|make sure|avoid|prevent|block|reject|refuse|deny|stop|forbid)\b"
    r"|\W*(only|no|flag|require|allow|(check|verify|confirm) that)\b[^?]*$"
    r"|(?!\W*(is|are|was|were|do|does|did|has|have|can|could|would|should|must|may|will|how|wh\w+)\b)"
    r"[^?]*\b(must|should|shall|may not)\b[^?]*$",
    re.IGNORECASE,
).match


def _judged_checks(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    for document in workspace.documents:
        if document.kind == "Rule" and isinstance(check := document.data.get("check"), dict):
            for look in (_thresholds, _names, _cutoff, _outcomes, _wording):
                yield from ((document.path, problem) for problem in look(document, check))


def _thresholds(document: Document, check: dict[str, Any]) -> Iterator[Problem]:
    defaults = YesNo("")
    low = check.get("passAtOrBelow", defaults.pass_at_or_below)
    high = check.get("violationAtOrAbove", defaults.violation_at_or_above)
    if isinstance(low, int | float) and isinstance(high, int | float) and 0 <= high <= low <= 1:
        message = f"`passAtOrBelow` ({low}) must be below `violationAtOrAbove` ({high})."
        key = "passAtOrBelow" if "passAtOrBelow" in check else "violationAtOrAbove"
        yield document.problem(
            "thresholds", message, "Both are the probability of a violation. Swap or move them.", "check", key
        )


def _names_in(check: dict[str, Any], key: str) -> list[Any]:
    listed = check.get(key)
    return [item.get("name") if isinstance(item, dict) else None for item in listed] if isinstance(listed, list) else []


def _names(document: Document, check: dict[str, Any]) -> Iterator[Problem]:
    for key in ("levels", "categories"):
        names = _names_in(check, key)[:1000]
        for at, name in enumerate(names):
            if name is not None and name in names[:at]:
                message = f"Two of the {key} are named `{name}`."
                yield document.problem("repeated-name", message, "Give each its own name.", "check", key, at, "name")


def _cutoff(document: Document, check: dict[str, Any]) -> Iterator[Problem]:
    names, cutoff = [str(name) for name in _names_in(check, "levels") if name is not None], check.get("cutoff")
    if names and isinstance(cutoff, str) and cutoff not in names:
        close = nearest(cutoff, names)
        message = f"The cutoff `{cutoff}` is not one of the levels" + did_you_mean(close)
        yield document.problem("cutoff", message, f"Write one of: {', '.join(names)}.", "check", "cutoff")
    elif len(set(names)) > 1 and (check.get("pass"), cutoff) in (("atOrAbove", names[0]), ("atOrBelow", names[-1])):
        message = f"Every level is {'at or above' if cutoff == names[0] else 'at or below'} `{cutoff}`, so all pass."
        fix = "The cutoff is the last level that passes, and levels go lowest first. Move it, or turn `pass` round."
        yield document.problem("no-violation", message, fix, "check", "cutoff")


def _outcomes(document: Document, check: dict[str, Any]) -> Iterator[Problem]:
    if document.rule is None or check["type"] != "category":
        return
    outcomes, at = {category["outcome"] for category in check["categories"]}, ("check", "categories")
    if "violation" not in outcomes:
        fix = "Give `outcome: violation` to the category that the rule is there to catch."
        problem = document.problem("no-violation", "No category is a violation.", fix, *at)._replace(on_key=True)
        yield problem._replace(severity="warning") if "uncertain" in outcomes else problem
    elif "pass" not in outcomes:
        message, fix = "No category passes, so every step is held against this rule.", "Add one with `outcome: pass`."
        yield document.problem("matches-everything", message, fix, *at, severity="warning")._replace(on_key=True)


def _wording(document: Document, check: dict[str, Any]) -> Iterator[Problem]:
    question = check.get("question")
    if isinstance(question, str) and _COMMAND(question[:2000]) and check.get("type") == "condition":
        message = "This is worded as a command, so a yes could mean that it was obeyed or that it was broken."
        fix = "Ask about the violation directly, as in `Does this step reveal a password?`."
        yield document.problem("not-a-question", message, fix, "check", "question", severity="warning")


CHECKS = (_judged_checks,)
