"""Middleware for LangChain's agents and LangGraph's ToolNode."""

import copy
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, NoReturn

from rulesctl.engine.payloads import convert
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.calls import HostCall, pause_details, with_defaults, without_defaults
from rulesctl.hosts.refusals import refusal
from rulesctl.hosts.results import Visit, as_data, as_text
from rulesctl.model.errors import Error, JobStopped, StepPaused, StepRefused, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob

try:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
    from langchain_core.messages.tool import ToolOutputMixin
    from langchain_core.tools import BaseTool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt
except ImportError:
    raise missing_extra("langchain", "Guarding LangChain") from None


class RulesMiddleware(AgentMiddleware[Any, Any]):
    """Checks each tool call against the job. It goes last in `middleware`, next to the tools."""

    def __init__(self, job: BaseJob) -> None:
        self._runner = Runner(job)
        self._stopped: JobStopped | None = None
        self._schemas: dict[str, tuple[BaseTool, dict[str, Any]]] = {}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = _ToolCall(request, handler, self._properties(request.tool))
        try:
            return self._runner.run(call)
        except StepRefused as refused:
            return self._refused(call, refused)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = _ToolCall(request, handler, self._properties(request.tool))
        try:
            return await self._runner.run_async(call)
        except StepRefused as refused:
            return self._refused(call, refused)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """A stop holds even if other middleware has turned its exception into a message."""
        if self._stopped:
            raise self._stopped
        return handler(request)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await self.wrap_model_call(request, handler)

    def _properties(self, tool: BaseTool | None) -> dict[str, Any]:
        if tool is None:
            return {}
        if tool.name not in self._schemas or self._schemas[tool.name][0] is not tool:
            self._schemas[tool.name] = (tool, tool.args)
        return self._schemas[tool.name][1]

    def _refused(self, call: "_ToolCall", refused: StepRefused) -> ToolMessage:
        if isinstance(refused, JobStopped):
            self._stopped = refused
            raise refused
        if isinstance(refused, StepPaused) and call.may_interrupt:
            _interrupt(pause_details(call, refused.decision))
        return call.message(refusal(refused.decision, call.ran), status="error")


def _interrupt(details: dict[str, Any]) -> NoReturn:
    """Only the store can approve, so whatever value a resume brings is used up and ignored."""
    while True:
        interrupt(details)


class _ToolCall(HostCall):
    signals = (GraphBubbleUp,)

    def __init__(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any], properties: dict[str, Any]
    ) -> None:
        if getattr(handler, "__module__", "").startswith("langchain."):  # the tools themselves are run by langgraph
            raise Error(
                "Other middleware comes after RulesMiddleware, and could change a call that has been checked.\n"
                "Put RulesMiddleware last in the list."
            )
        self._request, self._handler, self._id = request, handler, request.tool_call["id"] or ""
        self.may_interrupt = _may_interrupt(request)
        self._arguments, self._properties = request.tool_call["args"], properties
        input = with_defaults(request.tool_call["args"], properties)
        super().__init__(request.tool_call["name"], input, self._id if self.may_interrupt and self._id else None)

    def bind(self, input: Any) -> Any:
        self._arguments = without_defaults(input, self.input, self._request.tool_call["args"])
        return with_defaults(input, self._properties)

    def invoke(self) -> Any:
        request = self._request
        tool_call = request.tool_call.copy()
        tool_call["args"] = convert(self._arguments)
        request = request.override(tool_call=tool_call)
        return self._handler(request.override(tool=_giving_json(request.tool)) if request.tool else request)

    @cached_property
    def _conversation(self) -> dict[str | None, BaseMessage]:
        return {each.id: each for each in _messages(self._request) if isinstance(each, BaseMessage)}

    def walk(self, result: Any, visit: Visit) -> Any:
        if isinstance(result, list):
            return [self.walk(each, visit) for each in result]
        if isinstance(result, Command):
            return replace(result, update=self._walk_update(result.update, visit))
        # A handoff passes on the whole conversation, which is no part of this call's output.
        if isinstance(result, BaseMessage) and self._conversation.get(result.id) != result:
            content = result.content
            walked = visit(content) if isinstance(content, str) else [walk_block(block, visit) for block in content]
            return result.model_copy(update={"content": walked})
        return result

    def _walk_update(self, update: Any, visit: Visit) -> Any:
        """Messages may be under any key of the state. The rest of it is not shown to the model."""
        if not isinstance(update, dict):
            return self.walk(update, visit)
        listed = update.get("messages")
        listed = [listed] if isinstance(listed, str | dict | tuple) else listed  # as `add_messages` takes them
        messages = {"messages": convert_to_messages(listed)} if isinstance(listed, list) else {}
        return {key: self.walk(value, visit) for key, value in (update | messages).items()}

    def failed(self, result: Any) -> bool:
        return isinstance(result, ToolMessage) and result.status == "error"

    def restore(self, output: Any, failed: bool) -> ToolMessage:
        return self.message(as_text(output), status="error" if failed else "success")

    def message(self, text: str, **keywords: Any) -> ToolMessage:
        return ToolMessage(text, name=self.tool, tool_call_id=self._id, **keywords)


def _may_interrupt(request: ToolCallRequest) -> bool:
    """A resume needs a checkpointer, and reruns the whole node: other calls in it would run twice."""
    config = request.runtime.config if request.runtime else {}
    if not config.get("configurable", {}).get("__pregel_checkpointer"):
        return False
    if config.get("metadata", {}).get("langgraph_path", ("",))[0] == "__pregel_push":  # sent here on its own
        return True
    asked = next((each for each in reversed(_messages(request)) if isinstance(each, AIMessage)), None)
    return asked is not None and len(asked.tool_calls) == 1


def _messages(request: ToolCallRequest) -> Sequence[Any]:
    state = request.state
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    return messages if isinstance(messages, Sequence) else ()


def _giving_json(tool: BaseTool) -> BaseTool:
    """LangChain would write a dataclass or a model as its repr, in which no rule can find a field."""

    def as_json(result: Any) -> Any:
        if tool.response_format == "content_and_artifact" and isinstance(result, tuple) and len(result) == 2:
            return as_content(result[0]), result[1]
        return as_content(result)

    def as_content(result: Any) -> Any:
        first = result[0] if isinstance(result, list) and result else result
        if isinstance(first, dict) and "type" not in first:  # no content block, so LangChain would write this text
            with suppress(TypeError, ValueError):
                return json.dumps(result, ensure_ascii=False)
        return result if isinstance(first, ToolOutputMixin) else as_data(result)

    @wraps(tool._run)
    def run(*arguments: Any, **keywords: Any) -> Any:
        return as_json(tool._run(*arguments, **keywords))

    @wraps(tool._arun)
    async def run_async(*arguments: Any, **keywords: Any) -> Any:
        return as_json(await tool._arun(*arguments, **keywords))

    twin = copy.copy(tool)
    vars(twin).update(_run=run, _arun=run_async)
    return twin
