"""A pause as one of ADK's requests for confirmation."""

from typing import Any

from google.adk.events.event import Event
from google.adk.flows.llm_flows.functions import generate_request_confirmation_event
from google.adk.tools.tool_context import ToolContext
from google.genai import types

_REQUEST = "adk_request_confirmation"


def answers_ours(context: ToolContext) -> bool:
    """Whether the confirmation that a call has come with answers a pause, and not the tool's own request."""
    for event in reversed(context.session.events) if context.tool_confirmation else ():
        if asked := event.actions.requested_tool_confirmations.get(context.function_call_id or ""):
            return _is_ours(asked)
    return False


def asked_again(invocation: Any) -> types.Content | None:
    """New requests for the confirmed calls that are still paused. ADK makes one only on a call's first run."""
    events: list[Event] = invocation.session.events
    start = next((at for at in reversed(range(len(events))) if events[at].author == "user"), len(events))
    if not any(each.name == _REQUEST for event in events[start : start + 1] for each in event.get_function_responses()):
        return None
    rerun = next(
        (event for event in events[start + 1 :] if event.get_function_calls() or event.get_function_responses()), None
    )
    if (
        not rerun
        or rerun is not events[-1]
        or not any(map(_is_ours, rerun.actions.requested_tool_confirmations.values()))
    ):
        return None
    calls = [types.Part(function_call=call) for event in reversed(events) for call in event.get_function_calls()]
    made = generate_request_confirmation_event(invocation, Event(author="", content=types.Content(parts=calls)), rerun)
    return made.content if made else None


def mark_as_waiting(event: Event) -> None:
    """Lists the event's requests for confirmation among its long-running calls, which is where
    clients look for them.
    """
    if ids := {call.id for call in event.get_function_calls() if call.name == _REQUEST and call.id}:
        event.long_running_tool_ids = ids | (event.long_running_tool_ids or set())


def _is_ours(asked: Any) -> bool:
    return isinstance(asked.payload, dict) and "checkpoint" in asked.payload
