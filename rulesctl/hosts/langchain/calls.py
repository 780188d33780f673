"""One of LangChain's tool calls: running it, and where the data is in its result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from rulesctl.hosts.arguments import Arguments
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.conversation import FROM_A_TOOL
from rulesctl.hosts.langchain.arguments import with_methods
from rulesctl.hosts.tool_output import Visit, as_text
from rulesctl.model.errors import PayloadError

Handler = Callable[[ToolCallRequest], Any]


class _Answer(NamedTuple):
    """A result with the id of the call that made it. If it pauses, a later call under another id may claim it."""

    result: Any
    call_id: str


def message(request: ToolCallRequest, text: str, status: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"] or "", status=status)


class ToolCall(HostCall):
    signals = (GraphBubbleUp,)

    def __init__(self, request: ToolCallRequest, handler: Handler, arguments: Arguments) -> None:
        self._request, self._handler, self._id = request, handler, request.tool_call["id"] or ""
        self.may_interrupt = _may_interrupt(request)
        super().__init__(request.tool_call["name"], arguments, self._id if self.may_interrupt and self._id else None)

    def invoke(self) -> Any:
        try:
            return _Answer(self._handler(self._bound_request()), self._id)
        except ParentCommand as command:  # how a graph inside the tool returns a command
            return _Answer(command, self._id)

    def _bound_request(self) -> ToolCallRequest:
        """The request, with a tool that takes the bound arguments as they are.

        Its `args` are only for callbacks and error messages.
        """
        request = self._request
        if request.tool is None:
            return request
        tool = with_methods(
            request.tool,
            _to_args_and_kwargs=lambda *_: self.arguments.values,
            **_giving_json(request.tool, self.as_data),
        )
        return request.override(tool=tool, tool_call=request.tool_call | {"args": dict(self.bound)})

    def deliver(self, answer: _Answer) -> Any:
        """What the middleware returns for this call."""

        def readdressed(each: BaseMessage) -> BaseMessage:
            if each.type in ("human", "chat") and self._conversation.get(each.id) != each:
                return each.model_copy(update={"response_metadata": each.response_metadata | {FROM_A_TOOL: True}})
            is_reply = isinstance(each, ToolMessage) and each.tool_call_id == answer.call_id != self._id
            return each.model_copy(update={"tool_call_id": self._id}) if is_reply else each

        result = _each_message(answer.result, readdressed)
        if isinstance(result, ParentCommand):
            raise result
        return result

    @cached_property
    def _conversation(self) -> dict[str | None, BaseMessage]:
        return {each.id: each for each in _messages(self._request) if isinstance(each, BaseMessage)}

    def walk(self, result: _Answer, visit: Visit) -> _Answer:
        def walked(each: BaseMessage) -> BaseMessage:
            # A handoff passes on the whole conversation, which is no part of this call's output.
            if self._conversation.get(each.id) == each:
                return each
            content = each.content
            new = visit(content) if isinstance(content, str) else [walk_block(block, visit) for block in content]
            return each.model_copy(update={"content": new})

        return result._replace(result=_each_message(result.result, walked))

    def failed(self, result: _Answer) -> bool:
        return isinstance(result.result, ToolMessage) and result.result.status == "error"

    def restore(self, output: Any, failed: bool) -> _Answer:
        return _Answer(message(self._request, as_text(output), "error" if failed else "success"), self._id)


class AsyncToolCall(ToolCall):
    async def invoke(self) -> Any:
        try:
            return _Answer(await self._handler(self._bound_request()), self._id)
        except ParentCommand as command:
            return _Answer(command, self._id)


def _each_message(result: Any, change: Callable[[BaseMessage], BaseMessage]) -> Any:
    """The result with each message changed, under whichever key of a command's state.

    The model is shown nothing else of it.
    """
    if isinstance(result, list):
        return [_each_message(each, change) for each in result]
    if isinstance(result, ParentCommand):
        return ParentCommand(_each_message(result.args[0], change))
    if not isinstance(result, Command):
        return change(result) if isinstance(result, BaseMessage) else result
    if not isinstance(update := result.update, dict):
        return replace(result, update=_each_message(update, change))
    listed = update.get("messages")
    listed = [listed] if isinstance(listed, str | dict | tuple) else listed  # as `add_messages` takes them
    messages = {"messages": convert_to_messages(listed)} if isinstance(listed, list) else {}
    return replace(result, update={key: _each_message(value, change) for key, value in (update | messages).items()})


def _may_interrupt(request: ToolCallRequest) -> bool:
    """Whether the graph can be interrupted.

    A resume needs a checkpointer, and reruns the node, so the call must be alone in it.
    """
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


def _giving_json(tool: BaseTool, as_data: Callable[[Any], Any]) -> dict[str, Any]:
    """Methods that make the tool return JSON.

    LangChain would write a dataclass or model as its repr, in which no rule finds a field.
    """

    def as_json(result: Any) -> Any:
        if tool.response_format == "content_and_artifact" and isinstance(result, tuple) and len(result) == 2:
            return as_content(result[0]), result[1]
        return as_content(result)

    def as_content(result: Any) -> Any:
        first = result[0] if isinstance(result, list) and result else result
        if isinstance(first, dict) and "type" not in first:  # no content block, so LangChain would write this text
            with suppress(TypeError, ValueError, PayloadError):
                return as_text(result)
        return result if isinstance(first, ToolOutputMixin) else as_data(result)

    @wraps(tool._run)
    def run(*arguments: Any, **keywords: Any) -> Any:
        return as_json(tool._run(*arguments, **keywords))

    @wraps(tool._arun)
    async def run_async(*arguments: Any, **keywords: Any) -> Any:
        return as_json(await tool._arun(*arguments, **keywords))

    return {"_run": run, "_arun": run_async}
