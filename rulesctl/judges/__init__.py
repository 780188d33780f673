"""Judged rules to questions, and the controller's answers to verdicts.

A provider is a module that is a `questions.Provider`. The deadline and the check that a step fits are here, the retries
and the bound on a reply in `exchange`, and the checks on an answer in `questions`.
"""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, cast

from rulesctl.judges.questions import Pending, Provider, State, Unusable, fail, failure_of, verdict_on
from rulesctl.judges.state import Conversation, state_for, with_messages
from rulesctl.model.deadline import Deadline
from rulesctl.model.decisions import RuleResult
from rulesctl.model.rules import Rule
from rulesctl.model.settings import Controller


def api_key(settings: Controller) -> str:
    """The controller's key. Empty when its variable is not set, or the controller takes no key."""
    return os.environ.get(settings.key_env, "").strip() if settings.key_env else ""


def lacks_key(settings: Controller) -> bool:
    return bool(settings.key_env) and not api_key(settings)


def judge(
    settings: Controller,
    rules: Sequence[Rule],
    tool: str,
    shown: dict[str, Any],
    conversation: Conversation | None = None,
) -> list[RuleResult]:
    """Asks about all the rules at once, on the step as `Step.shown` gives it. Failure is a verdict, not an error.

    Only rules that say `withConversation` are shown the conversation. They fail if it is None, which means unknown.
    """
    if lacks_key(settings):
        return [failure_of(rule, f"{settings.key_env} is not set") for rule in rules]
    provider = cast(Provider, import_module(f"{__name__}.{settings.provider}"))
    key, seconds = api_key(settings), settings.timeout_seconds
    deadline = Deadline(seconds, lambda: Unusable(f"it gave no answer within {seconds:g} s"))

    def start(alike: list[Rule]) -> dict[str, Pending]:
        """Sends the questions of rules that are all shown the same step and conversation."""
        state = state_for(tool, shown, key)
        size, rooms = provider.size_of(state), {rule.id: provider.room_beside(settings, rule) for rule in alike}
        if not (fitting := [rule for rule in alike if size <= rooms[rule.id]]):
            return {}
        if alike[0].with_conversation:
            room = min(rooms[rule.id] for rule in fitting)
            state = with_messages(state, conversation, key, partial(_fits, provider, room))
        return provider.ask(settings, key, state, fitting, deadline)

    too_long = partial(fail, "the step and the question might not fit its context")
    pending: dict[str, Pending] = {rule.id: too_long for rule in rules}
    for wants_messages in {rule.with_conversation for rule in rules}:
        alike = [rule for rule in rules if rule.with_conversation == wants_messages]
        try:
            pending |= start(alike)
        except Unusable as failure:
            pending |= {rule.id: partial(fail, str(failure)) for rule in alike}
    return [_result(rule, pending[rule.id], key) for rule in rules]


def _fits(provider: Provider, room: int, state: State) -> bool:
    return provider.size_of(state) <= room


def _result(rule: Rule, pending: Pending, key: str) -> RuleResult:
    try:
        model, numbers, doubt = pending()
    except Unusable as failure:
        return failure_of(rule, failure)
    except Exception as error:  # whatever went wrong, the step was not judged. Its text could hold the key
        return failure_of(rule, f"the request could not be made ({type(error).__name__}); check the key and the URL")
    is_safe = model.isprintable() and (len(key) < 8 or key not in model)
    return verdict_on(rule, numbers, model[:200] if is_safe else "unknown", doubt)
