"""What the model is told about a call that did not come through."""

from rulesctl.model.decisions import Decision
from rulesctl.model.errors import Error


def refusal(decision: Decision, ran: bool, *, may_repeat: bool = True) -> str:
    """The message for a refused call.

    It always says whether the tool ran, so that the model does not repeat finished work.
    """
    what = "The tool ran, and the rules withheld its output" if ran else "The rules did not let this call run"
    text = f"{what}: {decision.reason.rstrip('.')}."
    if decision.outcome == "stop":
        return f"{text}\nThe job is stopped, and no further call will run."
    if decision.outcome != "pause":
        return text
    if not may_repeat:
        return f"{text}\nIt is paused at checkpoint {decision.checkpoint_id}. Do not repeat the call."
    then = "gives the output without running the tool again" if ran else "goes through"
    return f"{text}\nIt waits for a person at checkpoint {decision.checkpoint_id}. Once approved, the same call {then}."


def unbound(error: Exception) -> str:
    """The message for arguments that the tool might read otherwise than the rules do."""
    return f"The tool did not run. {error}"


def unchecked(error: Exception, ran: bool) -> str:
    """The message for a check that failed. Only our own errors are quoted, since another's text may hold values."""
    cause = str(error) if isinstance(error, Error) else f"It failed with {type(error).__name__}."
    what = "The tool ran, but its output" if ran else "The tool did not run, because the call"
    return f"{what} could not be checked. {cause}"
