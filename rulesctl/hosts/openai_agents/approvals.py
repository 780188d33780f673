"""Making the SDK ask a guarded tool whether it must wait, even once the application has approved the call.

The SDK skips `needs_approval` for an approved call, and can't interrupt one that has begun. The application's answer
to a tool's own question would thus end the run while the call's checkpoint is still open.
"""

from functools import cache
from typing import Any

from agents import RunContextWrapper
from agents.util._approvals import parse_function_tool_arguments

MARK = "_guarded_by_rulesctl"
_APPROVED = "_approved_by_application"


def ask_always(context: Any) -> None:
    if not hasattr(context, MARK):
        context.__class__ = _asking(context.__class__)


def is_approved(context: RunContextWrapper[Any], tool: str, call_id: str) -> bool:
    """Whether the application has approved the call that the SDK is now asking about."""
    return (tool, call_id) in vars(context).get(_APPROVED, ())


@cache
def _asking(base: Any) -> Any:
    def get_approval_status(context: Any, tool: str, call_id: str, **options: Any) -> Any:
        status, call = base.get_approval_status(context, tool, call_id, **options), options.get("current_invocation")
        if call is None or options.get("existing_pending") is not None:  # it is not about to start
            return status
        if not hasattr(call.agent, MARK) or getattr(call.raw_item, "type", None) != "function_call":
            return status
        approved = vars(context).setdefault(_APPROVED, set())
        if not status or parse_function_tool_arguments(call.arguments) is None:  # the SDK would not ask about those
            approved.discard((tool, call_id))
            return status
        approved.add((tool, call_id))
        return None

    return type(base.__name__, (base,), {"get_approval_status": get_approval_status, MARK: True})
