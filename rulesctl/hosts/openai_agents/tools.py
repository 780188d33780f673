"""A function tool that goes through the job.

The SDK's tool guardrails can't rewrite arguments and run only after approval, so the tool is wrapped instead.
"""

import copy
import json
from contextvars import ContextVar
from typing import Any

from agents import (
    AgentsException,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from pydantic import BaseModel

from rulesctl.engine.payloads import read_json
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.calls import HostCall, with_defaults, without_defaults
from rulesctl.hosts.refusals import refusal
from rulesctl.hosts.results import Visit, as_data, as_text
from rulesctl.model.errors import JobStopped, StepRefused
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.threads import off_loop

_current: ContextVar["_ToolCall"] = ContextVar("call")


class _Stopped(JobStopped, AgentsException):
    """The runner passes on only its own exceptions as they are."""


class _Refusal(str):
    """Stands for a tool's output, and need not fit its schema."""


class GuardedTool:
    def __init__(self, original: FunctionTool, runner: Runner) -> None:
        self._original, self._runner = _noting_failures(original), runner
        self.tool = copy.copy(original)
        self.tool.needs_approval, self.tool.on_invoke_tool = self._needs_approval, self._invoke
        own = original.tool_output_guardrails or []
        self.tool.tool_output_guardrails = [ToolOutputGuardrail(_pass_refusal, "rulesctl"), *own]

    async def _needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        own = await evaluate_function_tool_approval(self._original, context, json.dumps(arguments), call_id)
        if own.outcome != "invoke":
            return True
        return await off_loop(self._runner.ask_ahead, _ToolCall(self._original, arguments)) is not None

    async def _invoke(self, context: ToolContext[Any], text: str) -> Any:
        try:
            arguments = read_json(text.strip() or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return _Refusal("The tool did not run: its arguments must be one JSON object, with each key once.")
        call = _ToolCall(self._original, arguments, context)
        try:
            return await self._runner.run_async(call)
        except JobStopped as stopped:
            raise _Stopped(stopped.decision) from None
        except StepRefused as refused:
            return _Refusal(refusal(refused.decision, call.ran))


def _pass_refusal(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    refused = isinstance(data.output, _Refusal)
    return (
        ToolGuardrailFunctionOutput.reject_content(str(data.output)) if refused else ToolGuardrailFunctionOutput.allow()
    )


def _noting_failures(original: FunctionTool) -> FunctionTool:
    """The SDK turns a tool's exception into text, which rules about earlier steps must not take for a success."""
    tool = copy.copy(original)
    invoker: Any = tool.on_invoke_tool
    if report := getattr(invoker, "_on_handled_error", None):

        def note(*arguments: Any) -> None:
            _current.get().raised = True
            report(*arguments)

        invoker._on_handled_error = note
    return tool


class _ToolCall(HostCall):
    """It has no step id: where the run can't be interrupted, the model repeats the call under a new id."""

    raised = False

    def __init__(self, tool: FunctionTool, arguments: dict[str, Any], context: Any = None) -> None:
        super().__init__(tool.name, with_defaults(arguments, tool.params_json_schema.get("properties", {})))
        self._tool, self._arguments, self._context = tool, arguments, context
        self._bound = arguments

    def bind(self, input: Any) -> Any:
        self._bound = without_defaults(input, self.input, self._arguments)
        return with_defaults(input, self._tool.params_json_schema.get("properties", {}))

    async def invoke(self) -> Any:
        text = self._context.tool_arguments = json.dumps(self._bound)
        token = _current.set(self)
        try:
            return await self._tool.on_invoke_tool(self._context, text)
        finally:
            _current.reset(token)

    def walk(self, result: Any, visit: Visit) -> Any:
        if ItemHelpers._convert_tool_output_as_structured(result) is None:
            return visit(as_data(result))
        parts = result if isinstance(result, list | tuple) else [result]
        dumped = [part.model_dump(exclude_none=True) if isinstance(part, BaseModel) else part for part in parts]
        return [walk_block(part, visit) for part in dumped]

    def failed(self, result: Any) -> bool:
        return self.raised

    def restore(self, output: Any, failed: bool) -> str:
        return as_text(output)
