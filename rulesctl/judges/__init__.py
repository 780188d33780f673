"""Judged rules to questions, and the controller's answers to verdicts."""

import os
from collections.abc import Sequence
from typing import Any

from rulesctl.judges.questions import Unusable, question_for, state_for, verdict_on
from rulesctl.model.decisions import RuleResult, result_of
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controller


def api_key(settings: Controller) -> str:
    """Empty when the controller is not configured."""
    return os.environ.get(settings.api_key_env, "").strip()


def judge(settings: Controller, rules: Sequence[Rule], tool: str, shown: dict[str, Any]) -> list[RuleResult]:
    """One request for all the rules, on the step as `Step.shown` gives it. Failure is a verdict, not an error."""
    try:
        key = api_key(settings)
        if not key:
            raise Unusable(f"{settings.api_key_env} is not set")
        state = state_for(tool, shown, key)
        from rulesctl.judges.client import ask

        model, answers = ask(settings, key, state, {rule.id: question_for(rule) for rule in rules})
    except Unusable as failure:
        return [result_of(rule, "failed", f"the controller failed: {failure}") for rule in rules]
    return [verdict_on(rule, answers.get(rule.id), model) for rule in rules]
