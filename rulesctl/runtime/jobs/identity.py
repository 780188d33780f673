"""Telling whether two requests are for the same call. Only what the filters leave is ever hashed."""

from contextlib import suppress
from typing import Any

from rulesctl.engine.checker import Checker
from rulesctl.engine.facts.kept import Forgotten
from rulesctl.engine.payloads import visible
from rulesctl.engine.step import Step
from rulesctl.runtime.calls.checkpoints import Request
from rulesctl.runtime.store.keys import hash_of, input_key
from rulesctl.runtime.store.pauses import PauseKeys


def stable_input(checker: Checker, request: Request) -> Any:
    """A copy of the input, filtered in a way that the job's past can't change."""
    return visible(checker.filter_input(request.tool, request.input, request.context, Forgotten()), excluded=True)


def call_keys(checker: Checker, request: Request) -> tuple[str, str]:
    """The hashes of the input: whole, and without the values that the framework filled in."""
    input = stable_input(checker, request)
    whole = input_key(request.tool, input, request.step_id)
    for *way, last in request.filled_in:
        with suppress(LookupError, TypeError):
            parent = input
            for key in way:
                parent = parent[key]
            if type(parent) is dict:
                del parent[last]
    return whole, input_key(request.tool, input, request.step_id) if request.filled_in else whole


def sees_itself(checker: Checker, step: Step) -> bool:
    """Whether the step may be among its own earlier steps, as a finished call is when it is checked again."""
    return step.phase == "after" and checker.uses_facts(step.tool)


def fingerprint(checker: Checker, request: Request, step: Step) -> str:
    """A hash of the step. With its run and the rules shown, this is what an approval is good for."""
    if sees_itself(checker, step):  # so filter it in a way that its own facts can't change
        step = checker.check(request.tool, request.input, request.output, request.context, Forgotten())
    shown = step.shown()
    exact = [request.step_id, step.phase, step.tool, shown["input"], shown.get("output")]
    if step.due:  # the controller judged it in this context, and is not asked again at the claim
        exact.append(shown.get("context", {}))
    return hash_of(exact)


def as_judged(checker: Checker, request: Request, step: Step) -> str:
    """A hash of what the controller's verdicts are good for.

    Unlike an approval, they lapse when the conversation moves on.
    """
    return hash_of([fingerprint(checker, request, step), step.conversation])


def pause_keys(checker: Checker, request: Request, step: Step) -> PauseKeys:
    return PauseKeys(fingerprint(checker, request, step), *call_keys(checker, request))
