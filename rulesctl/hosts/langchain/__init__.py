"""Middleware for LangChain's agents and LangGraph's ToolNode."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NoReturn

from rulesctl.hosts.calls import pause_details
from rulesctl.hosts.conversation import Conversation
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.hosts.unchecked import Unchecked
from rulesctl.model.errors import Error, JobStopped, PayloadError, StepPaused, StepRefused, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob, as_speakers
from rulesctl.runtime.threads import off_loop

try:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import ToolMessage
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import interrupt

    from rulesctl.hosts.langchain.arguments import Rehearsal
    from rulesctl.hosts.langchain.calls import AsyncToolCall, Handler, ToolCall, message
    from rulesctl.hosts.langchain.messages import for_model, for_user, unstreamed
except ImportError:
    raise missing_extra("langchain", "Guarding LangChain") from None

__all__ = ["RulesMiddleware"]


class RulesMiddleware(AgentMiddleware[Any, Any]):
    """Checks each tool call and message against the job. It goes last in `middleware`, next to the tools."""

    def __init__(self, job: BaseJob, *, speakers: Collection[str] = (), unchecked: Collection[str] = ()) -> None:
        """In a graph of your own the middleware sees no messages.

        `speakers` are those whom you report with `job.message` there.
        """
        self._job, self._speakers = job, as_speakers(speakers)
        self._unchecked = Unchecked(unchecked)
        self._runner, self._conversation = Runner(job), Conversation(job)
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
            return call.deliver(self._runner_for(request).run(call))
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
            return call.deliver(await self._runner_for(request).run_async(call))
        except StepRefused as refused:
            return self._refused(request, call, refused)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Checks the messages around a model's call.

        A stop holds even if other middleware has turned its exception into a message.
        """
        if self._stopped:
            raise self._stopped
        self._unchecked.allow_of_provider(_provider_tools(request.tools))
        request = for_model(request, self._conversation)
        with unstreamed() if self._conversation.holds_replies() else nullcontext():
            response = handler(request)
        return for_user(response, self._conversation)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        if self._stopped:
            raise self._stopped
        self._unchecked.allow_of_provider(_provider_tools(request.tools))
        request = await off_loop(for_model, request, self._conversation)
        with unstreamed() if await off_loop(self._conversation.holds_replies) else nullcontext():
            response = await handler(request)
        return await off_loop(for_user, response, self._conversation)

    def _runner_for(self, request: ToolCallRequest) -> Runner:
        metadata = request.runtime.config.get("metadata", {}) if request.runtime else {}
        return self._runner if metadata.get("ls_integration") == "langchain_create_agent" else self._in_own_graph

    @cached_property
    def _in_own_graph(self) -> Runner:
        return Runner(self._job.hearing(self._speakers))

    def _refused(self, request: ToolCallRequest, call: ToolCall, refused: StepRefused) -> ToolMessage:
        if isinstance(refused, JobStopped):
            self._stopped = refused
            raise refused
        if isinstance(refused, StepPaused) and call.may_interrupt:
            _interrupt(pause_details(call, refused.decision))
        return message(request, refusal(refused.decision, call.ran), "error")


def _provider_tools(tools: list[Any]) -> list[str]:
    """LangChain hands a tool that is a dict to the provider. One with a schema is a function, which comes back."""
    schemas = {"function", "parameters", "input_schema", "properties"}
    given = (tool for tool in tools if isinstance(tool, dict) and tool and not schemas & tool.keys())
    return [str(tool.get("name") or tool.get("type") or next(iter(tool))) for tool in given]


def _require_last(handler: Handler) -> None:
    if getattr(handler, "__module__", "").startswith("langchain."):  # the tools themselves are run by langgraph
        raise Error(
            "Other middleware comes after RulesMiddleware, and could change a call that has been checked.\n"
            "Put RulesMiddleware last in the list."
        )


def _interrupt(details: dict[str, Any]) -> NoReturn:
    """Interrupts the graph. Only the store can approve, so whatever value a resume brings is used up and ignored."""
    while True:
        interrupt(details)
