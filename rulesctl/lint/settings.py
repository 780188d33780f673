"""Checks on the policy, the controller and access."""

import re
from collections.abc import Iterator

from rulesctl.language.suggestions import did_you_mean, nearest
from rulesctl.model.settings import Controller
from rulesctl.model.wording import count_of
from rulesctl.source.problems import Problem
from rulesctl.source.workspace import Workspace


def _pause_means_stop(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    book = workspace.rulebook
    if "pause" not in book.policy.permitted("mustPassViolation"):
        return
    rules = [rule for rule in book.rules if rule.severity == "mustPass" and not rule.judged and not rule.rejects]
    if rules:
        document = workspace.by_id["policy"]
        message = (
            f"`pause` means `stop` for {count_of(len(rules), 'deterministic must-pass rule')}, such as"
            f" `{rules[0].id}`: a second look could not change the result."
        )
        fix = "If a person should decide, make the rule `approvalRequired`."
        yield document.path, document.problem("pause-means-stop", message, fix, "mustPassViolation", severity="warning")


def _unknown_missions(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    if access := workspace.rulebook.access:
        document, known = workspace.by_id["access"], {scope[0] for scope in workspace.scopes}
        for at, member in enumerate(access.members):
            for mission in sorted(set(member.missions or ()) - known):
                close = nearest(mission, known)
                message = f"There is no mission `{mission}`" + did_you_mean(close)
                fix = "Correct the name, or declare the mission with `kind: Scope` in its folder."
                problem = document.problem(
                    "unknown-mission", message, fix, "members", at, "missions", severity="warning"
                )
                yield document.path, problem


def _too_few_approvers(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    if not (access := workspace.rulebook.access):
        return
    for rule in (rule for rule in workspace.rulebook.rules if rule.approval.people > 1):
        emails = {member.email for member in access.members}
        scopes = [rule.scope, *(scope for scope in workspace.scopes if rule.applies_in(scope))]
        most = max(sum(access.allows(email, "decide", scope) for email in emails) for scope in scopes)
        if most < rule.approval.people:
            document = workspace.by_id[rule.id]
            message = f"It takes {rule.approval.people} people to approve, and access.yaml lets {most} decide here."
            fix = "Give more people a role that decides, or lower `people`."
            problem = document.problem("too-few-approvers", message, fix, "approval", "people", severity="warning")
            yield document.path, problem


def _moving_model(workspace: Workspace) -> Iterator[tuple[str, Problem]]:
    controller = workspace.rulebook.controller
    model = controller.model
    if re.search(r"(^|[-:/@])(latest|preview|stable|beta|nightly|jev)$", model, re.IGNORECASE):
        document = workspace.by_id["controller"]
        message = f"`{model}` can come to mean another model, and verdicts would then change with no revision."
        fix = "Name one version" + (f", such as `{Controller().model}`." if controller.provider == "typesafe" else ".")
        yield document.path, document.problem("moving-model", message, fix, "model", severity="warning")


CHECKS = (_pause_means_stop, _unknown_missions, _too_few_approvers, _moving_model)
