"""A plugin for the runners of Google's Agent Development Kit."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from rulesctl.hosts.calls import pause_details
from rulesctl.hosts.conversation import Conversation
from rulesctl.hosts.refusals import refusal, unbound
from rulesctl.hosts.unchecked import Unchecked
from rulesctl.model.errors import Error, JobStopped, PayloadError, StepPaused, StepRejected, missing_extra
from rulesctl.runtime.calls.runner import Runner
from rulesctl.runtime.jobs.base import BaseJob
from rulesctl.runtime.threads import off_loop

try:
    from google.adk.plugins import BasePlugin
    from google.adk.tools.base_tool import BaseTool
    from google.adk.tools.tool_context import ToolContext

    from rulesctl.hosts.google_adk import confirmations, messages
    from rulesctl.hosts.google_adk.calls import Run, ToolCall, bound_arguments, divert
except ImportError:
    raise missing_extra("google-adk", "Guarding Google ADK") from None

__all__ = ["RulesPlugin"]


class RulesPlugin(BasePlugin):
    """Checks each tool call and message of a runner's agents against the job. It goes first in `plugins`.

    Its callbacks change what they are given in place, so that later plugins and the agent's own still run.
    """

    def __init__(self, job: BaseJob, *, unchecked: Collection[str] = ()) -> None:
        super().__init__("rulesctl")
        self._unchecked = Unchecked(unchecked)
        self._job, self._runner, self._conversation = job, Runner(job), Conversation(job)
        self._stopped: JobStopped | None = None

    async def on_user_message_callback(self, *, invocation_context: Any, user_message: Any) -> None:
        self._require_first(invocation_context)
        await off_loop(messages.take_new, user_message, invocation_context, self._conversation)

    async def before_run_callback(self, *, invocation_context: Any) -> None:
        self._require_first(invocation_context)
        if invocation_context.live_request_queue is not None:  # a live session's messages pass no callback in time
            self._runner = Runner(await off_loop(self._job.hearing, ()))

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> None:
        if self._stopped:  # it holds even if a callback has turned its exception into a result
            raise self._stopped
        self._unchecked.allow_of_provider(_provider_tools(callback_context._invocation_context.agent, llm_request))
        await off_loop(messages.for_model, llm_request, callback_context.session, self._conversation)

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> None:
        is_structured = messages.is_structured(callback_context._invocation_context.agent)
        await off_loop(messages.for_user, llm_response, is_structured, self._conversation)

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: Any, tool_context: ToolContext) -> None:
        """Diverts the tool, so that the call is checked after whatever other callbacks do to its arguments."""
        if tool.name != messages.OUTPUT_TOOL:
            divert(tool, tool_context, partial(self._call, tool))

    async def after_agent_callback(self, *, agent: Any, callback_context: Any) -> Any:
        return confirmations.asked_again(callback_context._invocation_context)

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> None:
        confirmations.mark_as_waiting(event)

    async def _call(self, tool: BaseTool, run: Run, given: dict[str, Any], context: ToolContext) -> Any:
        if confirmations.answers_ours(context):  # only the store approves, and the tool must not take it for its own
            if context.tool_confirmation and not context.tool_confirmation.confirmed:
                return {"error": "This tool call is rejected."}
            if not await tool.check_require_confirmation(given, context):
                context.tool_confirmation = None
        try:
            call = ToolCall(tool, bound_arguments(tool, given), run, context, self._job)
        except PayloadError as error:
            return {"error": unbound(error)}
        try:
            return await self._runner.run_async(call)
        except StepRejected as rejected:
            return {"error": refusal(rejected.decision, call.ran)}
        except StepPaused as paused:
            context.request_confirmation(hint=paused.decision.reason, payload=pause_details(call, paused.decision))
            context.actions.skip_summarization = True
            return {"error": refusal(paused.decision, call.ran, may_repeat=False)}
        except JobStopped as stopped:
            self._stopped = stopped
            raise

    def _require_first(self, invocation: Any) -> None:
        if invocation.plugin_manager.plugins[0] is not self:
            raise Error(
                "Another plugin comes before RulesPlugin, and could keep a message from being checked.\n"
                "Put RulesPlugin first in the list."
            )


def _provider_tools(agent: Any, request: Any) -> Iterator[str]:
    """Each is a field of a `Tool`, such as `google_search`. A code executor passes no tool callback either."""
    for tool in request.config.tools or ():
        yield from (name for name, value in tool if value is not None and name != "function_declarations")
    if getattr(agent, "code_executor", None):
        yield "code_execution"
