"""A capability for Pydantic AI's agents."""

import inspect
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from rulesctl.hosts.arguments import InvalidArguments
from rulesctl.hosts.calls import pause_details
from rulesctl.hosts.conversation import Conversation
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.hosts.unchecked import Unchecked
from rulesctl.model.errors import PayloadError, StepPaused, StepRejected, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob
from rulesctl.runtime.threads import off_loop

try:
    from pydantic_ai import ApprovalRequired, ModelRetry, RunContext, ToolFailed
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.messages import ToolCallPart
    from pydantic_ai.models import Model, ModelRequestContext
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

    from rulesctl.hosts.pydantic_ai.arguments import as_object, bound_arguments
    from rulesctl.hosts.pydantic_ai.calls import ToolCall
    from rulesctl.hosts.pydantic_ai.enqueued import holding_messages
    from rulesctl.hosts.pydantic_ai.messages import CheckedModel, for_model
except ImportError:
    raise missing_extra("pydantic-ai", "Guarding Pydantic AI") from None

__all__ = ["Rules"]

_RUN_AS_FUNCTIONS = ("memory", "tool_search")  # native tools that lead only to calls of the agent's own functions
_asked: ContextVar[ToolCallPart | None] = ContextVar("asked", default=None)  # a toolset gets only validated arguments


class Rules(AbstractCapability[Any]):
    """Checks each call of the agent's tools, toolsets and MCP servers, and each message, against the job."""

    def __init__(self, job: BaseJob, *, unchecked: Collection[str] = ()) -> None:
        self._unchecked = Unchecked(unchecked)
        self._runner, self._conversation = Runner(job), Conversation(job)

    @classmethod
    def get_serialization_name(cls) -> None:
        """None, because a job can't be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """Puts this capability next to the tools, so that no other changes a call that has been checked."""
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Guarded(toolset, self._runner)

    def get_wrapper_model(self, model: Model) -> Model:
        return CheckedModel(model, self._conversation)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        native = request_context.model_request_parameters.native_tools
        self._unchecked.allow_of_provider(tool.kind for tool in native if tool.kind not in _RUN_AS_FUNCTIONS)
        request_context.messages = await off_loop(for_model, request_context.messages, ctx.prompt, self._conversation)
        return request_context

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        """Checks a validator's error.

        A validator is the tool's own code, and its error reaches the model as the tool's would.
        """
        try:
            return await handler(args)
        except Exception as error:
            if type(error).__module__.startswith("pydantic_ai.") and not isinstance(error, ModelRetry | ToolFailed):
                raise  # the framework steers with it
            failing = ToolCall(call.tool_name, InvalidArguments(as_object(args) or {}, error), ctx)
        try:
            return failing.deliver(await self._runner.run_async(failing))
        except (StepPaused, StepRejected) as refused:  # a call that is not valid can't be deferred
            raise ToolFailed(refusal(refused.decision, ran=False)) from None

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        token = _asked.set(call)
        try:
            return await handler(args)
        finally:
            _asked.reset(token)


@dataclass
class _Guarded(WrapperToolset[Any]):
    runner: Runner

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: replace(tool, args_validator_func=_without_enqueue(check))
            if (check := tool.args_validator_func)
            else tool
            for name, tool in (await super().get_tools(ctx)).items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        """Runs the call through the job.

        An approval that comes with the request counts for nothing: only the store approves.
        """
        asked = _asked.get()
        given = as_object(asked.args) if asked and asked.tool_name == name else None
        try:
            call = ToolCall(name, bound_arguments(tool, tool_args, given, ctx), ctx, self.wrapped, tool)
        except PayloadError as error:
            raise ToolFailed(unbound(error)) from None
        try:
            return call.deliver(await self.runner.run_async(call))
        except StepPaused as paused:
            raise ApprovalRequired(pause_details(call, paused.decision)) from None
        except StepRejected as rejected:
            raise ToolFailed(refusal(rejected.decision, call.ran)) from None  # unlike ModelRetry, it uses up no retry


def _without_enqueue(check: Callable[..., Any]) -> Callable[..., Any]:
    """The `args_validator`, unable to enqueue messages. It has no result with which they could be checked."""

    async def checked(ctx: RunContext[Any], /, **arguments: Any) -> None:
        with holding_messages(ctx) as (inner, held):
            held.close()
            if inspect.isawaitable(result := check(inner, **arguments)):
                await result

    return checked
