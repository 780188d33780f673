"""Judged rules to questions, and the controller's answers to verdicts.

A provider is a module with one function, a `questions.Provider`. The deadline, the retries and the bound on a reply are
in `exchange`, the size of a step in `state`, and the checks on an answer in `questions`.
"""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from rulesctl.judges.questions import Pending, Provider, Unusable, failure_of, verdict_on
from rulesctl.judges.state import state_for
from rulesctl.model.deadline import Deadline
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controller


def api_key(settings: Controller) -> str:
    """Empty when the variable is not set, or the controller takes no key."""
    return os.environ.get(settings.key_env, "").strip() if settings.key_env else ""


def lacks_key(settings: Controller) -> bool:
    return bool(settings.key_env) and not api_key(settings)


def judge(settings: Controller, rules: Sequence[Rule], tool: str, shown: dict[str, Any]) -> list[RuleResult]:
    """Asks about all the rules at once, on the step as `Step.shown` gives it. Failure is a verdict, not an error."""
    if lacks_key(settings):
        return [failure_of(rule, f"{settings.key_env} is not set") for rule in rules]
    ask: Provider = import_module(f"{__name__}.{settings.provider}").ask
    key, seconds = api_key(settings), settings.timeout_seconds
    deadline = Deadline(seconds, lambda: Unusable(f"it gave no answer within {seconds:g} s"))
    try:
        pending = ask(settings, key, state_for(tool, shown, key), rules, deadline)
    except Unusable as failure:
        return [failure_of(rule, failure) for rule in rules]
    return [_result(rule, pending[rule.id], key) for rule in rules]


def _result(rule: Rule, pending: Pending, key: str) -> RuleResult:
    try:
        model, numbers, doubt = pending()
    except Unusable as failure:
        return failure_of(rule, failure)
    except Exception as error:  # whatever went wrong, the step was not judged. Its text could hold the key
        return failure_of(rule, f"the request could not be made ({type(error).__name__}); check the key and the URL")
    is_safe = model.isprintable() and (len(key) < 8 or key not in model)
    return verdict_on(rule, numbers, model[:200] if is_safe else "unknown", doubt)
