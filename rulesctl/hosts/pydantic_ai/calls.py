"""One of Pydantic AI's tool calls: running it, and where the data is in its result."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai._enqueue import PendingMessage
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.messages import BinaryContent, CachePoint, TextContent, is_multi_modal_content
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from rulesctl.hosts.arguments import Arguments
from rulesctl.hosts.blocks import walk_bytes
from rulesctl.hosts.calls import HostCall
from rulesctl.hosts.conversation import FROM_A_TOOL
from rulesctl.hosts.pydantic_ai.enqueued import holding_messages
from rulesctl.hosts.tool_output import Visit, as_text, walk_data

_SPOKEN = ("content", "args", "transcript", "instructions")  # the fields of messages and their parts that a model reads


class _Outcome(NamedTuple):
    """All that the model is to get from a call."""

    result: Any  # or an error that Pydantic AI makes the result
    enqueued: list[PendingMessage]


class ToolCall(HostCall):
    signals = (ApprovalRequired, CallDeferred)

    def __init__(
        self,
        name: str,
        arguments: Arguments,
        ctx: RunContext[Any],
        toolset: AbstractToolset[Any] | None = None,
        tool: ToolsetTool[Any] | None = None,
    ) -> None:
        """A call whose arguments are invalid needs no tool."""
        self._toolset, self._ctx, self._tool = toolset, ctx, tool
        super().__init__(name, arguments, ctx.tool_call_id)

    async def invoke(self) -> _Outcome:
        with holding_messages(self._ctx) as (ctx, held):
            try:
                values = self.arguments.values
                assert self._toolset and self._tool
                result = await self._toolset.call_tool(self.tool, values, ctx, self._tool)
            except ValidationError as error:  # the model is shown its inputs in full, which its text cuts short
                result = ModelRetry(error.json(include_url=False))
            except (ModelRetry, ToolFailed) as error:  # made anew, without a cause that the run's last error would show
                result = (ModelRetry if isinstance(error, ModelRetry) else ToolFailed)(error.message)
            except SkipToolExecution as skipped:
                result = skipped.result
        return _Outcome(result, list(held))

    def deliver(self, outcome: _Outcome) -> Any:
        """What the toolset returns for this call."""
        for pending in outcome.enqueued:
            assert self._ctx.pending_messages is not None
            origin = pending._tool_call and (self._ctx.tool_call_id or "", self._ctx.run_step)
            marked = [replace(each, metadata=(each.metadata or {}) | {FROM_A_TOOL: True}) for each in pending.messages]
            self._ctx.pending_messages.append(replace(pending, messages=marked, _tool_call=origin))
        if self.failed(outcome):
            raise outcome.result
        return outcome.result

    def walk(self, result: _Outcome, visit: Visit) -> _Outcome:
        value = result.result
        value = type(value)(as_text(visit(value.message))) if self.failed(result) else _walk(value, visit)
        enqueued = [
            replace(pending, messages=[_walk_message(each, visit) for each in pending.messages])
            for pending in result.enqueued
        ]
        return _Outcome(value, enqueued)

    def failed(self, result: _Outcome) -> bool:
        return isinstance(result.result, ModelRetry | ToolFailed)

    def restore(self, output: Any, failed: bool) -> _Outcome:
        return _Outcome(ToolFailed(as_text(output)) if failed else output, [])


def _walk(result: Any, visit: Visit) -> Any:
    if isinstance(result, ToolReturn):
        value, content = _walk(result.return_value, visit), result.content
        return replace(result, return_value=value, content=content and _walk(content, visit))
    if isinstance(result, list | tuple) and any(map(_is_part, result)):
        return [_walk(each, visit) for each in result]
    if isinstance(result, BinaryContent):
        return replace(result, data=walk_bytes(result.data, result.media_type, visit))
    if isinstance(result, TextContent):
        return replace(result, content=visit(result.content))
    if _is_part(result) and hasattr(result, "url"):
        return replace(result, url=visit(result.url))
    return result if _is_part(result) else walk_data(result, visit)


def _walk_message(message: Any, visit: Visit) -> Any:
    """A message, or one of its parts, with its data passed through `visit`."""
    changes = {name: _walk(held, visit) for name in _SPOKEN if (held := getattr(message, name, None)) is not None}
    if hasattr(message, "parts"):
        changes["parts"] = [_walk_message(part, visit) for part in message.parts]
    return replace(message, **changes)


def _is_part(value: Any) -> bool:
    return isinstance(value, TextContent | CachePoint) or is_multi_modal_content(value)
