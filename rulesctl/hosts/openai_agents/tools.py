"""A function tool that goes through the job.

The SDK's tool guardrails can't rewrite arguments and run only after approval, so the tool is wrapped instead.
"""

import copy
import json
from typing import Any

from agents import (
    AgentsException,
    FunctionTool,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool_context import ToolContext
from agents.tracing import FunctionSpanData, SpanError, get_current_span
from agents.util._approvals import evaluate_function_tool_approval

from rulesctl.engine.json_text import read_json
from rulesctl.hosts.arguments import Arguments
from rulesctl.hosts.openai_agents.approvals import MARK, is_approved
from rulesctl.hosts.openai_agents.arguments import Binder
from rulesctl.hosts.openai_agents.calls import ToolCall
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.model.errors import JobRefused, JobStopped, PayloadError, StepRefused
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.threads import off_loop


class _Stopped(JobStopped, AgentsException):
    """JobStopped as one of the SDK's exceptions, since its runner passes only those on unchanged."""


class _Refusal(str):
    """The text that the model gets in place of a tool's output. It need not fit the tool's schema."""


def guard_tool(tool: FunctionTool, runner: Runner) -> FunctionTool:
    """A copy of the tool that goes through the job.

    One that does already is kept, with any later name or `needs_approval`.
    """
    # `dataclasses.replace` drops the mark, and keeps the method.
    earlier = getattr(tool, MARK, None) or getattr(tool.on_invoke_tool, "__self__", None)
    if not isinstance(earlier, _Guard) or earlier.runner.job is not runner.job:
        return _Guard(tool, runner).tool
    if tool.on_invoke_tool != earlier.invoke and tool._mcp_tool_binding is None:  # the SDK wraps an MCP tool's itself
        raise JobRefused(
            f"The tool `{tool.name}` was given another `on_invoke_tool` after `guard`.\nSet it before guarding."
        )
    if tool.name != earlier.tool.name:
        return _Guard(earlier.unguarded(tool), runner).tool
    if isinstance(tool.needs_approval, _NeedsApproval):
        return tool
    changed = copy.copy(tool)
    changed.needs_approval = _NeedsApproval(tool, earlier)
    return changed


class _Guard:
    def __init__(self, original: FunctionTool, runner: Runner) -> None:
        self.runner, self._original, self._binder = runner, original, Binder(original)
        # Bound arguments by call id, so that validators and factories run once for `needs_approval` and the call.
        self._bound: dict[str, tuple[Any, Arguments]] = {}
        self.tool = copy.copy(original)
        self.tool.needs_approval, self.tool.on_invoke_tool = _NeedsApproval(original, self), self.invoke
        own = original.tool_output_guardrails or []
        self.tool.tool_output_guardrails = [ToolOutputGuardrail(_pass_refusal, "rulesctl"), *own]
        setattr(self.tool, MARK, self)

    def unguarded(self, renamed: FunctionTool) -> FunctionTool:
        tool = copy.copy(renamed)
        tool.on_invoke_tool = self._original.on_invoke_tool
        if tool.needs_approval is self.tool.needs_approval:
            tool.needs_approval = self._original.needs_approval
        return tool

    async def waits(self, text: str, call_id: str, keep: bool) -> bool:
        """Whether the call waits for a person.

        If not, `keep` saves its bound arguments for the `invoke` that follows.
        """
        try:
            arguments = self._binder.bind(text)
        except PayloadError:  # `invoke` tells the model
            return False
        if await off_loop(self.runner.ask_ahead, ToolCall(self._original, self._binder, arguments)):
            return True
        if keep:
            self._bound[call_id] = (text, arguments)
        return False

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        bound_from, arguments = self._bound.pop(context.tool_call_id, (None, None))
        try:
            if arguments is None or bound_from != _respaced(text):
                arguments = self._binder.bind(text)
            else:
                arguments.bind(arguments.input)  # as they were before they were asked about
        except PayloadError as error:
            return _Refusal(unbound(error))
        call = ToolCall(self._original, self._binder, arguments, context)
        try:
            return await self.runner.run_async(call)
        except JobStopped as stopped:
            raise _Stopped(stopped.decision) from None
        except StepRefused as refused:
            return _Refusal(refusal(refused.decision, call.ran))
        finally:
            _clear_span()


class _NeedsApproval:
    """A guarded tool's `needs_approval`.

    A call waits for the store and for the tool's own question, answered in either order.
    """

    def __init__(self, own: FunctionTool, guard: _Guard) -> None:
        self._own, self._guard = own, guard

    async def __call__(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        text = json.dumps(arguments)
        asks = not is_approved(context, self._own.name, call_id) and (
            (await evaluate_function_tool_approval(self._own, context, text, call_id)).outcome != "invoke"
        )
        return await self._guard.waits(text, call_id, keep=not asks) or asks


def _clear_span() -> None:
    """Takes out what the tool wrote to its trace before the rules saw it. The SDK then adds the output as filtered."""
    if (span := get_current_span()) and isinstance(span.span_data, FunctionSpanData):
        span.span_data.output = None
        if span.error:
            span.set_error(SpanError(message=span.error["message"], data={"tool_name": span.span_data.name}))


def _respaced(text: str) -> str | None:
    try:
        return json.dumps(read_json(text))
    except (ValueError, RecursionError):
        return None


def _pass_refusal(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    refused = isinstance(data.output, _Refusal)
    return (
        ToolGuardrailFunctionOutput.reject_content(str(data.output)) if refused else ToolGuardrailFunctionOutput.allow()
    )
