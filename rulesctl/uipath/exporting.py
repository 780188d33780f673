"""The rules of one scope, as the `guardrails` array of an agent.json."""

from typing import Any

import msgspec

from rulesctl.model.rules import Rule, Scope
from rulesctl.source.workspace import Workspace
from rulesctl.uipath.accepting import Inexpressible, check_accepted
from rulesctl.uipath.converting import as_guardrails
from rulesctl.uipath.notes import OUR_KEYS, Note, differences

_REJECTS = "`onViolation: reject` lets the job go on in rulesctl. UiPath's `block` ends the run."


class Export(msgspec.Struct):
    guardrails: list[dict[str, Any]] = []
    refused: list[Note] = []  # rules that are in force here, and that UiPath can't express
    inactive: list[Note] = []  # in force in neither
    differences: list[Note] = []


def export_guardrails(workspace: Workspace, scope: Scope) -> Export:
    export, linker = Export(), workspace.rulebook.linker()
    for document in workspace.documents:
        rule = document.rule
        if rule is None or not rule.applies_in(scope):
            continue
        if rule.status != "active":
            reason = f"UiPath has no `status: {rule.status}`, and would enforce it."
            export.inactive.append(Note(rule.id, rule.name, reason))
            continue
        try:
            guardrails = [document.data] if document.kind == "Guardrail" else as_guardrails(linker.link(rule))
            for guardrail in guardrails:
                check_accepted(guardrail)
        except Inexpressible as error:
            export.refused.append(Note(rule.id, rule.name, str(error)))
            continue
        export.guardrails += map(_without_our_keys, guardrails)
        export.differences += _differences(rule, guardrails)
    return export


def _differences(rule: Rule, guardrails: list[dict[str, Any]]) -> list[Note]:
    reasons = [note.reason for guardrail in guardrails for note in differences(guardrail)] + [_REJECTS] * rule.rejects
    return [Note(rule.id, rule.name, reason) for reason in dict.fromkeys(reasons)]


def _without_our_keys(guardrail: dict[str, Any]) -> dict[str, Any]:
    rules = [{key: value for key, value in rule.items() if key != "quantifier"} for rule in guardrail["rules"]]
    return {key: rules if key == "rules" else value for key, value in guardrail.items() if key not in OUR_KEYS}
