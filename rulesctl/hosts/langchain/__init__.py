"""Middleware for LangChain's agents and LangGraph's ToolNode."""

from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from rulesctl.hosts.calls import pause_details
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.model.errors import Error, JobStopped, PayloadError, StepPaused, StepRefused, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob

try:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import ToolMessage
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import interrupt

    from rulesctl.hosts.langchain.arguments import Rehearsal
    from rulesctl.hosts.langchain.calls import AsyncToolCall, Handler, ToolCall, message
except ImportError:
    raise missing_extra("langchain", "Guarding LangChain") from None

__all__ = ["RulesMiddleware"]


class RulesMiddleware(AgentMiddleware[Any, Any]):
    """Checks each tool call against the job. It goes last in `middleware`, next to the tools."""

    def __init__(self, job: BaseJob) -> None:
        self._runner = Runner(job)
        self._stopped: JobStopped | None = None

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        _require_last(handler)
        rehearsal = Rehearsal(request)
        handler(rehearsal.request)
        try:
            call = ToolCall(request, handler, rehearsal.arguments())
        except PayloadError as error:
            return message(request, unbound(error), "error")
        try:
            return call.deliver(self._runner.run(call))
        except StepRefused as refused:
            return self._refused(request, call, refused)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        _require_last(handler)
        rehearsal = Rehearsal(request)
        await handler(rehearsal.request)
        try:
            call = AsyncToolCall(request, handler, rehearsal.arguments())
        except PayloadError as error:
            return message(request, unbound(error), "error")
        try:
            return call.deliver(await self._runner.run_async(call))
        except StepRefused as refused:
            return self._refused(request, call, refused)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """A stop holds even if other middleware has turned its exception into a message."""
        if self._stopped:
            raise self._stopped
        return handler(request)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await self.wrap_model_call(request, handler)

    def _refused(self, request: ToolCallRequest, call: ToolCall, refused: StepRefused) -> ToolMessage:
        if isinstance(refused, JobStopped):
            self._stopped = refused
            raise refused
        if isinstance(refused, StepPaused) and call.may_interrupt:
            _interrupt(pause_details(call, refused.decision))
        return message(request, refusal(refused.decision, call.ran), "error")


def _require_last(handler: Handler) -> None:
    if getattr(handler, "__module__", "").startswith("langchain."):  # the tools themselves are run by langgraph
        raise Error(
            "Other middleware comes after RulesMiddleware, and could change a call that has been checked.\n"
            "Put RulesMiddleware last in the list."
        )


def _interrupt(details: dict[str, Any]) -> NoReturn:
    """Only the store can approve, so whatever value a resume brings is used up and ignored."""
    while True:
        interrupt(details)
